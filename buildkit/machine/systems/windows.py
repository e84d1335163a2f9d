"""Windows, as the protocol `System` describes it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping, Sequence

from packaging.version import Version

from buildkit.errors import Finding
from buildkit.machine.systems.msvc import msvc_environment
from buildkit.recipe.limits import reaches
from buildkit.system import process

SCRIPTS, PYTHON, PATH_SEPARATOR = "Scripts", "python.exe", ";"
TEMP_VARIABLES: Sequence[str] = ("TEMP", "TMP")
CUPTI_LIBRARY = "cupti.lib"
RUNS_SCRIPTS = False
INSTALL_GIT = "winget install Git.Git"
LONGEST_WORK_FOLDER = 30
_LONG_PATHS = (r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem", "/v", "LongPathsEnabled")


def compiler_environment(cuda: str, environ: Mapping[str, str]) -> dict[str, str]:
    return msvc_environment(cuda, environ)


def shell(command: str | None) -> tuple[list[str], dict[str, str]]:
    # cmd has its own rules for quotes, so the text does not pass through an argument.
    words = [] if command is None else ["/c", "%BUILDKIT_COMMAND%"]
    return ["cmd", "/d", *words], {"BUILDKIT_COMMAND": command or ""}


def work_folders(usual: Path) -> Path:
    return Path(os.environ.get("SYSTEMDRIVE", "C:") + "/tb")  # The usual path is too long.


def path_problems(work: Path, torch: str) -> list[Finding]:
    problems = []
    if len(str(work)) > LONGEST_WORK_FOLDER:
        evidence = f"Under {work}, some of PyTorch's paths would pass the 260 characters that MSVC takes."
        problems.append((evidence, r"Name a short folder, such as --workdir C:\tb\work"))
    if reaches(torch, "with_long_paths") and "0x1" not in process.run(["reg", "query", *_LONG_PATHS]).output:
        evidence = f"PyTorch {torch} has paths of over 260 characters, which Windows is not set to allow."
        problems.append((evidence, f"As administrator: reg add {' '.join(_LONG_PATHS)} /t REG_DWORD /d 1 /f"))
    return [Finding("windows-path-too-long", evidence, fix) for evidence, fix in problems]


def install_cupti(cuda: Version, distributions_own: bool) -> str:
    return f"Run the CUDA {cuda} installer again and select CUDA > Development > Tools > CUPTI."
