"""Cores and memory that this process may use, cgroup limits included."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import psutil

from buildkit.system.files import read_if_there

GB = 1 << 30


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int
    #: Counted on Linux only.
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
    # zram, which JetPack sets up as its only swap, lives in the very memory that runs out.
    swaps = map(str.split, read_if_there(root / "proc/swaps").splitlines())
    swap = sum(int(row[2]) << 10 for row in swaps if row[2].isdigit() and not row[0].startswith("/dev/zram"))
    return Resources(cores, memory, swap)


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's cgroups, of version 1 or 2, and their parents: a limit on any of them binds."""
    for line in read_if_there(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            yield root / "sys/fs/cgroup" / controllers / level


def _numbers(folder: Path, *names: str) -> list[int]:
    """The limits in these files. No limit is written as `max` or -1, and is left out."""
    return [int(word) for name in names for word in read_if_there(folder / name).split() if word.isdigit()]
