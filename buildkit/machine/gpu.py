"""Passing the host's GPUs into a container, with NVIDIA's container toolkit or without it."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from packaging.version import Version

from buildkit.host.driver import this_platform
from buildkit.host.jetson import find_jetson
from buildkit.machine.engine import Engine
from buildkit.system import process

#: The first Podman that reads the toolkit's CDI files, and the first that takes all that is now in them.
CDI_FROM, NEW_CDI_FROM = Version("4.1"), Version("5.1")
ROOT = Path("/")
#: In ldconfig's list: the parts of the driver that CUDA and CUPTI load.
_DRIVER = re.compile(
    r"(?m)^\s*((?:libcuda|libnvidia-(?:ml|ptxjitcompiler|nvvm\w*|gpucomp))\.so\.\S+) \(.*64.*\) => (/.*)$"
)
_ON_HOST = "run `torch-buildkit verify` on the wheels outside the container"


def gpu_options(engine: Engine) -> list[str]:
    """Return the options of `run` that give a container the GPUs, and the right to trace them."""
    user = ["--user", engine.user] if engine.user else []
    if find_jetson():  # Only root may trace there, and only the groups `video` and `debug` may open the GPU.
        groups = ["--group-add", "keep-groups"] if os.geteuid() else []
        gpu = (
            ["--device", "nvidia.com/gpu=all", *groups]
            if engine.name == "podman"
            else ["--runtime", "nvidia"]
        )
        return [*gpu, "--cap-add", "SYS_ADMIN"]
    toolkit = ["--device", "nvidia.com/gpu=all"] if engine.name == "podman" else ["--gpus", "all"]
    return [*user, *(toolkit if _toolkit_works(engine) else _driver_mounts() or toolkit)]


def gpu_obstacle(engine: Engine) -> tuple[str, str] | None:
    """Return what may keep the GPUs out of a container, and the next step."""
    jetson = find_jetson()
    if engine.name == "podman" and jetson and os.geteuid() and "crun" not in engine.command:
        return (
            "Only crun keeps the groups that may open a Jetson's GPU.",
            "sudo apt-get install crun, or use Docker.",
        )
    if _toolkit_works(engine) or (not jetson and _driver_mounts()):
        return None
    if engine.name != "podman":
        return "Docker has no NVIDIA container toolkit.", f"Install that, or {_ON_HOST}."
    if engine.version() < CDI_FROM:
        return f"Podman {engine.version()} cannot pass this GPU on.", f"Use Docker, or {_ON_HOST}."
    flag = " --feature-flag no-additional-gids-for-device-nodes" if engine.version() < NEW_CDI_FROM else ""
    return (
        f"Podman {engine.version()} needs a CDI file that it can read to pass this GPU on.",
        f"Use Docker, or {_ON_HOST}, or write one with NVIDIA's container toolkit:\n"
        f"  sudo nvidia-ctk cdi generate{flag} --output /etc/cdi/nvidia.yaml",
    )


def _toolkit_works(engine: Engine) -> bool:
    if engine.name != "podman":
        return bool(shutil.which("nvidia-container-runtime-hook"))
    described = any(ROOT.glob("etc/cdi/nvidia*")) or any(ROOT.glob("var/run/cdi/nvidia*"))
    return described and engine.version() >= NEW_CDI_FROM


def _driver_mounts() -> list[str]:
    """Return options that mount the driver's devices and libraries, which is all that the toolkit does."""
    devices = [path for path in sorted(ROOT.glob("dev/nvidia*")) if not path.is_dir()]
    ldconfig = shutil.which("ldconfig", path=os.pathsep.join([os.environ.get("PATH", ""), "/sbin"]))
    if not devices or not ldconfig:
        return []
    libraries = dict(reversed(_DRIVER.findall(process.run([ldconfig, "-p"], capture_stdout=True).stdout)))
    folder = f"/usr/lib/{this_platform()[1]}-linux-gnu"
    options = [f"--device={device}" for device in devices]
    options += [f"--volume={os.path.realpath(path)}:{folder}/{name}:ro" for name, path in libraries.items()]
    return options if "libcuda.so.1" in libraries else []
