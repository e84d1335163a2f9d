"""Count, in flat memory, what decides whether a Chrome trace can be believed."""

from __future__ import annotations

import re

#: Correlation ids are kept modulo this. A collision can hide a lost kernel, and never invents one.
SLOTS = 1 << 23
#: The window comes last in a trace, so this many of the earliest and latest kernels are kept for it.
EXTREMES = 5000
LAUNCHED, RAN = 1, 2

_BETWEEN_EVENTS = re.compile(rb"\}\s*,\s*\{")
_CATEGORY = re.compile(rb'"cat" ?: ?"([Kk]ernel|Mem|gpu_mem|Trace"|Runtime|cuda_(?:runtime|driver))')
_CALL = re.compile(rb'"name" ?: ?"(?:cu|hip)\w*(Launch\w*Kernel|GraphLaunch|BeginCapture|EndCapture)')
_WINDOW_END = b'"Record Window End"'
_START, _DURATION = (
    re.compile(rb'"%b" ?: ?"?(-?\d{1,20}(?:\.\d+)?(?:e[+-]?\d\d)?)' % key) for key in (b"ts", b"dur")
)
_CORRELATION = re.compile(rb'"correlation" ?: ?(\d{1,20})')


class Census:
    """Give `read` each part of a trace in turn, then ask for the `counts`."""

    def __init__(self) -> None:
        self._kernels = self._launches = self._timeless = self._instant = 0
        self._calls = bytearray(SLOTS)
        self._captures: dict[bytes, list[int]] = {b"BeginCapture": [], b"EndCapture": []}
        self._starts: list[float] = []
        self._shortest = float("inf")
        self._window: list[float] = []

    def read(self, text: bytes, *, last: bool = False) -> bytes:
        """Count the events in a text. Unless it is the last, return its last event, which may be cut."""
        events = _BETWEEN_EVENTS.split(text)
        rest = b"" if last else events.pop()
        for found in filter(None, map(_CATEGORY.search, events)):
            event, kind = found.string, found[1]
            if kind in (b"kernel", b"Kernel"):
                self._kernels += 1
                self._calls[_slot(event)] |= RAN
                self._time(_START.search(event), _DURATION.search(event))
            elif kind in (b"Mem", b"gpu_mem"):  # A graph may hold nothing else.
                self._calls[_slot(event)] |= RAN
            elif kind == b'Trace"':
                self._widen(event)
            elif call := _CALL.search(event):
                if call[1] not in self._captures:
                    self._launches += 1
                    self._calls[_slot(event)] |= LAUNCHED
                elif len(self._captures[call[1]]) < EXTREMES:
                    self._captures[call[1]].append(_slot(event))
        for event in events[-3:]:  # Kineto writes it last.
            if _WINDOW_END in event:
                self._widen(event)
        if len(self._starts) > 4 * EXTREMES:
            self._starts.sort()
            del self._starts[EXTREMES:-EXTREMES]
        return rest

    def counts(self) -> dict[str, int]:
        """How many kernels and launches there are, and how many of them are at fault in each way."""
        calls = self._calls
        calls[0] = 0  # Events with no id.
        for begin, end in zip(*map(sorted, self._captures.values())):
            calls[begin:end] = bytes(len(calls[begin:end]))  # What a graph captures does not run.
        linked = LAUNCHED | RAN in calls or LAUNCHED in calls or self._captures[b"EndCapture"]
        first, last = self._window if len(set(self._window)) == 2 else (0, float("inf"))
        return {
            "kernels": self._kernels,
            "launches": self._launches,
            "missing": calls.count(LAUNCHED) if linked else max(self._launches - self._kernels, 0),
            # Old traces count whole microseconds, so where some kernels take 1, others may well take 0.
            "timeless": self._timeless + (0 if self._shortest == 1 else self._instant),
            "outside": sum(not first <= start <= last for start in self._starts),
        }

    def _widen(self, event: bytes) -> None:
        start, duration = (
            float(found[1]) if found else 0 for found in (_START.search(event), _DURATION.search(event))
        )
        ends = [*self._window, start, start + duration]
        self._window = [min(ends), max(ends)]

    def _time(self, begins: re.Match[bytes] | None, lasts: re.Match[bytes] | None) -> None:
        start, duration = (float(begins[1]), float(lasts[1])) if begins and lasts else (0, 0)
        if duration < 0 or start < 0 or not (start or duration):
            self._timeless += 1
        elif not duration:
            self._instant += 1
        else:
            self._starts.append(start)
            if duration < self._shortest:
                self._shortest = duration


def _slot(event: bytes) -> int:
    found = _CORRELATION.search(event)
    return int(found[1]) % SLOTS if found else 0
