"""Dates in a work folder after the clock has stepped back, as on a board with no battery."""

from __future__ import annotations

import os
import stat
import sys
import time
from pathlib import Path

from buildkit.errors import NotReady
from buildkit.source.listing import walk
from buildkit.system.files import read_if_there, write_text
from buildkit.workdir.ninja import LOG

STEP_NS = 1000


def bring_back_future_dates(folder: Path) -> int:
    """Give each file from the future today's date, in the same order. Return how many there were.

    ninja goes by dates, so it would take an object from the future for newer than any change to its source.
    """
    written_last = [*folder.glob("*.json"), *folder.glob("logs/*"), *folder.glob(f"src/build/{LOG}")]
    if all(path.lstat().st_mtime_ns <= time.time_ns() for path in written_last):
        return 0
    paths = [f"{folder}/{name}" for name in walk(folder, ("tmp", "set-aside", "smoke", "tools"))]
    found = zip(paths, map(os.lstat, paths))
    dates = {path: status.st_mtime_ns for path, status in found if stat.S_ISREG(status.st_mode)}
    now = time.time_ns()
    future = {path: date for path, date in dates.items() if date > now}
    system = [os.stat(path).st_mtime_ns for path in (sys.executable, "/bin/sh") if os.path.exists(path)]
    if future and min(system) > now:  # Every system header would look newer than what was compiled with it.
        raise NotReady(
            f"The clock says {time.strftime('%Y-%m-%d')}, which is before this system was made. Set it, as "
            "with `sudo date -s YYYY-MM-DD`; the same command then continues."
        )
    # ninja's log repeats each output's date, in its third column.
    logs = {
        path: [line.split("\t") for line in read_if_there(Path(path)).splitlines()]
        for path in dates
        if path.endswith(f"/{LOG}")
    }
    logged = [
        row for rows in logs.values() for row in rows if row[4:] and row[2].isdigit() and int(row[2]) > now
    ]
    order = sorted({*future.values(), *(int(row[2]) for row in logged)})
    moved = {date: now + index * STEP_NS for index, date in enumerate(order)}
    for row in logged:
        row[2] = str(moved[int(row[2])])
    for path, rows in logs.items() if logged else ():
        write_text(Path(path), "".join("\t".join(row) + "\n" for row in rows))
    for path, date in future.items():
        os.utime(path, ns=(moved[date], moved[date]))
    if order:  # What is written next must come later, by a file system's coarse clock too.
        time.sleep(len(order) * STEP_NS / 1e9 + 0.05)
    return len(future)
