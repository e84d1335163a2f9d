"""What differs between operating systems: one module for each, behind one protocol."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping, Protocol, Sequence

from packaging.version import Version

from buildkit.errors import Finding
from buildkit.machine.systems import linux, windows


class System(Protocol):
    #: In a virtual environment: the folder of programs, and the interpreter in it.
    SCRIPTS: str
    PYTHON: str
    PATH_SEPARATOR: str
    #: The variables that name the folder for temporary files.
    TEMP_VARIABLES: Sequence[str]
    #: The pattern of the file that a program links to get CUPTI.
    CUPTI_LIBRARY: str
    #: Whether a shell script can stand in for a compiler.
    RUNS_SCRIPTS: bool
    INSTALL_GIT: str

    def compiler_environment(self, cuda: str, environ: Mapping[str, str]) -> dict[str, str]:
        """Return `environ` with what the compiler for this toolkit needs."""

    def shell(self, command: str | None) -> tuple[list[str], dict[str, str]]:
        """Return the words and the variables that open a shell, or that run one command in it."""

    def work_folders(self, usual: Path) -> Path:
        """Return the folder under which builds work by default."""

    def path_problems(self, work: Path, torch: str) -> list[Finding]:
        """Return what keeps this PyTorch's files from lying under a work folder."""

    def install_cupti(self, cuda: Version, distributions_own: bool) -> str:
        """Return the step that adds CUPTI to a toolkit."""


_SYSTEMS: Mapping[str, System] = {"linux": linux, "windows": windows}


def system_for(name: str) -> System:
    """Return the system that a recipe names as `platform.os`."""
    return _SYSTEMS[name]


def this_system() -> System:
    """Return the host's system. macOS, which builds only in containers, is like Linux in all of this."""
    return windows if os.name == "nt" else linux
