"""The first real error in a log, found by the form of tools' messages. failures.yaml holds those forms."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Literal, Mapping

from buildkit.diagnosis.data import load
from buildkit.diagnosis.scanning import OVERLAP, Window, one_line, without_prefixes

if TYPE_CHECKING:
    from ahocorasick_rs import BytesAhoCorasick

Kind = Literal[
    "stopped",
    "crash",
    "cmake",
    "linker",
    "nvcc",
    "compiler",
    "build-tool",
    "loader",
    "download",
    "python",
    "pip",
    "other",
]
#: How much of a line is read on each side of a clue.
REACH = 1000
LINES_AFTER = 10
LAST_LINES = 3
LONGEST_QUOTE = 600

#: gcc and clang echo source like this, and it may hold any text.
_ECHO = re.compile(rb"\s\d+ +\| ")
_NEXT_STEP = re.compile(r"\[ *\d+(?:/\d+|%)\] |FAILED: |Traceback ")
_NINJA_UNIT = re.compile(r"^ *(?:FAILED: (?:\[code=\d+\] )?(\S+)|\[\d+/\d+\] )", re.M)
_MAKE_UNIT = re.compile(
    r"\*\*\* \[(?:[^\]\n]*:\d+: )?([^\]\n]+)\]|detected in the compilation of \"([^\"\n]+)"
)
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')


@dataclass(frozen=True)
class Failure:
    """An error as the tool put it. `context` is the line before it, and its step from there on."""

    kind: Kind
    line: int
    quote: str
    unit: str | None
    context: str

    @property
    def evidence(self) -> str:
        return f"{self.quote} (in {self.unit})" if self.unit and self.unit not in self.quote else self.quote

    @property
    def next_step(self) -> str:
        return str(load("failures")["kinds"][self.kind]["next"]).strip()


class FailureFinder:
    """Give it each window in turn; `first` is then the first error of the best rank."""

    def __init__(self) -> None:
        self.first: Failure | None = None
        #: A weaker sign, for a text in which nothing else was found.
        self.last_words: Failure | None = None
        self._stopped = False  # Whether a tool has said that it gave up.
        self._before, self._line_before = b"", 0  # The last window, and its first line.

    def read(self, window: Window) -> None:
        text, done, recovered = window.text, 0, load("failures")["recovered"].encode()
        # Configure's output is shorter than a window, so an error from before the last one stands.
        real = self.first if self.first and _rank(self.first.kind) == 1 else None
        settled = real and (self._stopped or real.line < self._line_before)
        # The next window repeats this one's end, with the lines that follow it.
        limit = len(text) if window.last else len(text) - OVERLAP
        for _, start, end in () if settled else _clues().find_matches_as_indexes(text):
            if not done <= start < limit:
                continue
            begin = text.rfind(b"\n", max(start - REACH, 0), start) + 1 or max(start - REACH, 0)
            done = text.find(b"\n", start, end + REACH)
            done = done if done >= 0 else end + REACH
            line = text[begin:done]
            if _ECHO.search(line):
                continue
            if recovered in line and not self._stopped:
                self.first = None
            elif kind := _kind(line):
                self._stopped |= kind == "stopped" and b"Traceback" not in line
                if not self.first or _rank(kind) < _rank(self.first.kind):
                    self.first = self._quote(kind, window, begin, done)
        self._before, self._line_before = text, window.line
        if window.last and not self.first:
            self.last_words = _last_words(window)

    def _quote(self, kind: Kind, window: Window, begin: int, end: int) -> Failure:
        before = _text((self._before + window.text[:begin])[-32 * OVERLAP :])
        line, *after = _text(window.text[begin : end + 4 * OVERLAP]).split("\n")
        step = list(takewhile(lambda each: not _NEXT_STEP.match(each.lstrip()), after[: 2 * LINES_AFTER]))
        quoted = [line[: end - begin], *_rest_of_message(kind, line, step)]
        quote = one_line(" ".join(quoted))
        if len(quote) > LONGEST_QUOTE:
            found = _patterns()[kind].search(quote)
            start = max(found.start() - LONGEST_QUOTE // 3, 0) if found else 0
            quote = "... " * (start > 0) + quote[start : start + LONGEST_QUOTE] + " ..."
        unit = _unit(kind, before, "\n".join(after))
        return Failure(
            kind,
            line=window.line + window.text.count(b"\n", 0, begin),
            quote=quote,
            unit=unit and one_line(unit)[-LONGEST_QUOTE // 2 :],
            context="\n".join(
                [*(before.splitlines()[-1:] or [""]), line, *step[: max(LINES_AFTER, len(quoted))]]
            ),
        )


def _last_words(window: Window) -> Failure | None:
    text = window.text.rstrip()
    number = window.line + text.count(b"\n")
    lines = [_text(line[:REACH]) for line in text.rsplit(b"\n", LAST_LINES)[-LAST_LINES:]]
    for index, line in enumerate(lines, number - len(lines) + 1):
        # What is indented belongs to a message above it, such as one of CMake's warnings.
        harmless = line.startswith("  ") or _either("harmless").search(line.strip())
        if not harmless and _either("last_words").search(line.strip()):
            return Failure("other", index, one_line(line)[:LONGEST_QUOTE], unit=None, context=f"\n{line}")
    return None


def _rest_of_message(kind: Kind, line: str, after: list[str]) -> list[str]:
    """CMake indents its message under a heading, and Python's may go on under a colon or a comma."""
    block = load("failures")["kinds"][kind].get("block")
    if block == "indented":
        return list(
            takewhile(lambda each: not re.match(r"\s*(-- |Call Stack|CMake [EWD]|\S*make\S*: )", each), after)
        )
    if block == "continued" and line.rstrip().endswith((":", ",")):
        return [each for each in after if each.strip()][:2]
    return []


