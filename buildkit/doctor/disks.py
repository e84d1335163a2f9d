"""Is there room on a disk?"""

from __future__ import annotations

import shutil
from pathlib import Path

from buildkit.doctor.report import Report
from buildkit.host.resources import GB


def check_disk(
    report: Report, topic: str, path: Path, needed_gb: float, other_way: str, stops: bool = True
) -> None:
    for folder in (path, *path.parents):
        try:
            free = shutil.disk_usage(folder).free / GB
        except OSError:
            continue
        report.seen[topic] = f"{free:.0f} GB free at {path}"
        if free < needed_gb:
            evidence = f"{path} has {free:.1f} GB free, and the build needs {needed_gb:g} GB there."
            add = report.problem if stops else report.advise
            add("disk-full", evidence, f"Free some space, or {other_way}.")
        return
