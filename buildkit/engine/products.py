"""Shows that the build really makes what it seems to have added to the tree.

A file that a generator wrote for an earlier source, or that someone put there during the compile, looks like
any other product. So a product that is in doubt is taken away while the commands run that might make it.
"""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Collection, Iterator, Sequence

from buildkit.engine.buildfolder import BINARIES, BuildFolder
from buildkit.engine.commands import Commands
from buildkit.source.listing import FOLDER, Listing, differences, read_entry, read_listing, scan
from buildkit.source.tree import LEFT_OUT, name_some
from buildkit.system import marks
from buildkit.system.files import read_if_there, write_text
from buildkit.workdir.ninja import Reported, read_edges, read_log
from buildkit.workdir.units import COMPILED, forget_generated_files

_INSTALLED, _GENERATORS = "install_manifest.txt", "buildkit-generators"
_EXTERNAL = re.compile(r"-stamp/|-complete$")


@dataclass
class Products:
    folder: BuildFolder

    def __post_init__(self) -> None:
        self._tree = self.folder.tree
        self._held = self._tree.home / "withheld"

    def installed(self) -> set[str]:
        """Return the files that the last compile installed in the tree."""
        return self.folder.in_tree(read_if_there(self.folder.path / _INSTALLED).splitlines())

    def recover(self) -> None:
        """Settle what a killed run has left. Products that changed after ninja's last step are made again."""
        self._put_back()
        tree, folder = self._tree, self.folder
        if tree.phase == "building":
            now, last_step = scan(tree.folder, {**tree.files, **tree.products}, LEFT_OUT), folder.last_step()
            files = {name: entry for name, entry in tree.products.items() if entry.content != FOLDER}
            changed = files.keys() & differences(files, now)
            late = [name for name in changed if name not in now or now[name].modified > last_step]
            made = folder.declared() | self.installed()
            if unexplained := [
                name for name in late if name not in made and tree.doubts.get(name) != "package"
            ]:
                forget_generated_files(folder.path)
                tree.reconfigure(unexplained)
            tree.set_aside(name for name in late if name in now and not name.endswith(BINARIES))
            tree.remove_products(late)
        folder.hand_over()

    def doubt_all(self) -> None:
        """Doubt each product that could ship, as the source or the settings may no longer make it."""
        tree, products = self._tree, self._all()
        installed = {
            (Path(name).name, products[name].content) for name in self.installed() if name in products
        }
        for name, entry in products.items():
            top = name.partition("/")[0]
            copied = top == "build" and (Path(name).name, entry.content) in installed
            if copied or f"{top}/__init__.py" in tree.files:
                kind = tree.doubts.get(name, "old")
                tree.doubts[name] = "new" if kind == "configure" else kind

    def doubted(self, *kinds: str) -> list[str]:
        """Return the products with these kinds of doubt. A ninja rule or an install ends a doubt."""
        tree = self._tree
        known = self.folder.declared() | self.installed() if tree.doubts else set()
        tree.doubts = {
            name: kind
            for name, kind in tree.doubts.items()
            if name not in known and os.path.lexists(tree.folder / name)
        }
        return sorted(name for name, kind in tree.doubts.items() if kind in kinds)

    @contextmanager
    def remaking(self, names: Collection[str], last_chance: bool = False) -> Iterator[None]:
        """Keep products out of the tree for a block. The doubt ends for those that it makes again.

        The others come back, or with `last_chance` are dropped. A generated file that a compiler has read
        keeps its date if it is the same afterwards, so that nothing is compiled again for it.
        """
        self._keep_dates(self.folder.in_tree(Reported(self.folder.path).files))
        try:
            for name in (name for name in names if os.path.lexists(self._tree.folder / name)):
                _move(self._tree.folder / name, self._held / "files" / name)
            yield
        except BaseException:
            with suppress(OSError):
                self._put_back()
            raise
        missing = self._put_back()
        for name in set(names) - set(missing):
            self._tree.doubts.pop(name, None)
        if last_chance and missing:
            self._drop(missing)

    def _keep_dates(self, names: Collection[str]) -> None:
        dates = {name: entry for name, entry in self._all().items() if name in names}
        write_text(marks.own(self._held) / "dates.json", json.dumps(dates))

    def _put_back(self) -> list[str]:
        """End `remaking`, after a kill too. Return the files that nothing has made again."""
        self._restore_dates()
        top, held = self._tree.folder, scan(self._held / "files", {})
        missing = [name for name in held if held[name].content != FOLDER and not os.path.lexists(top / name)]
        for name in missing if top.is_dir() else ():
            _move(self._held / "files" / name, top / name)
        marks.remove(self._held)
        return missing

    def run_generators(self, run: Callable[[Sequence[str]], object]) -> bool:
        """Run each of CMake's custom commands once more, in a ninja file of their own.

        The build's own ninja would compile all that reads their output before that had its dates back.
        Return whether there are external projects, whose steps are left out as they may download.
        """
        build, logged, steps = self.folder.path, read_log(self.folder.path), []
        for edge in read_edges(build):
            command = edge.variable("COMMAND") or edge.variable("POST_BUILD").strip(":")
            for name in edge.outputs[:1] if command else ():
                made = any((self._tree.folder / one).is_file() for one in self.folder.in_tree([name]))
                if made and name in logged and not (_EXTERNAL.search(name) or name.endswith(COMPILED)):
                    steps.append((logged[name].date, command))
        lines = [f"builddir = {_GENERATORS}", "rule step", "  command = $text", "build step0: phony"]
        for number, (_, command) in enumerate(sorted(steps), 1):
            lines += [f"build step{number}: step step{number - 1}", f"  text = {command}"]
        write_text(build / f"{_GENERATORS}.ninja", "\n".join(lines) + "\n")
        self._keep_dates({name for name in self._all() if not name.endswith(COMPILED)})
        run(["cmake", "--build", build.name, "--", "-f", f"{_GENERATORS}.ninja"])
        self._restore_dates()
        self._keep_dates(())
        return any(map(_EXTERNAL.search, logged))

    def _restore_dates(self) -> None:
        for name, before in read_listing(self._held / "dates.json").items():
            now = read_entry(f"{self._tree.folder}/{name}", before)
            if now and now.size and now.content == before.content and now.modified != before.modified:
                os.utime(self._tree.folder / name, ns=(min(before.modified, time.time_ns()),) * 2)

    def _drop(self, names: Sequence[str]) -> None:
        tree = self._tree
        if new := [name for name in names if tree.doubts.get(name) == "new"]:
            self.folder.commands.note(f"the build does not make {name_some(new)}, which went to {tree.aside}")
        tree.remove_products(names)

    def _all(self) -> Listing:
        """Return the files of the build folder and the tree's products, by their names in the tree."""
        products = {name: entry for name, entry in self._tree.products.items() if entry.content != FOLDER}
        return {**products, **{f"build/{name}": entry for name, entry in self.folder.files.items()}}


def age_installed_files(commands: Commands) -> None:
    """Backdate what was installed a moment ago. CMake keeps a file within a second of the new one."""
    build, recent = commands.workspace.build, time.time() - 2
    names = read_if_there(build / _INSTALLED).splitlines()
    for path in filter(None, (commands.host_path(build, name) for name in names)):
        if os.path.isfile(path) and not os.path.islink(path) and os.stat(path).st_mtime > recent:
            os.utime(path, (recent, recent))


def _move(file: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    file.replace(target)
