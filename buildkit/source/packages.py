"""Where a build's pip gets packages: from the host's indexes or, offline, from what `fetch` has saved."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Collection

from packaging.requirements import Requirement

from buildkit.host.machine import Machine
from buildkit.machine.folders import Folders
from buildkit.machine.network import OFFLINE, Network
from buildkit.recipe import Recipe
from buildkit.source.dependencies import added_by, declared_by
from buildkit.system.download import local_path
from buildkit.system.files import write_text
from buildkit.system.redaction import hide
from buildkit.wheel.wheelhouse import Destination, Wheelhouse

#: Lets every manylinux wheel count. pip judges later, on the machine that builds.
ANY_GLIBC = "2.99"
#: How pip says that it found no file. A constraint makes that a conflict.
_MISSING = re.compile(r"(?:No matching distribution found for|The user requested \(constraint\)) (\S+)")


@dataclass(frozen=True)
class Packages:
    """The indexes that the host's pip uses. `python` is the version that the wheel is for."""

    recipe: Recipe
    folders: Folders
    machine: Machine
    python: str

    def pip_env(self) -> dict[str, str]:
        """Return pip's settings."""
        cache = {"PIP_CACHE_DIR": self.machine.path(self.folders.cache.wheels / "pip")}
        return {**self.machine.pip_env(), **(cache if self.machine.image else {})}

    def locate(self, word: str) -> str:
        """Return a word of pip's command line, or a constraint, as pip is to get it."""
        return word

    def require_dependencies(self, source: Path) -> None:
        """Raise now if the wheel of this source could not be installed once it is compiled."""

    def name_missing(self, output: str) -> None:
        """Raise if the output of a pip that failed shows a package that was not fetched."""


class SavedPackages(Packages):
    """The wheels in the cache, and nothing else."""

    def pip_env(self) -> dict[str, str]:
        page = self.folders.temp / "wheels.html"
        write_text(page, self._house.page(self._url(self._house.folder)))
        return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": self._url(page)}

    def locate(self, word: str) -> str:
        wanted = Requirement(word) if re.match(r"[\w.\[\], -]+@ *[\w+]+:", word) else None
        if not (wanted and wanted.url and self._target.wants(wanted)) or _is_here(wanted):
            return word
        saved = self._house.best(wanted, self._target)
        self._refuse([] if saved else [word])
        return word.replace(wanted.url, self._url(saved)) if saved else word

    def require_dependencies(self, source: Path) -> None:
        wanted = [*added_by(self.recipe), *declared_by(source)]
        wanted += [line for extra in self.recipe.extras for line in extra.requirements]
        self._refuse(
            self._house.complete([one for one in wanted if not _is_here(Requirement(one))], self._target)
        )

    def name_missing(self, output: str) -> None:
        self._refuse(dict.fromkeys(_MISSING.findall(output)))

    @property
    def _house(self) -> Wheelhouse:
        return Wheelhouse(self.folders.cache.wheels)

    @property
    def _target(self) -> Destination:
        return Destination(self.recipe.os, self.recipe.machine, self.python, ANY_GLIBC)

    def _url(self, path: Path) -> str:
        return f"file://{self.machine.path(path)}" if self.machine.image else path.as_uri()

    def _refuse(self, missing: Collection[str]) -> None:
        if missing:
            names = hide(", ".join(missing))
            OFFLINE.require(
                "A package", f"{self._house.folder} has no wheel of {names} for Python {self.python}."
            )


def open_packages(
    network: Network, recipe: Recipe, folders: Folders, machine: Machine, python: str
) -> Packages:
    """Return the packages that a build with this network can have."""
    return (Packages if network.reachable else SavedPackages)(recipe, folders, machine, python)


def _is_here(wanted: Requirement) -> bool:
    path = local_path(wanted.url or "")
    return bool(path and path.exists())
