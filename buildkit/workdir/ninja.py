"""Reads a build folder's ninja files: the rules, what has run, and what the compilers have read."""

from __future__ import annotations

import os
import re
import struct
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from buildkit.system.files import read_if_there

LOG, DEPS = ".ninja_log", ".ninja_deps"
_EDGE = re.compile(r"^build ([^:$\n]*(?:\$.[^:$\n]*)*): (\S+)(.*)((?:\n  .*)*)", re.MULTILINE)
_NAME = re.compile(r"(?:[^ $]+|\$.)+")


class Edge(NamedTuple):
    """One `build` statement, with its parts as the file spells them."""

    targets: str
    rule: str
    sources: str
    variables: str

    @property
    def outputs(self) -> list[str]:
        return _names(self.targets)

    @property
    def inputs(self) -> list[str]:
        return _names(self.sources)

    def variable(self, name: str) -> str:
        return self.variables.partition(f"\n  {name} = ")[2].partition("\n")[0]


def _names(text: str) -> list[str]:
    words = (word for word in _NAME.findall(text) if not word.startswith(("|", "${")))
    return [re.sub(r"\$(.)", r"\1", word) if "$" in word else word for word in words]


def read_edges(build: Path) -> list[Edge]:
    return list(map(Edge._make, _EDGE.findall(read_if_there(build / "build.ninja"))))


class Logged(NamedTuple):
    seconds: float
    date: int


def read_log(build: Path) -> dict[str, Logged]:
    """Return the last run of each output's command."""
    rows = (line.split("\t") for line in read_if_there(build / LOG).splitlines())
    return {
        row[3]: Logged((int(row[1]) - int(row[0])) / 1000, int(row[2]))
        for row in rows
        if len(row) == 5 and all(map(str.isdecimal, row[:3]))
    }


class Reported:
    """The files that the compilers said they read. `ninja -t deps` would print millions of lines."""

    def __init__(self, build: Path) -> None:
        self._names: list[str] = []
        self._reads: dict[int, memoryview] = {}
        with suppress(OSError, struct.error):
            data = memoryview((build / DEPS).read_bytes())
            date_bytes = 4 if struct.unpack_from("=I", data, 12) < (4,) else 8
            for is_list, record in _records(data):
                if is_list:
                    self._reads[struct.unpack_from("=I", record)[0]] = record[4 + date_bytes :]
                else:
                    self._names.append(os.fsdecode(bytes(record[:-4]).rstrip(b"\0")))

    @property
    def files(self) -> list[str]:
        return [name for number, name in enumerate(self._names) if number not in self._reads]

    def readers(self, files: set[str]) -> Iterator[tuple[str, list[str]]]:
        """Yield each object file whose compiler read some of these files, and those that it read."""
        wanted = {number for number, name in enumerate(self._names) if name in files}
        for output, numbers in self._reads.items() if wanted else ():
            if read := wanted.intersection(array("I", bytes(numbers))):
                yield self._names[output], [self._names[number] for number in read]


def _records(data: memoryview) -> Iterator[tuple[bool, memoryview]]:
    """Yield each whole record, and whether it is a list of files. The others give a file its number."""
    at = 16
    while at + 4 <= len(data):
        is_list, size = divmod(struct.unpack_from("=I", data, at)[0], 1 << 31)
        at += 4 + size
        if at > len(data) or size % 4:
            return
        yield bool(is_list), data[at - size : at]
