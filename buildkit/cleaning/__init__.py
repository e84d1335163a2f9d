"""Lists what the tool has left on this machine, and removes it."""
