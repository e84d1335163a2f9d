"""The environment in which extras are built. It is kept, as with NVIDIA's packages it takes gigabytes."""

from __future__ import annotations

import json
import re
import zipfile
from pathlib import Path

from buildkit.engine.environment import WHOLE, Installer, is_whole, seal
from buildkit.system.files import digest, read_if_there, remove_tree, write_json
from buildkit.wheel.rewrite import dependencies_of

#: In the environment: the checksum of each member of the wheel that is installed.
_MEMBERS = ".buildkit-torch"
#: What no compile reads: Python files, shared libraries and the wheel's own description.
_NOT_COMPILED = re.compile(r".*(\.(pyi?|so(\.\d+)*|dll|pyd)|\.dist-info/.*)|torch/bin/.*")


def interface_of(wheel: Path) -> str:
    """Return a digest of what extensions are compiled with, such as PyTorch's headers and CMake files."""
    return digest({name: crc for name, crc in _members(wheel).items() if not _NOT_COMPILED.fullmatch(name)})


def install_torch(installer: Installer, wheel: Path, folder: Path) -> str:
    """Return the interpreter of an environment with this wheel, and the requirements of all extras."""
    build, python, machine = installer.recipe.build, installer.python, installer.commands.machine
    extras = installer.recipe.extras
    wanted = sorted({line for extra in extras for line in extra.requirements or build.requirements})
    interpreters = [python.path, python.version, installer.commands.python, build.system_site_packages]
    identity = [interpreters, dependencies_of(wheel), wanted, build.constraints]
    members, kept = _members(wheel), read_if_there(folder / _MEMBERS)
    if not (kept and is_whole(folder, identity)):
        remove_tree(folder)
        with machine.reaching(wheel) as [reached]:
            lines = [machine.path(reached), *wanted]
            installer.make_venv(folder, python.path, lines, identity, system=build.system_site_packages)
    elif json.loads(kept) != members:
        (folder / WHOLE).unlink()
        _update(next(folder.glob("[lL]ib/**/site-packages")), wheel, json.loads(kept), members)
    write_json(folder / _MEMBERS, members)
    seal(folder, identity)
    return installer.interpreter(folder)


def _update(site: Path, wheel: Path, before: dict[str, int], now: dict[str, int]) -> None:
    """Replace only the members that differ. So headers keep their dates, and nothing is compiled again."""
    for old in site.glob("torch-*.dist-info"):
        remove_tree(old)
    for name in (name for name in before if before[name] != now.get(name)):
        path = site / name
        for stale in (path, *path.parent.glob(f"__pycache__/{path.stem}.*")):
            remove_tree(stale)
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if before.get(member.filename) != member.CRC or ".dist-info/" in member.filename:
                Path(archive.extract(member, site)).chmod(member.external_attr >> 16 & 0o777)


def _members(wheel: Path) -> dict[str, int]:
    with zipfile.ZipFile(wheel) as archive:
        return {member.filename: member.CRC for member in archive.infolist()}