def _unit(kind: Kind, before: str, after: str) -> str | None:
    """ninja names a unit before its output, make after it, and Python in the last frame."""
    if kind == "stopped":
        return None
    if kind == "python" and (frames := _FRAME.findall("\n".join(before.splitlines()[-LINES_AFTER:]))):
        return "{}, line {}".format(*frames[-1])
    steps = _NINJA_UNIT.findall(before)
    if steps and steps[-1]:
        return str(steps[-1])
    found = _MAKE_UNIT.search(after)
    return found[1] or found[2] if found else None


@lru_cache(maxsize=1024)  # A header's warning comes again with each unit.
def _kind(line: bytes) -> Kind | None:
    text = _text(line).strip()
    # An error may quote a warning, so "warning:" and the like count only before the error's own mark.
    harmless = _either("harmless").search(text)
    if harmless and ("arning" not in harmless[0] or "rror" not in text[: harmless.start()]):
        return None
    return next((kind for kind, pattern in _patterns().items() if pattern.search(text)), None)


@lru_cache(maxsize=None)
def _either(name: str) -> re.Pattern[str]:
    return re.compile("|".join(load("failures")[name]))


def _text(data: bytes) -> str:
    return without_prefixes(data).decode(errors="replace")


def _rank(kind: Kind) -> int:
    return int(load("failures")["kinds"][kind]["rank"])


@lru_cache(maxsize=None)
def _patterns() -> Mapping[Kind, re.Pattern[str]]:
    return {kind: re.compile("|".join(entry["lines"])) for kind, entry in load("failures")["kinds"].items()}


@lru_cache(maxsize=None)
def _clues() -> BytesAhoCorasick:
    from ahocorasick_rs import BytesAhoCorasick, MatchKind

    clues = [*load("failures")["clues"], load("failures")["recovered"]]
    return BytesAhoCorasick([clue.encode() for clue in clues], matchkind=MatchKind.LeftmostFirst)
