"""Cores and memory that this process may use, cgroup limits included."""

from __future__ import annotations

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import psutil

GB = 1 << 30


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int
    swap: int

    def jobs(self, memory_per_job_gb: float) -> int:
        return max(1, min(self.cores, int(self.memory / GB / memory_per_job_gb)))


def measure(root: Path = Path("/")) -> Resources:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    for folder in _cgroups(root):
        memory = min([memory, *_numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")])
        quota = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return Resources(cores, memory, psutil.swap_memory().total)


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's cgroups, of version 1 or 2, and their parents: a limit on any of them binds."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / level


def _numbers(folder: Path, *names: str) -> list[int]:
    """The limits in these files. No limit is written as `max` or -1, and is left out."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
