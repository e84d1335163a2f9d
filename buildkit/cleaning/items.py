"""Finds what the tool has left on this machine, and removes it. Only what bears its mark goes."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable, Collection, Iterable, Iterator, Literal, Sequence

from filelock import FileLock, Timeout

from buildkit.errors import BuildkitError
from buildkit.machine import store
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Cache, Folders, default_workdir
from buildkit.source.tree import Tree
from buildkit.system import marks
from buildkit.workdir.adopt import made_earlier
from buildkit.workdir.leftovers import stop_leftovers
from buildkit.workdir.status import BuildStatus, all_builds, is_held
from buildkit.workdir.workspace import LOCK, LOCK_SECONDS, Busy, Workspace

NAMED_FILES = 10


@dataclass
class Item:
    """Something that takes space. `note` says why it stays, or what of it does."""

    kind: Literal["work", "cache", "container", "image"]
    name: str
    bytes: int
    note: str | None
    #: Deletes it, and returns a new note. None if it may not be deleted now.
    delete: Callable[[], str | None] | None = field(repr=False)
    #: False if nothing of it is the tool's, so that it is no failure when it stays.
    ours: bool = True
    removed: bool = False

    def remove(self) -> None:
        """Delete it if that is allowed. A failure becomes its note, so that the next item has its turn."""
        try:
            if self.delete:
                self.note, self.removed = self.delete(), True
        except (BuildkitError, OSError) as error:
            self.note = str(error)


def in_default_folders(builds: Iterable[BuildStatus]) -> list[BuildStatus]:
    """Keep the builds that a recipe's name alone may remove, which are none that --workdir placed."""
    usual = {build: default_workdir(build.run.recipe).resolve() for build in builds}
    return [build for build in usual if f"{build.workdir}-".startswith(f"{usual[build]}-")]


def work_items(builds: Iterable[BuildStatus]) -> Iterator[Item]:
    """Yield an item for each work folder."""
    for build in builds:
        root = build.workdir
        size, note = _measure(root, made_earlier(root))
        delete = None if build.held else partial(_remove_work, root)
        yield Item("work", str(root), size, "it is in use" if build.held else note, delete)


def cache_items() -> Iterator[Item]:
    """Yield an item for each part of the cache. A running build may need any of them."""
    cache, user = Cache(), _user(all_builds())
    proven = cache.made_earlier()
    for part in filter(Path.is_dir, cache.parts):
        if part.is_symlink():
            yield Item("cache", str(part), 0, "it is a link, which the tool did not make", None)
        elif any(ours for _, ours in marks.survey(part, proven)):
            size, note = _measure(part, proven)
            yield Item(
                "cache", str(part), size, user or note, None if user else partial(_sweep, part, proven)
            )
        elif note := _measure(part, proven)[1]:
            yield Item("cache", str(part), 0, note, None, ours=False)


def engine_items(engine: Engine) -> Iterator[Item]:
    """Yield the tool's containers and images. A running build may need an image only hours in."""
    builds = {Folders(build.workdir).id: build for build in all_builds()}
    user = _user(build for build in builds.values() if build.run.container)
    for container in store.containers(engine):
        build = builds.get(container.work_id)
        busy = build.held if build else container.running
        user = user or (f"the build in {container.id} may need it" if busy else None)
        remove = partial(store.remove, engine, "rm", "--force", container.id)
        yield Item("container", container.id, 0, "it is in use" if busy else None, None if busy else remove)
    for name, size in store.images(engine).items():
        yield Item("image", name, size, user, None if user else partial(store.remove, engine, "rmi", name))


def _user(builds: Iterable[BuildStatus]) -> str | None:
    """Say who may need what builds share, if anyone does."""
    fetching = "`fetch` is running" if is_held(Cache().root / "fetch.lock") else None
    return next((f"{build.workdir.name} may need it" for build in builds if build.held), fetching)


def _remove_work(root: Path) -> str | None:
    """Sweep a work folder. The disk may be full, so nothing is written but the edits that are kept."""
    workspace = Workspace(root)
    try:
        with FileLock(root / LOCK, timeout=LOCK_SECONDS):
            stop_leftovers(workspace)
            proven = made_earlier(root)
            for path, ours in list(marks.survey(root, proven)):
                if ours and path.name == "src":
                    Tree(path.parent).keep_edits()
            note = _sweep(root, proven)
            (workspace.cache.builds / f"{workspace.id}.json").unlink(missing_ok=True)
            with suppress(OSError):  # Windows deletes it on release.
                (root / LOCK).unlink()
    except Timeout:
        raise Busy(root) from None
    with suppress(OSError):  # It holds the user's files, or is a mount point.
        root.rmdir()
    return note


def _sweep(folder: Path, proven: Collection[Path]) -> str | None:
    return _name_others(folder, marks.sweep(folder, proven))


def _measure(folder: Path, proven: Collection[Path]) -> tuple[int, str | None]:
    """Return the size of what is the tool's in a folder, and a note on the rest."""
    found = list(marks.survey(folder, proven))
    others = [path for path, ours in found if not ours]
    return _size([path for path, ours in found if ours]), _name_others(folder, others)


def _name_others(folder: Path, paths: Sequence[Path]) -> str | None:
    names = [path.relative_to(folder).as_posix() for path in paths if path.name != LOCK]
    more = f" and {len(names) - NAMED_FILES} more" if names[NAMED_FILES:] else ""
    return f"left, as not marked as the tool's: {', '.join(names[:NAMED_FILES])}{more}" if names else None


def _size(paths: Sequence[Path]) -> int:
    """Count bytes as `du` does: blocks, each file once, and no link followed."""
    sizes, waiting = {}, list(map(str, paths))
    while waiting:
        with suppress(OSError):  # A build may be changing it.
            path = waiting.pop()
            facts = os.lstat(path)
            sizes[facts.st_dev, facts.st_ino] = getattr(facts, "st_blocks", facts.st_size / 512) * 512
            if stat.S_ISDIR(facts.st_mode):
                waiting += (os.path.join(path, name) for name in os.listdir(path))
    return int(sum(sizes.values()))
