"""The gate: CMake's words and CMake's result must both show CUDA and CUPTI. Silence is not success."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from buildkit.diagnosis import finding, match_line
from buildkit.errors import CuptiLost, Finding
from buildkit.system.files import read_if_there

LOSSES = (
    "cupti-not-found-at-configure",
    "stale-cmake-cache",
    "cuda-not-detected",
    "kineto-not-built",
    "static-cupti-breaks-exceptions",
)
# "Using Kineto with CUPTI support" is no sign of success: it is printed before the search.
_SUCCESS = re.compile(r"(?:-- +|INFO *)(?:Found CUPTI\b|Building with cupti)")
_CMAKE_FALSE = re.compile(r"|0|OFF|NO|FALSE|N|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)


class Gate:
    """Reads configure output line by line, and raises at the first sign of a loss."""

    def __init__(self, log: Path, fix: str | None = None) -> None:
        self.log, self.fix = log, fix
        self.success: str | None = None

    def read(self, line: str) -> None:
        if _SUCCESS.match(line):
            self.success = self.success or line.strip()
        found = match_line(line)
        if found and found.cause in LOSSES:
            raise self.lost(replace(found, evidence=line.strip(), certain=True, line=None))

    def close(self, build: Path) -> str:
        """Judge a configure run that ended well. Returns the line that showed success."""
        if not self.success:
            raise self.lost(finding(LOSSES[0], "CMake finished without saying that it found CUPTI."))
        self.check_result(build)
        return self.success

    def check_result(self, build: Path) -> None:
        problem = cache_problem(build)
        if problem:
            raise self.lost(problem)
        if not _compiles_with_cupti(build):
            raise self.lost(finding(LOSSES[0], "No compile command in build.ninja has -DHAS_CUPTI."))

    def lost(self, found: Finding) -> CuptiLost:
        if self.fix and found.cause == LOSSES[0]:
            found = replace(found, fix=self.fix)
        what = "CUDA" if found.cause == "cuda-not-detected" else "CUPTI"
        return CuptiLost(f"The build lost {what}, so it was stopped. The whole log is {self.log}.", [found])


def is_false(value: str) -> bool:
    """Tell whether CMake takes a value for false."""
    return bool(_CMAKE_FALSE.fullmatch(value))


def read_cache(build: Path) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+):\w+=(.*?)\r?$", read_if_there(build / "CMakeCache.txt")))


def cache_problem(build: Path) -> Finding | None:
    """What CMake's result in this folder says against tracing, if anything."""
    path = build / "CMakeCache.txt"
    if not path.is_file():
        return finding(LOSSES[0], f"There is no {path}, so nothing shows that CUPTI was found.")
    cache = read_cache(build)
    for name, wanted, cause in (
        ("USE_CUDA", True, "cuda-not-detected"),
        ("USE_KINETO", True, "kineto-not-built"),
        ("CUPTI_LIBRARY_PATH", True, LOSSES[0]),
        ("LIBKINETO_NOCUPTI", False, LOSSES[0]),
    ):
        if name in cache and wanted == is_false(cache[name]):
            return finding(cause, f"CMakeCache.txt has {name}={cache[name]}")
    return None


def _compiles_with_cupti(build: Path) -> bool:
    """Whether ninja's commands carry the switch that Kineto compiles its CUPTI code under."""
    path = build / "build.ninja"
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return any(b"-DHAS_CUPTI" in line or b"/DHAS_CUPTI" in line for line in file)
