"""A tar or zip archive."""

from __future__ import annotations

import calendar
import lzma
import os
import stat
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Collection

from buildkit.errors import SourceFailed

if sys.version_info >= (3, 12):
    import tarfile
else:
    from backports import tarfile

#: PyTorch with all its submodules is about 2 GB in 100,000 files.
MAX_BYTES, MAX_MEMBERS = 32 << 30, 1_000_000
#: zipfile raises RuntimeError for a password, and for a compression that it lacks.
_DAMAGED = (
    ValueError,
    EOFError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)


def unpack(archive: Path, folder: Path) -> tuple[Path, int]:
    """Unpack into a new folder. Returns its single top folder, or else `folder`, and its newest date."""
    folder.mkdir()
    try:
        date = _untar(archive, folder) if tarfile.is_tarfile(archive) else _unzip(archive, folder)
    except _DAMAGED as error:
        raise SourceFailed(f"The source archive cannot be used: {error}. Check source.url.") from None
    top = list(folder.iterdir())
    return top[0] if len(top) == 1 and top[0].is_dir() else folder, date


def _untar(archive: Path, folder: Path) -> int:
    with tarfile.open(archive) as tar:
        _check_size([member.size for member in tar])
        tar.extractall(folder, filter="data")
        return int(max((member.mtime for member in tar), default=0))


def _unzip(archive: Path, folder: Path) -> int:
    with zipfile.ZipFile(archive) as zipped:
        _check_size([entry.file_size for entry in zipped.infolist()])
        modes = {
            Path(zipped.extract(entry, folder)): entry.external_attr >> 16 for entry in zipped.infolist()
        }
        for path, mode in modes.items():
            if mode & stat.S_IXUSR:
                path.chmod(0o755)
        _make_links([path for path, mode in modes.items() if stat.S_ISLNK(mode)], folder)
        return max((calendar.timegm(entry.date_time) for entry in zipped.infolist()), default=0)


def _make_links(files: Collection[Path], folder: Path) -> None:
    """Turn files that hold a link's target into links. They come last, so nothing is written through one."""
    for path in files:
        with path.open("rb") as file:
            target = os.fsdecode(file.read(4096))
        path.unlink()
        path.symlink_to(target)
    for path in files:
        if folder.resolve() not in Path(os.path.realpath(path)).parents:
            raise ValueError(f"{path.name} links to a place outside the destination")


def _check_size(sizes: Collection[int]) -> None:
    if sum(sizes) > MAX_BYTES or len(sizes) > MAX_MEMBERS:
        raise ValueError(f"it holds over {MAX_BYTES >> 30} GB or {MAX_MEMBERS} files")
