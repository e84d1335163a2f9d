"""Writing wheels: streamed, with a true RECORD, and under their final name only when whole.

The same members and date give the same bytes, in whatever order and with whatever rights they come.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import time
import zipfile
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser
from functools import partial
from pathlib import Path
from typing import IO, Callable, Iterable, Mapping, NamedTuple, Sequence

from buildkit.system.files import CHUNK, replacing

#: Level 4 is within 2% of the default's size, in two thirds of the time.
LEVEL = 4
#: 1980, before which a zip file has no dates.
EARLIEST = 315532800


class Member(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]
    size: int
    executable: bool = False


def from_bytes(name: str, data: bytes) -> Member:
    return Member(name, partial(io.BytesIO, data), len(data))


def from_file(name: str, path: Path) -> Member:
    return Member(name, lambda: path.open("rb"), path.stat().st_size, executable=True)


def write_wheel(
    path: Path, members: Iterable[Member], date: int = EARLIEST, *, compress: bool = True
) -> None:
    """Write a wheel whose .dist-info folder is named after `path`."""
    with replacing(path) as partial_file:
        _write_zip(partial_file, path.name, members, date, compress)


def _write_zip(path: Path, name: str, members: Iterable[Member], date: int, compress: bool = True) -> None:
    record_name = _info_folder(name) + "/RECORD"
    rows: list[list[str]] = []

    def write(member: Member) -> None:
        entry = zipfile.ZipInfo(member.name, time.gmtime(max(date, EARLIEST))[:6])
        entry.create_system, entry.external_attr = 3, (0o100755 if member.executable else 0o100644) << 16
        entry.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
        entry._compresslevel = LEVEL  # type: ignore[attr-defined]  # Public only from Python 3.13.
        entry.file_size, digest = member.size, hashlib.sha256()
        with member.open() as content, wheel.open(entry, "w") as file:
            while chunk := content.read(CHUNK):
                digest.update(chunk)
                file.write(chunk)
        encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
        rows.append([member.name, f"sha256={encoded}", str(member.size)])

    with zipfile.ZipFile(path, "w") as wheel:
        for member in sorted(members, key=lambda member: (".dist-info/" in member.name, member.name)):
            write(member)
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([*rows, [record_name, "", ""]])
        write(from_bytes(record_name, record.getvalue().encode()))


@dataclass
class Changes:
    """What `retag` does to a wheel."""

    version: str
    #: New or replaced members.
    files: dict[str, Path] = field(default_factory=dict)
    requires: list[str] = field(default_factory=list)
    #: A platform tag in place of the wheel's own.
    platform: str | None = None
    #: The version of torch to require in place of any other.
    torch: str | None = None


def dependencies_of(wheel: Path) -> list[str]:
    """Return a wheel's Requires-Dist lines."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = BytesHeaderParser().parsebytes(archive.read(_info_folder(wheel.name) + "/METADATA"))
    return [str(line) for line in metadata.get_all("Requires-Dist", [])]


def _info_folder(wheel_name: str) -> str:
    return "-".join(wheel_name.split("-")[:2]) + ".dist-info"


def new_name(original: str, changes: Changes) -> str:
    project, _, *tags, platform = original[: -len(".whl")].split("-")
    return "-".join([project, changes.version, *tags, changes.platform or platform]) + ".whl"


def retag(original: Path, target: Path, changes: Changes, date: int = EARLIEST) -> None:
    """Copy a wheel with the changes. The copy's content is that of a file called `new_name`."""
    wheel_name = new_name(original.name, changes)
    project, edits = original.name.partition("-")[0], _edits(wheel_name, changes)
    renamed = re.compile(rf"^{re.escape(project)}-[^/]+(?=\.(dist-info|data)/)")
    members = {name: from_file(name, path) for name, path in changes.files.items()}
    with zipfile.ZipFile(original) as wheel:
        for entry in wheel.infolist():
            name = renamed.sub(f"{project}-{changes.version}", entry.filename)
            if name in edits:
                text = wheel.read(entry).decode()
                for pattern, lines in edits[name]:
                    text = re.sub(pattern, lines.replace("\\", r"\\"), text, count=1, flags=re.MULTILINE)
                members[name] = from_bytes(name, text.encode())
            elif not (name in members or entry.is_dir() or name.endswith(".dist-info/RECORD")):
                executable = bool(entry.external_attr >> 16 & 0o100)
                members[name] = Member(name, partial(wheel.open, entry), entry.file_size, executable)
        _write_zip(target, wheel_name, members.values(), date)


def _edits(name: str, changes: Changes) -> Mapping[str, Sequence[tuple[str, str]]]:
    """For each member, patterns and the text that replaces each."""
    project, *_, python, abi, platforms = name[: -len(".whl")].split("-")
    info = f"{project}-{changes.version}.dist-info"
    requires = [*changes.requires, *([f"torch=={changes.torch}"] if changes.torch else [])]
    fields = f"Version: {changes.version}" + "".join(f"\nRequires-Dist: {wanted}" for wanted in requires)
    other_torch = [(r"^Requires-Dist: torch(?![\w.-]).*\n", "")] if changes.torch else []
    tags = "".join(f"Tag: {python}-{abi}-{platform}\n" for platform in platforms.split("."))
    return {
        f"{info}/METADATA": [*other_torch, (r"^Version: [^\r\n]*", fields)],
        f"{info}/WHEEL": [(r"(^Tag: .*\n)+", tags)] if changes.platform else [],
        f"{project}/version.py": [(r"^__version__ = [^\r\n]*", f"__version__ = {changes.version!r}")],
    }
