"""Ten lines that tell a person what a build will make, and roughly what it will cost."""

from __future__ import annotations

import math

from buildkit.host.resources import Resources
from buildkit.pytorch.features import settings_of
from buildkit.pytorch.gate import is_false
from buildkit.recipe import Recipe

#: The features that people ask about, by their switches.
FEATURES = {
    "USE_CUDNN": "cuDNN",
    "USE_NCCL": "NCCL",
    "USE_GLOO": "Gloo",
    "USE_FLASH_ATTENTION": "flash attention",
    "USE_MEM_EFF_ATTENTION": "memory-efficient attention",
    "USE_MKLDNN": "oneDNN",
    "USE_MAGMA": "MAGMA",
    "USE_XNNPACK": "XNNPACK",
}
#: Minutes of one server core, optimised. docs/results.md has the builds and samples that they come from.
CXX_MINUTES = {"clang": 180, "other": 330}
ONEDNN_MINUTES, EXTRA_MINUTES, UNOPTIMISED = 50, 15, 0.45
#: Likewise, for each GPU architecture.
CUDA_MINUTES, ATTENTION_MINUTES = 140, {"USE_FLASH_ATTENTION": 200, "USE_MEM_EFF_ATTENTION": 25}


def summarise(recipe: Recipe, workdir: str, image: str | None, resources: Resources) -> dict[str, str]:
    names: dict[bool | None, list[str]] = {True: ["CUPTI"], False: [], None: []}
    for switch, state in _switches(recipe).items():
        names[state].append(FEATURES[switch])
    names[True] += ["triton"] if "triton" in recipe.env.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "") else []
    source = [str(value) for key, value in recipe.resolved["source"].items() if value and key != "sha256"]
    wheels = [torch_name(recipe), *(f"{one.name} {one.version}" for one in recipe.extras)]
    place = f"in an image made from {image}" if image else "on this machine"
    jobs = resources.jobs(recipe.build.memory_per_job_gb)
    hours = core_minutes(recipe) / jobs / 60
    return {
        "builds": ", ".join(wheels),
        "for": f"{recipe.os} {recipe.machine}, with {recipe.python}",
        "GPUs": " ".join(recipe.cuda.architectures),
        "from": " ".join(source),
        "compilers": f"CUDA {recipe.cuda.version} and {recipe.toolchain.cxx}, {place}",
        "with": ", ".join(names[True]),
        "without": ", ".join(names[False]) or "nothing that the recipe names",
        "if possible": ", ".join(names[None]) or "nothing more",
        "time": f"roughly {max(1, int(hours * 0.8))} to {max(2, math.ceil(hours * 1.5))} hours from nothing, "
        f"with {jobs} jobs on a server's cores",
        "disk": f"{recipe.build.disk_gb:g} GB in {workdir}",
    }


def torch_name(recipe: Recipe) -> str:
    if recipe.with_version:
        return f"torch <the version that the source declares; this plan is that of {recipe.torch}>"
    return f"torch {recipe.wheel_version}"


def core_minutes(recipe: Recipe) -> float:
    switches = _switches(recipe)
    attention = sum(minutes for name, minutes in ATTENTION_MINUTES.items() if switches[name] is not False)
    minutes = CXX_MINUTES["clang" if "clang" in recipe.toolchain.cxx else "other"]
    minutes += (CUDA_MINUTES + attention) * len(recipe.cuda.architectures)
    minutes += ONEDNN_MINUTES * (switches["USE_MKLDNN"] is not False) + EXTRA_MINUTES * len(recipe.extras)
    return minutes * (1 if recipe.build.optimize else UNOPTIMISED)


def _switches(recipe: Recipe) -> dict[str, bool | None]:
    """Return each feature's setting, or None where the recipe leaves it to PyTorch's CMake."""
    given = settings_of(recipe)
    if is_false(given.get("USE_DISTRIBUTED", "1")):
        given.update(USE_NCCL="0", USE_GLOO="0")
    return {name: not is_false(given[name]) if name in given else None for name in FEATURES}
