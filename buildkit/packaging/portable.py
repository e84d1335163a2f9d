"""Making a wheel install elsewhere: the system's libraries go into it, and NVIDIA's become dependencies."""

from __future__ import annotations

import posixpath
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from buildkit.engine.environment import Installer, installed
from buildkit.engine.runner import Inputs
from buildkit.errors import BuildFailed
from buildkit.packaging.delivery import Delivery
from buildkit.packaging.linking import Draft, Loaded, SystemLibrary
from buildkit.recipe import Recipe
from buildkit.system.jsondata import to_data
from buildkit.wheel.nvidia import is_driver, pip_library
from buildkit.wheel.rewrite import from_bytes, from_file, write_wheel
from buildkit.workdir.results import Packaged

#: patchelf 0.18 damages libraries.
TOOLS = ("auditwheel>=6.1", "patchelf>=0.17.2,!=0.18.*")


def make_tools(installer: Installer, python: str) -> str:
    """Return the folder of the packaging tools. Their environment is apart, as they need Python 3.8."""
    identity = [python, installer.commands.python, TOOLS, installer.recipe.build.constraints]
    return posixpath.dirname(
        installer.make_venv(installer.commands.workspace.root / "tools", python, TOOLS, identity)
    )


@dataclass(frozen=True)
class Packer:
    """Takes a wheel as setup.py made it, PyTorch's or an extra's, to the one that is delivered."""

    recipe: Recipe
    installer: Installer
    tools_python: str
    #: The version of each package of the image, whose libraries a portable wheel takes.
    packages: Mapping[str, str]
    delivery: Delivery
    #: The date of the wheel's members.
    date: int

    def inputs(self) -> Inputs:
        recipe = self.recipe
        return {
            "version": recipe.wheel_version,
            "portability": recipe.wheel.portable and [to_data(recipe.wheel), self.packages],
            "SOURCE_DATE_EPOCH": self.date,
            "output folder": str(self.delivery.folder),
        }

    def draft(self, original: Path, version: str) -> Draft:
        return Draft(self.installer.commands, self.installer.python.path, original, version)

    def finish(self, draft: Draft) -> Packaged:
        recipe, commands = self.recipe, draft.commands
        if not recipe.wheel.portable:
            _depend_on_nvidia(draft, self.installer, {})
            draft.relink()
            return draft.write(self.delivery, self.date)
        tools = make_tools(self.installer, self.tools_python)
        draft.patchelf = f"{tools}/patchelf"
        draft.homes.update({posixpath.basename(name): posixpath.dirname(name) for name in draft.binaries})
        draft.relink()  # Or auditwheel might take the build folder's copies for the system's.
        loaded = draft.loaded_by([commands.machine.path(draft.file(name)) for name in draft.binaries])
        _graft(draft, recipe, loaded, tools)
        _depend_on_nvidia(draft, self.installer, loaded.libraries if recipe.wheel.cuda == "pip" else {})
        draft.relink(keep_absolute=False)
        return draft.write(self.delivery, self.date, installed(commands.workspace.root / "tools"))


def _depend_on_nvidia(draft: Draft, installer: Installer, libraries: Mapping[str, SystemLibrary]) -> None:
    """Require NVIDIA's packages in place of `libraries`, and of those that the build took from pip."""
    from_pip = dict(pin.split("==") for pins in installer.library_pins().values() for pin in pins)
    requires = {}
    for name in sorted(draft.needed() - set(draft.homes)):
        package = pip_library(name, installer.recipe.cuda.version)
        if package and (name in libraries or package.project in from_pip):
            version = from_pip.get(package.project) or libraries[name].path.rpartition(".so.")[2]
            requires[package.project] = package.requirement(version)
            draft.homes[name] = package.folder
    draft.changes.requires += requires.values()


def _graft(draft: Draft, recipe: Recipe, loaded: Loaded, tools: str) -> None:
    """Bring in the system's libraries. auditwheel gets the binaries alone, and not ten thousand files."""
    commands, path = draft.commands, draft.commands.machine.path
    tag = f"py3-none-linux_{recipe.machine}"
    wheel, info = draft.folder / f"{draft.project}-0-{tag}.whl", f"{draft.project}-0.dist-info"
    texts = {"WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"}
    texts["METADATA"] = f"Metadata-Version: 2.1\nName: {draft.project}\nVersion: 0\n"
    members = [from_file(name, draft.file(name)) for name in draft.binaries]
    write_wheel(
        wheel,
        members + [from_bytes(f"{info}/{n}", text.encode()) for n, text in texts.items()],
        compress=False,
    )
    repair = [f"{tools}/auditwheel", "repair"]
    env = {"PATH": f"{tools}:{commands.env['PATH']}"}
    offered = commands.run([*repair, "--help"], env=env, capture_stdout=True).stdout
    options = [] if '"auto"' in offered else ["--plat", _newest_platform(offered, loaded.glibc)]
    options += ["--zip-compression-level", "0"] if "--zip-compression-level" in offered else []
    own = set(map(posixpath.basename, draft.binaries))
    for name in sorted({*draft.needed(), *loaded.libraries} - own):
        if name in draft.homes or is_driver(name) or pip_library(name, recipe.cuda.version):
            options += ["--exclude", name]
    commands.reporter.step("auditwheel is bringing the system's libraries into the wheel")
    commands.run([*repair, *options, "--wheel-dir", path(draft.folder / "repaired"), path(wheel)], env=env)
    [repaired] = (draft.folder / "repaired").glob("*.whl")
    draft.changes.platform = repaired.stem.rpartition("-")[2]
    by_file = {posixpath.basename(library.path): library for library in loaded.libraries.values()}
    with zipfile.ZipFile(repaired) as archive:
        for name in archive.namelist():
            if not name.endswith("/") and not name.startswith(info):
                # auditwheel puts a hash in the name of each library that it brings.
                plain = re.sub(r"-[0-9a-f]{8}(?=\.)", "", posixpath.basename(name))
                origin = None if name in draft.binaries else by_file.get(plain, SystemLibrary(plain))
                archive.extract(name, draft.folder)
                draft.put(name, draft.folder / name, origin)


def _newest_platform(offered: str, glibc: str) -> str:
    """Choose the platform tag for an auditwheel that cannot. It refuses a tag that would not be honest."""
    newest = int(glibc.rpartition(".")[2])
    tags = {
        int(minor): tag
        for tag, minor in re.findall(r"(manylinux_2_(\d+)_\w+)", offered)
        if int(minor) <= newest
    }
    if not tags:
        raise BuildFailed(f"auditwheel knows no platform for {glibc}. Set wheel.portable=false.")
    return str(tags[max(tags)])
