"""What each stage hands to the later ones. These are stored as JSON, so a new field needs a default."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping


@dataclass(frozen=True)
class UsedImage:
    """A container's image as it was when the run began. On the host, all of this is empty."""

    tag: str | None = None
    id: str | None = None
    #: The version of each package.
    packages: Mapping[str, str] = field(default_factory=dict)
    dockerfile: str | None = None


@dataclass(frozen=True)
class Origin:
    """Where a tree came from. `id` is `commit:`, `sha256:` or `path:` with its value."""

    id: str
    #: A digest of a local checkout's content.
    files: str | None = None
    #: The source's own date, in seconds since 1970. A plain folder has none.
    date: int | None = None
    submodules: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fetched(Origin):
    #: Each as `name==version`.
    requirements: tuple[str, ...] = ()
    cudnn: tuple[str, ...] = ()
    nccl: tuple[str, ...] = ()


@dataclass(frozen=True)
class AppliedPatch:
    name: str
    sha256: str
    text: str = ""


@dataclass(frozen=True)
class Patched:
    patches: tuple[AppliedPatch, ...]
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Configured:
    #: The line with which CMake said that it found CUPTI.
    gate: str = ""


@dataclass(frozen=True)
class CacheCounts:
    hits: int
    misses: int
    #: Compiles that sccache's workers did, and that they failed to do.
    remote: int = 0
    fell_back: int = 0


@dataclass(frozen=True)
class Compiled:
    jobs: int = 0
    cache: CacheCounts | None = None
    #: The programs that ran natively in an emulated container.
    native: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bundled:
    """A library of the build machine that was put in a wheel. The last three fields are the system's."""

    member: str
    sha256: str
    path: str
    package: str = ""
    version: str = ""
    distribution: str = "debian"


@dataclass(frozen=True)
class Packaged:
    wheel: str
    sha256: str
    bytes: int
    system_libraries: tuple[str, ...]
    bundled: tuple[Bundled, ...] = ()
    #: The packaging tools, each as `name==version`.
    tools: tuple[str, ...] = ()
    source_date_epoch: int | None = None


@dataclass(frozen=True)
class BuiltExtra:
    source: Origin
    patches: tuple[AppliedPatch, ...]
    requirements: tuple[str, ...]
    package: Packaged
