"""What a compile leaves to be read afterwards: memory over time, and compiler cache results."""

from __future__ import annotations

import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

import psutil

from buildkit.system import marks
from buildkit.system.files import read_if_there
from buildkit.workdir.results import CacheCounts

SAMPLE_SECONDS = 5


@contextmanager
def sampling_memory(path: Path) -> Iterator[None]:
    """Add the whole machine's used memory to a file while the block runs; that covers containers too."""
    stop = threading.Event()

    def sample() -> None:
        with suppress(OSError), marks.mark(path).open(
            "a", buffering=1
        ) as file:  # A full disk is reported elsewhere.
            while True:
                memory = psutil.virtual_memory()
                file.write(f"{time.time():.0f} {memory.total - memory.available} {memory.total}\n")
                if stop.wait(SAMPLE_SECONDS):
                    return

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def memory_samples(path: Path) -> list[tuple[int, int]]:
    """Return used and total bytes, SAMPLE_SECONDS apart. Pauses between runs are left out."""
    rows = (line.split() for line in read_if_there(path).splitlines())
    return [(int(row[1]), int(row[2])) for row in rows if len(row) == 3 and "".join(row).isdigit()]


def cache_results(stats_log: Path) -> CacheCounts | None:
    """Read hits and misses from ccache's log of one run, which it writes from version 4.4 on."""
    counts = Counter(read_if_there(stats_log).splitlines())
    hits, misses = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"], counts["cache_miss"]
    return CacheCounts(hits, misses) if hits + misses else None
