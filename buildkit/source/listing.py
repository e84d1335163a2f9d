"""What a folder holds, by content. A file is read again only if the system says that it was touched."""

from __future__ import annotations

import json
import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Collection, Dict, Iterator, Mapping, NamedTuple

from buildkit.system.files import CHUNK, digest, sha256, write_text
from buildkit.workdir.results import Origin

FOLDER, LINK, PROGRAM, FILE = "d", "l", "x", "f"
#: A file that is this young can change again and keep its times, so they prove nothing. The second
#: figure is for file systems that count whole seconds.
YOUNG_NS, COARSE_YOUNG_NS = 50_000_000, 2_000_000_000


class Entry(NamedTuple):
    """`content` is one of the four kinds, followed by a file's SHA-256 or a link's target."""

    content: str
    size: int = 0
    modified: int = 0
    changed: int = 0


#: By paths from the top, with forward slashes. A folder comes before what it holds.
Listing = Dict[str, Entry]


class Pristine(NamedTuple):
    """A source as it came, with the names in `folder` that belong to it."""

    folder: Path
    files: Listing
    origin: Origin


def read_entry(path: str, known: Entry | None, follow: bool = False) -> Entry | None:
    """None for what is not there, or is no file, link or folder."""
    try:
        status = os.stat(path, follow_symlinks=follow)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return Entry(FOLDER)
    if stat.S_ISLNK(status.st_mode):
        return Entry(LINK + os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return None
    # No program can set the time of the last change, as it can the date.
    times = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if known and known[1:] == times:
        return known
    young = abs(time.time_ns() - times[2]) < (YOUNG_NS if times[2] % 10**9 else COARSE_YOUNG_NS)
    kind = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
    return Entry(kind + sha256(Path(path)), *times[:2], 0 if young else times[2])


def walk(
    folder: str | Path, left_out: Collection[str] = (), prefix: str = "", anywhere: Collection[str] = ()
) -> Iterator[str]:
    """List the names under a folder, through no link. Names are left out at the top, or `anywhere`."""
    if os.path.isdir(folder):
        for found in sorted(os.scandir(folder), key=lambda found: found.name):
            if found.name not in left_out and found.name not in anywhere:
                yield prefix + found.name
                if found.is_dir(follow_symlinks=False):
                    yield from walk(found.path, (), f"{prefix}{found.name}/", anywhere)


def scan(
    folder: Path, known: Mapping[str, Entry], left_out: Collection[str] = (), anywhere: Collection[str] = ()
) -> Listing:
    names = walk(folder, left_out, anywhere=anywhere)
    entries = ((name, read_entry(f"{folder}/{name}", known.get(name))) for name in names)
    return {name: entry for name, entry in entries if entry}


def differences(one: Mapping[str, Entry], other: Mapping[str, Entry]) -> list[str]:
    """The names whose content differs, or that only one has."""
    gone = Entry("")
    return sorted(name for name in {*one, *other} if one.get(name, gone)[0] != other.get(name, gone)[0])


def content_digest(listing: Mapping[str, Entry]) -> str:
    return digest({name: entry.content for name, entry in listing.items()})


def as_listing(data: Mapping[str, list[object]]) -> Listing:
    """From JSON. Raises ValueError if that is damaged."""
    if any([type(item) for item in row] != [str, int, int, int] for row in data.values()):
        raise ValueError("not a listing")
    return {name: Entry._make(row) for name, row in data.items()}


def read_listing(path: Path) -> Listing:
    """Return the listing that a file holds as JSON, or an empty one if it is gone or damaged."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return as_listing(json.loads(path.read_bytes()))
    return {}


class Hashes:
    """The SHA-256 of single files anywhere. They are kept in `store`, so that few are read twice."""

    def __init__(self, store: Path) -> None:
        self._store, self._known = store, read_listing(store)

    def of(self, path: Path) -> str | None:
        """Return None for what is no file."""
        entry = read_entry(str(path), self._known.get(str(path)), follow=True)
        if entry and entry.size > CHUNK and entry != self._known.get(str(path)):
            self._known[str(path)] = entry
            write_text(self._store, json.dumps(self._known))
        return entry.content[1:] if entry and entry.content != FOLDER else None
