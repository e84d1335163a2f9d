"""Can this host hold the build: platform, folders, disk, memory, and programs outside the container."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from buildkit.doctor.report import Report
from buildkit.host.driver import this_platform
from buildkit.host.resources import GB, measure
from buildkit.machine.cluster import Cluster
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import Folders
from buildkit.machine.images import toolchain_image
from buildkit.machine.mirrors import debian_mirror
from buildkit.recipe import Recipe
from buildkit.recipe.model import DebianSource, GitSource
from buildkit.system.files import read_if_there

#: Room to make a toolchain image, for ccache, and for a build that has already begun to go on.
IMAGE_GB, CACHE_GB, RESUME_GB = 12, 5, 1
LONGEST_ON_WINDOWS = 30
BINFMT, BINFMT_SETTINGS = Path("/proc/sys/fs/binfmt_misc"), Path("/usr/lib/binfmt.d")


def check_platform(report: Report, recipe: Recipe, container: bool) -> None:
    system, machine = this_platform()
    evidence = f"{recipe.name} builds for {recipe.os} {recipe.machine}; this is {system} {machine}."
    if recipe.os != system and not (container and recipe.os == "linux"):
        fix = "Add --container." if recipe.os == "linux" else f"Run the build on {recipe.os}."
    elif recipe.machine != machine and not container:
        fix = f"Run the build on {recipe.machine}, or add --container to build it here."
    elif recipe.machine != machine and system == "linux" and (lack := _no_emulator(recipe.machine)):
        evidence, fix = f"{evidence} {lack[0]}", lack[1]
    else:
        return
    report.problem("wrong-platform", evidence, fix)


def _no_emulator(machine: str) -> tuple[str, str] | None:
    """What is wrong, and the command that mends it. Without the flag F, qemu is sought in the image."""
    entry = read_if_there(BINFMT / f"qemu-{machine}")
    if entry.startswith("enabled") and re.search(r"(?m)^flags: .*F", entry):
        return None
    settings = BINFMT_SETTINGS / f"qemu-{machine}.conf"
    if not settings.exists():
        return (
            "The emulator is not installed.",
            "Install it: sudo apt-get install qemu-user-static binfmt-support",
        )
    steps = [] if (BINFMT / "register").exists() else [f"mount -t binfmt_misc none {BINFMT}"]
    steps += [f"echo -1 > {BINFMT}/qemu-{machine}"] if entry else []
    steps.append(f"cat {settings} > {BINFMT}/register")
    return "The kernel does not use the emulator.", f"Register it: sudo sh -c '{' && '.join(steps)}'"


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
    if recipe.os == "windows" == this_platform()[0] and len(str(workspace.root)) > LONGEST_ON_WINDOWS:
        evidence = (
            f"Under {workspace.root}, some of PyTorch's paths would pass the 260 characters that MSVC takes."
        )
        report.problem(
            "windows-path-too-long", evidence, r"Name a short folder, such as --workdir C:\tb\work"
        )
    begun = workspace.source.exists()
    needed = min(RESUME_GB, recipe.build.disk_gb) if begun else recipe.build.disk_gb
    _check_disk(report, "work disk", workspace.root, needed, "name a larger disk with --workdir")
    for_cache = min(CACHE_GB, recipe.build.disk_gb)
    _check_disk(
        report, "cache disk", workspace.cache.root, for_cache, "set TORCH_BUILDKIT_CACHE", stops=False
    )
    if isinstance(recipe.source, DebianSource) and not begun and not offline:
        with report.collecting():
            debian_mirror(recipe)
    if (recipe.patches or isinstance(recipe.source, GitSource)) and not shutil.which("git"):
        install = "winget install Git.Git" if this_platform()[0] == "windows" else "sudo apt-get install git"
        report.problem("missing-program", "git is not on PATH.", f"Install it: {install}")
    resources, per_job = measure(), recipe.build.memory_per_job_gb
    jobs = resources.jobs(per_job)
    memory = f"{resources.memory / GB:.1f} GB free"
    memory += f" and {resources.swap / GB:.1f} GB of swap" if this_platform()[0] == "linux" else ""
    report.seen["memory"] = f"{memory}; {jobs} jobs on {resources.cores} cores"
    if (resources.memory + resources.swap) / GB < 2 * per_job and recipe.os == "linux":
        report.advise(
            "low-memory",
            f"There are {memory}; the largest units need about {2 * per_job:g} GB.",
            "Add swap, on an SSD if there is one: sudo fallocate -l 16G /swapfile && sudo chmod 600 /swapfile"
            " && sudo mkswap /swapfile && sudo swapon /swapfile",
        )


def check_engine(report: Report, recipe: Recipe, *, offline: bool = False) -> None:
    image = toolchain_image(recipe)
    for path in recipe.container.host_paths if recipe.container else ():
        if "*" not in path and not Path(path).exists():
            fix = "Build where that is installed, or use a base image with it and empty container.host_paths."
            report.problem(
                "host-path-missing", f"The image borrows {path} from this host, which lacks it.", fix
            )
    engine = find_engine()
    report.seen["engine"] = engine.name
    if engine.copies:
        report.advise(
            "slow-container-storage",
            f"{engine.name} stores images with vfs, so each step first copies the whole image.",
            "Select its overlay driver. For Podman on Debian: sudo apt-get install containers-storage, "
            "then `podman system reset`, which deletes all your images and containers.",
        )
    if not engine.image_id(image.tag):
        if not (image.base or offline or engine.image_id(image.base_tag)):
            with report.collecting():
                debian_mirror(recipe)
            if not shutil.which("mmdebstrap"):
                report.problem(
                    "missing-program", "mmdebstrap is not on PATH.", "sudo apt-get install mmdebstrap"
                )
        temp = Path(tempfile.gettempdir())
        _check_disk(report, "temp disk", temp, 1, "point TMPDIR at a larger disk")
        store = Path(engine.store)
        if store.is_absolute():
            _check_disk(report, "image disk", store, min(IMAGE_GB, recipe.build.disk_gb), "remove images")


def check_cluster(report: Report, recipe: Recipe, cluster: Cluster) -> None:
    """Only advice: without its cluster, a build compiles here."""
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


def _check_disk(
    report: Report, topic: str, path: Path, needed_gb: float, other_way: str, stops: bool = True
) -> None:
    for folder in (path, *path.parents):
        try:
            free = shutil.disk_usage(folder).free / GB
        except OSError:
            continue
        report.seen[topic] = f"{free:.0f} GB free at {path}"
        if free < needed_gb:
            evidence = f"{path} has {free:.1f} GB free, and the build needs {needed_gb:g} GB there."
            add = report.problem if stops else report.advise
            add("disk-full", evidence, f"Free some space, or {other_way}.")
        return
