"""Walk a text of any size in overlapping windows, without what terminals and services add to its lines."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple

WINDOW = 1 << 17
OVERLAP = 1 << 11

_COLOUR = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
#: What CI services, `docker build`, Compose, launchers and e-mail put before each line.
_PREFIX = re.compile(
    rb"""\n(?:[ \t]*(?:
        \[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?\]?
      | \#\d+[ ](?:\d+\.\d+)? | (?=[\d.]{5})\d+\.\d+[ ] | \[(?!ERROR|FATAL)\w{1,20}\]:?
      | [\w.-]{1,40}[ ]+\|[ ] | \d*> | \d{1,4}:[ ] | \(\w{1,40}[ ]pid=[^)\n]{1,40}\)
    ))+""",
    re.VERBOSE,
)


class Window(NamedTuple):
    """A run of whole lines, with the number of the first."""

    line: int
    text: bytes
    last: bool = False


def windows(blocks: Iterable[bytes]) -> Iterator[Window]:
    line, text = 1, b""
    for block in blocks:
        for offset in range(0, len(block), WINDOW):
            if len(text) >= WINDOW:
                text = _without_colour(text)
                end = text.rfind(b"\n", WINDOW // 2) + 1 or len(text)
                yield Window(line, text[:end])
                start = max(end - OVERLAP, 0)
                start = text.rfind(b"\n", max(start - OVERLAP, 0), start) + 1 or start
                line += text.count(b"\n", 0, start)
                text = text[start:]
            text += block[offset : offset + WINDOW]
    yield Window(line, _without_colour(text), last=True)


def without_prefixes(text: bytes) -> bytes:
    return _PREFIX.sub(b"\n", b"\n" + text)[1:]


def one_line(text: str) -> str:
    """Text that is safe to show as evidence: printable, and with no password in a URL."""
    words = re.sub(r"(?<=://)[^/\s]+@", "***@", text).split()
    return "".join(filter(str.isprintable, " ".join(words)))


def _without_colour(text: bytes) -> bytes:
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text
