"""The gate's second question: did CMake keep every feature that the recipe turns on."""

from __future__ import annotations

import re
from collections import deque
from pathlib import Path

from buildkit.diagnosis import finding
from buildkit.errors import CuptiLost, Finding
from buildkit.pytorch.gate import is_false, read_cache
from buildkit.recipe import Recipe

_SUMMARY = re.compile(r"-- +(USE_\w+) *: *(\S*)\s*")
_COMPLAINT = re.compile(
    r"(?i)not (be )?found|not find|not compiling|cannot|disabl|only (be )?(supported|used)"
)
#: These change how long the compile takes, and nothing in the wheel.
_ONLY_SPEED = ("USE_PRECOMPILED_HEADERS", "USE_CCACHE")
#: For each value of BLAS, the line of CMake's summary that shows it was found. Others bring LAPACK.
_BLAS_SHOWS_AS = {"MKL": "USE_MKL", "Eigen": "", "": ""}


def settings_of(recipe: Recipe) -> dict[str, str]:
    """Return what the recipe tells CMake. A library from pip turns its switch on, and `cmake` wins."""
    return {**{f"USE_{name.upper()}": "1" for name in recipe.cuda.from_pip}, **recipe.env, **recipe.cmake}


def asked_for(recipe: Recipe) -> dict[str, str]:
    """Map each switch that the recipe turns on to the setting that gives it up."""

    def key(name: str) -> str:
        return f"{'cmake' if name in recipe.cmake else 'env'}.{name}"

    given = settings_of(recipe)
    asked = {
        name: f"{key(name)}=0"
        for name, value in given.items()
        if name.startswith("USE_") and name not in _ONLY_SPEED and not is_false(value)
    }
    if switch := _BLAS_SHOWS_AS.get(given.get("BLAS", ""), "USE_LAPACK"):
        asked.setdefault(switch, f"{key('BLAS')}=Eigen")
    return asked


class FeatureGate:
    """Reads configure output, and then names all the lost features at once."""

    def __init__(self, recipe: Recipe, log: Path) -> None:
        self._asked, self._log = asked_for(recipe), log
        self._summary: dict[str, str] = {}
        self._complaints: deque[str] = deque(maxlen=200)

    def read(self, line: str) -> None:
        if row := _SUMMARY.fullmatch(line):
            self._summary[row[1]] = row[2]
        elif _COMPLAINT.search(line):
            self._complaints.append(line[:300].strip("- "))

    def close(self, build: Path) -> None:
        """The summary has the last word. Some switches, such as USE_MAGMA, show only in the cache."""
        result = {**read_cache(build), **self._summary}
        lost = [name for name in self._asked if name in result and is_false(result[name])]
        if lost:
            raise CuptiLost(
                f"The build lost {', '.join(lost)}, so it was stopped. The whole log is {self._log}.",
                map(self._finding, lost),
            )

    def _finding(self, switch: str) -> Finding:
        library = re.compile(rf"(?i)(?<![a-z]){re.escape(switch[len('USE_') :])}(?![a-z])")
        why = [f"It said: {line}" for line in self._complaints if library.search(line)]
        evidence = " ".join([f"The recipe asks for {switch}, and CMake turned it off.", *why[:1]])
        return finding("feature-lost", evidence, values={"setting": self._asked[switch]})
