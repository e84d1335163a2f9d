"""Stage `verify`: the smoke test on the finished wheels, in a clean environment."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from buildkit.engine.environment import WHOLE, Installer, is_whole, seal
from buildkit.engine.runner import Inputs, Stage
from buildkit.errors import NotReady
from buildkit.host.driver import Driver, survey_driver
from buildkit.host.machine import Machine
from buildkit.system import marks
from buildkit.verify import Result, verify_wheel
from buildkit.wheel.rewrite import dependencies_of
from buildkit.workdir.results import Packaged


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
        scratch, venv = commands.workspace.root / "smoke", commands.workspace.root / "smoke-venv"
        files = [self.out / wheel.wheel for wheel in self.wheels]
        marks.own(scratch, fresh=True)
        # pip replaces the wheels each time. Their dependencies take gigabytes, and stay while untouched.
        identity = self._dependencies(files)
        marks.remove(marks.own(venv, fresh=not is_whole(venv, identity)) / WHOLE)
        try:
            with self.machine.reaching(*files) as (torch, *extras):
                result = verify_wheel(
                    torch,
                    extras=extras,
                    python=self.installer.python.path,
                    machine=self._with_gpu(scratch),
                    scratch=scratch,
                    venv=venv,
                    env=self.installer.pip_env(),
                    always_run=True,
                    reporter=commands.reporter,
                )
        except NotReady as error:
            self.installer.name_missing_package(str(error))
            raise
        if result.log and result.verdict != "broken":
            seal(venv, identity)
        return result

    def _dependencies(self, files: Sequence[Path]) -> object:
        """Return what decides the clean environment, apart from the wheels' own files."""
        lines = [line for file in files for line in dependencies_of(file) if not line.startswith("torch==")]
        projects = [file.name.partition("-")[0] for file in files]
        python, place = self.installer.python, self.installer.commands.python
        return [python.path, python.version, place, self.machine.image, projects, lines]

    def _with_gpu(self, scratch: Path) -> Machine:
        """Return the machine with the host's GPUs, if the driver answers inside it."""
        if not self.machine.image or not self.driver.gpus:
            return self.machine
        with_gpu = self.machine.with_gpu(scratch)
        if survey_driver(with_gpu, self.installer.python.path).gpus:
            return with_gpu
        why = with_gpu.run(["true"]).tail(2)
        self.installer.commands.note(
            f"the GPU cannot enter the container; install NVIDIA's container toolkit\n{why}".rstrip()
        )
        return self.machine
