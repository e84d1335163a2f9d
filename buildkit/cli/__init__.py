"""The commands: flags in, text or JSON out. This is the only package that prints."""

#: Each is the function of that name in the module of that name, and that module's HELP describes its flags.
COMMANDS = (
    "build",
    "verify",
    "retrofit",
    "explain",
    "doctor",
    "recipes",
    "status",
    "shell",
    "clean",
    "fetch",
)
