"""`shell`: a shell in a build's source, environment and container."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from typing import Sequence

from buildkit.cli import output
from buildkit.cli.options import cells_from, help_for, jobs_from, naming_words, path_from
from buildkit.cli.status import showing_busy
from buildkit.engine.request import Request
from buildkit.errors import BadInput
from buildkit.pytorch.matrix import cell_folders
from buildkit.pytorch.shell import open_shell
from buildkit.recipe.secrets import hide_setting
from buildkit.system.redaction import hide

HELP = help_for(
    *("recipe", "set", "verbose"),
    source="The checkout that the build was given.",
    container="Use the recipe's toolchain image. Default: as the last build there did.",
    workdir="The work folder that the build was given.",
    jobs="The value of MAX_JOBS. Default: as many as memory and cores allow.",
    offline="Make no image, if one is missing.",
    command="Run this text in the shell, and exit with its code.",
    json="Print one JSON document if the shell cannot start.",
)


def shell(
    recipe: str | None = None,
    set: list[str] | None = None,
    source: str | None = None,
    container: bool = False,
    workdir: str | None = None,
    jobs: str | None = None,
    offline: bool = False,
    command: str | None = None,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Open a shell in a build's source, environment and container.

    Give it the flags that named the build; a build that fails prints them. No build can start in that work
    folder until the shell ends. The next build sets aside any file of the source that you change.

    Examples:
      torch-buildkit shell debian-cuda11
      torch-buildkit shell debian-cuda11 --command 'ninja -C build -v torch_cpu'
    """
    with output.command(json, verbose) as console, showing_busy(console):
        if command is not None and not command.strip():
            raise BadInput("--command is empty. Give it a command, or leave the flag out.")
        cell, *others = cells_from(recipe, set, source)
        if others:
            choices = (shlex.join(_set_flags(one.settings)) for one in (cell, *others))
            raise BadInput("\n  ".join(["A shell is for one cell of the matrix. Add one of:", *choices]))
        request = Request(
            container=container,
            workdir=cell_folders(cell, path_from(workdir, "--workdir")).root,
            jobs=jobs_from(jobs),
            offline=offline,
            named=naming_words(recipe or "", set, source),
            reporter=console,
        )
        console.exit_code = open_shell(cell.recipe, request, command)
        console.as_json = False  # Standard output was the shell's.


def shell_command(settings: Sequence[str], **flags: str | bool | None) -> str:
    """The command that opens a build's shell, spelled as the user started this one."""
    words = [*_program(), "shell"]
    for name, value in flags.items():
        words += [f"--{name}", hide(value)] if isinstance(value, str) else [f"--{name}"] * bool(value)
    return shlex.join([*words, *_set_flags(settings)])


def _set_flags(settings: Sequence[str]) -> list[str]:
    return [word for setting in settings for word in ("--set", hide_setting(setting))]


def _program() -> list[str]:
    folder, name = os.path.split(sys.argv[0])
    if name == "__main__.py":
        return [sys.executable, "-m", os.path.basename(folder)]
    return [name if shutil.which(name) == sys.argv[0] else sys.argv[0]]
