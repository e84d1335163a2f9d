"""What each command takes, read from its function's signature and its module's HELP."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from importlib import import_module
from typing import Any

NAME = "torch-buildkit"
ABOUT = "Get a PyTorch whose profiler shows GPU kernels: build one, check one, or add tracing to one."
#: A bare word stands for the first of these flags that a command has: `torch-buildkit verify dist/*.whl`.
BARE_WORD_FLAGS = ("--wheel", "--log", "--recipe")
_VALUES = {
    "set": "KEY=VALUE",
    "jobs": "N",
    "until": "STAGE",
    "command": "TEXT",
    "env": "PATH",
    "index_url": "URL",
    **dict.fromkeys(("python_version", "glibc", "tool"), "X.Y"),
    **dict.fromkeys(("source", "workdir", "out"), "FOLDER"),
    "cupti": "PATH",
}


@dataclass(frozen=True)
class Flag:
    name: str
    #: What the help calls its value. A switch has none.
    value: str
    repeats: bool
    help: str

    @property
    def parameter(self) -> str:
        return self.name[2:].replace("-", "_")

    def __str__(self) -> str:
        return f"{self.name} {self.value}".rstrip()


def function_of(command: str) -> Any:
    """Import one command. An audit takes about a second, so it must not wait for the others' imports."""
    return getattr(import_module(f"buildkit.cli.{command}"), command)


def flags_of(command: str) -> dict[str, Flag]:
    function = function_of(command)
    flags = (
        Flag(
            name="--" + name.replace("_", "-"),
            value="" if parameter.default is False else _VALUES.get(name, name.upper()),
            repeats=parameter.annotation.startswith("list"),
            help=import_module(function.__module__).HELP[name],
        )
        for name, parameter in inspect.signature(function).parameters.items()
    )
    return {flag.name: flag for flag in flags}


def bare_word_flag(command: str) -> Flag | None:
    flags = flags_of(command)
    return next((flags[name] for name in BARE_WORD_FLAGS if name in flags), None)


def description(command: str) -> list[str]:
    """Return the paragraphs of a command's help. The first is one line, and the last holds the examples."""
    return (inspect.getdoc(function_of(command)) or "").split("\n\n")
