"""The units of a ninja build folder: which there are, how each is compiled, and what each has cost."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from buildkit.system.files import read_if_there, write_text

OBJECTS = (".o", ".obj")
_EDGE = re.compile(r"^build ((?:[^ :$\n]|\$.)+\.o(?:bj)?)(?: [^:\n]*)?: (\S+).*((?:\n  .*)*)", re.MULTILINE)
_RULE = re.compile(r"^rule (\S+)((?:\n  .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """`command` is a checksum, which changes when ninja would compile the unit again for its command."""

    command: int
    has_cupti: bool


def read_units(build: Path) -> dict[str, Unit]:
    """By the name of the object file."""
    rules = dict(_RULE.findall(read_if_there(build / "CMakeFiles/rules.ninja")))
    return {
        re.sub(r"\$(.)", r"\1", name): Unit(
            zlib.crc32((rules.get(rule, "") + values).encode()), "DHAS_CUPTI" in values
        )
        for name, rule, values in _EDGE.findall(read_if_there(build / "build.ninja"))
    }


def unit_seconds(build: Path) -> dict[str, float]:
    """The wall time of each object file's last compile, from ninja's log."""
    rows = (line.split("\t") for line in read_if_there(build / ".ninja_log").splitlines())
    return {
        row[3]: (int(row[1]) - int(row[0])) / 1000
        for row in rows
        if len(row) == 5 and row[3].endswith(OBJECTS) and row[0].isdigit() and row[1].isdigit()
    }


def compiled_units(build: Path) -> list[str]:
    return [name for name in unit_seconds(build) if (build / name).exists()]


def forget_generated_files(build: Path) -> None:
    """Make ninja run every step but the compiles again. Generators write files that it does not know of."""
    lines = read_if_there(build / ".ninja_log").splitlines(keepends=True)
    kept = [line for line in lines if line.startswith("#") or re.search(r"\.(o|obj|pch|gch)\t", line)]
    if lines:
        write_text(build / ".ninja_log", "".join(kept))
