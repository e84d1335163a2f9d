"""Turn a file, plain or gzipped, into blocks of UTF-8."""

from __future__ import annotations

import gzip
import io
import json
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Iterator

from buildkit.errors import BadInput

BLOCK = 1 << 17
#: Logs hold next to none of these bytes, and compressed or compiled files about one in ten.
CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


def read_text(source: Path | BinaryIO) -> Iterator[bytes]:
    """Yield a file's text, with a line feed at the end of each line. The first block may be empty."""
    name = str(source) if isinstance(source, Path) else "the input"
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
            file = io.BufferedReader(file)
            stack.callback(file.detach)  # The caller's stream stays open.
            if file.peek().startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")
            stack.callback(text.detach)
            # A browser's copy of a log has no-break spaces.
            blocks = (block.replace("\xa0", " ").encode() for block in iter(lambda: text.read(BLOCK), ""))
            head = next(blocks, b"")
            if len(head) - len(head.translate(None, CONTROLS)) > max(8, len(head) // 50):
                raise BadInput(
                    f"Cannot read {name}: it is not text. Name a log or a trace (.json or .json.gz). "
                    "Unpack an archive first; for a wheel, use `torch-buildkit verify`."
                )
            yield head
            yield from blocks
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadInput(
            f"Cannot read {name}: the gzip data is cut or corrupt ({error}). Copy it again, or pipe what is "
            "left of it: gunzip -c FILE | torch-buildkit explain -"
        ) from None
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror or error}. Name a log or trace file.") from None
