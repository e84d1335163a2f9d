"""What the tool has left on this machine, how much room it takes, and its removal."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Iterator, Literal, Sequence

from filelock import FileLock, Timeout

from buildkit.machine import store
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Cache, Folders
from buildkit.system.files import remove_tree
from buildkit.workdir.leftovers import stop_leftovers
from buildkit.workdir.status import BuildStatus, all_builds, is_held
from buildkit.workdir.workspace import LOCK, LOCK_SECONDS, RUN, STATE, Busy, Workspace

#: All that any release puts in a work folder. What marks the folder as ours goes last.
MADE = (
    *("src", "venv", "cudnn", "nccl", "launchers", "tmp", "logs", "extras", "tools", "smoke", "companion"),
    *("originals", "set-aside", "handover.cmake", "report.html", "tree.json", "tree.left", "checkout-*.json"),
    *(".*.partial", STATE, RUN, LOCK),
)


@dataclass(frozen=True)
class Item:
    """`kept` says why it may not be removed now. `remove` returns what it has left, if anything."""

    kind: Literal["work", "cache", "container", "image"]
    name: str
    bytes: int
    kept: str | None
    remove: Callable[[], str | None] = field(repr=False)


def work_items(builds: Iterable[BuildStatus]) -> Iterator[Item]:
    for build in builds:
        size, kept = _size(_made(build.workdir)), "it is in use" if build.held else None
        yield Item("work", str(build.workdir), size, kept, partial(_remove_work, build.workdir))


def cache_items() -> Iterator[Item]:
    """Every build uses the whole cache, at one stage or another."""
    cache, user = Cache(), _user(all_builds())
    for part in (*vars(cache).values(), *cache.root.glob("fetch-????????")):  # A killed `fetch` leaves one.
        if part not in (cache.root, cache.work, cache.builds) and part.is_dir():
            kept = "it is a link, which the tool did not make" if part.is_symlink() else user
            yield Item("cache", str(part), _size([part]), kept, partial(remove_tree, part))


def engine_items(engine: Engine) -> Iterator[Item]:
    """The store is shared by all caches, and a build needs some of its images only hours in."""
    builds = {Folders(build.workdir).id: build for build in all_builds()}
    user = _user(build for build in builds.values() if build.run.container)
    for container in store.containers(engine):
        build = builds.get(container.work_id)
        busy = build.held if build else container.running
        user = user or (f"the build in {container.id} may need it" if busy else None)
        remove = partial(store.remove, engine, "rm", "--force", container.id)
        yield Item("container", container.id, 0, "it is in use" if busy else None, remove)
    for name, size in store.images(engine).items():
        yield Item("image", name, size, user, partial(store.remove, engine, "rmi", name))


def _user(builds: Iterable[BuildStatus]) -> str | None:
    fetching = "`fetch` is running" if is_held(Cache().root / "fetch.lock") else None
    return next((f"{build.workdir.name} may need it" for build in builds if build.held), fetching)


def _made(root: Path) -> list[Path]:
    names = os.listdir(root)
    return [root / name for pattern in MADE for name in names if fnmatchcase(name, pattern)]


def _remove_work(root: Path) -> str | None:
    """It writes nothing first, as the disk may be full."""
    workspace = Workspace(root)
    try:
        with FileLock(root / LOCK, timeout=LOCK_SECONDS):
            stop_leftovers(workspace)
            for path in _made(root):
                with suppress(*([OSError] if path.name == LOCK else [])):  # Windows does so on release.
                    remove_tree(path)
            (workspace.cache.builds / f"{workspace.id}.json").unlink(missing_ok=True)
    except Timeout:
        raise Busy(root) from None
    others = sorted(set(os.listdir(root)) - {"lost+found"})
    with suppress(OSError):  # It holds the user's files, or is a mount point.
        root.rmdir()
    return f"left, as not this build's: {', '.join(others)}" if others else None


def _size(paths: Sequence[Path]) -> int:
    """As `du` counts: blocks, each file once, and no link followed."""
    sizes, waiting = {}, list(map(str, paths))
    while waiting:
        with suppress(OSError):  # A build may be changing it.
            path = waiting.pop()
            facts = os.lstat(path)
            sizes[facts.st_dev, facts.st_ino] = getattr(facts, "st_blocks", facts.st_size / 512) * 512
            if stat.S_ISDIR(facts.st_mode):
                waiting += (os.path.join(path, name) for name in os.listdir(path))
    return int(sum(sizes.values()))
