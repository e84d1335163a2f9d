"""A Debian source package. The recipe pins its .dsc file, and that file pins the others."""

from __future__ import annotations

import re
import shutil
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Callable
from urllib.parse import quote

from buildkit.errors import SourceFailed
from buildkit.host.machine import Machine
from buildkit.recipe.model import DebianSource
from buildkit.system.download import DownloadFailed
from buildkit.system.files import read_if_there
from buildkit.system.process import OnLine

#: From a path under the mirror, and a SHA-256, to the file in the cache.
Get = Callable[[str, str], Path]


def download_debian(source: DebianSource, get: Get) -> dict[str, Path]:
    """Return the package's files by name. The first is the .dsc, or the one file that the recipe names."""
    package = source.package
    pool = f"pool/main/{package[: 4 if package.startswith('lib') else 1]}/{package}"
    first = source.file or f"{package}_{source.version.rpartition(':')[2]}.dsc"
    try:
        files = {first: get(f"{pool}/{quote(first)}", source.sha256)}
    except DownloadFailed as error:
        if error.status != 404:
            raise
        raise SourceFailed(
            f"The mirror has no {first}; Debian drops a version when it is superseded. "
            f"Set source.version and source.sha256 from `apt-cache showsrc {package}`."
        ) from None
    text = "" if source.file else read_if_there(files[first])
    for sha256, name in re.findall(r"^ ([0-9a-f]{64}) \d+ (\w[\w.+~-]*)$", text, re.MULTILINE):
        files[name] = get(f"{pool}/{quote(name)}", sha256)
    return files


def unpack_debian(files: dict[str, Path], folder: Path, machine: Machine, log: OnLine) -> tuple[Path, int]:
    """Unpack in a new folder, with Debian's patches applied. Returns the top, and the changelog's date."""
    folder.mkdir()
    for name, file in files.items():
        shutil.copyfile(file, folder / name)
    command = ["dpkg-source", "--no-check", "--no-copy", "-x", next(iter(files)), "tree"]
    result = (Machine() if shutil.which(command[0]) else machine).run(command, cwd=folder, on_line=log)
    if result.code:
        raise SourceFailed(
            f"dpkg-source cannot unpack the source:\n{result.tail()}\nCheck the recipe's source."
        )
    signed = re.search(r"^ -- .*>  (.+)", read_if_there(folder / "tree/debian/changelog"), re.MULTILINE)
    date = signed and parsedate_tz(signed[1])
    return folder / "tree", mktime_tz(date) if date else 0
