"""Count, in flat memory, what decides whether a Chrome trace can be believed."""

from __future__ import annotations

import re

#: Correlation ids are kept modulo this. A collision can hide a lost kernel, and never invents one.
SLOTS = 1 << 23
#: The window comes last in a trace, so this many of the earliest and latest kernels are kept for it.
EXTREMES = 5000
LAUNCHED, RAN = 1, 2

_BETWEEN_EVENTS = re.compile(rb"\}\s*,\s*\{")
_WANTED = re.compile(
    rb'"cat" ?: ?"(?:(?P<kernel>[Kk]ernel)|(?P<copy>Mem(?:cpy|set)|gpu_mem(?:cpy|set))|(?P<span>Trace)'
    rb'|(?P<call>Runtime|cuda_runtime|cuda_driver))"'
)
_CALL = re.compile(
    rb'"name" ?: ?"(?:cu|hip)\w*?(?:(?P<launch>Launch\w*Kernel|GraphLaunch)|(?P<capture>Begin|End)Capture)'
)
_START, _DURATION, _CORRELATION = (
    re.compile(rb'"%b" ?: ?"?(-?\d{1,20}(?:\.\d+)?(?:e[+-]?\d\d)?)' % key)
    for key in (b"ts", b"dur", b"correlation")
)


class Census:
    """Give `read` each run of whole events in turn, then ask for the `counts`."""

    def __init__(self) -> None:
        self._kernels = self._launches = self._timeless = self._instant = 0
        self._calls = bytearray(SLOTS)
        self._captures: dict[bytes, list[int]] = {b"Begin": [], b"End": []}
        self._starts: list[float] = []
        self._shortest = float("inf")
        self._window: list[float] = []

    def read(self, text: bytes) -> bytes:
        """Count the events in a text. Returns the last one uncounted, since it may be cut."""
        *events, rest = _BETWEEN_EVENTS.split(text)
        for event in events:
            self.count(event)
        if len(self._starts) > 4 * EXTREMES:
            self._starts.sort()
            del self._starts[EXTREMES:-EXTREMES]
        return rest

    def count(self, event: bytes) -> None:
        found = _WANTED.search(event)
        kind = found and found.lastgroup
        if kind == "call" and (call := _CALL.search(event)):
            if call["launch"]:
                self._launches += 1
                self._mark(event, LAUNCHED)
            elif len(self._captures[call["capture"]]) < EXTREMES:
                self._captures[call["capture"]].append(int(_number(_CORRELATION, event)) % SLOTS)
        elif kind == "kernel":
            self._kernels += 1
            self._mark(event, RAN)
            self._time(_number(_START, event), _number(_DURATION, event))
        elif kind == "copy":  # A graph may hold nothing else.
            self._mark(event, RAN)
        elif kind == "span" or (not kind and b'"Record Window End"' in event):
            start = _number(_START, event)
            ends = [*self._window, start, start + _number(_DURATION, event)]
            self._window = [min(ends), max(ends)]

    def counts(self) -> dict[str, int]:
        """How many kernels and launches there are, and how many of them are at fault in each way."""
        calls = self._calls
        for begin, end in zip(sorted(self._captures[b"Begin"]), sorted(self._captures[b"End"])):
            calls[begin:end] = bytes(len(calls[begin:end]))  # What a graph captures does not run.
        linked = LAUNCHED | RAN in calls or LAUNCHED in calls or self._captures[b"End"]
        first, last = self._window if len(set(self._window)) == 2 else (0, float("inf"))
        return {
            "kernels": self._kernels,
            "launches": self._launches,
            "missing": calls.count(LAUNCHED) if linked else max(self._launches - self._kernels, 0),
            # Old traces count whole microseconds, so where some kernels take 1, others may well take 0.
            "timeless": self._timeless + (0 if self._shortest == 1 else self._instant),
            "outside": sum(not first <= start <= last for start in self._starts),
        }

    def _mark(self, event: bytes, flag: int) -> None:
        if correlation := int(_number(_CORRELATION, event)):
            self._calls[correlation % SLOTS] |= flag

    def _time(self, start: float, duration: float) -> None:
        if duration < 0 or start < 0 or not (start or duration):
            self._timeless += 1
        elif not duration:
            self._instant += 1
        else:
            self._starts.append(start)
            if duration < self._shortest:
                self._shortest = duration


def _number(pattern: re.Pattern[bytes], event: bytes) -> float:
    found = pattern.search(event)
    return float(found[1]) if found else 0
