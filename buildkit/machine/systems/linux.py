"""Linux, as the protocol `System` describes it."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from packaging.version import Version

from buildkit.errors import Finding

SCRIPTS, PYTHON, PATH_SEPARATOR = "bin", "python", ":"
TEMP_VARIABLES: Sequence[str] = ("TMPDIR",)
CUPTI_LIBRARY = "libcupti.so*"
RUNS_SCRIPTS = True
INSTALL_GIT = "sudo apt-get install git"
#: Start-up files are not read, because they would change PATH.
_SHELL = 'command -v bash >/dev/null && exec bash --norc "$@"; exec sh "$@"'


def compiler_environment(cuda: str, environ: Mapping[str, str]) -> dict[str, str]:
    return dict(environ)


def shell(command: str | None) -> tuple[list[str], dict[str, str]]:
    return ["sh", "-c", _SHELL, "sh", *([] if command is None else ["-c", "--", command])], {}


def work_folders(usual: Path) -> Path:
    return usual


def path_problems(work: Path, torch: str) -> list[Finding]:
    return []


def install_cupti(cuda: Version, distributions_own: bool) -> str:
    if distributions_own:
        return "sudo apt-get install libcupti-dev"
    return f"With NVIDIA's apt repository: sudo apt-get install cuda-cupti-dev-{cuda.major}-{cuda.minor}"
