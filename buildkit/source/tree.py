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
from itertools import chain, count
from pathlib import Path
from typing import Callable, Iterable, Iterator, Literal, Sequence

from buildkit.diagnosis import finding
from buildkit.errors import SourceFailed
from buildkit.source.listing import (
    FOLDER,
    LINK,
    PROGRAM,
    Listing,
    Pristine,
    as_listing,
    differences,
    read_entry,
    scan,
    walk,
)
from buildkit.system import marks
from buildkit.system.files import read_if_there, write_text
from buildkit.workdir.units import forget_generated_files

NAMED_FILES = 3
#: The build's own folders, and the tool's mark.
LEFT_OUT = ("build", "dist", marks.MARK)
#: `changing` lasts from `restore` to `settle`, and `building` while commands may add products.
Phase = Literal["unknown", "changing", "settled", "building"]
#: Nothing has shown that a `new` product is the build's. An `old` one was, before the last configure.
#: One from `package` must come again each time that stage runs. `configure` marks what one that was cut
#: short has left, which may be a download that it will not repeat.
Doubt = Literal["new", "old", "package", "configure"]


class SourceRewritten(SourceFailed):
    """Files of the source changed while a build command ran."""

    names: Sequence[str] = ()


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
        #: What has changed since the last configure.
        self.unconfigured: set[str] = set()
        #: The products that the build may not really make.
        self.doubts: dict[str, Doubt] = {}
        self._doubt: Doubt = "new"
        #: The content that files of the source were last given while a build command ran.
        self._rewrites: dict[str, str] = {}
        if self.folder.is_symlink():
            marks.own(self.folder)  # It refuses a link.
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            kept = json.loads(self._manifest.read_bytes())
            self.phase, self.files, self.products = kept["phase"], *map(as_listing, kept["listings"])
            self.unconfigured, self.doubts = set(kept["unconfigured"]), dict(kept["doubts"])
            self._doubt, self._rewrites = kept["doubt"], dict(kept["rewrites"])

    def damage(self) -> str | None:
        """Say how the folder differs from what was left there."""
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
        """Make the folder hold the source. Return the files that were changed by hand, and set aside."""
        marks.own(self.folder)
        now = self._scan()
        by_hand = self._edits(now, source.files)
        self.set_aside(by_hand)
        self._take_stock(now, source)
        self._save("changing")
        changed = differences(now, {**self.products, **source.files})
        self._keep_if_doubted(changed)
        needed = {parent.as_posix() for name in self.products for parent in Path(name).parents}
        with self.changing():
            for name in reversed(changed):
                if name in now and (name in source.files or name not in needed):
                    marks.remove(self.folder / name)
            for name in changed:
                if name in source.files:
                    _copy(source, name, self.folder / name)
        for name in changed:
            copy = read_entry(f"{self.folder}/{name}", None) if name in source.files else None
            if copy and copy.content[1:] != source.files[name].content[1:]:
                raise _changed_meanwhile(f"{source.folder / name} changed while it was copied.")
        self.restored = True
        return by_hand

    def keep_edits(self) -> list[str]:
        """Set aside what was changed by hand, and return its names. Call this before the tree is deleted."""
        by_hand = self._edits(self._scan(), {}) if self.phase != "unknown" else []
        self.set_aside(by_hand)
        return by_hand

    def set_aside(self, names: Iterable[str]) -> None:
        """Copy files to `aside`. One whose name is taken there goes in a numbered folder."""
        for name in names:
            entry = read_entry(f"{self.folder}/{name}", None)
            for top in chain([self.aside], (self.aside / str(number) for number in count(2))):
                target = top / name
                folders = (above for above in target.parents if self.aside in above.parents)
                if any(above.is_symlink() or above.is_file() for above in folders):
                    continue
                if not os.path.lexists(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.folder / name, target, follow_symlinks=False)
                    break
                there = read_entry(str(target), None)
                if there and entry and there.content == entry.content:
                    break

    def reconfigure(self, names: Iterable[str]) -> None:
        """Note changes outside the source that call for a new configure."""
        self.unconfigured.update(names)
        self._save(self.phase)

    def configured(self) -> None:
        if self.unconfigured:
            self.unconfigured = set()
            self._save(self.phase)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Take changes in this block for the tool's. Later ones, such as a user's mend, are not."""
        self._left.unlink(missing_ok=True)
        try:
            yield
        finally:
            with suppress(OSError):
                marks.mark(self._left).touch()

    def settle(self) -> list[str]:
        """End a change, and return the files that differ from those that were compiled."""
        now = self._scan()
        for name, entry in list(self.products.items()):
            if name in now and now[name][:3] == entry[:3]:
                del now[name]
            else:  # A patch or a command has written it, so it is no product after all.
                self.files[name] = self.products.pop(name)
        changed = [name for name in differences(self.files, now) if not _in_git(name)]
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
        self.unconfigured.update(changed if self.files else ["the source"])
        if any(self.files[name].content == self._rewrites.get(name) for name in self.files.keys() & changed):
            forget_generated_files(self.folder / "build")  # One of them has written over the source.
        changed, self.files = changed if self.files else [], now
        self._save("settled")
        return changed

    @contextmanager
    def building(
        self, doubt: Doubt = "new", is_own: Callable[[str, bool], bool] = lambda name, again: again
    ) -> Iterator[None]:
        """Take what appears in this block for products, with this doubt. Refuse a change to the source.

        `is_own` says whether such a change is the build's own. It is told if the last try made the same one.
        """
        before, self._doubt = set(self.products), "new" if doubt == "package" else doubt
        self._save("building")
        started = self._manifest.stat().st_ctime_ns
        try:
            yield
        except BaseException:
            # A command that was cut short may not have put a file back, as setup.py does with LICENSE.
            with suppress(OSError):  # With a full disk, the phase tells the next run.
                self._touched(self._scan_dated(started))
                self._save("settled")
            raise
        now = self._scan_dated(started)
        rewrites = {name: now[name].content if name in now else "" for name in self._touched(now)}
        foreign = [name for name in rewrites if not is_own(name, self._rewrites.get(name) == rewrites[name])]
        self._rewrites.update(rewrites)
        if foreign:
            self._save("settled")
            raise _changed_meanwhile(f"{name_some(foreign)} changed in {self.folder}.", foreign)
        for name in self.doubts.keys() - before:
            if name in self.products and doubt == "configure":
                del self.doubts[name]
            elif name in self.products:
                self.doubts[name] = doubt
        self._accept(now)

    def _scan_dated(self, since: int) -> Listing:
        """Scan, and give today's date to files that were changed and put back while compilers ran."""
        now = self._scan()
        for name, known in self.files.items():
            entry, path = now.get(name), f"{self.folder}/{name}"
            same = entry and entry.size and entry.content == known.content
            untouched = entry == known and known.changed
            if same and not untouched and since < os.stat(path).st_ctime_ns <= time.time_ns():
                os.utime(path)
                now[name] = read_entry(path, None) or known
        return now

    def hand_over(self) -> None:
        """Settle what the tool has left. Call this before a user may change the folder, or compile in it."""
        if self.phase == "changing":
            now = self._scan()
            self.set_aside(self._edits(now, {}))
            self.files = {name: entry for name, entry in now.items() if name not in self.products}
            self.unconfigured.add("the source")
            self._save("settled")
        elif self.phase == "building":
            self._touched(self._scan())
            self._save("settled")

    def remove_products(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.files and not (self.folder / name).is_dir():
                self._keep_if_doubted([name])
                marks.remove(self.folder / name)

    def _keep_if_doubted(self, names: Iterable[str]) -> None:
        unsure = (name for name in names if self.doubts.get(name) in ("new", "configure"))
        self.set_aside(name for name in unsure if os.path.lexists(self.folder / name))

    def _accept(self, now: Listing) -> None:
        files = {name: now[name] for name in self.files if name in now}
        products = {name: entry for name, entry in now.items() if name not in files}
        if (files, products, "settled") != (self.files, self.products, self.phase):
            self.files, self.products = files, products
            self._save("settled")

    def _touched(self, now: Listing) -> list[str]:
        """Return what differs from the listings. While commands ran, what was added counts as a product."""
        if self.phase == "building":
            products = {name: entry for name, entry in now.items() if name not in self.files}
            for name in products.keys() - self.products.keys():
                if products[name].content != FOLDER and not _in_git(name):
                    self.doubts.setdefault(name, self._doubt)
            self.products = products
        return [name for name in differences({**self.products, **self.files}, now) if not _in_git(name)]

    def _touched_by_hand(self, now: Listing) -> list[str]:
        touched = self._touched(now)
        if self.phase != "changing":
            return touched
        left = self._left.stat().st_mtime_ns if self._left.exists() else float("inf")
        return [
            name for name in touched if name in self.products or (name in now and now[name].modified > left)
        ]

    def _edits(self, now: Listing, source: Listing) -> list[str]:
        """Return the files that someone may have written. With no listing, that is all but the source's."""
        if self.phase == "unknown":
            names = [] if any(name.startswith(".buildkit-") for name in now) else differences(source, now)
        else:
            known = {**self.products, **self.files} if self.phase == "settled" else now
            history = [name for name in differences(known, now) if _in_git(name) and "/index" not in name]
            names = [*self._touched_by_hand(now), *history]
        return [name for name in names if name in now and now[name].content != FOLDER]

    def _take_stock(self, now: Listing, source: Pristine) -> None:
        """Keep in the listings only what still holds, and have lost products made again."""
        touched = self._touched_by_hand(now) if self.phase != "unknown" else []
        lost = [name for name in touched if name in self.products]
        if self.phase == "unknown":
            self.products = _products_of_format_1(self.home, now, source)
            self.files = {n: now[n] for n in now if n not in self.products and not n.startswith(".buildkit-")}
            lost = [] if self.products else ["the source"]
        elif self.phase == "changing":
            self.files = {name: self.files[name] for name in self.files.keys() - touched}
        else:
            self.files = {name: now[name] for name in (self.files.keys() & now.keys()) - {*touched}}
        self.unconfigured.update(lost)
        if not (self.folder / "build").is_dir():
            self.products = {}
        elif lost:
            forget_generated_files(self.folder / "build")
        gone = {*touched, *source.files}
        self.products = {name: now[name] for name in self.products if name in now and name not in gone}

    def _scan(self) -> Listing:
        return scan(self.folder, {**self.products, **self.files}, LEFT_OUT)

    def _save(self, phase: Phase) -> None:
        self.phase, self.restored = phase, self.restored and phase == "changing"
        more = {"unconfigured": sorted(self.unconfigured), "rewrites": self._rewrites}
        doubts = {"doubts": self.doubts, "doubt": self._doubt}
        write_text(
            self._manifest,
            json.dumps({"phase": phase, "listings": [self.files, self.products], **more, **doubts}),
        )


def _in_git(name: str) -> bool:
    return ".git" in name.split("/")


def _changed_meanwhile(evidence: str, names: Sequence[str] = ()) -> SourceRewritten:
    error = SourceRewritten("The source changed during the build.", [finding("source-changed", evidence)])
    error.names = names
    return error


def name_some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED_FILES} more" if names[NAMED_FILES:] else ""
    return ", ".join(names[:NAMED_FILES]) + more


def _copy(source: Pristine, name: str, target: Path) -> None:
    """Copy one entry. The copy has today's date, and is ours to change even if the original is not."""
    content = source.files[name].content
    if content == FOLDER:
        target.mkdir()
    elif content.startswith(LINK):
        target.symlink_to(content[1:])
    else:
        shutil.copyfile(source.folder / name, target)
        target.chmod(0o755 if content.startswith(PROGRAM) else 0o644)


def _products_of_format_1(home: Path, now: Listing, source: Pristine) -> Listing:
    """Work out the products of the first release, which listed only a checkout's and patches' files."""
    whole = read_if_there(home / "src/.buildkit-whole")
    if not (whole and whole == source.origin.id and (home / "originals").is_dir()):
        return {}
    known = {*source.files, *walk(home / "originals/absent")}
    with suppress(ValueError):
        known.update(json.loads(read_if_there(home / "src/.buildkit-copied.json")))
    return {name: now[name] for name in now if name not in known and not name.startswith(".buildkit-")}
