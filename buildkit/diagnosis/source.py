"""Turn a file, however it was saved, into blocks of UTF-8."""

from __future__ import annotations

import codecs
import gzip
import io
import zlib
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Iterator

from buildkit.errors import BadInput

BLOCK = 1 << 17
GZIP = b"\x1f\x8b"
ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", GZIP)
CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read_text(source: Path | BinaryIO) -> Iterator[bytes]:
    """Yield the text of a plain or gzipped file. Bytes of other 8-bit encodings pass unchanged."""
    name = str(source) if isinstance(source, Path) else "the input"
    try:
        with ExitStack() as stack:
            file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
            read = file.read
            head = read(BLOCK)
            if head.startswith(GZIP):
                read = stack.enter_context(gzip.GzipFile(fileobj=_Rewound(head, file), mode="rb")).read
                head = read(BLOCK)
            encoding = _wide_encoding(head)
            blocks: Iterator[bytes] = chain([head], iter(lambda: read(BLOCK), b""))
            if encoding:
                blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding, errors="replace"))
            head = next(blocks, b"")
            _require_text(head, name)
            blocks = chain(
                [head[len(codecs.BOM_UTF8) :] if head.startswith(codecs.BOM_UTF8) else head], blocks
            )
            if b"\r" in head and b"\n" not in head:
                blocks = (block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for block in blocks)
            yield from blocks
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(
            f"Cannot read {name}: the gzip data is cut or corrupt ({error}). Copy it again, or pipe what is "
            "left of it: gunzip -c FILE | torch-buildkit explain -"
        ) from None
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror or error}. Name a log or trace file.") from None


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by the byte order mark or by where ASCII leaves its zeros."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        sample = head[:256].decode(encoding, errors="replace")
        if sample.startswith("\ufeff") or sum("\t" <= letter <= "~" for letter in sample) > len(sample) / 2:
            return encoding
    return None


def _require_text(head: bytes, name: str) -> None:
    if head.startswith(ARCHIVES) or head[257:263] in (b"ustar\0", b"ustar "):
        raise BadInput(
            f"Cannot read {name}: it is an archive. Unpack it and name the log inside; "
            "for a wheel, use `torch-buildkit verify`."
        )
    if len(head) - len(head.translate(None, CONTROLS)) > max(8, len(head) // 50):
        raise BadInput(f"Cannot read {name}: it is not text. Name a log, or a trace (.json or .json.gz).")
