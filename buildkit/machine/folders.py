"""The layout of a work folder and of the cache. Only `open_cache` creates anything."""

from __future__ import annotations

import os
import re
from pathlib import Path

from buildkit.machine.systems import this_system
from buildkit.system import marks
from buildkit.system.files import cache_home, digest, sha256, user_path

#: What earlier releases, which made no marks, put in the cache. A folder shows itself by a name in it.
_MADE_EARLIER = re.compile(
    r"downloads/(git-ID(/\.git|\.json|\.lock)|recorded-ID/.+|\.IDIDIDID\.(lock|partial))"
    r"|images/ID\.tar|builds/ID\.json|native/ID(/lib|\.lock)|traces/.+-[0-9a-f]{8}/probe\.py"
    r"|pythons/python3\.\d+-\w+(/buildkit-python\.json|\.lock)|wheels/pip/(http.*|selfcheck)".replace(
        "ID", "[0-9a-f]{16}"
    )
)
_IN_COMPILER_CACHE = re.compile(r"[0-9a-f]|tmp|lock|preprocessor|CACHEDIR\.TAG")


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
        #: Where `fetch` works.
        self.fetching = self.root / "fetching"
        self.traces = self.root / "traces"
        #: The compiler and the libraries from which `retrofit` makes a companion.
        self.retrofit = self.root / "retrofit"
        #: One small file for each work folder, which names it.
        self.builds = self.root / "builds"
        self.work = self.root / "work"

    @property
    def parts(self) -> list[Path]:
        """The folders that hold what can be fetched or made again."""
        return [path for path in vars(self).values() if path not in (self.root, self.builds, self.work)]

    def made_earlier(self) -> list[Path]:
        """Return what an earlier release can be shown to have made, if the cache has no marks yet."""
        if (self.root / marks.MARK).exists():
            return []
        found = []
        for part in (part for part in (*self.parts, self.builds) if not part.is_symlink()):
            for path in (*part.glob("*"), *part.glob("*/*")):
                steps = path.relative_to(self.root).parts
                by_content = (
                    part == self.downloads and len(path.name) == 64 and len(steps) == 2 and path.is_file()
                )
                if _MADE_EARLIER.fullmatch("/".join(steps)) or (by_content and sha256(path) == path.name):
                    found.append(part / steps[1])
        # A compiler cache says nothing of who made it, so it counts only where all else is the tool's too.
        names = {path.name for path in vars(self).values()} | {"fetch.log", "fetch.lock"}
        used = any(self.builds.glob("*.json")) or any(self.work.glob("*/buildkit-state.json"))
        if used and set(os.listdir(self.root)) <= names:
            for part in filter(Path.is_dir, (self.ccache, self.sccache)):
                found += [part] if all(map(_IN_COMPILER_CACHE.fullmatch, os.listdir(part))) else []
        return [path for path in dict.fromkeys(found) if not path.is_symlink()]


def open_cache() -> Cache:
    """Return the cache with its folders made and marked, ready to be written to."""
    cache = Cache()
    cache.root.mkdir(parents=True, exist_ok=True)
    marks.adopt(cache.root, cache.made_earlier())
    for folder in (cache.builds, cache.images, cache.wheels):
        if not folder.is_symlink():
            marks.share(folder)
    for folder in (cache.ccache, cache.sccache, cache.wheels / "pip"):  # Other programs fill these.
        if not os.path.lexists(folder):
            marks.own(folder)
    return cache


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
    """Return the work folder of a recipe or a cell for which none is named."""
    return this_system().work_folders(Cache().work) / name
