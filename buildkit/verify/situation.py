"""What a target's files and its interpreter tell the adviser."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Sequence

from buildkit.diagnosis import Platform, Situation
from buildkit.host.driver import this_platform
from buildkit.verify.locate import HOST, Install
from buildkit.verify.smoke import Interpreter
from buildkit.wheel.facts import WheelFacts
from buildkit.wheel.index import parse_platform

SYSTEMS: dict[str, Platform] = {"linux": "linux", "windows": "windows", "macos": "macos"}
#: In a wheel's name, an extension module's or a folder's.
_PYTHON = re.compile(r"(?:-cp|\.cp(?:ython-)?|[/\\]python)(3)\.?(\d{1,2})(?!\d)", re.I)


def situation_of(facts: WheelFacts, name: str, target: Sequence[str] | None = None) -> Situation:
    """`name` shows the target's Python, as a wheel's name does. `target` is its flags for `retrofit`."""
    python = _PYTHON.search(name) or _PYTHON.search(facts.library)
    situation = Situation(
        platform=SYSTEMS[facts.linkage.system],
        machine=facts.linkage.machine,
        torch=facts.version,
        cuda=facts.cuda and ".".join(facts.cuda.split(".")[:2]),
        python=python and f"{python[1]}.{python[2]}",
        environment="system" if re.search(r"/usr/lib(64)?/", facts.library) else None,
        target=target,
    )
    if situation.platform == "linux" and re.search(r"\+nv2\d", facts.version):
        situation = replace(situation, platform="jetson")
    return situation.on_this_machine() if situation.machine == "aarch64" else situation


def situation_of_install(install: Install, facts: WheelFacts) -> Situation:
    """Add the kind of environment, and the interpreter that an install's pip commands should use."""
    files, prefix = install.files, install.prefix
    flags = ["--env", install.name] if files is HOST else None
    situation = situation_of(facts, wheel_name(install) or str(install.package), flags)
    if prefix and "conda-meta" in files.entries(prefix):
        by_conda = files.glob(prefix, "conda-meta/pytorch-[0-9]*.json")
        situation = replace(situation, environment="conda", conda_prefix=str(prefix) if by_conda else None)
    if install.python:
        return running_on(situation, install.python, installed=True)
    here = (situation.system, situation.machine) == this_platform()
    return replace(situation, interpreter=install.command) if here else situation


def running_on(situation: Situation, python: Interpreter, *, installed: bool) -> Situation:
    """Add the machine on which the target runs. An install's pip commands then use its own Python."""
    if parse_platform(python.platform) != (situation.system, situation.machine):
        return situation
    conda = any("conda" in entry or "miniforge" in entry for entry in python.path)
    return replace(
        situation,
        platform="jetson" if python.jetson else "wsl" if python.wsl else situation.platform,
        python=situation.python or "{}.{}".format(*python.version),
        capability=python.capability or situation.capability,
        driver=python.driver_cuda,
        environment="conda" if conda else situation.environment,
        interpreter=python.command if installed else None,
    )


def wheel_name(install: Install) -> str | None:
    """Name a wheel for the Python that an install was built for, going by its extension module."""
    for module in install.files.entries(install.package):
        if found := re.match(r"_C\.cp(?:ython-)?(\d+)([mt]?)-", module):
            return f"torch-0-cp{found[1]}-cp{found[1]}{found[2]}-any.whl"
    return None
