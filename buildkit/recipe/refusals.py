"""Refuses a recipe that is known not to build, and names the nearest plan that does."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Iterator, List, Mapping, Tuple

from packaging.requirements import Requirement
from packaging.version import Version

from buildkit.errors import Finding
from buildkit.recipe import limits
from buildkit.recipe.demands import Demands, of_release, of_source
from buildkit.recipe.forms import FALSE
from buildkit.recipe.lineup import COMPILERS, Lineup
from buildkit.recipe.model import DebianSource, GitSource, LocalSource, Recipe
from buildkit.system.files import DATA

_OVERRIDE = "To try all the same: --set toolchain.known_limits=false."
_NVIDIA = re.compile(r"nvidia[-_](cudnn|nccl)[-_]cu(\d+)\b", re.IGNORECASE)
#: A changed line-up, and the settings that make it.
Change = Tuple[Lineup, List[str]]


def known_problems(
    recipe: Recipe, found: Mapping[str, str] = {}, *, container: bool = False, source: Path | None = None
) -> list[Finding]:
    """Return what is known against a recipe, unless it lifts the limits.

    `found` holds the versions that have been seen so far, as `Lineup.tools` names them. `source` is
    the patched source, once it is there.
    """
    if not recipe.toolchain.known_limits:
        return []
    plan = _lineup(recipe, found, container, source)
    faults = plan.faults()
    if misfit := plan.torch and _misfit(recipe, plan.torch):
        faults["known-not-to-build"] = f"PyTorch {plan.torch} {misfit}."
    fix = _advice(recipe, plan, container) if faults else ""
    return [*(Finding(cause, evidence, fix) for cause, evidence in faults.items()), *_other_cuda(recipe)]


def releases_that_build(recipe: Recipe, found: Mapping[str, str] = {}) -> list[str]:
    """Return the recipe's releases that build with its tools. `found` is as for `known_problems`."""
    plan = _lineup(recipe, found, False, None)
    return [torch for torch in _releases(recipe) if not _at(plan, torch).faults()]


def _lineup(recipe: Recipe, found: Mapping[str, str], container: bool, source: Path | None) -> Lineup:
    tools = {"CUDA": recipe.cuda.version, **_named_tools(recipe, container), **found, **_pip_cudnn(recipe)}
    if {**recipe.env, **recipe.cmake}.get("USE_CUDNN", "").lower() in FALSE:
        tools.pop("cuDNN", None)
    torch, extras = "" if recipe.with_version else recipe.torch, tuple(extra.name for extra in recipe.extras)
    demands = of_source(torch, source) if source and torch else _demands_so_far(recipe)
    return Lineup(torch, demands, recipe.os, tools, recipe.cuda.architectures, extras)


def _demands_so_far(recipe: Recipe) -> Demands:
    """A fork or a patch may teach PyTorch an architecture or a gcc, so those then wait for the source."""
    if recipe.with_version:
        return Demands()
    origin, release = recipe.source, of_release(recipe.torch)
    if all(DATA / "patches" in path.parents for path in recipe.patches):
        if isinstance(origin, LocalSource):
            return of_source(recipe.torch, origin.path)
        if isinstance(origin, DebianSource) or (
            isinstance(origin, GitSource) and origin.tag == f"v{recipe.torch}"
        ):
            return release
    return Demands(release.tools)


def _named_tools(recipe: Recipe, container: bool) -> dict[str, str]:
    """Return the versions that show in the names of the recipe's programs, and of its image."""
    base = recipe.container.base if container and recipe.container else ""
    tools = {
        tool: one for part, row in limits.table("images").items() if part in base for tool, one in row.items()
    }
    compiler = recipe.cmake.get("CMAKE_CUDA_HOST_COMPILER") or recipe.env.get(
        "CUDAHOSTCXX", recipe.toolchain.cxx
    )
    for tool, name, plain, versioned in (
        ("Python", recipe.python, "python3", r"python(3\.\d+)(\.exe)?$"),
        ("gcc", compiler, "g++", r"\bg\+\+-(\d+)$"),
        ("clang", compiler, "clang++", r"\bclang\+\+-(\d+)$"),
    ):
        if named := re.search(versioned, name):
            tools[tool] = named[1]
        elif name != plain:
            tools.pop(tool, None)
    return tools


def _pip_cudnn(recipe: Recipe) -> dict[str, str]:
    """Return the version of cuDNN that pip would take, as far as the requirement tells."""
    for wanted in (Requirement(line).specifier for line in recipe.cuda.cudnn if _NVIDIA.match(line)):
        pinned = [one.version.rstrip(".*") for one in wanted if one.operator in ("==", "~=")]
        for version in pinned or [major for major in ("9", "8") if f"{major}.99" in wanted]:
            return {"cuDNN": version}
    return {}


def _misfit(recipe: Recipe, torch: str) -> str | None:
    """Say why a release does not go with the recipe's own commands or source."""
    past_setup_py = all(limits.reaches(one, "without_setup_py") for one in (torch, recipe.torch))
    if past_setup_py and "setup.py" in recipe.build.wheel:
        return "no longer builds through setup.py, which this recipe runs"
    package = (
        recipe.source.version if isinstance(recipe.source, DebianSource) and not recipe.source.file else ""
    )
    held = re.match(r"(?:\d+:)?(\d+\.\d+\.\d+)", package)
    if held and Version(held[1]).release != Version(torch).release:
        return f"is not in this recipe's source, which is Debian's package of {held[1]}"
    return None


