"""What an ELF library exports of Kineto, and whether another library can take its place."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from typing import BinaryIO, Mapping

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from buildkit.wheel.binary import CorruptBinary

#: Kineto's namespace, the tables of its virtual functions, and its few C functions.
KINETO_NAME = re.compile(r"_Z(NK?|TVN)9libkineto|libkineto_init$|suppressLibkineto|InitializeInjection$")
ENTRY_POINTS = ("libkineto_init", "_ZN9libkineto3apiEv")
_GLOBAL_FUNCTION, _DF_SYMBOLIC = 0x12, 2


@dataclass(frozen=True)
class Kineto:
    """Mangled names: the functions that are not inline, and each table of virtual functions with its size."""

    functions: frozenset[str]
    vtables: Mapping[str, int]

    @property
    def cxx11_abi(self) -> bool:
        return any("cxx11" in name for name in self.functions)


def read_exports(file: BinaryIO) -> tuple[Kineto, bool]:
    """The exports, and whether the library's own calls to the entry points go through the dynamic linker."""
    try:
        elf = ELFFile(file)
        sections = [elf.get_section_by_name(name) for name in (".dynsym", ".dynstr", ".dynamic")]
        if None in sections or elf.elfclass != 64 or not elf.little_endian:
            return Kineto(frozenset(), {}), False
        # Unpacked in bulk: pyelftools needs seconds for PyTorch's tens of thousands of entries.
        symbols, strings, dynamic = (section.data() for section in sections if section is not None)
        linked = {
            info >> 32
            for section in elf.iter_sections("SHT_RELA")
            for _, info, _ in struct.iter_unpack("<QQq", section.data())
        }
        functions, vtables, interposable = set(), {}, set()
        for index, (at, kind, hidden, home, _, size) in enumerate(struct.iter_unpack("<IBBHQQ", symbols)):
            name = strings[at : strings.index(b"\0", at)].decode("latin-1")
            if home and KINETO_NAME.match(name):
                if name.startswith("_ZTV"):
                    vtables[name] = size
                elif kind == _GLOBAL_FUNCTION:
                    functions.add(name)
                if index in linked and not hidden & 3:
                    interposable.add(name)
        tags = dict(struct.iter_unpack("<qQ", dynamic))
    except (ELFError, struct.error, ValueError, OverflowError, MemoryError) as error:
        raise CorruptBinary(f"its symbol table cannot be read ({error})") from None
    symbolic = 16 in tags or tags.get(30, 0) & _DF_SYMBOLIC  # DT_SYMBOLIC, or its bit in DT_FLAGS.
    return Kineto(frozenset(functions), vtables), interposable.issuperset(ENTRY_POINTS) and not symbolic


def parse_nm(lines: list[str]) -> Kineto:
    """The same of a static library, from `nm --portability --defined-only`."""
    rows = [row for row in map(str.split, lines) if len(row) == 4 and KINETO_NAME.match(row[0])]
    return Kineto(
        frozenset(name for name, kind, _, _ in rows if kind == "T"),
        {name: int(size, 16) for name, _, _, size in rows if name.startswith("_ZTV")},
    )
