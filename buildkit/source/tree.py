"""The tree that is compiled. It is a function of the source, the patches and the `prepare` commands.

`restore` makes it the source again, the caller changes it, and `settle` gives each file that came out as
before its old date. So a change always starts from a clean tree, and ninja still redoes only what differs.
git would not serve here: it knows nothing of archives, ignored files or dates.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator, Literal, Sequence

from buildkit.source.listing import (
    FOLDER,
    LINK,
    PROGRAM,
    Listing,
    Pristine,
    as_listing,
    differences,
    scan,
    walk,
)
from buildkit.system.files import read_if_there, remove_tree, write_text
from buildkit.workdir.units import forget_generated_files

NAMED_FILES = 3
#: The build's own folders.
LEFT_OUT = ("build", "dist")
#: `changing` lasts from `restore` to `settle`, and `building` while commands may add products.
Phase = Literal["unknown", "changing", "settled", "building"]


class Tree:
    """`files` is the tree as the compiled work last saw it. `products` is what the build has added to it."""

    def __init__(self, home: Path) -> None:
        self.home, self.folder, self.aside = home, home / "src", home / "set-aside"
        self._manifest = home / "tree.json"
        #: Its date is when the tool last left off changing the tree.
        self._left = home / "tree.left"
        self.phase: Phase = "unknown"
        #: It holds the source, as `restore` has just left it.
        self.restored = False
        self.files: Listing = {}
        self.products: Listing = {}
        #: Files of the source that changed while a build command ran.
        self.rewritten: list[str] = []
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            kept = json.loads(self._manifest.read_bytes())
            self.phase, self.files, self.products = kept["phase"], *map(as_listing, kept["listings"])

    def damage(self) -> str | None:
        """How the folder differs from what was left there."""
        if self.phase in ("unknown", "changing") or not self.folder.is_dir():
            return f"{self.folder} is not whole"
        now = self._scan()
        if self.products and not (self.folder / "build").is_dir():
            return f"{self.folder / 'build'} is gone"
        touched = self._touched(now)
        if not touched:
            self._accept(now)
        return f"{self.folder / touched[0]} was changed, added or deleted" if touched else None

    def restore(self, source: Pristine) -> list[str]:
        """Returns the files that were changed by hand. They are kept in `aside`."""
        now = self._scan()
        by_hand = self._take_stock(now, source)
        self._save("changing")
        for name in by_hand:
            remove_tree(self.aside / name)
            (self.aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.folder / name, self.aside / name, follow_symlinks=False)
        changed = differences(now, {**self.products, **source.files})
        needed = {parent.as_posix() for name in self.products for parent in Path(name).parents}
        with self.changing():
            for name in reversed(changed):
                if name in now and (name in source.files or name not in needed):
                    remove_tree(self.folder / name)
            self.folder.mkdir(parents=True, exist_ok=True)
            for name in changed:
                if name in source.files:
                    _copy(source, name, self.folder / name)
        self.restored = True
        return by_hand

    @contextmanager
    def changing(self) -> Iterator[None]:
        """What changes after this block, as when a user mends what a failed patch left, is kept aside."""
        self._left.unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                self._left.touch()

    def settle(self) -> list[str]:
        """Returns the files that differ from those that were compiled."""
        now = self._scan()
        for name, entry in list(self.products.items()):
            if name in now and now[name][:3] == entry[:3]:
                del now[name]
            else:  # A patch or a command has written it, so it is no product after all.
                self.files[name] = self.products.pop(name)
        changed = [name for name in differences(self.files, now) if ".git" not in name.split("/")]
        fresh = time.time_ns()
        dates = {name: min(self.files[name].modified, fresh) for name in now if name in self.files}
        for name in filter(now.__contains__, changed if self.files else ()):
            target = Path(os.path.realpath(self.folder / name))
            if self.folder in target.parents and now[name].content != FOLDER:
                # Behind a link that was moved, old files are new to the build.
                behind = target.relative_to(self.folder).as_posix()
                dates.update(dict.fromkeys([behind, *walk(target, prefix=f"{behind}/")], fresh))
        for name, date in dates.items():
            if name in now and now[name].content[0] not in (FOLDER, LINK) and now[name].modified != date:
                os.utime(self.folder / name, ns=(date, date))
                now[name] = now[name]._replace(modified=date)
        changed, self.files = changed if self.files else [], now
        self._save("settled")
        return changed

    @contextmanager
    def building(self) -> Iterator[None]:
        """Whatever changes in the folder during this block is taken for the build's own doing."""
        self._save("building")
        try:
            yield
        except BaseException:
            # A command that was cut short may not have put a file back, as setup.py does with LICENSE.
            with suppress(OSError):  # With a full disk, the phase tells the next run.
                self._touched(self._scan())
                self._save("settled")
            raise
        now = self._scan()
        self.rewritten += [name for name in self._touched(now) if name in self.files]
        self._accept(now)

    def hand_over(self) -> None:
        """Call before a user may compile in the folder: an unfinished change then cannot be undone unseen."""
        if self.phase == "changing":
            self.files = {name: entry for name, entry in self._scan().items() if name not in self.products}
            self._save("settled")

    def remove_products(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.files and not (self.folder / name).is_dir():
                remove_tree(self.folder / name)

    def _accept(self, now: Listing) -> None:
        self.files = {name: now[name] for name in self.files if name in now}
        self.products = {name: entry for name, entry in now.items() if name not in self.files}
        self._save("settled")

    def _touched(self, now: Listing) -> list[str]:
        """After a kill in mid-build, nothing tells a new product from a file that was put there."""
        if self.phase == "building":
            self.products = {name: entry for name, entry in now.items() if name not in self.files}
        names = differences({**self.products, **self.files}, now)
        return [name for name in names if ".git" not in name.split("/")]

    def _take_stock(self, now: Listing, source: Pristine) -> list[str]:
        touched = self._touched(now) if self.phase != "unknown" else []
        lost = any(name in self.products for name in touched)
        if self.phase == "unknown":
            self.products = _products_of_format_1(self.home, now, source)
            self.files = {n: now[n] for n in now if n not in self.products and not n.startswith(".buildkit-")}
            lost = not self.products
        elif self.phase == "changing":
            left = self._left.stat().st_mtime_ns if self._left.exists() else float("inf")
            later = {name for name in now if now[name].modified > left}
            touched = [name for name in touched if name in self.products or name in later]
            self.files = {name: self.files[name] for name in self.files.keys() - touched}
        else:
            self.files = {name: now[name] for name in (self.files.keys() & now.keys()) - {*touched}}
        if not (self.folder / "build").is_dir():
            self.products = {}
        elif lost:
            forget_generated_files(self.folder / "build")
        gone = {*touched, *source.files}
        self.products = {name: now[name] for name in self.products if name in now and name not in gone}
        return [name for name in touched if name in now and now[name].content != FOLDER]

    def _scan(self) -> Listing:
        return scan(self.folder, {**self.products, **self.files}, LEFT_OUT)

    def _save(self, phase: Phase) -> None:
        self.phase, self.restored = phase, False
        write_text(self._manifest, json.dumps({"phase": phase, "listings": [self.files, self.products]}))


def name_some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED_FILES} more" if names[NAMED_FILES:] else ""
    return ", ".join(names[:NAMED_FILES]) + more


def _copy(source: Pristine, name: str, target: Path) -> None:
    """The copy has today's date, and is ours to change even if the original is not."""
    content = source.files[name].content
    if content == FOLDER:
        target.mkdir()
    elif content.startswith(LINK):
        target.symlink_to(content[1:])
    else:
        shutil.copyfile(source.folder / name, target)
        target.chmod(0o755 if content.startswith(PROGRAM) else 0o644)


def _products_of_format_1(home: Path, now: Listing, source: Pristine) -> Listing:
    """The first release listed only the files that came from a checkout, or that patches had made."""
    whole = read_if_there(home / "src/.buildkit-whole")
    if not (whole and whole == source.origin.id and (home / "originals").is_dir()):
        return {}
    known = {*source.files, *walk(home / "originals/absent")}
    with suppress(ValueError):
        known.update(json.loads(read_if_there(home / "src/.buildkit-copied.json")))
    return {name: now[name] for name in now if name not in known and not name.startswith(".buildkit-")}
