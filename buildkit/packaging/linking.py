"""A wheel that is being finished, and how its libraries find each other with no LD_LIBRARY_PATH."""

from __future__ import annotations

import posixpath
import re
import tempfile
import zipfile
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, BinaryIO, Mapping, Sequence, cast

from buildkit.engine.commands import Commands
from buildkit.errors import BuildFailed
from buildkit.host.driver import run_script
from buildkit.packaging.delivery import Delivery
from buildkit.system import marks
from buildkit.system.files import sha256
from buildkit.system.jsondata import from_data
from buildkit.wheel.binary import CorruptBinary, Linkage, read_linkage
from buildkit.wheel.rewrite import Changes, new_name, retag
from buildkit.workdir.results import Bundled, Packaged

_LIBRARY = re.compile(r".+\.(so(\.\d+)*|dll|pyd)")


@dataclass(frozen=True)
class SystemLibrary:
    path: str
    package: str = ""
    version: str = ""
    distribution: str = "debian"


@dataclass(frozen=True)
class Loaded:
    """What the build machine's loader gives some files, by the names that they ask for."""

    glibc: str
    libraries: Mapping[str, SystemLibrary]


class Draft:
    """`binaries` holds each library and program of the wheel, as it stands with the changes so far."""

    def __init__(self, commands: Commands, python: str, original: Path, version: str) -> None:
        self.commands, self.python, self.original, self.changes = commands, python, original, Changes(version)
        self.project = original.name.partition("-")[0]
        self.folder = Path(tempfile.mkdtemp(dir=commands.workspace.temp))
        self.binaries: dict[str, Linkage] = {}
        #: The folder, from site-packages, of each library that the wheel or a dependency of it brings.
        self.homes: dict[str, str] = {}
        self.origins: dict[str, SystemLibrary] = {}
        self.patchelf = "patchelf"
        with zipfile.ZipFile(original) as archive:
            for name in archive.namelist():
                if _LIBRARY.fullmatch(name) or "/bin/" in name:
                    with archive.open(name) as file:
                        self._read(name, file)

    def needed(self) -> set[str]:
        """The libraries that the wheel asks for and does not hold."""
        own = set(map(posixpath.basename, self.binaries))
        return {name for linkage in self.binaries.values() for name in linkage.needed} - own

    def put(self, name: str, file: Path, origin: SystemLibrary | None = None) -> None:
        self.changes.files[name] = file
        self.origins.update({name: origin} if origin else {})
        with file.open("rb") as opened:
            self._read(name, opened)

    def file(self, name: str) -> Path:
        """A member as a file, which may be changed."""
        if name not in self.changes.files:
            with zipfile.ZipFile(self.original) as archive:
                self.changes.files[name] = Path(archive.extract(name, self.folder))
        return self.changes.files[name]

    def loaded_by(self, paths: Sequence[str]) -> Loaded:
        commands = self.commands
        env = {name: value for name, value in commands.env.items() if name == "LD_LIBRARY_PATH"}
        return from_data(Loaded, run_script(commands.machine, self.python, "libraries", paths, **env))

    def relink(self, *, keep_absolute: bool = True) -> None:
        """Give each binary the way to the homes of what it needs, before any folder of the build machine."""
        for name, linkage in list(self.binaries.items()):
            homes = [self.homes[needed] for needed in linkage.needed if needed in self.homes]
            if any(home.startswith("nvidia/") for home in homes):  # NVIDIA's libraries need each other.
                homes += sorted(home for home in self.homes.values() if home.startswith("nvidia/"))
            ways = [_way(posixpath.dirname(name), home) for home in homes]
            relative = [entry for entry in linkage.rpath if entry.startswith(("$ORIGIN", "${ORIGIN}"))]
            kept = linkage.rpath if keep_absolute else tuple(relative)
            first = {entry.rstrip("/") for entry in takewhile(relative.__contains__, linkage.rpath)}
            if (
                linkage.system == "linux"
                and name not in self.origins
                and (kept != linkage.rpath or set(ways) - first)
            ):
                rpath = ":".join(dict.fromkeys([*ways, *kept]))
                # Unlike a RUNPATH, an RPATH also serves the libraries that this one loads.
                edit = ["--force-rpath", "--set-rpath", rpath] if rpath else ["--remove-rpath"]
                self.commands.run(
                    [self.patchelf, *edit, self.commands.machine.path(self.file(name))], cwd=self.folder
                )
                self.put(name, self.file(name))

    def write(self, delivery: Delivery, date: int, tools: tuple[str, ...] = ()) -> Packaged:
        name = new_name(self.original.name, self.changes)
        self.commands.reporter.step(f"compressing {name}")
        with delivery.writing(name) as partial:
            retag(self.original, partial, self.changes, date)
            size = partial.stat().st_size
        bundled = tuple(
            Bundled(member, sha256(self.changes.files[member]), **vars(origin))
            for member, origin in sorted(self.origins.items())
        )
        marks.remove(self.folder)
        content = self.commands.workspace.delivered[str(delivery.folder / name)]
        system = tuple(sorted(self.needed() - set(self.homes)))
        return Packaged(name, content, size, system, bundled, tools, date)

    def _read(self, name: str, file: IO[bytes]) -> None:
        try:
            self.binaries[name] = read_linkage(cast(BinaryIO, file))
        except CorruptBinary as error:
            if _LIBRARY.fullmatch(name):  # What else is under bin/ may be a script or a static program.
                raise BuildFailed(f"{name} is damaged: {error}. Delete it from the work folder.") from None


def _way(start: str, home: str) -> str:
    return "$ORIGIN" if start == home else f"$ORIGIN/{posixpath.relpath(home, start or '.')}"
