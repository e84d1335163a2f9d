"""The folder of compiled work. What changes in it between the tool's own commands is not trusted."""

from __future__ import annotations

import json
import re
from contextlib import contextmanager, suppress
from typing import Iterable, Iterator, Literal

from buildkit.engine.commands import Commands
from buildkit.source.listing import FOLDER, Listing, as_listing, differences, scan
from buildkit.source.tree import Tree, name_some
from buildkit.system import marks
from buildkit.system.files import write_text
from buildkit.workdir.ninja import LOG, read_edges, read_log
from buildkit.workdir.units import COMPILED, forget_generated_files

_State = Literal["unlisted", "compiling", "listed"]
#: At the top: ninja's own files, ours, and the folders in which setuptools gathers a wheel.
_UNLISTED = re.compile(r"\.ninja_.*|\.?buildkit-.*|(lib|bdist)\..*")
#: What each configure writes anew.
_CONFIGURED = re.compile(
    r"CMakeCache\.txt|compile_commands\.json|.*\.ninja|(.*/)?cmake_install\.cmake|CMakeFiles/([\d.]+/.*|.*\.(log|yaml))"
)
#: What nobody writes by hand, so that it need not be set aside.
BINARIES = (*COMPILED, ".d", ".a", ".so", ".lib", ".dll")


class BuildFolder:
    """`files` lists it as the tool's commands last left it."""

    def __init__(self, tree: Tree, commands: Commands) -> None:
        self.tree, self.commands, self.path = tree, commands, tree.folder / "build"
        self.files: Listing = {}
        self._state: _State = "unlisted"
        self._listing = tree.home / "build.json"
        if self.path.is_symlink():
            marks.share(self.path)  # It refuses a link.
        with suppress(OSError, ValueError, TypeError, AttributeError):
            state, files = json.loads(self._listing.read_bytes())
            self._state, self.files = state, as_listing(files)

    @contextmanager
    def changing(self, only_ninja: bool = False) -> Iterator[None]:
        """Take whatever changes in this block for the work of the tool's own commands."""
        self._save(self.files, "compiling" if only_ninja else "unlisted")
        try:
            yield
        except BaseException:
            with suppress(OSError):  # With a full disk, the state tells the next run.
                self._save(self._scan())
            raise
        self._save(self._scan())

    def hand_over(self) -> None:
        """List what a killed run or an earlier release has left. Call this before a user may change it."""
        if self._state == "unlisted":
            self._save(self._scan())
        elif self._state == "compiling":
            now, configured = self._scan(), set(filter(_CONFIGURED.fullmatch, self.files))
            # ninja checks objects itself. Any other output later than its log is in doubt.
            logged = self.last_step()
            for name in self._outputs().intersection(differences(self.files, now), now) - configured:
                if now[name].modified > logged and not name.endswith(COMPILED):
                    listed = name in self.files and not name.endswith(BINARIES)
                    self.tree.set_aside([f"build/{name}"] if listed else [])
                    marks.remove(self.path / name)
                    del now[name]
            self._save({**now, **{name: self.files[name] for name in configured}})

    def undo_foreign_changes(self) -> None:
        """Take away what others have written, and see that it is configured and made again."""
        now = self._scan()
        if foreign := differences(self.files, now):
            self.tree.reconfigure(f"build/{name}" for name in foreign)
            texts = [name for name in foreign if not name.endswith(BINARIES)]
            if edited := [f"build/{name}" for name in texts if name in now]:
                self.tree.set_aside(edited)
                self.commands.note(
                    f"{name_some(edited)} changed outside a build, and went to {self.tree.aside}"
                )
            if not all(map(_CONFIGURED.fullmatch, (self.files.keys() & texts) - self._outputs())):
                forget_generated_files(self.path)
            for name in now.keys() & foreign:
                marks.remove(self.path / name)
                del now[name]
        if now != self.files:
            self._save(now)

    def last_step(self) -> int:
        """Return the time at which ninja last finished a step."""
        return (self.path / LOG).stat().st_mtime_ns if (self.path / LOG).exists() else 0

    def declared(self) -> set[str]:
        """Return the files that ninja has a rule for, by their names in the tree."""
        edges = read_edges(self.path)
        return self.in_tree(name for edge in edges if edge.rule != "phony" for name in edge.outputs)

    def dead(self) -> set[str]:
        """Return what ninja once made, and has no rule for now. Objects stay, for another time."""
        made = (name for name in read_log(self.path) if not name.endswith(COMPILED))
        dead = self.in_tree(made) - self.declared() - self.tree.files.keys()
        return {name for name in dead if (self.tree.folder / name).is_file()}

    def in_tree(self, names: Iterable[str]) -> set[str]:
        """Return the tree's names for files as ninja or CMake names them. Files elsewhere are left out."""
        paths, top = (
            (self.commands.host_path(self.path, name) for name in names),
            f"{self.tree.folder.as_posix()}/",
        )
        return {path[len(top) :] for path in paths if path and path.startswith(top)}

    def _outputs(self) -> set[str]:
        return {name[len("build/") :] for name in self.declared() if name.startswith("build/")}

    def _scan(self) -> Listing:
        unlisted = [path.name for path in self.path.glob("*") if _UNLISTED.fullmatch(path.name)]
        listing = scan(self.path, self.files, unlisted, anywhere=[marks.MARK])
        return {name: entry for name, entry in listing.items() if entry.content != FOLDER}

    def _save(self, files: Listing, state: _State = "listed") -> None:
        self.files, self._state = files, state
        write_text(self._listing, json.dumps([state, files]))
