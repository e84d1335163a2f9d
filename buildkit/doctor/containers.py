"""Can this host run the recipe's container: the engine, its store, the emulator and the GPU."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path

from buildkit.doctor.disks import check_disk
from buildkit.doctor.report import Report
from buildkit.machine.engine import Engine, find_engine
from buildkit.machine.gpu import gpu_obstacle
from buildkit.machine.images import toolchain_image
from buildkit.recipe import Recipe
from buildkit.system.files import read_if_there

IMAGE_GB = 12
BINFMT, BINFMT_SETTINGS = Path("/proc/sys/fs/binfmt_misc"), Path("/usr/lib/binfmt.d")
#: How the kernel shows the end of an ELF header's first bytes, which names the machine type.
_MAGIC = {"aarch64": "b700", "x86_64": "3e00"}


def check_engine(report: Report, recipe: Recipe, *, gpus: bool = False) -> Engine:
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
    if gpus and (obstacle := gpu_obstacle(engine)):
        report.advise("gpu-not-in-container", f"{obstacle[0]} The verdict may stay unproven.", obstacle[1])
    if not engine.image_id(image.tag):
        check_disk(report, "temp disk", Path(tempfile.gettempdir()), 1, "point TMPDIR at a larger disk")
        if Path(engine.store).is_absolute():
            needed = min(IMAGE_GB, recipe.build.disk_gb)
            check_disk(report, "image disk", Path(engine.store), needed, "remove images")
    return engine


def no_emulator(machine: str) -> tuple[str, str] | None:
    """Say why the kernel cannot run another machine's containers, and how to mend that."""
    magic = re.compile(rf"(?m)^magic 7f454c46\w{{28}}{_MAGIC[machine]}")
    # Distributions give the entry different names. Without the flag F, qemu is sought in the image.
    texts = {path: read_if_there(path) for path in BINFMT.glob("*") if path.name != "register"}
    entries = {path: text for path, text in texts.items() if magic.search(text)}
    if any(text.startswith("enabled") and re.search(r"(?m)^flags: .*F", text) for text in entries.values()):
        return None
    settings = BINFMT_SETTINGS / f"qemu-{machine}.conf"
    if not settings.exists():
        fix = "Install it: sudo apt-get install qemu-user-static, or qemu-user-binfmt where that is gone."
        return "The emulator is not installed.", fix
    steps = [] if (BINFMT / "register").exists() else [f"mount -t binfmt_misc none {BINFMT}"]
    steps += [*(f"echo -1 > {path}" for path in entries), f"cat {settings} > {BINFMT}/register"]
    return "The kernel does not use the emulator.", f"Register it: sudo sh -c '{' && '.join(steps)}'"
