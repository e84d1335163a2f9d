"""File systems that may hold installs: this machine's, and a root whose links must not lead out of it."""

from __future__ import annotations

import errno
import fnmatch
import os
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

TOP = PurePosixPath("/")
MOST_LINKS = 40  # As in Linux.


class Files:
    """This machine's files. Every method follows links."""

    def path(self, text: str) -> PurePath:
        return Path(text)

    def shown(self, path: PurePath) -> str:
        """Name a path for the user."""
        return str(path)

    def real(self, path: PurePath) -> PurePath:
        return Path(os.path.realpath(path))

    def local(self, path: PurePath) -> Path:
        """Say where on this machine a file's content is. It may raise OSError if there is no such file."""
        return Path(path)

    def library_path(self, variable: str) -> list[str]:
        return os.environ.get(variable, "").split(os.pathsep)

    def entries(self, folder: PurePath) -> dict[str, bool]:
        """List a folder, and say of each name whether it is a folder itself and no link to one."""
        with suppress(OSError), os.scandir(self.local(folder)) as found:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in found}
        return {}

    def is_file(self, path: PurePath) -> bool:
        with suppress(OSError):
            return self.local(path).is_file()
        return False

    def glob(self, folder: PurePath, pattern: str) -> list[PurePath]:
        first, _, rest = pattern.partition("/")
        found = [folder / name for name in sorted(fnmatch.filter(self.entries(folder), first))]
        return [path for each in found for path in self.glob(each, rest)] if rest else found


class SystemRoot(Files):
    """Another system's files, unpacked in a folder. Paths are as that system would see them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, text: str) -> PurePath:
        return TOP / text

    def shown(self, path: PurePath) -> str:
        return str(self._outside(path))

    def real(self, path: PurePath) -> PurePath:
        done, left, links = TOP, list(reversed(path.parts)), 0
        while left:
            step = done.parent if (name := left.pop()) == ".." else done / name
            if links < MOST_LINKS and (target := self._link(step)):
                left += reversed(PurePosixPath(target).parts)
                links += 1
            else:
                done = step
        return done if links < MOST_LINKS else TOP / os.strerror(errno.ELOOP)

    def local(self, path: PurePath) -> Path:
        return self._outside(self.real(path))

    def library_path(self, variable: str) -> list[str]:
        return []

    def _link(self, path: PurePath) -> str | None:
        return os.readlink(self._outside(path)) if os.path.islink(self._outside(path)) else None

    def _outside(self, path: PurePath) -> Path:
        return self.folder.joinpath(*path.parts[1:])
