"""The recipe of a retrofit: a build recipe's toolchain and source, cut down to Kineto."""

from __future__ import annotations

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from packaging.requirements import Requirement

from buildkit.errors import BadInput
from buildkit.host.driver import this_platform
from buildkit.recipe import Recipe, load_recipe, recipe_names
from buildkit.recipe.model import DebianSource, GitSource, LocalSource
from buildkit.retrofit.target import Target
from buildkit.wheel.original import Original

#: Where libkineto is in PyTorch, in Debian's PyTorch, in Kineto's repository, and in itself.
KINETO_FOLDERS = ("third_party/kineto/libkineto", "debian/kineto/libkineto", "libkineto", ".")
#: Variables that recipes set for nvcc's sake.
FOR_NVCC = ("CUDACXX", "CUDAHOSTCXX", "LD_PRELOAD")
_REVISION = ("source.commit", "source.tag", "source.branch")


def find_kineto(tree: Path) -> Path | None:
    folders = (tree / name for name in KINETO_FOLDERS)
    return next((folder for folder in folders if (folder / "include/libkineto.h").is_file()), None)


def nearest_recipe(target: Target) -> str:
    """The shipped recipe that suits the target's kind of machine, has its source and brings its CUDA."""
    original, cuda, l4t = target.original, target.situation.cuda, _l4t(target)

    def fit(recipe: Recipe) -> tuple[bool, ...]:
        same_cuda = cuda in (None, recipe.cuda.version)
        return (
            recipe.l4t == l4t,
            not recipe.l4t,
            _has_source(recipe, original),
            same_cuda or _image(load_recipe(recipe.name, [f"cuda.version={cuda}"])) != _image(recipe),
            isinstance(recipe.source, DebianSource),  # It needs only a package mirror.
            recipe.machine == original.facts.linkage.machine,
        )

    return max((one for one in map(load_recipe, recipe_names()) if one.os == "linux"), key=fit).name


def _l4t(target: Target) -> str:
    """The release of Linux for Tegra that the target is for, or nothing for a server's PyTorch."""
    seen = target.situation
    known = seen.completed()
    # JetPack 6 has the same CUDA as Arm servers. It has one Python, and no manylinux wheels.
    like_a_server = "manylinux" in (target.wheel.name if target.wheel else "") or (
        known.l4t == "36" and seen.python not in (None, "3.10")
    )
    if seen.platform != "jetson" and (like_a_server or this_platform()[1] == "aarch64"):
        return ""
    return known.l4t or ""


def _image(recipe: Recipe) -> str | None:
    return recipe.container.base if recipe.container else None


def _has_source(recipe: Recipe, original: Original) -> bool:
    """An archive holds one version."""
    follows = isinstance(recipe.source, (GitSource, LocalSource))
    return follows or (recipe.torch == original.version and ".dev" not in original.facts.version)


def retrofit_recipe(
    target: Target, name: str | None, settings: Sequence[str], source: Path | None, container: bool
) -> Recipe:
    name = name or nearest_recipe(target)
    kineto = source and find_kineto(source)
    if source and not kineto:
        raise BadInput(
            f"{source} holds no libkineto. Give --source a checkout of Kineto, or of PyTorch with it."
        )
    given, original, cuda = load_recipe(name, settings, source=kineto), target.original, target.situation.cuda
    if not _has_source(given, original):
        raise BadInput(
            f"The source of {given.name} is PyTorch {given.torch}, and the target is "
            f"{original.facts.version}. Name another with --recipe, or the target's own Kineto with --source."
        )
    ours = [f"torch={original.release}", f"platform.machine={original.facts.linkage.machine}"]
    ours += [f"cuda.version={cuda}"] if cuda else []
    ours += _this_hosts_tools(given) if name in recipe_names() and not container else []
    by_hand = any(setting.partition("=")[0].strip() in _REVISION for setting in settings)
    if isinstance(given.source, GitSource) and original.commit and not by_hand:
        ours += [f"source.commit={original.commit}", "source.tag="]
    recipe = load_recipe(name, [*ours, *settings], source=kineto)
    of_release = isinstance(recipe.source, GitSource) and recipe.source.tag == f"v{original.release}"
    if of_release and not original.is_release and not by_hand:
        raise BadInput(
            f"PyTorch {original.facts.version} is no release and names no commit, so its Kineto is not "
            f"known; that of {original.release} may be months newer. Give --source the Kineto that it was "
            "built with, or name its commit of PyTorch with --set source.commit=ID."
        )
    if cuda and cuda.split(".")[0] != recipe.cuda.version.split(".")[0]:
        raise BadInput(f"The target has CUDA {cuda}; a CUPTI of {recipe.cuda.version} cannot trace it.")
    return _for_kineto(recipe)


def _this_hosts_tools(recipe: Recipe) -> list[str]:
    """Shipped recipes name a gcc that suits nvcc and a Python that suits the wheel. Kineto takes any."""
    has_compilers = shutil.which(recipe.toolchain.cc) and shutil.which(recipe.toolchain.cxx)
    settings = [] if has_compilers else ["toolchain.cc=gcc", "toolchain.cxx=g++"]
    return settings if shutil.which(recipe.python) else [*settings, f"python={sys.executable}"]


def _for_kineto(recipe: Recipe) -> Recipe:
    tools = ("nm", *(["dpkg-source"] if isinstance(recipe.source, DebianSource) else []))
    limits = {tool: limit for tool, limit in recipe.toolchain.limits.items() if tool == "compiler"}
    requirements = [
        line for line in recipe.build.requirements if Requirement(line).name in ("cmake", "ninja")
    ]
    return replace(
        recipe,
        patches=(),
        extras=(),
        env={name: value for name, value in recipe.env.items() if name not in FOR_NVCC},
        wheel=replace(recipe.wheel, portable=False),
        cuda=replace(recipe.cuda, architectures=(), cudnn=(), nccl=()),
        cupti=replace(recipe.cupti, handover=True, ship="bundle"),
        toolchain=replace(recipe.toolchain, programs=tools, limits=limits),
        build=replace(
            recipe.build, requirements=tuple(requirements), optimize=True, memory_per_job_gb=1, disk_gb=1
        ),
    )
