"""The environment in which extras are built. It is kept, as with NVIDIA's packages it takes gigabytes."""

from __future__ import annotations

import json
import re
import zipfile
from pathlib import Path

from buildkit.engine.environment import WHOLE, Installer, discard, is_whole, seal
from buildkit.recipe import Recipe
from buildkit.system import marks
from buildkit.system.files import digest, read_if_there, write_json
from buildkit.wheel.rewrite import dependencies_of

#: In the environment: the checksum of each member of the wheel that is installed.
_MEMBERS = ".buildkit-torch"
#: What no compile reads: Python files, shared libraries and the wheel's own description.
_NOT_COMPILED = re.compile(r".*(\.(pyi?|so(\.\d+)*|dll|pyd)|\.dist-info/.*)|torch/bin/.*")


def interface_of(wheel: Path) -> str:
    """Return a digest of what extensions are compiled with, such as PyTorch's headers and CMake files."""
    return digest({name: crc for name, crc in _members(wheel).items() if not _NOT_COMPILED.fullmatch(name)})


def suits(installer: Installer, wheel: Path, folder: Path) -> bool:
    """Say whether the environment was made for what this wheel and all extras require."""
    return read_if_there(folder / WHOLE) == digest(_identity(installer, wheel))


def install_torch(installer: Installer, wheel: Path, folder: Path) -> str:
    """Return the interpreter of an environment with this wheel, and the requirements of all extras."""
    build, python, machine = installer.recipe.build, installer.python, installer.commands.machine
    identity, wanted = _identity(installer, wheel), _wanted(installer.recipe)
    members, kept = _members(wheel), read_if_there(folder / _MEMBERS)
    if not (kept and is_whole(folder, identity)):
        discard(folder)
        with machine.reaching(wheel) as [reached]:
            lines = [machine.path(reached), *wanted]
            installer.make_venv(folder, python.path, lines, identity, system=build.system_site_packages)
    elif json.loads(kept) != members:
        (folder / WHOLE).unlink()
        _update(next(folder.glob("[lL]ib/**/site-packages")), wheel, json.loads(kept), members)
    write_json(folder / _MEMBERS, members)
    seal(folder, identity)
    return installer.interpreter(folder)


def _wanted(recipe: Recipe) -> list[str]:
    return sorted(
        {line for extra in recipe.extras for line in extra.requirements or recipe.build.requirements}
    )


def _identity(installer: Installer, wheel: Path) -> object:
    build, python = installer.recipe.build, installer.python
    interpreters = [python.path, python.version, installer.commands.python, build.system_site_packages]
    return [interpreters, dependencies_of(wheel), _wanted(installer.recipe), build.constraints]


def _update(site: Path, wheel: Path, before: dict[str, int], now: dict[str, int]) -> None:
    """Replace only the members that differ. So headers keep their dates, and nothing is compiled again."""
    for old in site.glob("torch-*.dist-info"):
        marks.remove(old)
    for name in (name for name in before if before[name] != now.get(name)):
        path = site / name
        for stale in (path, *path.parent.glob(f"__pycache__/{path.stem}.*")):
            marks.remove(stale)
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if before.get(member.filename) != member.CRC or ".dist-info/" in member.filename:
                Path(archive.extract(member, site)).chmod(member.external_attr >> 16 & 0o777)


def _members(wheel: Path) -> dict[str, int]:
    with zipfile.ZipFile(wheel) as archive:
        return {member.filename: member.CRC for member in archive.infolist()}
