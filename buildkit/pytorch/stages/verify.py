"""Stage `verify`: the smoke test on the finished wheels, in a clean environment."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from buildkit.engine.environment import WHOLE, Installer, is_whole, seal
from buildkit.engine.runner import Inputs, Stage
from buildkit.errors import NotReady
from buildkit.host.driver import Driver, survey_driver, this_platform
from buildkit.host.machine import Machine
from buildkit.machine.container import Container
from buildkit.machine.gpu import gpu_obstacle
from buildkit.machine.host import open_host
from buildkit.system import marks
from buildkit.verify import Result, verify_wheel
from buildkit.wheel.rewrite import dependencies_of
from buildkit.workdir.results import Packaged

_ON_HOST = "Run `torch-buildkit verify` on the wheels outside the container."


@dataclass
class TryWheels(Stage[Result]):
    #: PyTorch's, and then each extra's. They lie in `out`.
    wheels: Sequence[Packaged]
    out: Path
    machine: Machine
    driver: Driver
    installer: Installer
    require_gpu: bool

    name, result = "verify", Result

    def inputs(self) -> Inputs:
        torch, *extras = (wheel.sha256 for wheel in self.wheels)
        return {
            "wheel": torch,
            "extras": extras,
            "GPU": self.driver.gpus,
            "user's rights": hasattr(os, "geteuid") and os.geteuid() == 0,
            "image": self.machine.image,
            **self.machine.steering(),
        }

    def why_again(self, last: Result) -> str | None:
        if self.require_gpu:
            return "--require-gpu asks for a new trace"
        may_improve = last.verdict == "broken" or (last.verdict == "unproven" and self.driver.gpus)
        return f"the last verdict was {last.verdict}" if may_improve else None

    def run(self, why: str) -> Result:
        commands = self.installer.commands
        scratch = marks.own(commands.workspace.root / "smoke")
        venv = scratch / "kept"
        for path in set(scratch.iterdir()) - {venv, scratch / marks.MARK}:
            marks.remove(path)
        files = [self.out / wheel.wheel for wheel in self.wheels]
        machine, python = self._place(scratch)
        # pip replaces the wheels each time. Their dependencies take gigabytes, and stay while untouched.
        identity = [
            python,
            self.installer.python.version,
            machine.image,
            machine.path(venv),
            _dependencies(files),
        ]
        marks.remove(marks.own(venv, fresh=not is_whole(venv, identity)) / WHOLE)
        installer = replace(self.installer, commands=replace(commands, machine=machine))
        try:
            with machine.reaching(*files) as (torch, *extras):
                result = verify_wheel(
                    torch,
                    extras=extras,
                    python=python,
                    machine=machine,
                    scratch=scratch,
                    venv=venv,
                    env=installer.packages.pip_env(),
                    always_run=True,
                    reporter=commands.reporter,
                )
        except NotReady as error:
            installer.packages.name_missing(str(error))
            raise
        if result.log and result.verdict != "broken":
            seal(venv, identity)
        return result

    def _place(self, scratch: Path) -> tuple[Machine, str]:
        """Return a machine that has the host's GPUs, if there is one, and the wheel's Python on it."""
        machine, recipe, python = self.machine, self.installer.recipe, self.installer.python
        if not (isinstance(machine, Container) and self.driver.gpus):
            return machine, python.path
        with_gpu = machine.with_gpu(scratch)
        if survey_driver(with_gpu, python.path).gpus:
            return with_gpu, python.path
        note, on_host = (
            self.installer.commands.note,
            shutil.which(f"python{python.version.rpartition('.')[0]}"),
        )
        if on_host and recipe.wheel.portable and this_platform() == (recipe.os, recipe.machine):
            note(f"the GPU cannot enter the container, so the wheels are tried on the host, with {on_host}")
            return open_host(recipe), on_host
        obstacle = gpu_obstacle(machine.engine) or [with_gpu.run(["true"]).tail(2), _ON_HOST]
        note(" ".join(["the GPU cannot enter the container.", *obstacle]))
        return machine, python.path


def _dependencies(wheels: Sequence[Path]) -> object:
    """Return each project with what it requires, apart from the others."""
    return {
        wheel.name.partition("-")[0]: [
            line for line in dependencies_of(wheel) if not line.startswith("torch==")
        ]
        for wheel in wheels
    }
