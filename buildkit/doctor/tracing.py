"""Can this host trace kernels: driver, GPU and permissions. A build needs none of them, so all is advice."""

from __future__ import annotations

import os
import shutil
import sysconfig
from pathlib import Path

from packaging.version import Version

from buildkit.diagnosis import Platform, Situation, finding
from buildkit.doctor.report import Report
from buildkit.errors import BadInput
from buildkit.host.driver import Driver
from buildkit.host.jetson import find_jetson
from buildkit.recipe import Recipe, limits
from buildkit.system.files import read_if_there
from buildkit.verify import command_as_root, verify_install
from buildkit.verify.situation import SYSTEMS
from buildkit.wheel.facts import NotTorch
from buildkit.wheel.index import parse_platform


def check_tracing(report: Report, recipe: Recipe | None, driver: Driver, root: Path = Path("/")) -> None:
    wsl = "microsoft" in read_if_there(root / "proc/version").lower()
    jetson = find_jetson(root)
    platform: Platform | None = "jetson" if jetson else "wsl" if wsl else None
    if not driver.gpus:
        report.seen["GPU"] = "none; building needs none, and its wheel stays unproven"
        evidence = f"The driver finds no GPU (CUDA status {driver.status})."
        if driver.version is None:
            evidence = "The NVIDIA driver's library does not load."
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            evidence += f" CUDA_VISIBLE_DEVICES is {os.environ['CUDA_VISIBLE_DEVICES']!r}."
        if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
            evidence += " This is a container, which sees a GPU only if it was started with one."
        report.advice.append(finding("no-cuda-device", evidence, platform=platform))
        return
    assert driver.version is not None
    runs = Version(f"{driver.version // 1000}.{driver.version % 1000 // 10}")
    report.seen["GPU"] = ", ".join(f"{name} ({capability})" for name, capability in driver.gpus)
    report.seen["driver"] = f"runs CUDA up to {runs}"
    user = hasattr(os, "geteuid") and os.geteuid() != 0
    if jetson and user:
        values = (
            {} if recipe else {"verify_as_root": command_as_root(env=shutil.which("python") or "python3")}
        )
        evidence = "On Jetson only root may trace."
        report.advice.append(finding("profiling-permission", evidence, platform=platform, values=values))
    elif wsl:
        evidence = "Under WSL2, a setting on the Windows host decides whether kernels can be traced."
        report.advice.append(finding("profiling-permission", evidence, platform=platform, certain=False))
    elif user and "RmProfilingAdminOnly: 1" in read_if_there(root / "proc/driver/nvidia/params"):
        report.seen["permissions"] = "GPU counters are for root only; tracing kernels normally needs none"
    if recipe is None:
        return
    if Version(recipe.cuda.version).major > runs.major:
        evidence = f"The driver runs CUDA up to {runs}, and the wheel needs {recipe.cuda.version}."
        report.advise(
            "driver-too-old", evidence, "Update the NVIDIA driver, or choose a recipe of an older CUDA."
        )
    for name, capability in dict.fromkeys(driver.gpus) if recipe.cuda.architectures else ():
        if not any(_serves(architecture, Version(capability)) for architecture in recipe.cuda.architectures):
            evidence = f"The wheel is for {', '.join(recipe.cuda.architectures)}, and {name} is {capability}."
            report.advise(
                "wheel-lacks-gpu-arch", evidence, f"For this GPU: --set cuda.architectures={capability}"
            )


def check_pytorch(report: Report) -> None:
    """Read the PyTorch of the `python` on PATH. None of its code is run."""
    try:
        result = verify_install(static=True)
    except NotTorch:
        system, machine = parse_platform(sysconfig.get_platform())
        here = Situation(platform=SYSTEMS.get(system or ""), machine=machine).on_this_machine()
        evidence = "`import torch` would fail."
        report.advice.append(finding("torch-not-installed", evidence, situation=here, certain=False))
    except BadInput as error:
        report.seen["PyTorch"] = f"not read: {error}"
    else:
        state = "cannot trace kernels" if result.verdict == "broken" else result.reason
        if result.cupti != "none" and not result.findings:
            state = "has all that tracing needs; `torch-buildkit verify` proves it"
        report.seen["PyTorch"] = f"{result.version} of {result.target}: {state}"
        report.advice += result.findings


def _serves(architecture: str, gpu: Version) -> bool:
    built = limits.capability(architecture)
    return built <= gpu and (built.major == gpu.major or architecture.endswith("+PTX"))
