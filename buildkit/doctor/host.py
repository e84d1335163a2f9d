"""Can this host hold the build: platform, folders, disk, memory, and programs outside the container."""

from __future__ import annotations

import re
import shutil

from buildkit.doctor.containers import no_emulator
from buildkit.doctor.disks import check_disk
from buildkit.doctor.report import Report
from buildkit.host.driver import this_platform
from buildkit.host.resources import GB, Resources
from buildkit.machine.cluster import Cluster
from buildkit.machine.folders import Folders
from buildkit.machine.mirrors import NO_MIRROR, known_mirror
from buildkit.machine.systems import this_system
from buildkit.recipe import Recipe
from buildkit.recipe.forms import FALSE, TRUE
from buildkit.recipe.limits import reaches
from buildkit.recipe.model import DebianSource, GitSource

#: Room for ccache, and for a build that has already begun to go on.
CACHE_GB, RESUME_GB = 5, 1


def check_platform(report: Report, recipe: Recipe, container: bool) -> None:
    system, machine = this_platform()
    evidence = f"{recipe.name} builds for {recipe.os} {recipe.machine}; this is {system} {machine}."
    if recipe.os != system and not (container and recipe.os == "linux"):
        fix = "Add --container." if recipe.os == "linux" else f"Run the build on {recipe.os}."
    elif recipe.machine != machine and not container:
        fix = f"Run the build on {recipe.machine}, or add --container to build it here."
    elif recipe.machine != machine and system == "linux" and (lack := no_emulator(recipe.machine)):
        evidence, fix = f"{evidence} {lack[0]}", lack[1]
    else:
        return
    report.problem("wrong-platform", evidence, fix)


def check_host(
    report: Report, recipe: Recipe, workspace: Folders, container: bool, *, offline: bool = False
) -> None:
    # A colon ends a mount's path. PyTorch's CMake files put paths into shell commands without quotes.
    unusable = r"(?<!^[A-Za-z]):" if container else r"""[\s"'`;$#&|<>()\[\]*?,]"""
    for path, flag in ((workspace.root, "--workdir"), (workspace.cache.root, "TORCH_BUILDKIT_CACHE")):
        found = re.search(unusable, str(path)) if container or flag == "--workdir" else None
        if found:
            user = "a container mount" if container else "PyTorch's build"
            evidence = f"{path} holds {found.group()!r}, which {user} cannot take."
            report.problem("unusable-path", evidence, f"Name a plainer folder with {flag}.")
    if not container:
        report.add(this_system().path_problems(workspace.root, recipe.torch))
    begun = workspace.source.exists()
    needed = min(RESUME_GB, recipe.build.disk_gb) if begun else recipe.build.disk_gb
    check_disk(report, "work disk", workspace.root, needed, "name a larger disk with --workdir")
    for_cache = min(CACHE_GB, recipe.build.disk_gb)
    check_disk(report, "cache disk", workspace.cache.root, for_cache, "set TORCH_BUILDKIT_CACHE", stops=False)
    if isinstance(recipe.source, DebianSource) and not (
        begun or offline or container or known_mirror(recipe)
    ):
        report.add([NO_MIRROR])
    if (recipe.patches or isinstance(recipe.source, GitSource)) and not shutil.which("git"):
        report.problem("missing-program", "git is not on PATH.", f"Install it: {this_system().INSTALL_GIT}")
    if not container and recipe.container and recipe.container.commands:
        evidence = f"This host lacks whatever the `container.commands` of {recipe.name} add to its image."
        fix = "Add --container, or run those commands here. `recipes` with this recipe's name prints them."
        report.advise("missing-library", evidence, fix)
    if offline and _clones_nccl(recipe) and not (workspace.source / "third_party/nccl").is_dir():
        evidence = f"PyTorch {recipe.torch} would clone NCCL during configure, which --offline forbids."
        fix = "Take it from pip with cuda.nccl, and fetch again; or add --set env.USE_NCCL=0."
        report.problem("not-fetched", evidence, fix)


def _clones_nccl(recipe: Recipe) -> bool:
    off = any(recipe.env.get(name, "").lower() in FALSE for name in ("USE_NCCL", "USE_DISTRIBUTED"))
    elsewhere = recipe.cuda.nccl or recipe.env.get("USE_SYSTEM_NCCL", "").lower() in TRUE
    upstream = isinstance(recipe.source, GitSource) and reaches(recipe.torch, "cloning_nccl")
    return upstream and not off and not elsewhere


def check_memory(report: Report, recipe: Recipe, resources: Resources) -> None:
    per_job, linux = recipe.build.memory_per_job_gb, this_platform()[0] == "linux"
    memory = f"{resources.memory / GB:.1f} GB free" + (
        f" and {resources.swap / GB:.1f} GB of swap" if linux else ""
    )
    report.seen["memory"] = f"{memory}; {resources.jobs(per_job)} jobs on {resources.cores} cores"
    if (resources.memory + resources.swap) / GB < 2 * per_job and recipe.os == "linux":
        report.advise(
            "low-memory",
            f"There are {memory}; the largest units need about {2 * per_job:g} GB.",
            "Add swap, on an SSD if there is one: sudo fallocate -l 16G /swapfile && sudo chmod 600 /swapfile"
            " && sudo mkswap /swapfile && sudo swapon /swapfile"
            if linux
            else "Give the engine's virtual machine more, as with `podman machine set --memory 16384`.",
        )


def check_cluster(report: Report, recipe: Recipe, cluster: Cluster) -> None:
    """Point out a cluster that is down. That is only advice, as the build then compiles here."""
    if cluster.workers:
        report.seen["cluster"] = (
            f"{cluster.workers} workers with {cluster.cores} cores at {cluster.scheduler}"
        )
    else:
        state = "has no worker" if cluster.answers else "does not answer"
        report.advise(
            "cluster-down",
            f"The scheduler at {cluster.scheduler} {state}, so everything compiles on this machine.",
            f"Start it as docs/performance.md shows, or correct scheduler_url in {recipe.build.sccache}.",
        )
