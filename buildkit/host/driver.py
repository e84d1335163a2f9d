"""This host's platform, NVIDIA driver and GPUs, and the way to run a standalone script on any machine."""

from __future__ import annotations

import json
import os
import platform
import sys
from dataclasses import dataclass
from typing import Any

from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.system.files import STANDALONE

SCRIPT_SECONDS = 1800  # Under emulation, on a busy machine.
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Driver:
    """`version` is the newest CUDA that it runs, as in 12040; `gpus` holds names and compute capabilities."""

    version: int | None
    status: int | None
    gpus: tuple[tuple[str, str], ...]


def machine_type(name: str) -> str:
    """A system's name for its processor, as recipes spell it."""
    return _MACHINES.get(name.lower(), name.lower())


def this_platform() -> tuple[str, str]:
    return platform.system().lower(), machine_type(platform.machine())


def survey_driver(machine: Machine | None = None, python: str = sys.executable) -> Driver:
    """The NVIDIA driver and the GPUs, by default the host's. One that crashes or hangs counts as none."""
    try:
        seen = run_script(machine or Machine(), python, "survey")
    except NotReady:
        return Driver(None, None, ())
    return Driver(seen["version"], seen["status"], tuple(map(tuple, seen["gpus"])))


def run_script(machine: Machine, python: str, name: str, request: object = None, **env: str) -> Any:
    """Give a standalone script a request, and return the JSON that it prints as its last line."""
    # The current folder leaves the import path: it may hold anything, such as PyTorch's own `types.py`.
    script = "import sys; sys.path[:] = filter(None, sys.path)\n"
    script += (STANDALONE / f"{name}.py").read_text(encoding="utf-8")
    argv = [os.path.expanduser(python), "-c", script, *([json.dumps(request)] if request else [])]
    result = machine.run(argv, env=env, timeout=SCRIPT_SECONDS, capture_stdout=True)
    _, marker, answer = result.stdout.rpartition(f"{name}: ")
    if result.code or not marker:
        raise NotReady(f"{python} did not run:\n{result.tail()}")
    return json.loads(answer.splitlines()[0])
