"""One pass over a library, in flat memory: its linkage, its GPU code, and which telling strings it holds."""

from __future__ import annotations

import io
import struct
from collections import deque
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Tuple, cast

from buildkit.wheel.binary import MOST_ENTRIES, CorruptBinary, Linkage, read_linkage

Chunks = Callable[[], Iterator[bytes]]
#: Each is a kind of code and a compute capability times ten.
GpuCode = Tuple[Tuple[int, int], ...]

#: A linker leaves the string table near the start, and patchelf moves it to the end. Both stay at hand.
KEPT_HEAD = 24 << 20
KEPT_TAIL = 24 << 20
MOST_RESTARTS = 3
#: nvcc puts the GPU code of each source file in a fatbin. Its headers stay plain when it is compressed.
FATBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00"
FATBIN_HEADER = struct.Struct("<8xQ")
FATBIN_ENTRY = struct.Struct("<H2xIQ12xI")
PTX, CUBIN = 1, 2
#: PyTorch's own files are linked first, ahead of NVIDIA's. A few of them have architectures of their own.
FATBINS_READ = 5


def scan(chunks: Chunks, marks: Iterable[bytes]) -> tuple[Linkage, frozenset[bytes]]:
    """Read a library to its end. `chunks` is called again only if the headers point far backwards."""
    stream = _Stream(chunks, marks, KEPT_HEAD, KEPT_TAIL)
    linkage = read_linkage(cast(BinaryIO, stream))
    while not stream.scanned and stream.pull():
        pass
    return linkage, frozenset(stream.found)


def scan_to_gpu_code(
    chunks: Chunks, marks: Iterable[bytes], awaited: set[bytes]
) -> tuple[GpuCode, frozenset[bytes]]:
    """Read a library as far as its first fatbins, and return the code that most of them hold.

    That is a tenth of it. Most linkers put the strings first; with others, it reads on to those `awaited`.
    """
    stream = _Stream(chunks, [*marks, *awaited, FATBIN], 0, 1 << 20)
    fatbins: list[GpuCode] = []
    if not stream.read(4).startswith((b"\x7fELF", b"MZ")):
        return (), frozenset()
    while len(fatbins) < FATBINS_READ or not awaited <= stream.found:
        if stream.fatbins and len(fatbins) < FATBINS_READ:
            if (start := stream.fatbins.popleft()) >= stream.tell() and (code := _fatbin(stream, start)):
                fatbins.append(code)
        elif not stream.pull():
            break
    return max(fatbins, key=fatbins.count, default=()), frozenset(stream.found)


def _fatbin(stream: _Stream, start: int) -> GpuCode:
    """List a fatbin's entries, or none if those bytes only look like one."""
    entries: list[tuple[int, int]] = []
    position = start + FATBIN_HEADER.size
    try:
        stream.seek(start)
        end = position + FATBIN_HEADER.unpack(stream.read(FATBIN_HEADER.size))[0]
        while position < end and len(entries) < MOST_ENTRIES:
            stream.seek(position)
            kind, header, size, capability = FATBIN_ENTRY.unpack(stream.read(FATBIN_ENTRY.size))
            position += header + size
            if header < FATBIN_ENTRY.size or position > end or not 10 <= capability < 1000:
                return ()
            entries.append((kind, capability))
    except struct.error:
        return ()
    return tuple(sorted({entry for entry in entries if entry[0] in (PTX, CUBIN)}))


class _Stream(io.RawIOBase):
    """Makes a stream seekable, and searches all that passes. It keeps `head` and `tail` bytes at hand."""

    def __init__(self, chunks: Chunks, marks: Iterable[bytes], head: int, tail: int) -> None:
        from ahocorasick_rs import BytesAhoCorasick, MatchKind  # Only commands that read a library need it.

        self.found: set[bytes] = set()
        self.fatbins: deque[int] = deque(maxlen=MOST_ENTRIES)
        self.scanned = False
        self._open, self._marks, self._kept = chunks, list(marks), (head, tail)
        # This kind of match uses vector instructions, and is twenty times as fast as the default.
        self._search = BytesAhoCorasick(self._marks, MatchKind.LeftmostFirst).find_matches_as_indexes
        self._overlap = max(map(len, self._marks))
        self._position = self._restarts = 0
        self._restart()

    def _restart(self) -> None:
        self._chunks = self._open()
        self._head: list[tuple[int, bytes]] = []
        self._tail: deque[tuple[int, bytes]] = deque()
        self._end = 0
        self._edge = b""

    def pull(self) -> bool:
        chunk = next(self._chunks, None)
        if chunk is None:
            self.scanned = True
            return False
        if not self.scanned:
            border = self._edge + chunk[: self._overlap]
            for offset, data in ((self._end - len(self._edge), border), (self._end, chunk)):
                for number, start, _ in self._search(data):
                    self.found.add(self._marks[number])
                    if self._marks[number] == FATBIN:
                        self.fatbins.append(offset + start)
            self._edge = (self._edge + chunk[-self._overlap :])[-self._overlap :]
        (self._head if self._end < self._kept[0] else self._tail).append((self._end, chunk))
        self._end += len(chunk)
        while len(self._tail) > 1 and self._end - self._tail[1][0] > self._kept[1] + len(chunk):
            self._tail.popleft()
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (self._position if whence else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = 0
        while count < len(buffer):
            while self._position >= self._end:
                if not self.pull():
                    return count
            for start, chunk in (*self._head, *self._tail):
                if 0 <= (offset := self._position - start) < len(chunk):
                    part = chunk[offset : offset + len(buffer) - count]
                    buffer[count : count + len(part)] = part
                    count += len(part)
                    self._position += len(part)
                    break
            else:
                if self._restarts == MOST_RESTARTS:
                    raise CorruptBinary("its tables are scattered as no linker leaves them")
                self._restarts += 1
                self._restart()
        return count
