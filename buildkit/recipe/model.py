"""A resolved recipe as frozen, typed values. The meaning of each key is in recipes/schema.json."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Tuple, Union

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

Command = Tuple[str, ...]

#: What every build gets, and no recipe may turn off.
REQUIRED_ON = ("USE_CUDA", "USE_KINETO", "USE_CUPTI_SO")


@dataclass(frozen=True)
class GitSource:
    url: str
    commit: str
    tag: str


@dataclass(frozen=True)
class ArchiveSource:
    url: str
    sha256: str


@dataclass(frozen=True)
class DebianSource:
    package: str
    version: str
    sha256: str


@dataclass(frozen=True)
class LocalSource:
    path: Path


Source = Union[GitSource, ArchiveSource, DebianSource, LocalSource]


@dataclass(frozen=True)
class Cuda:
    version: str
    home: str
    architectures: tuple[str, ...]


@dataclass(frozen=True)
class CuptiChoice:
    library: str
    include: str
    handover: bool
    ship: str
    requirement: str


@dataclass(frozen=True)
class Tools:
    cc: str
    cxx: str
    programs: tuple[str, ...]
    limits: Mapping[str, SpecifierSet]
    known_limits: bool


@dataclass(frozen=True)
class Build:
    requirements: tuple[str, ...]
    system_site_packages: bool
    prepare: tuple[Command, ...]
    configure: Command
    compile: Command
    wheel: Command
    optimize: bool
    memory_per_job_gb: float
    disk_gb: float
    #: sccache's own settings file. With one, sccache takes the place of ccache.
    sccache: Path | None

    @property
    def to_install(self) -> tuple[str, ...]:
        return (*self.requirements, "sccache>=0.16,<1") if self.sccache else self.requirements

    @property
    def tools_from_machine(self) -> list[str]:
        """Which of CMake and ninja the requirements do not bring."""
        brought = {Requirement(requirement).name.lower() for requirement in self.requirements}
        return [tool for tool in ("cmake", "ninja") if tool not in brought]


@dataclass(frozen=True)
class Image:
    dockerfile: Path
    base: str
    debian_suite: str
    packages: tuple[str, ...]
    host_paths: tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    torch: str
    local_version: str
    os: str
    machine: str
    l4t: str
    python: str
    debian_mirror: str
    source: Source
    patches: tuple[Path, ...]
    cuda: Cuda
    cupti: CuptiChoice
    toolchain: Tools
    env: Mapping[str, str]
    cmake: Mapping[str, str]
    build: Build
    container: Image | None
    #: The same as plain data, itself a valid recipe, for records and `recipes --recipe`.
    resolved: Mapping[str, Any]
    #: Set for a retrofit, which needs less of the machine than PyTorch does.
    kineto_only: bool = False

    @property
    def wheel_version(self) -> str:
        return str(
            Version(f"{self.torch}+{self.local_version}{'' if self.build.optimize else '.unoptimized'}")
        )
