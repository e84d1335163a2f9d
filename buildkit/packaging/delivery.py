"""The output folder. What this work folder did not write there is never replaced, but moved aside."""

from __future__ import annotations

import os
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Collection, Iterator

from filelock import FileLock

from buildkit.engine.commands import Commands
from buildkit.errors import BadInput
from buildkit.system.files import digest, replacing, sha256
from buildkit.workdir.results import Packaged

RECORD, SBOM = ".build.json", ".cdx.json"
#: Holds a folder for each file or wheel that had to make room.
REPLACED = "replaced"


def check_out(out: Path, work: Path) -> None:
    """Refuse an output folder that cannot be written, or that `clean` would go through."""
    existing = next(folder for folder in (out, *out.parents) if os.path.lexists(folder))
    if not existing.is_dir() or work in (out, *out.parents):
        raise BadInput(f"{out} is a file, or inside the work folder. Name another folder with --out.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise BadInput(
            f"Cannot write in {existing}: {error.strerror}. Name another folder with --out."
        ) from None


@dataclass(frozen=True)
class Delivery:
    folder: Path
    commands: Commands
    #: The SHA-256 of wheels that must survive, even if this work folder made them.
    protected: Collection[str] = ()

    def changed(self, packaged: Packaged) -> str | None:
        """Say if a wheel is no longer the very file that its record and its verdict speak of."""
        wheel = self.folder / packaged.wheel
        return (
            None if self.commands.hashes.of(wheel) == packaged.sha256 else f"{wheel} is gone or has changed"
        )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path to write. When the block ends well, it becomes the file of that name."""
        path, workspace = self.folder / name, self.commands.workspace
        lock = FileLock(self.folder / ".buildkit.lock")  # Two builds may share the folder.
        try:
            with replacing(path) as partial:
                yield partial
                content = sha256(partial)
                lock.acquire()
                if os.path.lexists(path) and self.commands.hashes.of(path) != content:
                    self._make_room(path)
                workspace.delivered[str(path)] = content
                workspace.save()
        finally:
            if lock.is_locked:
                with suppress(OSError):  # Windows removes it on release.
                    os.unlink(lock.lock_file)
                lock.release()

    def write_text(self, name: str, text: str) -> None:
        path = self.folder / name
        if not path.is_file() or path.read_bytes() != text.encode():
            with self.writing(name) as partial:
                partial.write_bytes(text.encode())

    def _make_room(self, path: Path) -> None:
        """Move a file aside unless it is this work folder's own. A wheel takes its two JSON files along."""
        group = [path, *(path.with_suffix(suffix) for suffix in (RECORD, SBOM) if path.suffix == ".whl")]
        found = {one: self.commands.hashes.of(one) for one in group if os.path.lexists(one)}
        ours = self.commands.workspace.delivered
        if found[path] not in self.protected and all(ours.get(str(one), "") == found[one] for one in found):
            return
        aside = self.folder / REPLACED / digest(list(found.values()))
        aside.mkdir(parents=True, exist_ok=True)
        for one in found:
            one.replace(aside / one.name)
        self.commands.note(
            f"another {path.name} was there, and is now in {aside}; `local_version` keeps builds apart"
        )
