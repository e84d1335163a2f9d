"""Looks up the version tables of limits.yaml. refusals.py holds a recipe against them."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import yaml
from packaging.specifiers import SpecifierSet
from packaging.version import Version

Compiler = Literal["gcc", "clang"]
Milestone = Literal[
    "with_kineto",
    "with_shared_cupti",
    "on_windows",
    "cloning_nccl",
    "with_long_paths",
    "with_audio_extension",
    "forwarding_late",
    "without_setup_py",
]


def first_torch(milestone: Milestone) -> Version:
    return Version(table("first_torch")[milestone])


def reaches(torch: str, milestone: Milestone) -> bool:
    """Tell whether a PyTorch is at a milestone or past it. An alpha counts as its release."""
    return Version(Version(torch).base_version) >= first_torch(milestone)


def capability(architecture: str) -> Version:
    """Return the number of an architecture such as 9.0a+PTX."""
    return Version(re.split("[^0-9.]", architecture)[0])


def architectures(name: str, version: str) -> list[str]:
    """Add up a table of gains and losses as far as a version. A major version that it lacks gives none."""
    rows = table(name)
    known = Version(version).major <= max(map(Version, rows)).major
    words = [word for start in rows if known and _starts_by(start, version) for word in rows[start].split()]
    return sorted((word for word in words if word[0] != "-" and f"-{word}" not in words), key=capability)


def capability_range(cuda: str) -> tuple[str, str] | None:
    """Return the oldest and the newest compute capability that a toolkit compiles for."""
    known = architectures("architectures", cuda)
    return (known[0], str(capability(known[-1]))) if known else None


def nearest_architecture(wanted: str, known: list[str]) -> str:
    """Choose from `known` the architecture that serves the same GPU, or else the oldest."""
    name, plus, ptx = wanted.partition("+")
    number = str(capability(name))
    for same in (name, number, table("same_architecture").get(number)):
        if same in known:
            return f"{same}{plus}{ptx}"
    older = [one for one in known if one[-1].isdigit() and capability(one) < capability(name)]
    return f"{older[-1]}+PTX" if older else known[0]


def newest_host_compiler(cuda: str, compiler: Compiler = "gcc") -> int | None:
    """The newest major version that nvcc accepts. `11.4` stands for that toolkit's last update."""
    newest = row("host_compilers", cuda if cuda.count(".") > 1 else f"{cuda}.999")
    return int(newest[compiler]) if newest else None


def msvc_toolsets(cuda: str) -> SpecifierSet:
    return SpecifierSet(row("msvc_toolsets", cuda))


def is_msvc_last_resort(toolset: Version) -> bool:
    """Whether a toolset may miscompile PyTorch, so that any other comes first."""
    return toolset in SpecifierSet(table("msvc_last_resort"))


def cupti_api_versions(cuda: str) -> tuple[int, ...]:
    """The values of CUPTI_API_VERSION in a toolkit, or none if the table does not have it."""
    return tuple(map(int, table("cupti_api_versions").get(cuda, ())))


def needs(torch: str) -> dict[str, SpecifierSet]:
    """The versions of `Python`, `CUDA` and `gcc` that a release builds with, if the table has it."""
    return {tool: SpecifierSet(limit) for tool, limit in (row("needs", torch) or {}).items()}


def row(name: str, version: str) -> Any:
    """Return the row of a table that holds for a version: the last one that starts at or before it."""
    rows = table(name)
    starts = [start for start in rows if _starts_by(start, version)]
    return rows[max(starts, key=Version)] if starts else None


def table(name: str) -> Any:
    return _tables()[name]


def _starts_by(start: str, version: str) -> bool:
    return Version(start) <= Version(Version(version).base_version)


@lru_cache(maxsize=None)
def _tables() -> dict[str, Any]:
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))  # Keeps 1.10 as text.
