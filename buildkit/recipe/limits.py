"""The version tables of limits.yaml, and what they say against a recipe. Nothing here looks at a machine."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Mapping

import yaml
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.errors import Finding
from buildkit.recipe.model import DebianSource, Recipe

Compiler = Literal["gcc", "clang"]
Milestone = Literal["with_kineto", "with_shared_cupti", "to_retrofit", "on_windows", "without_setup_py"]

_DRIVERS: Mapping[Compiler, str] = {"gcc": "g++", "clang": "clang++"}
_OVERRIDE = "To try all the same: --set toolchain.known_limits=false."


def first_torch(milestone: Milestone) -> Version:
    return Version(_tables()["first_torch"][milestone])


def capability_range(cuda: str) -> tuple[str, str] | None:
    """The oldest and the newest compute capability that a toolkit compiles for."""
    row = _row("capabilities", cuda)
    return (row[0], row[1]) if row else None


def newest_host_compiler(cuda: str, compiler: Compiler = "gcc") -> int | None:
    """The newest major version that nvcc accepts. `11.4` stands for that toolkit's last update."""
    row = _row("host_compilers", cuda if cuda.count(".") > 1 else f"{cuda}.999")
    return int(row[compiler]) if row else None


def msvc_toolsets(cuda: str) -> SpecifierSet:
    return SpecifierSet(_row("msvc_toolsets", cuda))


def is_msvc_last_resort(toolset: Version) -> bool:
    """Whether a toolset may miscompile PyTorch, so that any other comes first."""
    return toolset in SpecifierSet(_tables()["msvc_last_resort"])


def cupti_api_versions(cuda: str) -> tuple[int, ...]:
    """The values of CUPTI_API_VERSION in a toolkit, or none if the table does not have it."""
    return tuple(map(int, _tables()["cupti_api_versions"].get(cuda, ())))


def needs(torch: str) -> dict[str, SpecifierSet]:
    """The versions of `Python`, `CUDA` and `gcc` that a release builds with, if the table has it."""
    return {tool: SpecifierSet(limit) for tool, limit in (_row("needs", torch) or {}).items()}


def why_not_built(torch: str, os: str, tools: Mapping[str, str]) -> list[str]:
    """Phrases that follow "PyTorch VERSION". `tools` may hold the versions of `CUDA`, `Python` and `gcc`."""
    release = Version(Version(torch).base_version)
    if release < first_torch("with_kineto"):
        return ["has no Kineto, so it cannot trace GPU kernels"]
    rows = {"": _row("needs", str(release))}
    if os == "windows":
        rows[" on Windows"] = _tables()["windows_needs"]
    reasons = [
        f"needs {tool} {limit}{where}, and this is {tools[tool]}"
        for where, limits in rows.items()
        for tool, limit in limits.items()
        if tool in tools and not SpecifierSet(limit).contains(Version(tools[tool]).base_version)
    ]
    if release < first_torch("with_shared_cupti"):
        reasons.append("ignores USE_CUPTI_SO and never reports that it found CUPTI, so configure would stop")
    if os == "windows" and release < first_torch("on_windows"):
        reasons.append("turns CUPTI off under MSVC, which cannot compile the CUPTI code of its Kineto")
    return reasons


def known_problems(recipe: Recipe, found: Mapping[str, str] = {}) -> list[Finding]:
    """What the tables say against a recipe, unless it lifts them.

    `found` holds the versions that are known so far: of `Python`, of `nvcc`, and of nvcc's host compiler,
    under `gcc` or `clang`.
    """
    if not recipe.toolchain.known_limits:
        return []
    tools = _tools(recipe, found)
    return [*_versions(recipe, tools), *_architectures(recipe), *_host_compiler(recipe, tools)]


def releases_that_build(recipe: Recipe, found: Mapping[str, str] = {}) -> list[str]:
    """The releases that the recipe pins and that build with its tools. `found` is as for `known_problems`."""
    pinned = (recipe.resolved.get("vars") or {}).get("commits", ())
    return [release for release in pinned if not _against(recipe, release, _tools(recipe, found))]


def _tools(recipe: Recipe, found: Mapping[str, str]) -> dict[str, str]:
    named = re.search(r"python(3\.\d+)(\.exe)?$", recipe.python)
    return {"CUDA": recipe.cuda.version, **({"Python": named[1]} if named else {}), **found}


def _against(recipe: Recipe, torch: str, tools: Mapping[str, str]) -> list[str]:
    reasons = why_not_built(torch, recipe.os, tools)
    if Version(torch) >= first_torch("without_setup_py") and "setup.py" in recipe.build.wheel:
        reasons.append("no longer builds through setup.py, which this recipe runs")
    package = (
        recipe.source.version if isinstance(recipe.source, DebianSource) and not recipe.source.file else ""
    )
    held = re.match(r"(?:\d+:)?(\d+\.\d+\.\d+)", package)
    if held and Version(held[1]).release != Version(torch).release:
        reasons.append(f"is not in this recipe's source, which is Debian's package of {held[1]}")
    return reasons


def _versions(recipe: Recipe, tools: Mapping[str, str]) -> list[Finding]:
    reasons = _against(recipe, recipe.torch, tools)
    if not reasons:
        return []
    working = sorted(map(Version, releases_that_build(recipe, tools)))
    nearest = [release for release in working if release < Version(recipe.torch)][-1:] or working[:1]
    fix = (
        f"The nearest that builds: --set torch={nearest[0]}."
        if nearest
        else "Use a toolchain in those ranges."
    )
    evidence = f"PyTorch {recipe.torch} {'; and '.join(reasons)}."
    return [Finding("known-not-to-build", evidence, f"{fix} {_OVERRIDE}")]


def _architectures(recipe: Recipe) -> list[Finding]:
    accepted = capability_range(recipe.cuda.version)
    if not accepted:
        return []
    oldest, newest = accepted
    wanted = re.findall(r"\d+\.\d+", " ".join(recipe.cuda.architectures))
    refused = [name for name in wanted if not Version(oldest) <= Version(name) <= Version(newest)]
    evidence = f"CUDA {recipe.cuda.version} compiles for {oldest} to {newest}, not for {', '.join(refused)}."
    fix = f"Choose within that range; --set cuda.architectures={newest}+PTX also serves newer GPUs."
    return [Finding("unsupported-gpu-arch", evidence, f"{fix} {_OVERRIDE}")] if refused else []


def _host_compiler(recipe: Recipe, tools: Mapping[str, str]) -> list[Finding]:
    problems = []
    for compiler, driver in _DRIVERS.items():
        newest = newest_host_compiler(tools.get("nvcc", recipe.cuda.version), compiler)
        if newest and compiler in tools and Version(tools[compiler]).major > newest:
            evidence = (
                f"nvcc's host compiler is {compiler} {tools[compiler]}; "
                f"CUDA {recipe.cuda.version} accepts up to {compiler} {newest}."
            )
            fix = (
                f"sudo apt-get install {'g++' if compiler == 'gcc' else compiler}-{newest}, "
                f"then add --set toolchain.cc={compiler}-{newest} --set toolchain.cxx={driver}-{newest}"
            )
            problems.append(Finding("unsupported-host-compiler", evidence, f"{fix}\n{_OVERRIDE}"))
    return problems


def _row(table: str, version: str) -> Any:
    """The row that holds for a version: the last one that starts at or before it."""
    rows = _tables()[table]
    starts = [start for start in rows if Version(start) <= Version(version)]
    return rows[max(starts, key=Version)] if starts else None


@lru_cache(maxsize=None)
def _tables() -> dict[str, Any]:
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))  # Keeps 1.10 as text.