def _other_cuda(recipe: Recipe) -> Iterator[Finding]:
    major = recipe.cuda.version.partition(".")[0]
    for name, lines in recipe.cuda.from_pip.items():
        for named in filter(None, map(_NVIDIA.match, lines)):
            if named[2] != major:
                evidence = f"cuda.{name} has {named[0]}, which is not for CUDA {recipe.cuda.version}."
                fix = f"Write nvidia-{name}-cu{major} in its place.\n{_OVERRIDE}"
                yield Finding("known-not-to-build", evidence, fix)


def _releases(recipe: Recipe) -> list[str]:
    """Return the releases that one setting selects: those that the recipe pins together with its extras."""
    tables = [(recipe.resolved.get("vars") or {}).get(extra.name, recipe.releases) for extra in recipe.extras]
    pinned = [torch for torch in recipe.releases if all(torch in table for table in tables)]
    return [torch for torch in sorted(pinned, key=Version) if not _misfit(recipe, torch)]


def _at(plan: Lineup, torch: str) -> Lineup:
    return replace(plan, torch=torch, demands=of_release(torch))


def _advice(recipe: Recipe, plan: Lineup, container: bool) -> str:
    toolkits, settings = _other_toolkits(recipe, plan), _nearest(recipe, plan, container)
    flags = [
        f"--set {shlex.quote(one)}" for one in settings or [f"cuda.version={one}" for one in toolkits[:1]]
    ]
    lines = [f"The nearest that builds: {' '.join(flags)}." if flags else "Use a toolchain in those ranges."]
    if not container and "toolchain.cxx" in lines[0]:
        lines.append("Install that compiler first.")
    if settings and toolkits:
        lines.append(
            f"This PyTorch and these GPUs go with CUDA {' or '.join(toolkits)}; cuda.version selects it."
        )
    return "\n".join([*lines, _OVERRIDE])


def _nearest(recipe: Recipe, plan: Lineup, container: bool) -> list[str]:
    """Return the settings of the nearest plan. It keeps the GPUs if it can, and then the release."""
    releases = _releases(recipe) if plan.torch and not isinstance(recipe.source, LocalSource) else []
    older = [torch for torch in reversed(releases) if Version(torch) < Version(plan.torch)]
    newer = [torch for torch in releases if Version(torch) > Version(plan.torch)]
    nearest = sorted([*older, *newer], key=lambda torch: (older if torch in older else newer).index(torch))
    own: list[Change] = [] if plan.torch and _misfit(recipe, plan.torch) else [(plan, [])]
    starts = [*own, *((_at(plan, torch), [f"torch={torch}"]) for torch in nearest)]
    for start, first in [*starts, *filter(None, map(_with_other_gpus, starts))]:
        for compiled, second in _compilers(recipe, start, container):
            for mended, third in _cudnns(recipe, compiled):
                if not mended.faults():
                    return [*first, *second, *third]
    return []


def _with_other_gpus(change: Change) -> Change | None:
    plan, settings = change
    toolkit = limits.architectures("architectures", plan.tools["CUDA"])
    known = [
        name
        for name in toolkit
        if "unsupported-gpu-arch" not in replace(plan, architectures=(name,)).faults()
    ]
    if not known:
        return None
    names = tuple(dict.fromkeys(limits.nearest_architecture(name, known) for name in plan.architectures))
    return replace(plan, architectures=names), [*settings, f"cuda.architectures={','.join(names)}"]


def _compilers(recipe: Recipe, plan: Lineup, container: bool) -> Iterator[Change]:
    """Yield the plan as it is, and then with each version of nvcc's host compiler, from the newest down."""
    yield plan, []
    for family in COMPILERS.keys() & plan.tools.keys():
        newest = limits.newest_host_compiler(plan.tools.get("nvcc", plan.tools["CUDA"]), family) or 0
        for major in range(newest, newest - 3, -1) if newest else ():
            cxx = f"{COMPILERS[family]}-{major}"
            settings = [f"toolchain.cc={family}-{major}", f"toolchain.cxx={cxx}"]
            settings += [f"env.CUDAHOSTCXX={cxx}"] if "CUDAHOSTCXX" in recipe.env else []
            settings += [f"container.packages+={cxx.replace('clang++', 'clang')}"] if container else []
            yield replace(plan, tools={**plan.tools, family: f"{major}.99"}), settings


def _cudnns(recipe: Recipe, plan: Lineup) -> Iterator[Change]:
    """Yield the plan as it is, and then with each cuDNN that pip has for it."""
    yield plan, []
    major, on_pip = plan.tools["CUDA"].partition(".")[0], (recipe.os, recipe.machine) == ("linux", "x86_64")
    others = [line for line in recipe.cuda.cudnn if not _NVIDIA.match(line)]
    for version in limits.table("pip_cudnn").get(major, ()) if on_pip else ():
        lines = ", ".join([f"nvidia-cudnn-cu{major}=={version}", *others])
        yield replace(plan, tools={**plan.tools, "cuDNN": version}), [f"cuda.cudnn=[{lines}]"]


def _other_toolkits(recipe: Recipe, plan: Lineup) -> list[str]:
    """Return each CUDA that this PyTorch and these GPUs go with. A board or Debian has only its own."""
    toolkits = [recipe.cuda.version, *limits.table("usual_toolkits")]
    fitting = [cuda for cuda in toolkits if not replace(plan, tools={"CUDA": cuda}).faults()]
    fixed = recipe.l4t or isinstance(recipe.source, DebianSource)
    return [] if fixed or recipe.cuda.version in fitting else fitting
