"""The units of a ninja build folder: which there are, how each is compiled, and what each has cost."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from buildkit.system.files import read_if_there, write_text
from buildkit.workdir.ninja import LOG, read_edges, read_log

OBJECTS = (".o", ".obj")
#: With the precompiled headers.
COMPILED = (*OBJECTS, ".pch", ".gch")
_RULE = re.compile(r"^rule (\S+)((?:\n  .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """`command` is a checksum, which changes when ninja would compile the unit again for its command."""

    command: int
    has_cupti: bool


def read_units(build: Path) -> dict[str, Unit]:
    """Return each unit by the name of its object file."""
    rules = dict(_RULE.findall(read_if_there(build / "CMakeFiles/rules.ninja")))
    return {
        name: Unit(
            zlib.crc32((rules.get(edge.rule, "") + edge.variables).encode()), "DHAS_CUPTI" in edge.variables
        )
        for edge in read_edges(build)
        for name in edge.outputs[:1]
        if name.endswith(OBJECTS)
    }


def unit_seconds(build: Path) -> dict[str, float]:
    """Return the wall time of each object file's last compile."""
    return {name: run.seconds for name, run in read_log(build).items() if name.endswith(OBJECTS)}


def compiled_units(build: Path) -> list[str]:
    return [name for name in unit_seconds(build) if (build / name).exists()]


def forget_generated_files(build: Path) -> None:
    """Make ninja run every step but the compiles again. Generators write files that it does not know of."""
    lines = read_if_there(build / LOG).splitlines(keepends=True)
    kept = [line for line in lines if line.startswith("#") or line.rpartition("\t")[0].endswith(COMPILED)]
    if lines:
        write_text(build / LOG, "".join(kept))
