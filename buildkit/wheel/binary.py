"""What a shared library asks of the loader, from ELF, PE and Mach-O headers.

The usual libraries want the section table or the whole file first. These readers follow only what the loader
follows, mostly forwards, so that they can work on a library while it is being inflated.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, Sequence

from buildkit.errors import BadInput

MOST_ENTRIES = 4096  # In any one table. PyTorch's libraries have under a hundred.
LONGEST_NAME = 1 << 16
LARGEST_OFFSET = 1 << 40

ELF_MACHINES = {3: "i686", 21: "ppc64le", 22: "s390x", 40: "armv7l", 62: "x86_64", 183: "aarch64"}
PE_MACHINES = {0x14C: "i686", 0x8664: "x86_64", 0xAA64: "aarch64"}
MACHO_MACHINES = {0x1000007: "x86_64", 0x100000C: "aarch64"}
PT_LOAD, PT_DYNAMIC = 1, 2
DT_NEEDED, DT_STRTAB, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 5, 14, 15, 29
#: Imports and delayed imports: the directory's number, the size of an entry and where its name is.
PE_IMPORTS = ((1, 20, 12), (13, 32, 4))


class CorruptBinary(BadInput):
    """A file is not a well-formed library."""


@dataclass(frozen=True)
class Linkage:
    """`system` is linux, windows or macos. `machine` is spelt as Linux does: x86_64, aarch64."""

    system: str
    machine: str
    needed: tuple[str, ...] = ()
    soname: str | None = None
    rpath: tuple[str, ...] = ()

    def folders(self, origin: str) -> list[str]:
        """The RPATH of a library that lies in the folder `origin`."""
        return [entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", origin) for entry in self.rpath]


def read_linkage(file: BinaryIO) -> Linkage:
    """Read a library's headers, or raise `CorruptBinary`. Of Mach-O, which has no CUDA, only the machine."""
    (magic,) = _unpack(file, 0, "4s")
    if magic == b"\x7fELF":
        return _elf(file)
    if magic[:2] == b"MZ":
        return _pe(file)
    if magic == b"\xcf\xfa\xed\xfe":
        return Linkage("macos", MACHO_MACHINES.get(_unpack(file, 4, "<I")[0], "unknown"))
    if magic == b"\xca\xfe\xba\xbe":
        return Linkage("macos", "universal2")
    raise CorruptBinary("it is not an ELF, PE or Mach-O library")


def _elf(file: BinaryIO) -> Linkage:
    bits, encoding = _unpack(file, 4, "BB")
    if bits not in (1, 2) or encoding not in (1, 2):
        raise CorruptBinary("its ELF header is damaged")
    order = "<" if encoding == 1 else ">"
    header, segment, entry = ("H12xQ14xHH", "I4xQQ8xQ", "qQ") if bits == 2 else ("H8xI10xHH", "III4xI", "iI")
    machine, table, step, count = _unpack(file, 18, order + header)
    segments = [_unpack(file, table + index * step, order + segment) for index in _indexes(count)]
    dynamic = next((rest for kind, *rest in segments if kind == PT_DYNAMIC), None)
    if dynamic is None:
        raise CorruptBinary("it has no dynamic section, so it is not a shared library")
    tags: list[tuple[int, int]] = []
    for index in _indexes(dynamic[2] // (8 * bits)):
        tag, value = _unpack(file, dynamic[0] + index * 8 * bits, order + entry)
        if not tag:
            break
        tags.append((tag, value))
    strings = _offset([rest for kind, *rest in segments if kind == PT_LOAD], dict(tags).get(DT_STRTAB, -1))
    wanted = {value for tag, value in tags if tag in (DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH)}
    text = {value: _string(file, strings + value) for value in sorted(wanted)}

    def named(kind: int) -> tuple[str, ...]:
        return tuple(text[value] for tag, value in tags if tag == kind)

    rpath = ":".join(named(DT_RUNPATH) or named(DT_RPATH))
    return Linkage(
        system="linux",
        machine=ELF_MACHINES.get(machine, "unknown"),
        needed=named(DT_NEEDED),
        soname=next(iter(named(DT_SONAME)), None),
        rpath=tuple(filter(None, rpath.split(":"))),
    )


def _pe(file: BinaryIO) -> Linkage:
    (start,) = _unpack(file, 0x3C, "<I")
    signature, machine, count, optional_size, magic = _unpack(file, start, "<4sHH12xH2xH")
    if signature != b"PE\0\0" or magic not in (0x10B, 0x20B):
        raise CorruptBinary("its PE header is damaged")
    directories = start + 24 + (112 if magic == 0x20B else 96)
    (known,) = _unpack(file, directories - 4, "<I")
    sections = []
    for index in _indexes(count):
        address, size, offset = _unpack(file, start + 24 + optional_size + 40 * index, "<12xIII")
        sections.append((offset, address, size))
    names = []
    for number, step, field in PE_IMPORTS:
        table = _unpack(file, directories + 8 * number, "<I")[0] if number < known else 0
        while table and (name := _unpack(file, _offset(sections, table) + field, "<I")[0]):
            names.append(name)
            _indexes(len(names))
            table += step
    text = {name: _string(file, _offset(sections, name)) for name in sorted(names)}
    return Linkage("windows", PE_MACHINES.get(machine, "unknown"), tuple(text[name] for name in names))


def _indexes(count: int) -> range:
    if count > MOST_ENTRIES:
        raise CorruptBinary(f"a table in it has more than {MOST_ENTRIES} entries")
    return range(count)


def _offset(segments: Sequence[Sequence[int]], address: int) -> int:
    """Where an address lies in the file, given each segment's offset, address and size."""
    for offset, start, size in segments:
        if start <= address < start + size:
            return offset + address - start
    raise CorruptBinary("a table in it lies outside every segment")


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    if offset > LARGEST_OFFSET:
        return b""
    file.seek(offset)
    return file.read(size)


def _unpack(file: BinaryIO, offset: int, layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, _read(file, offset, struct.calcsize(layout)))
    except struct.error:
        raise CorruptBinary("it is cut short, or a header points past its end") from None


def _string(file: BinaryIO, offset: int) -> str:
    for size in (256, LONGEST_NAME):
        name, end, _ = _read(file, offset, size).partition(b"\0")
        if end:
            return name.decode(errors="replace")
    raise CorruptBinary("it is cut short, or a name in it has no end")
