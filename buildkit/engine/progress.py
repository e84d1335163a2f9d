"""How long a compile has left, by what its units cost: a CUDA unit is worth a hundred small C files."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Collection, Mapping, Tuple

from buildkit.engine.pools import FLASH
from buildkit.workdir.units import compiled_units, read_units, unit_seconds

#: Seconds for a unit of each kind, for one GPU architecture, on one core of a server.
TYPICAL = {"flash": 240.0, "cuda": 30.0, "generated": 30.0, "torch": 6.0, "c++": 1.5, "c": 0.2}
#: For each of a unit's groups, the seconds of timed work that count as much as the wider group's pace.
#: Cheap units come first, so the wide groups are slow to believe them.
WEIGHTS = (2000, 1000, 60)
Group = Tuple[str, str]
_OBJECT = re.compile(r"(?: object | -o |[-/]Fo)(\S+\.o(?:bj)?)\b")
_KINDS = {
    "flash": FLASH,
    "cuda": re.compile(r"\.cu\.o(bj)?$"),
    "c": re.compile(r"\.[cS]\.o(bj)?$"),
    "generated": re.compile(r"/csrc/\w+/generated/|/ATen/Register[A-Z]"),
    "torch": re.compile(r"/(func)?torch\w*\.dir/"),  # These read ATen's headers.
}


def expected_seconds(names: Collection[str], timed: Mapping[str, float]) -> dict[str, float]:
    """Each unit's last time, or else what is typical of its kind, at the pace of the timed units like it."""
    spent: dict[Group, float] = defaultdict(float)
    typical: dict[Group, float] = defaultdict(float)
    for name, seconds in timed.items():
        kind, groups = _place(name)
        for group in groups:
            spent[group] += seconds
            typical[group] += TYPICAL[kind]

    def guess(name: str) -> float:
        (kind, groups), pace = _place(name), 1.0
        for group, weight in zip(groups, WEIGHTS):
            pace = (spent[group] + pace * weight) / (typical[group] + weight)
        return TYPICAL[kind] * pace

    return {name: timed[name] if name in timed else guess(name) for name in names}


@lru_cache(maxsize=None)
def _place(name: str) -> tuple[str, list[Group]]:
    """A unit's kind and its groups: all units, those of its kind, and those of its kind in its folder."""
    kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(name)), "c++")
    return kind, [("", ""), (kind, ""), (kind, name.rpartition("/")[0] + "/")]


class Forecast:
    """Follows one run of ninja."""

    def __init__(self, build: Path, jobs: int) -> None:
        self._build, self._jobs = build, jobs
        self._waiting = set(read_units(build))
        self._compiled = set(compiled_units(build))
        self._begun = False

    def finished(self, line: str) -> None:
        """Take note of one of ninja's lines, which has a unit's description or its whole command."""
        if unit := _OBJECT.search(line):
            self._begun = True
            self._waiting.discard(unit[1].replace("\\", "/"))

    def seconds_left(self, steps_left: int) -> int | None:
        """ninja says only how many steps are left. Those never compiled are among them for certain.

        Before the first unit it may be counting only the few steps that bring its own files up to date.
        """
        if not self._begun:
            return None
        costs = expected_seconds(self._waiting, unit_seconds(self._build))
        total = 0.0
        for names in (self._waiting - self._compiled, self._waiting & self._compiled):
            count = min(steps_left, len(names))
            total += count and sum(costs[name] for name in names) * count / len(names)
            steps_left -= count
        return round(total / self._jobs)
