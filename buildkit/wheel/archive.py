"""A wheel as a zip file that is not trusted: limits first, then members as streams."""

from __future__ import annotations

import re
import struct
import zipfile
from typing import Any, BinaryIO, Iterator, cast

from buildkit.errors import BadInput

try:
    from isal import isal_zlib as zlib
except ImportError:  # It is over twice as fast, but has no wheel for some machines.
    import zlib  # type: ignore[no-redef]

LARGEST_DIRECTORY = 32 << 20  # About 250,000 members; PyTorch has 12,000.
LARGEST_CONTENT = 64 << 30
LARGEST_MEMBER = 16 << 30
LARGEST_TEXT = 4 << 20
HIGHEST_RATIO = 200  # For members over FREE_SIZE. PyTorch's libraries shrink about fivefold.
FREE_SIZE = 256 << 20
CHUNK = 1 << 18  # Small enough to stay in the processor's cache for the checksum and the search.
LOCAL_HEADER = struct.Struct("<4s22xHH")
ROOTED = re.compile(r"[/\\]|[A-Za-z]:")
AGAIN = "Download or build it again."


class _Bounded:
    """zipfile reads the whole directory in one call, however large the file says it is."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > LARGEST_DIRECTORY:
            raise BadInput(f"its list of members is over {LARGEST_DIRECTORY >> 20} MiB. Do not install it.")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class Archive:
    """The members of a zip file. Errors are `BadInput`, worded to follow the file's name and a colon."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        try:
            with zipfile.ZipFile(cast(BinaryIO, _Bounded(file))) as archive:
                self.members = {member.filename: member for member in archive.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError, struct.error):
            file.seek(0)
            what = "is cut short or damaged" if file.read(2) == b"PK" else "is not a zip file, so not a wheel"
            raise BadInput(f"it {what}. {AGAIN}") from None
        self._size = file.seek(0, 2)
        for name, member in self.members.items():
            if ROOTED.match(name) or (".." in name and ".." in name.replace("\\", "/").split("/")):
                raise BadInput(f"the member {name!r} would leave its folder. Do not install it.")
            if member.file_size > min(LARGEST_MEMBER, max(FREE_SIZE, member.compress_size * HIGHEST_RATIO)):
                sizes = f"{member.compress_size:,} bytes to {member.file_size:,}"
                raise BadInput(f"{name!r} inflates from {sizes}, like a zip bomb. Do not install it.")
        if sum(member.file_size for member in self.members.values()) > LARGEST_CONTENT:
            raise BadInput(f"it inflates to over {LARGEST_CONTENT >> 30} GiB. Do not install it.")

    def text(self, name: str) -> str:
        if self.members[name].file_size > LARGEST_TEXT:
            raise BadInput(f"{name} is over {LARGEST_TEXT >> 20} MiB, like a zip bomb. Do not install it.")
        return b"".join(self.chunks(name)).decode("utf-8-sig", errors="replace")

    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's content, checked against its stated size and checksum."""
        member = self.members[name]
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{name} is encrypted or packed by an unusual method. Repack it with deflate.")
        size = checksum = 0
        try:
            packed = self._packed(member)
            for chunk in _inflate(packed) if member.compress_type == zipfile.ZIP_DEFLATED else packed:
                size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
                if size > member.file_size:
                    break
                yield chunk
        except (zlib.error, struct.error):  # type: ignore[misc, unused-ignore]
            size = -1
        if (size, checksum) != (member.file_size, member.CRC):
            raise BadInput(f"{name} is damaged: it does not match its size and checksum. {AGAIN}")

    def _packed(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        if not 0 <= member.header_offset < self._size:
            return
        self._file.seek(member.header_offset)
        _, name_size, extra_size = LOCAL_HEADER.unpack(self._file.read(LOCAL_HEADER.size))
        self._file.seek(name_size + extra_size, 1)
        left = member.compress_size
        while chunk := self._file.read(min(left, CHUNK // 8)):
            left -= len(chunk)
            yield chunk


def _inflate(packed: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-15)
    for data in packed:
        while not inflater.eof and (chunk := inflater.decompress(data, CHUNK)):
            yield chunk
            data = inflater.unconsumed_tail
