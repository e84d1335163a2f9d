"""Find many phrases in a stream of any size, in one pass and flat memory.

Text and phrases are compared squeezed: in lower case, without spaces, quotes or bytes outside ASCII. A line
may break anywhere in a phrase. So wrapping, padding, locale and encoding make no difference. In a phrase,
`*` is a short gap, `%` the rest of a name, `{name}` a number above zero to keep, and `^` and `$` are the ends
of a line.

One Aho-Corasick pass looks for a literal clue to each phrase; its regular expression runs only near a clue.
"""

from __future__ import annotations

import re
from collections import Counter, deque
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice
from typing import Container, Iterable, Sequence

from buildkit.diagnosis.scanning import Window, one_line, without_prefixes

LONGEST_EVIDENCE = 400
SHORTEST_HALF = 14
#: A search drops the clues that it no longer needs once they have turned up this often in one window.
WASTED_CLUES = 32

_LOWER = bytes(range(256)).lower()
_IGNORED = b" \t\r\0'\"`" + bytes(range(128, 256))
_WILDCARD = re.compile(r"([*%]|^\^|\$$|\{[a-z]+\})")
_WILDCARDS = {"*": rb"[^\n]{0,240}?(?:\n[^\n]{0,120}?)?", "%": rb"[\w.*\n]{0,80}?", "^": b"^", "$": b"$"}
_BREAK = rb"\n{0,2}"
#: Source in a patch or a traceback quotes a message without printing it; TP_USE_CUDA is not USE_CUDA; and
#: TensorFlow and torchvision only warn of the libraries that they can do without.
_QUOTED = re.compile(
    rb"message\((?:status|warning|fatal_error|info)|torch_check\(|raise\w+error\(f?$|_$|(?:dlerror|extension):[\w./-]*$"
)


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


class Clues:
    """The automaton that finds which of some phrases may be in a text."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        from ahocorasick_rs import BytesAhoCorasick, Implementation  # Only commands that read logs need it.

        owners: dict[bytes, list[Phrase]] = {}
        for phrase in phrases:
            for clue in phrase.clues:
                owners.setdefault(clue, []).append(phrase)
        self.owners = list(owners.values())
        self._automaton = BytesAhoCorasick(list(owners), implementation=Implementation.DFA)

    def find(self, text: bytes) -> Counter[int]:
        flat = text.translate(_LOWER, _IGNORED + b"\n")
        return Counter(match[0] for match in self._automaton.find_matches_as_indexes(flat, overlapping=True))


class Phrases:
    """Each phrase is reported where it first stands, and those in `latest` where they last do."""

    def __init__(self, texts: Sequence[str], latest: Container[str] = ()) -> None:
        self.all, self.latest = [Phrase(text) for text in dict.fromkeys(texts)], latest
        self.clues = Clues(self.all)


class Search:
    """One text's search. Give it each window in turn; `seen` then holds the phrases that were found."""

    def __init__(self, phrases: Phrases) -> None:
        self._phrases, self._clues = phrases, phrases.clues
        self.seen: dict[str, Sighting] = {}

    def read(self, window: Window) -> None:
        # A prefix can split a short clue. Stripping is slow, so only the end of the text gets it.
        counts = self._clues.find(without_prefixes(window.text) if window.last else window.text)
        owners = {clue: list(filter(self._wanted, self._clues.owners[clue])) for clue in counts}
        if sum(count for clue, count in counts.items() if not owners[clue]) > WASTED_CLUES:
            self._clues = Clues(filter(self._wanted, self._phrases.all))
        wanted = {phrase for phrases in owners.values() for phrase in phrases}
        if not wanted:
            return
        bare = without_prefixes(window.text)
        squeezed = _squeeze(bare)
        for phrase in wanted:
            matches = filterfalse(_is_quoted, phrase.pattern.finditer(squeezed))
            for match in (
                deque(matches, maxlen=1) if phrase.text in self._phrases.latest else islice(matches, 1)
            ):
                self.seen[phrase.text] = _sighting(match, bare, window.line)

    def _wanted(self, phrase: Phrase) -> bool:
        return phrase.text not in self.seen or phrase.text in self._phrases.latest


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
    shown = one_line(text.decode(errors="replace"))
    values = {name: value.decode() for name, value in match.groupdict().items()}
    return Sighting(first_line + row, shown, values)
