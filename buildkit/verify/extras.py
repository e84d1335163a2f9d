"""Which torchvision and torchaudio were built for a given torch, and so are tried together with it."""

from __future__ import annotations

from contextlib import suppress
from email.parser import HeaderParser
from importlib import metadata
from pathlib import PurePath
from typing import BinaryIO, Iterable, Sequence

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from buildkit.standalone.probe import EXTRAS
from buildkit.verify.targets import Wheel
from buildkit.wheel.archive import Archive
from buildkit.wheel.facts import METADATA
from buildkit.wheel.index import parse_platform


def project_of(wheel: Wheel) -> str:
    return wheel.name.partition("-")[0].lower()


def read_pin(file: BinaryIO) -> Version | None:
    """The one version of torch that a wheel accepts."""
    archive = Archive(file)
    name = next(filter(METADATA.fullmatch, archive.members), None)
    return _pin(HeaderParser().parsestr(archive.text(name)).get_all("Requires-Dist", [])) if name else None


def made_for(torch: Wheel, pins: Iterable[tuple[Wheel, Version | None]]) -> list[Wheel]:
    """The newest wheel of each extra that pins this wheel's version, and is for its Python and platform."""
    chosen: dict[str, tuple[Version, Wheel]] = {}
    for extra, pin in pins:
        with suppress(ValueError):  # pip would refuse a wheel with such a name.
            _, torch_version, _, torch_tags = parse_wheel_filename(torch.name)
            name, version, _, tags = parse_wheel_filename(extra.name)
            fits = any(
                (tag.abi in ("none", "abi3") or tag.abi == other.abi)
                and (tag.platform == "any" or parse_platform(tag.platform) == parse_platform(other.platform))
                for tag in tags
                for other in torch_tags
            )
            if pin == torch_version and fits and (name not in chosen or version > chosen[name][0]):
                chosen[name] = version, extra
    return [extra for _, extra in chosen.values()]


def installed_for(version: str, sites: Sequence[PurePath]) -> list[str]:
    """The installed extras that pin this build. Without a local version, a pin fits other builds too."""
    names = []
    for name in EXTRAS if "+" in version else ():
        found = next(iter(metadata.distributions(name=name, path=list(map(str, sites)))), None)
        with suppress(ValueError):
            if found and _pin(found.requires or ()) == Version(version):
                names.append(name)
    return names


def _pin(requirements: Iterable[str]) -> Version | None:
    for line in requirements:
        with suppress(ValueError, RecursionError):
            requirement = Requirement(line[:2000])
            for clause in requirement.specifier if requirement.name.lower() == "torch" else ():
                if clause.operator in ("==", "==="):
                    return Version(clause.version)
    return None
