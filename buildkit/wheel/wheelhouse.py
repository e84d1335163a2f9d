"""A flat folder of wheels, from which pip installs with no network, and filling it for another machine."""

from __future__ import annotations

import html
import re
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cached_property
from pathlib import Path
from typing import Callable, Iterable, Sequence
from urllib.parse import quote

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from buildkit.system import marks
from buildkit.system.files import digest, replacing
from buildkit.system.redaction import without_login

_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@dataclass(frozen=True)
class Destination:
    """The interpreter that will install the wheels."""

    os: str
    machine: str
    python: str
    glibc: str

    def __str__(self) -> str:
        system = f"Linux {self.machine} with glibc {self.glibc}" if self.os == "linux" else "Windows"
        return f"Python {self.python} on {system}"

    @property
    def platforms(self) -> list[str]:
        if self.os == "windows":
            return ["win_amd64"]
        minors = range(Version(self.glibc).minor, 4, -1)
        names = [name for minor in minors for name in (f"manylinux_2_{minor}", _OLD_NAMES.get(minor)) if name]
        return [f"{name}_{self.machine}" for name in (*names, "linux")]

    @property
    def abi(self) -> str:
        minor = Version(self.python).minor
        return f"cp3{minor}{'m' if minor < 8 else ''}"

    @cached_property
    def tags(self) -> frozenset[tags.Tag]:
        version = Version(self.python).release[:2]
        pure = tags.compatible_tags(version, self.abi.rstrip("m"), self.platforms)
        return frozenset([*tags.cpython_tags(version, [self.abi], self.platforms), *pure])

    def pip_options(self) -> list[str]:
        options = [f"--python-version={self.python}", "--implementation=cp", f"--abi={self.abi}"]
        return ["--only-binary=:all:", *options, *(f"--platform={name}" for name in self.platforms)]

    def wants(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        """Judge a requirement's marker for the target. pip would judge it for the machine that it runs on."""
        windows, version = self.os == "windows", Version(self.python)
        facts = {
            "os_name": "nt" if windows else "posix",
            "sys_platform": "win32" if windows else "linux",
            "platform_system": self.os.title(),
            "platform_machine": "AMD64" if windows else self.machine,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "python_version": f"3.{version.minor}",
            **dict.fromkeys(
                ("python_full_version", "implementation_version"), f"3.{version.minor}.{version.micro}"
            ),
        }
        marker = requirement.marker
        return not marker or any(marker.evaluate({**facts, "extra": extra}) for extra in ("", *extras))


class Wheelhouse:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def place(self, url: str | None) -> Path:
        """Return where wheels are kept. A URL's lie apart, as an index may have another file of that name."""
        return (
            self.folder / f"url-{digest([without_login(url), url.partition('?')[2]])}" if url else self.folder
        )

    def take(self, file: Path, url: str | None) -> None:
        """Move a downloaded wheel in, unless a whole one of its name is there."""
        target = (marks.share(self.place(url)) if url else self.folder) / file.name
        if not zipfile.is_zipfile(target):
            with replacing(target) as partial:
                shutil.move(str(file), partial)

    def best(self, wanted: Requirement, target: Destination) -> Path | None:
        """Return the newest wheel here that the target's pip would take."""
        fitting = {}
        for file in sorted(self.place(wanted.url).glob("*.whl")):
            with suppress(ValueError):
                name, version, _, its_tags = parse_wheel_filename(file.name)
                if name == canonicalize_name(wanted.name) and its_tags & target.tags:
                    pythons = SpecifierSet(_metadata(file).get("Requires-Python", ""))
                    fitting.update({version: file} if target.python in pythons else {})
        allowed = list(wanted.specifier.filter(fitting))
        return fitting[max(allowed)] if allowed else None

    def complete(
        self,
        requirements: Iterable[str],
        target: Destination,
        constraints: Iterable[str] = (),
        download: Callable[[Sequence[Requirement]], None] = lambda wanted: None,
    ) -> list[str]:
        """Follow the dependencies of one environment in rounds, and return what the folder still lacks.

        A project's demands add up, so a later one may bring an older release. Nothing is tried a second way.
        """
        limits = [one for one in map(Requirement, constraints) if target.wants(one)]
        fresh = [one for one in map(Requirement, requirements) if target.wants(one)]
        known: dict[str, Requirement] = {}
        while fresh:
            before = {name: str(one) for name, one in known.items()}
            for one in fresh:
                name = canonicalize_name(one.name)
                merged = known.setdefault(name, Requirement(name))
                merged.extras |= one.extras
                for demand in (one, *(limit for limit in limits if canonicalize_name(limit.name) == name)):
                    merged.specifier &= demand.specifier
                    merged.url = merged.url or demand.url
            changed = [one for name, one in known.items() if str(one) != before.get(name)]
            download(changed)
            fresh = [
                dependency
                for one in changed
                if (file := self.best(one, target))
                for dependency in map(Requirement, dependencies_of(file))
                if target.wants(dependency, one.extras)
            ]
        return [spelt(one) for one in known.values() if not self.best(one, target)]

    def page(self, url: str) -> str:
        """Return a page for --find-links, as from a bare folder an old pip takes wheels for newer Pythons."""
        rows = []
        for file in sorted(path for path in self.folder.glob("[!.]*") if path.is_file()):
            with suppress(ValueError):
                pythons = html.escape(
                    _metadata(file).get("Requires-Python", "") if file.suffix == ".whl" else ""
                )
                link = f'href="{url}/{quote(file.name)}" data-requires-python="{pythons}"'
                rows.append(f"<a {link}>{html.escape(file.name)}</a>\n")
        return "<!DOCTYPE html>\n" + "".join(rows)


def spelt(wanted: Requirement) -> str:
    """Return a requirement as `pip download` is asked for it, without extras or a marker."""
    return f"{wanted.name} @ {wanted.url}" if wanted.url else f"{wanted.name}{wanted.specifier}"


def dependencies_of(wheel: Path) -> list[str]:
    """Return the requirements that a wheel declares."""
    return _metadata(wheel).get_all("Requires-Dist", [])


def _metadata(wheel: Path) -> Message:
    """Read a wheel's METADATA. Raises ValueError for a file that was cut short, which counts as absent."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            [name] = filter(re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, archive.namelist())
            return BytesHeaderParser().parsebytes(archive.read(name))
    except zipfile.BadZipFile as error:
        raise ValueError(error) from None
