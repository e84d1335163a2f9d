"""Gives marks to a work folder. Earlier releases made none, so in their folders evidence decides."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from buildkit.machine.folders import open_cache
from buildkit.system import marks
from buildkit.system.files import read_if_there

_STATE, _WHOLE = "buildkit-state.json", ".buildkit-whole"
_FILES = re.compile(
    r"buildkit-(state|run)\.json|handover\.cmake|report\.html|tree\.(json|left)|checkout-[0-9a-f]{16}\.json"
    r"|\..+\.[0-9a-f]{8,16}\.partial"
)


def adopt_work_folder(root: Path) -> None:
    """Start the marks of a work folder and of the cache, unless they have them."""
    open_cache()
    marks.adopt(root, made_earlier(root))


def made_earlier(root: Path) -> list[Path]:
    """Return what an earlier release can be shown to have made in a work folder that has no marks."""
    if (root / marks.MARK).exists():
        return []
    return [path for path in _evident(root) if path.exists() and path.resolve() == path]


def _evident(root: Path) -> Iterator[Path]:
    stages, cut_short = [], True
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        stamps = json.loads(read_if_there(root / _STATE))["stages"]
        stages, cut_short = list(stamps), any(stamp["unfinished"] for stamp in stamps.values())
    yield root / "tmp"  # Each run made it, and emptied it.
    for home in (root, root / "extras/torchvision", root / "extras/torchaudio"):
        listing, source = read_if_there(home / "tree.json"), home / "src"
        if home == root or listing:
            yield from (path for path in home.iterdir() if _FILES.fullmatch(path.name) and path.is_file())
        begun = listing or (home == root and "fetch" in stages)
        users_checkout = (source / ".git").exists() and listing and '".git"' not in listing
        if (source / _WHOLE).exists() or (begun and not users_checkout):
            yield source
    for folder in (root / name for name in ("venv", "tools", "cudnn", "nccl", "extras/venv")):
        begun = cut_short and any((folder / name).exists() for name in ("pyvenv.cfg", "nvidia"))
        if begun or (folder / _WHOLE).exists():
            yield folder
    names = "|".join(map(re.escape, ["check", *stages]))
    yield from (
        path
        for path in root.glob("logs/*")
        if re.fullmatch(rf"({names})(\.\d+)?\.log|memory\.txt", path.name)
    )
    if all(read_if_there(path).startswith("#!/bin/sh\nexec ") for path in root.glob("launchers/*")):
        yield root / "launchers"
    if "verify" in stages:
        yield root / "smoke"
    if "kineto" in read_if_there(root / "companion/CMakeLists.txt").lower():
        yield root / "companion"
    if {path.name for path in root.glob("originals/*")} <= {"absent", "files"}:
        yield root / "originals"
