"""Find many phrases in a stream of any size, in one pass and flat memory.

Text and phrases are compared squeezed: in lower case, without spaces, quotes or bytes outside ASCII. A line
may break anywhere in a phrase. So wrapping, padding, locale and encoding make no difference. In a phrase,
`*` is a short gap, `%` the rest of a name, `{name}` a number above zero to keep, and `^` and `$` are the ends
of a line.

One Aho-Corasick pass looks for a literal clue to each phrase; its regular expression runs only near a clue.
"""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice
from typing import Container, Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick, Implementation

WINDOW = 1 << 17
OVERLAP = 1 << 11
LONGEST_EVIDENCE = 400
SHORTEST_HALF = 14

_LOWER = bytes(range(256)).lower()
_IGNORED = b" \t\r\0'\"`" + bytes(range(128, 256))
_WILDCARD = re.compile(r"([*%]|^\^|\$$|\{[a-z]+\})")
_WILDCARDS = {"*": rb"[^\n]{0,240}?(?:\n[^\n]{0,120}?)?", "%": rb"[\w.*\n]{0,80}?", "^": b"^", "$": b"$"}
_BREAK = rb"\n{0,2}"
_COLOUR = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
#: What CI services, `docker build`, Compose, launchers and e-mail put before each line.
_PREFIX = re.compile(
    rb"""\n(?:[ \t]*(?:
        \[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-]\d\d:?\d\d)?\]?
      | \#\d+[ ](?:\d+\.\d+)? | (?=[\d.]{5})\d+\.\d+[ ] | \[\w{1,20}\]:? | [\w.-]{1,40}[ ]+\|[ ] | \d*>
    ))+""",
    re.VERBOSE,
)
#: Source in a patch or a traceback quotes a message without printing it; TP_USE_CUDA is not USE_CUDA.
_QUOTED = re.compile(rb"message\((?:status|warning|fatal_error|info)|torch_check\(|raise\w+error\($|_$")


def _squeeze(text: bytes) -> bytes:
    return text.translate(_LOWER, _IGNORED)


@dataclass(frozen=True)
class Sighting:
    """Where a phrase stands, the text around it and the numbers that it kept."""

    line: int
    text: str
    values: dict[str, str]


class Phrase:
    def __init__(self, text: str) -> None:
        self.text = text
        self._parts = _WILDCARD.split(text)
        longest = max((_squeeze(part.encode()) for part in self._parts[::2]), key=len)
        half = len(longest) // 2
        # A wrap followed by a line prefix spoils one half at most.
        self.clues = [longest[:half], longest[half:]] if half >= SHORTEST_HALF else [longest]

    @cached_property
    def pattern(self) -> re.Pattern[bytes]:
        pieces = []
        for index, part in enumerate(self._parts):
            if index % 2 == 0:
                pieces += [re.escape(bytes([byte])) for byte in _squeeze(part.encode())]
            elif part.startswith("{"):
                pieces.append(rb"(?P<%b>[1-9]\d{0,9}(?:\.\d{1,9}){0,3})" % part[1:-1].encode())
            else:
                pieces.append(_WILDCARDS[part])
        pattern = _BREAK.join(pieces).replace(b"^" + _BREAK, b"^").replace(_BREAK + b"$", b"$")
        return re.compile(pattern, re.MULTILINE)


class Scanner:
    def __init__(self, texts: Iterable[str], latest: Container[str] = ()) -> None:
        """Each phrase is reported where it first stands, and those in `latest` where they last do."""
        owners: dict[bytes, list[Phrase]] = {}
        for phrase in map(Phrase, dict.fromkeys(texts)):
            for clue in phrase.clues:
                owners.setdefault(clue, []).append(phrase)
        self._owners = list(owners.values())
        self._clues = BytesAhoCorasick(list(owners), implementation=Implementation.DFA)
        self._latest = latest

    def scan(self, blocks: Iterable[bytes]) -> dict[str, Sighting]:
        seen: dict[str, Sighting] = {}
        for first_line, window in _windows(blocks):
            flat = window.translate(_LOWER, _IGNORED + b"\n")
            clues = {match[0] for match in self._clues.find_matches_as_indexes(flat, overlapping=True)}
            wanted = {
                phrase
                for clue in clues
                for phrase in self._owners[clue]
                if phrase.text not in seen or phrase.text in self._latest
            }
            if not wanted:
                continue
            bare = _bare(window)
            squeezed = _squeeze(bare)
            for phrase in wanted:
                matches = filterfalse(_is_quoted, phrase.pattern.finditer(squeezed))
                for match in deque(matches, maxlen=1) if phrase.text in self._latest else islice(matches, 1):
                    seen[phrase.text] = _sighting(match, bare, first_line)
        return seen


def _windows(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Overlapping runs of whole lines without colour, each with the number of its first line."""
    line, text = 1, b""
    for block in blocks:
        for offset in range(0, len(block), WINDOW):
            if len(text) >= WINDOW:
                text = _plain(text)
                end = text.rfind(b"\n", WINDOW // 2) + 1 or len(text)
                yield line, text[:end]
                start = max(end - OVERLAP, 0)
                start = text.rfind(b"\n", max(start - OVERLAP, 0), start) + 1 or start
                line += text.count(b"\n", 0, start)
                text = text[start:]
            text += block[offset : offset + WINDOW]
    # A prefix can split a short clue. Stripping is slow, so only the end, where most failures are, gets it.
    yield line, _bare(_plain(text))


def _bare(text: bytes) -> bytes:
    return _PREFIX.sub(b"\n", b"\n" + text)[1:]


def _plain(text: bytes) -> bytes:
    return _COLOUR.sub(b"", text) if b"\x1b" in text else text


def _is_quoted(match: re.Match[bytes]) -> bool:
    before = match.string[max(match.start() - 60, 0) : match.start()]
    return bool(_QUOTED.search(before.rpartition(b"\n")[2]))


def _sighting(match: re.Match[bytes], bare: bytes, first_line: int) -> Sighting:
    row = match.string.count(b"\n", 0, match.start())
    text = b" ".join(bare.split(b"\n")[row : row + 1 + match[0].count(b"\n")])
    if len(text) > LONGEST_EVIDENCE:
        column = match.start() - match.string.rfind(b"\n", 0, match.start()) - 1
        place = [index for index, byte in enumerate(text) if byte not in _IGNORED][column]
        start = max(place - LONGEST_EVIDENCE // 4, 0)
        end = start + LONGEST_EVIDENCE
        text = b"... " * (start > 0) + text[start:end] + b" ..." * (end < len(text))
    words = re.sub(r"(?<=://)[^/\s]+@", "***@", text.decode(errors="replace").replace("\0", "")).split()
    shown = "".join(filter(str.isprintable, " ".join(words)))
    values = {name: value.decode() for name, value in match.groupdict().items()}
    return Sighting(first_line + row, shown, values)
