"""An interpreter from conda-forge, for a recipe whose image lacks the Python that it names."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from filelock import FileLock

from buildkit.errors import BadInput, NotReady
from buildkit.events import Reporter
from buildkit.host.machine import Machine
from buildkit.machine.container import CACHE
from buildkit.machine.folders import Cache
from buildkit.machine.network import ONLINE, Network
from buildkit.recipe import Recipe
from buildkit.system import marks, process
from buildkit.system.files import STANDALONE, write_text
from buildkit.system.pip import run_pip
from buildkit.system.process import OnLine
from buildkit.system.redaction import remember
from buildkit.toolchain.survey import Python, Survey, survey_toolchain

#: The last series for Python 3.8. It is 20 MB, so it is installed only for the moment in which it is needed.
RATTLER = "py-rattler==0.25.*"
SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
#: In a whole prefix: which package the interpreter is.
ORIGIN = "buildkit-python.json"


@dataclass(frozen=True)
class ProvidedPython:
    version: str
    machine: str

    @property
    def folder(self) -> Path:
        return Cache().pythons / f"python{self.version}-{self.machine}"

    @property
    def prefix(self) -> str:
        """The folder's name in every container."""
        return str(CACHE / self.folder.parent.name / self.folder.name)

    @property
    def path(self) -> str:
        return f"{self.prefix}/bin/python{self.version}"

    @property
    def present(self) -> bool:
        return (self.folder / ORIGIN).is_file()

    def ensure(self, reporter: Reporter, log: OnLine, network: Network = ONLINE) -> None:
        if self.present:
            return
        network.require("A Python", f"Python {self.version} is not in the image, nor {self.folder}.")
        reporter.note(
            f"    the image has no python{self.version}; fetching conda-forge's, which is done once"
        )
        with FileLock(marks.mark(Path(f"{self.folder}.lock"))):
            if not self.present:
                marks.own(self.folder, fresh=True)
                with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                    origin = self._install(Path(scratch), log)
                self._detach()
                write_text(self.folder / ORIGIN, origin)

    def survey(self, recipe: Recipe, container: Machine) -> Survey | None:
        """Until it is fetched, the image's own Python looks in its place, if there is one."""
        if not self.present:
            if _lacks(recipe, container, "python3"):
                return None
            seen = survey_toolchain(recipe, container, "python3")
            return replace(seen, python=Python(self.path, self.version, headers=True, venv=True))
        seen = survey_toolchain(recipe, container.showing(self.prefix, self.folder), self.path)
        return replace(seen, python=replace(seen.python, **json.loads((self.folder / ORIGIN).read_bytes())))

    def _install(self, scratch: Path, log: OnLine) -> str:
        place = ["--no-deps", "--no-compile", "--only-binary=:all:", "--target", str(scratch / "rattler")]
        result = run_pip(["install", *place, RATTLER], scratch, log)
        if not result.code:
            words = [self.version, SUBDIRS[self.machine], str(self.folder), str(scratch), conda_mirror()]
            result = process.run(
                [sys.executable, str(STANDALONE / "conda_python.py"), *words],
                env={**os.environ, "PYTHONPATH": str(scratch / "rattler")},
                on_line=log,
                capture_stdout=True,
            )
        if result.code:
            raise NotReady(
                f"Cannot get Python {self.version} for {self.machine} from conda-forge:\n{result.tail(4)}\n"
                "Check the version and the network, name a mirror in CONDA_CHANNEL_ALIAS, or add that Python "
                "to the image with container.packages."
            )
        return result.stdout

    def _detach(self) -> None:
        """Python is told its place in containers, and no longer has extensions use the prefix's libraries.

        With conda's own flags they would link its libstdc++, libgomp and zlib in place of the image's, and
        a portable wheel would bundle those.
        """
        flags = re.compile(
            rf"(-B ?|-I|-isystem ?|-L|-Wl,-rpath(-link)?,){re.escape(self.prefix)}"
            r"/(lib|include|(share/python_)?compiler_compat)(?![\w/])|-Wl,--sysroot=/(?!\w)"
        )
        for file in self.folder.glob(f"lib/python{self.version}/_sysconfigdata*.py"):
            text = file.read_text(encoding="utf-8").replace(str(self.folder), self.prefix)
            joined = re.sub(r"""(?<!\\)(['"])\n +\1""", "", text)  # Long values are split over lines.
            write_text(file, flags.sub("", joined))


def python_to_provide(recipe: Recipe, machine: Machine) -> ProvidedPython | None:
    """Only a name like python3.12 is provided, and only where an image has no such program."""
    named = re.fullmatch(r"python(3\.\d+)", recipe.python)
    if named and machine.image and _lacks(recipe, machine, recipe.python):
        return ProvidedPython(named[1], recipe.machine)
    return None


def _lacks(recipe: Recipe, machine: Machine, program: str) -> bool:
    """An engine that fails gives no answer, and the survey then reports that."""
    env = {name: value for name, value in recipe.env.items() if name == "PATH"}
    asking = ["/bin/sh", "-c", 'command -v "$0" || echo none', program]
    return machine.run(asking, env=env, capture_stdout=True).stdout.strip() == "none"


def conda_mirror() -> str:
    """conda's `channel_alias`: the server that has conda-forge/ under it. Empty for the usual one."""
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "")
    file = Path(os.path.expanduser(os.environ.get("CONDARC") or "~/.condarc"))
    if not mirror and file.is_file():
        try:
            mirror = str((yaml.safe_load(file.read_bytes()) or {}).get("channel_alias") or "")
        except (yaml.YAMLError, AttributeError):
            raise BadInput(f"conda's settings in {file} are not a YAML mapping. Correct that file.") from None
    remember({"channel_alias": mirror})
    return mirror and mirror.rstrip("/") + "/"
