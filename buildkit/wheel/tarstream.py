"""The members of a tar file of any size, compressed or not, from a file or a pipe, in flat memory."""

from __future__ import annotations

import io
import posixpath
import tarfile
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, Iterator, cast

from buildkit.errors import BadInput
from buildkit.system.files import CHUNK

#: The modules that unpack a stream with such a start, the best first.
UNPACKERS = {
    b"\x1f\x8b": ("isal.igzip", "gzip"),
    b"\x28\xb5\x2f\xfd": ("compression.zstd", "backports.zstd"),
    b"\xfd7zXZ": ("lzma",),
    b"BZh": ("bz2",),
}
DAMAGED = "it is cut short or damaged, or is no tar file. Save or copy it again."


def members(file: io.BufferedReader) -> Iterator[tuple[str, tarfile.TarInfo, io.BufferedReader | None]]:
    """Yield each member's path from `/`, its header, and a file's content, which is gone with the next."""
    stream = cast(IO[bytes], _Forward(file))
    try:
        with tarfile.TarFile(fileobj=stream, tarinfo=_Header) as archive:
            while archive.offset and (member := archive.next()):  # Old Pythons misread an empty archive.
                archive.members.clear()  # type: ignore[attr-defined]
                content = archive.extractfile(member) if member.isreg() else None
                yield normal(member.name), member, cast("io.BufferedReader | None", content)
    except (tarfile.TarError, ValueError, RecursionError):
        raise BadInput(DAMAGED) from None


def normal(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))


class _Header(tarfile.TarInfo):
    """tarfile takes a damaged header for the archive's end, which would hide all that follows."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError):  # type: ignore[attr-defined]
            raise BadInput(DAMAGED) from None


class _Forward:
    """Unpacks a stream, and lets tarfile seek forwards in it."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file: IO[bytes] = file
        self._jumps, self._position = file.seekable(), 0
        for start, modules in UNPACKERS.items():
            if file.peek(8).startswith(start):
                self._unpack(modules)

    def _unpack(self, modules: tuple[str, ...]) -> None:
        for name in modules:
            with suppress(ImportError):
                self._file, self._jumps = import_module(name).open(self._file), False
                return
        raise BadInput(f"it needs {modules[-1]}, which this Python lacks. Save it without compression.")

    def read(self, size: int) -> bytes:
        if size > 16 * CHUNK:  # Only a header that claims a huge name asks for this.
            raise BadInput(DAMAGED)
        try:
            data = self._file.read(size)
        except Exception as error:  # Each unpacker has errors of its own, and none of those has a number.
            if getattr(error, "errno", None):
                raise
            raise BadInput(DAMAGED) from None
        self._position += len(data)
        return data

    def seek(self, position: int) -> None:
        if position < self._position:
            raise BadInput(DAMAGED)
        if self._jumps:
            self._position = self._file.seek(position)
        while self._position < position and self.read(min(position - self._position, CHUNK)):
            pass

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return self._jumps
