"""Facts about the computer that runs the tool, and the way to run a command on it."""
