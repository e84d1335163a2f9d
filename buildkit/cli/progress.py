"""Shows what is under way and for how long: one live line on a terminal, and a line a minute in a log."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import contextmanager, suppress
from typing import Callable, Iterator, NoReturn

from tqdm import tqdm

LOG_SECONDS = 60
_WAITING = "    {desc} [{elapsed}]"
_COUNTING = "    {desc} {percentage:5.1f}%|{bar}| {n_fmt}/{total_fmt} [{elapsed}{postfix}]"


class LiveLine:
    """A thread renews the display each second, since one step can run for minutes without a word."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._lock = write, threading.RLock()
        self._bar: tqdm[NoReturn] | None = None
        self._ticker: threading.Timer | None = None
        self._label, self._done, self._total = "", 0, 0
        self._began = self._logged = time.monotonic()
        self.seconds_left: int | None = None

    def begin(self, label: str, since: float | None = None) -> None:
        """Show another step, or nothing for an empty label."""
        with self._lock:
            self._erase()
            if self._ticker:
                self._ticker.cancel()
            self._label, self._done, self._total = label, 0, 0
            self._logged = time.monotonic()
            self._began = since or self._logged
            if label:
                self._wait()

    def count(self, label: str, done: int, total: int) -> None:
        with self._lock:
            if label != self._label:
                self.begin(label)
            first = not self._total
            self._done, self._total = done, total
            if first:
                self.show()

    @contextmanager
    def out_of_the_way(self) -> Iterator[None]:
        """Let the block print lines of its own."""
        with self._lock:
            if self._bar is not None:
                self._bar.clear()
            yield

    def show(self) -> None:
        with self._lock:
            now = time.monotonic()
            left = "" if self.seconds_left is None or not self._total else format_time_left(self.seconds_left)
            if self._label and sys.stderr and sys.stderr.isatty():
                self._draw(now - self._began, left)
            elif self._label and now - self._logged >= LOG_SECONDS:
                self._logged = now
                count = format_progress(self._done, self._total) if self._total else ""
                facts = [count, f"{format_elapsed(now - self._began)} so far", left]
                self._write(f"    {self._label}: {', '.join(filter(None, facts))}")

    def _draw(self, elapsed: float, left: str) -> None:
        if self._bar is None:
            self._bar = tqdm(desc=self._label, bar_format=_WAITING, dynamic_ncols=True, leave=False)
            vars(self._bar)["start_t"] -= elapsed
        bar = self._bar
        bar.n, bar.total, bar.bar_format = self._done, self._total, _COUNTING if self._total else _WAITING
        bar.unit_scale = self._total > 100_000  # Such a count is of bytes.
        bar.set_postfix_str(left)

    def _erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _wait(self) -> None:
        self._ticker = threading.Timer(1, self._tick)
        self._ticker.daemon = True
        self._ticker.start()

    def _tick(self) -> None:
        with self._lock, suppress(OSError):  # The command's own next line reports a closed pipe.
            if self._label and self._ticker is threading.current_thread():
                self.show()
                self._wait()


def format_progress(done: int, total: int) -> str:
    return f"{done}/{total} ({done * 1000 // max(total, 1) / 10:g}%)"


def format_elapsed(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min" if minutes else f"{seconds:.0f} s"


def format_time_left(seconds: int) -> str:
    """Round a forecast to no finer than it deserves."""
    hours, minutes = divmod(round(seconds / 600) * 10 if seconds >= 3570 else round(seconds / 60), 60)
    parts = [f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count]
    return f"about {' '.join(parts)} left" if parts else "under a minute left"
