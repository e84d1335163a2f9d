"""From a recipe's source to its files. What comes over the network is kept in the shared cache."""

from __future__ import annotations

import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from filelock import FileLock

from buildkit.errors import BadInput
from buildkit.events import Reporter
from buildkit.host.machine import Machine
from buildkit.machine.folders import Folders, open_cache
from buildkit.machine.mirrors import debian_mirror
from buildkit.machine.network import ONLINE, Network
from buildkit.recipe import Recipe
from buildkit.recipe.model import ArchiveSource, DebianSource, GitSource, LocalSource, Source
from buildkit.source.archive import unpack
from buildkit.source.debian import download_debian, unpack_debian
from buildkit.source.git import Clone, commit_date
from buildkit.source.listing import Pristine, content_digest, read_listing, scan
from buildkit.source.local import list_checkout
from buildkit.source.tree import LEFT_OUT
from buildkit.system import marks
from buildkit.system.download import download, local_path
from buildkit.system.files import digest, read_if_there, sha256, write_text
from buildkit.system.process import OnLine
from buildkit.system.redaction import without_login
from buildkit.workdir.results import Origin


@dataclass
class Sources:
    recipe: Recipe
    folders: Folders
    machine: Machine
    reporter: Reporter
    log: OnLine
    network: Network = ONLINE
    #: Where the wheels go, which may be inside a checkout.
    out: Path = Path("dist")
    _resolved: dict[GitSource, GitSource] = field(default_factory=dict)

    def resolve(self, source: GitSource) -> GitSource:
        """Return a source with its commit. A tag or a branch is looked up once in a run."""
        if not source.commit and source not in self._resolved:
            with self._clone(source) as clone:
                self._resolved[source] = found = clone.resolve()
                if not clone.reachable:
                    name = source.tag or source.branch
                    self.reporter.note(f"    offline, {name} is what it was when fetched: {found.commit}")
        return self._resolved.get(source, source)

    def identify(self, source: Source) -> Origin:
        """Name a source by its content, so that another mirror of it is no change."""
        if isinstance(source, LocalSource):
            return self._checkout(source.path).origin
        if isinstance(source, GitSource):
            return Origin(f"commit:{self.resolve(source).commit}")
        return Origin(f"sha256:{source.sha256}")

    @contextmanager
    def open(self, source: Source) -> Iterator[Pristine]:
        """Yield a source's files as they came. They are only to be read, and only in this block."""
        if isinstance(source, LocalSource):
            yield self._checkout(source.path)
        elif isinstance(source, GitSource):
            with self._clone(self.resolve(source)) as clone:
                origin, kept = clone.check_out(), clone.folder.with_suffix(".json")
                files = scan(clone.folder, read_listing(kept), (*LEFT_OUT, marks.MARK))
                write_text(kept, json.dumps(files))
                yield Pristine(clone.folder, files, origin)
        else:
            packed = self.download(source)
            with tempfile.TemporaryDirectory(dir=self.folders.temp) as temporary:
                folder = Path(temporary, "unpacked")
                if isinstance(source, DebianSource) and not source.file:
                    top, date = unpack_debian(packed, folder, self.machine, self.log)
                else:
                    top, date = unpack(next(iter(packed.values())), folder)
                yield Pristine(
                    top, scan(top, {}, LEFT_OUT), Origin(f"sha256:{source.sha256}", None, date or None)
                )

    def read(self, source: Source, name: str) -> str:
        """Return the text of one of a source's files, or nothing if it has none."""
        if isinstance(source, GitSource):
            with self._clone(self.resolve(source)) as clone:
                return clone.read(name)
        with self.open(source) as pristine:
            return read_if_there(pristine.folder / name)

    def download(self, source: ArchiveSource | DebianSource) -> dict[str, Path]:
        if isinstance(source, ArchiveSource):
            return {source.url: self._get(source.url, source.sha256)}
        return download_debian(source, self._get)

    def _get(self, url: str, expected: str) -> Path:
        """Return a file from the cache, fetched if need be. `url` may be a path under the Debian mirror."""
        path = open_cache().downloads / expected
        if not path.is_file() or sha256(path) != expected:
            if not local_path(url):
                self.network.require("A source", f"{without_login(url)} is not in the cache, as {path}.")
            url = f"{debian_mirror(self.recipe)}/{url}" if url.startswith("pool/") else url
            download(url, marks.mark(path), sha256=expected, reporter=self.reporter)
        return path

    @contextmanager
    def _clone(self, source: GitSource) -> Iterator[Clone]:
        """Lock the one clone that serves every commit of a repository, so that the next costs little."""
        folder = open_cache().downloads / f"git-{digest(without_login(source.url))}"
        with FileLock(marks.mark(folder.with_suffix(".lock"))):
            yield Clone(source, folder, self.log, self.network)

    def _checkout(self, path: Path) -> Pristine:
        if not path.is_dir():
            raise BadInput(f"The source {path} is no folder. Name a checkout.")
        kept = self.folders.root / f"checkout-{digest(str(path))}.json"
        files = list_checkout(path, read_listing(kept), self.folders.cache.root, self.out)
        write_text(kept, json.dumps(files))
        date = commit_date(path) if (path / ".git").exists() else None
        return Pristine(path, files, Origin(f"path:{path}", content_digest(files), date))
