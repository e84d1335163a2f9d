"""Run the probe in a target's Python, and gather what it leaves. Nothing is judged here."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.standalone import probe
from buildkit.system import files, marks, process
from buildkit.system.redaction import hide

DESCRIBE_SECONDS = 120
PROBE_SECONDS = 600  # A first CUDA call on a Jetson, or one that compiles PTX, takes minutes.
MANYLINUX_PIP = "pip>=20.3,<22"  # Knows every manylinux tag, and still runs on Python 3.6.


@dataclass(frozen=True)
class Interpreter:
    """An interpreter and its machine, as it describes itself."""

    command: str
    version: Sequence[int]
    platform: str
    free_threaded: bool
    glibc: str
    jetson: bool
    wsl: bool
    torch: str | None
    path: Sequence[str]
    gpus: int
    driver_error: str | None  # Set when there is a driver, and it offers no GPU.
    driver_cuda: str | None  # The newest major version of CUDA that the driver runs.
    capability: str | None


@dataclass(frozen=True)
class SmokeRun:
    """What a probe run left. `step` is the one under way when the process died."""

    folder: Path
    ended: process.Completed
    step: str | None = None
    gpu: str | None = None
    errors: Mapping[str, str] = field(default_factory=dict)
    traces: Mapping[str, str] = field(default_factory=dict)
    loaded: Sequence[str] = ()
    extras: Mapping[str, str | None] = field(default_factory=dict)  # The version of each that was tried.
    other_torch: str | None = None  # What was loaded in place of the target.


def describe(python: str, machine: Machine, folder: Path, env: Mapping[str, str]) -> Interpreter:
    ended, report = _probe([python], ["machine"], machine, folder, env, DESCRIBE_SECONDS)
    marks.remove(folder)
    if not report:
        raise NotReady(
            f"{python} does not work as Python 3.6 or newer. Name another.\n{ended.tail()}".strip()
        )
    return Interpreter(python, **report)


def run(
    python: Sequence[str],
    machine: Machine,
    folder: Path,
    env: Mapping[str, str],
    *,
    within: Path,
    sites: Sequence[Path] = (),
    extras: Sequence[str] = (),
) -> SmokeRun:
    """Run the smoke test on the torch under `within`. `folder` is made afresh, and keeps what it leaves."""
    mode = ["trace", f"--within={machine.path(within)}", *(f"--extra={name}" for name in extras)]
    mode += [f"--site={machine.path(site)}" for site in sites]
    ended, report = _probe(python, mode, machine, folder, env, PROBE_SECONDS)
    files.write_text(folder / "output.log", hide(ended.output) + "\n")
    return SmokeRun(folder, ended, **report)


def _probe(
    python: Sequence[str],
    mode: Sequence[str],
    machine: Machine,
    folder: Path,
    env: Mapping[str, str],
    seconds: float,
) -> tuple[process.Completed, dict[str, Any]]:
    """Run a copy of the probe, which a container can see and which has nothing beside it to import."""
    marks.own(folder, fresh=True)
    script = Path(shutil.copyfile(files.STANDALONE / "probe.py", folder / "probe.py"))
    argv = [*python, machine.path(script), mode[0], machine.path(folder), *mode[1:]]
    ended = machine.run(argv, cwd=folder, env=env, timeout=seconds)
    report = folder / probe.REPORT
    return ended, json.loads(report.read_text()) if report.is_file() else {}
