"""The layout of a work folder and of the cache. Naming these paths creates nothing."""

from __future__ import annotations

import os
from pathlib import Path

from buildkit.system.files import cache_home, digest, user_path


class Cache:
    """What all work folders share."""

    def __init__(self) -> None:
        self.root = cache_home()
        self.ccache = self.root / "ccache"
        self.sccache = self.root / "sccache"
        #: Archives by their SHA-256, and the trees of git commits.
        self.downloads = self.root / "downloads"
        #: Every wheel that a build installs comes from here.
        self.wheels = self.root / "wheels"
        #: Interpreters that images lack.
        self.pythons = self.root / "pythons"
        #: Saved images, for machines with no network.
        self.images = self.root / "images"
        #: Native compilers, taken out of their image.
        self.native = self.root / "native"
        self.traces = self.root / "traces"
        #: One small file for each work folder, which names it.
        self.builds = self.root / "builds"
        self.work = self.root / "work"


class Folders:
    def __init__(self, root: Path) -> None:
        self.root = user_path(root).resolve()
        self.id = digest(str(self.root))
        self.cache = Cache()
        self.source = self.root / "src"
        self.build = self.source / "build"
        self.venv = self.root / "venv"
        self.launchers = self.root / "launchers"
        self.temp = self.root / "tmp"
        self.handover = self.root / "handover.cmake"
        self.logs = self.root / "logs"
        self.memory_log = self.logs / "memory.txt"
        self.ccache_log = self.temp / "ccache.txt"
        self.report = self.root / "report.html"


def default_workdir(name: str) -> Path:
    if os.name == "nt":  # The cache's own path would use up too many of the 260 characters.
        return Path(os.environ.get("SYSTEMDRIVE", "C:") + "/tb", name)
    return Cache().work / name
