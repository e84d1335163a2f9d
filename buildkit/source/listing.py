"""What a folder holds, by content. A file is read again only if the system says that it was touched."""

from __future__ import annotations

import os
import stat
import time
from pathlib import Path
from typing import Collection, Dict, Iterator, Mapping, NamedTuple

from buildkit.system.files import digest, sha256
from buildkit.workdir.results import Origin

FOLDER, LINK, PROGRAM, FILE = "d", "l", "x", "f"
#: A file that is this young can change again and keep its times, so they prove nothing.
YOUNG_NS = 2_000_000_000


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
    young = abs(time.time_ns() - status.st_ctime_ns) < YOUNG_NS
    kind = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
    return Entry(kind + sha256(Path(path)), *times[:2], 0 if young else times[2])


def walk(folder: str | Path, left_out: Collection[str] = (), prefix: str = "") -> Iterator[str]:
    """Every name under a folder, without following links. `left_out` holds names at the top."""
    if os.path.isdir(folder):
        for found in sorted(os.scandir(folder), key=lambda found: found.name):
            if found.name not in left_out:
                yield prefix + found.name
                if found.is_dir(follow_symlinks=False):
                    yield from walk(found.path, (), f"{prefix}{found.name}/")


def scan(folder: Path, known: Mapping[str, Entry], left_out: Collection[str] = ()) -> Listing:
    entries = ((name, read_entry(f"{folder}/{name}", known.get(name))) for name in walk(folder, left_out))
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
