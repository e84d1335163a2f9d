"""Virtual environments, and all else that a build installs with pip."""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Sequence

from packaging.utils import canonicalize_name

from buildkit.engine.commands import Commands
from buildkit.errors import SourceFailed
from buildkit.machine.systems import system_for
from buildkit.recipe import Recipe
from buildkit.source.listing import Listing, differences, read_listing, scan
from buildkit.source.packages import Packages
from buildkit.system import marks
from buildkit.system.files import digest, read_if_there, write_text
from buildkit.toolchain.survey import Python

#: Says what a folder was made for, once it is whole.
WHOLE = ".buildkit-whole"
#: Lists its files as they were then.
CONTENTS = ".buildkit-contents"
#: The pip of an old Python knows neither today's wheel tags nor --prefer-binary. It also takes a pip that
#: its Python cannot run from an index that does not say which Pythons a file is for.
_PIP_BELOW = {"3.6": "22", "3.7": "24.1", "3.8": "25.1", "3.9": "26.1"}
PIP = (
    *(f"pip>=21,<{limit}; python_version == '{python}'" for python, limit in _PIP_BELOW.items()),
    "pip>=21; python_version >= '3.10'",
)


@dataclass(frozen=True)
class Installer:
    commands: Commands
    recipe: Recipe
    #: The interpreter that the wheel is for.
    python: Python
    packages: Packages

    def interpreter(self, venv: Path) -> str:
        system = system_for(self.recipe.os)
        return self.commands.machine.path(venv / system.SCRIPTS / system.PYTHON)

    def make_venv(
        self,
        folder: Path,
        python: str,
        requirements: Sequence[str],
        identity: object,
        *,
        system: bool = False,
    ) -> str:
        """Return the interpreter of an environment. One that is whole, with the same `identity`, is kept."""
        commands, inner = self.commands, self.interpreter(folder)
        if not is_whole(folder, identity):
            discard(folder)
            commands.reporter.step(f"installing packages in {folder}")
            options = ["--system-site-packages", *([] if requirements else ["--without-pip"])] * system
            making = [python, "-m", "venv", *options, commands.machine.path(folder)]
            commands.run(making, SourceFailed, cwd=commands.workspace.temp)
            for words in (PIP, ["--prefer-binary", *requirements]) if requirements else ():
                self._install(inner, words)
            seal(folder, identity)
        return inner

    def make_library(self, name: str, wanted: Sequence[str]) -> None:
        """Lay out one of NVIDIA's libraries from pip, such as cudnn, as CMake expects an installed one."""
        commands = self.commands
        folder = commands.workspace.root / name
        if is_whole(folder, wanted):
            return
        discard(folder)
        commands.reporter.step(f"installing {name}")
        self._install(commands.python, ["--no-deps", "--target", commands.machine.path(folder), *wanted])
        libraries = sorted(folder.glob(f"nvidia/{name}/lib/lib{name}*.so.*"))
        if not libraries:
            raise SourceFailed(f"cuda.{name} brings no lib{name}. Name a package such as nvidia-{name}-cu11.")
        for part in ("include", "lib"):
            (folder / part).mkdir(exist_ok=True)
        for header in folder.glob(f"nvidia/{name}/include/*"):
            if header.is_dir() and header.name != "__pycache__":
                shutil.copytree(header, folder / "include" / header.name)
            elif header.suffix == ".h":
                shutil.copy(header, folder / "include")
        for library in libraries:
            for link in (library.name, library.name.rpartition(".")[0]):
                (folder / "lib" / link).symlink_to(os.path.relpath(library, folder / "lib"))
        seal(folder, wanted)

    def library_pins(self) -> dict[str, tuple[str, ...]]:
        """Return the packages that pip installed for each of the recipe's libraries."""
        return {name: installed(self.commands.workspace.root / name) for name in self.recipe.cuda.from_pip}

    def _install(self, python: str, words: Sequence[str]) -> None:
        commands, constraints = self.commands, self.recipe.build.constraints
        command = [python, "-m", "pip", "install", *map(self.packages.locate, words)]
        if constraints:
            file = commands.workspace.temp / "constraints.txt"
            write_text(file, "\n".join(map(self.packages.locate, constraints)) + "\n")
            command += ["--constraint", commands.machine.path(file)]
        result = commands.attempt(command, cwd=commands.workspace.temp, env=self.packages.pip_env())
        if result.code:
            self.packages.name_missing(result.output)
            raise commands.failure(command, result, SourceFailed)


def installed(folder: Path) -> tuple[str, ...]:
    """List `name==version` for the packages of an environment, or of a folder that pip installed into."""
    sites = [folder, *folder.glob("lib/python*/site-packages"), folder / "Lib/site-packages"]
    found = metadata.distributions(path=list(map(str, sites)))
    return tuple(sorted({f"{canonicalize_name(one.metadata['Name'])}=={one.version}" for one in found}))


def seal(folder: Path, identity: object) -> None:
    """Note that a folder is whole, what it was made for, and what it holds."""
    write_text(folder / CONTENTS, json.dumps(_contents(folder, read_listing(folder / CONTENTS))))
    write_text(folder / WHOLE, digest(identity))


def is_whole(folder: Path, identity: object) -> bool:
    """Say whether a folder was sealed for `identity`, and nobody has changed it since."""
    if not marks.is_owned(folder) or read_if_there(folder / WHOLE) != digest(identity):
        return False
    sealed = read_listing(folder / CONTENTS)  # Earlier releases kept none.
    now = _contents(folder, sealed)
    if sealed and differences(sealed, now):
        return False
    if now != sealed:
        write_text(folder / CONTENTS, json.dumps(now))
    return True


def _contents(folder: Path, known: Listing) -> Listing:
    listing = scan(folder, known, anywhere=["__pycache__", marks.MARK])
    return {name: entry for name, entry in listing.items() if not name.startswith(".buildkit-")}


def discard(folder: Path) -> None:
    """Empty a folder of packages. One that a kill leaves half empty is not whole."""
    marks.remove(marks.own(folder) / WHOLE)
    marks.own(folder, fresh=True)
