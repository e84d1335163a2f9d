"""The steps for one target: read it, decide whether it can run here, run it, have it judged."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from packaging.version import Version

from buildkit.diagnosis import Situation, finding
from buildkit.errors import BadInput, NotReady
from buildkit.events import Reporter
from buildkit.host.driver import this_platform
from buildkit.host.machine import Machine
from buildkit.system import files
from buildkit.system.redaction import hide
from buildkit.verify import smoke
from buildkit.verify.extras import installed_for, project_of, read_pin
from buildkit.verify.root import command_as_root
from buildkit.verify.situation import running_on, situation_of
from buildkit.verify.targets import Wheel, find_interpreter
from buildkit.verify.verdict import (
    OTHER_GPUS,
    Result,
    judge_facts,
    judge_run,
    not_run,
    why_incompatible,
    without_gpu,
)
from buildkit.wheel.facts import NotTorch, WheelFacts
from buildkit.wheel.install import find_package, read_install
from buildkit.wheel.retrofitted import can_retrofit, with_companion


class Check:
    """The settings and the scratch space of one call. Only traces outlive it."""

    def __init__(
        self,
        *,
        static: bool = False,
        always_run: bool = False,
        reporter: Reporter,
        machine: Machine | None = None,
        scratch: Path | None = None,
        env: Mapping[str, str] | None = None,
        extra_site: Path | None = None,
        venv: Path | None = None,
    ) -> None:
        """`extra_site` holds packages to treat as installed beside the target."""
        self.venv = venv
        self.extra_sites = [extra_site] if extra_site else []
        self.static, self.always_run, self.reporter = static, always_run, reporter
        self.machine, self.env = machine or Machine(), env or {}
        self.scratch = scratch.absolute() if scratch else None
        self._pythons: dict[str, smoke.Interpreter] = {}

    def __enter__(self) -> Check:
        if self.scratch:
            self.temporary = self.scratch / "clean-install"
        else:
            self.temporary = Path(tempfile.mkdtemp(prefix="torch-buildkit-"))
        return self

    def __exit__(self, *_: object) -> None:
        files.remove_tree(self.temporary)

    def read(self, wheel: Wheel, reporter: Reporter) -> WheelFacts:
        return wheel.facts(self._downloads(wheel), reporter)

    def read_pin(self, extra: Wheel) -> Version | None:
        return extra.read(read_pin, self._downloads(extra), self.reporter)

    def wheel(self, wheel: Wheel, facts: WheelFacts, command: str, extras: Sequence[Wheel] = ()) -> Result:
        try:
            return self._wheel(wheel, facts, command, extras)
        finally:
            files.remove_tree(self._downloads(wheel))

    def _wheel(self, wheel: Wheel, facts: WheelFacts, command: str, extras: Sequence[Wheel]) -> Result:
        offered = isinstance(wheel.source, Path) and can_retrofit(facts)
        situation = situation_of(facts, wheel.name, ["--wheel", str(wheel.source)] if offered else None)
        result = judge_facts(wheel.name, facts, situation)
        if (result.verdict == "broken" and not facts.companion) or not self._worth_running(result):
            return result
        python = self.describe(command)
        situation = running_on(situation, python, installed=False)
        if skipped := self._skipped(result, facts, python, situation, wheel.name):
            return skipped
        self.reporter.note(f"Installing {wheel.name} and its dependencies in a clean environment")
        wheels, venv = [wheel, *extras], self.venv or self.temporary / "venv"
        if not self.venv:
            files.remove_tree(venv)
        paths = [each.file(self._downloads(each), self.reporter) for each in wheels]
        inner = smoke.install(paths, python, self.machine, venv, self.env)
        self.reporter.note("Running the smoke test")
        kept = self._kept(wheel.name, str(wheel.source))
        run = smoke.run(
            [inner, "-I"],
            self.machine,
            kept,
            self.env,
            within=venv,
            sites=self.extra_sites,
            extras=[project_of(extra) for extra in extras],
        )
        named = [each.source if isinstance(each.source, Path) else hide(each.source) for each in wheels]
        return self._judged(result, facts, python, run, situation, command_as_root(named, python=command))

    def locate(self, env: str | None) -> tuple[str | None, Path, WheelFacts]:
        """An install's interpreter if it has one, its torch folder, and the facts of torch alone."""
        command = find_interpreter(env)
        target = env or command or ""
        package = find_package(Path(os.path.expanduser(env))) if env else None
        search: list[Path] = []
        if command and not (package and self.static):
            try:
                python = self.describe(command)
            except NotReady as error:
                if not package:
                    raise BadInput(str(error)) from None
            else:
                package = package or (Path(python.torch) if python.torch else None)
                search = [Path(entry) for entry in python.path]
        if package is None or not (package / "version.py").is_file():
            raise NotTorch(f"{target} has no PyTorch. Name another with --env, or a wheel with --wheel.")
        try:
            return command, package, read_install(package, search)
        except (BadInput, OSError) as error:
            raise BadInput(f"{package}: {error}") from None

    def situation(self, env: str | None, command: str | None, package: Path, facts: WheelFacts) -> Situation:
        """What the adviser should know of an install that `locate` found."""
        flags = (["--env", env] if env else []) if can_retrofit(facts) else None
        situation = situation_of(facts, _wheel_name(package) or str(package), flags)
        python = self._pythons.get(command or "")
        if python:
            return running_on(situation, python, installed=True)
        here = (situation.system, situation.machine) == this_platform()
        return replace(situation, interpreter=command) if here else situation

    def install(self, env: str | None) -> Result:
        command, package, facts = self.locate(env)
        known = self._pythons.get(command or "")
        sites = [*self.extra_sites, package.absolute().parent, *map(Path, known.path if known else ())]
        facts = with_companion(facts, sites)
        situation = self.situation(env, command, package, facts)
        result = judge_facts(env or command or "", facts, situation)
        if not self._worth_running(result):
            return result
        try:
            python = self.describe(command or shutil.which("python") or sys.executable)
        except NotReady:  # An environment copied from another machine.
            if self.always_run:
                raise
            return not_run(result, "its Python does not run on this machine")
        if skipped := self._skipped(result, facts, python, situation, _wheel_name(package)):
            return skipped
        self.reporter.note(f"Running the smoke test with {python.command}")
        ahead = [] if python.torch == str(package.absolute()) else [package.absolute().parent]
        kept = self._kept(f"torch-{facts.version}", str(package.absolute()))
        run = smoke.run(
            [python.command],
            self.machine,
            kept,
            {},
            within=package.absolute(),
            sites=[*self.extra_sites, *ahead],
            extras=installed_for(facts.version, sites),
        )
        return self._judged(result, facts, python, run, situation, command_as_root(env=env or python.command))

    def _judged(
        self,
        result: Result,
        facts: WheelFacts,
        python: smoke.Interpreter,
        run: smoke.SmokeRun,
        situation: Situation,
        as_root: str,
    ) -> Result:
        if not run.other_torch:
            return judge_run(result, facts, python, run, situation, as_root)
        evidence = f"{python.command} loads {run.other_torch} in place of the target's own"
        found = finding("wrong-torch-imported", evidence)
        if self.always_run:
            raise NotReady(f"Cannot run {result.target}: {evidence}.", [found])
        return replace(not_run(result, evidence), findings=(*result.findings, found))

    def _worth_running(self, result: Result) -> bool:
        can_tell = self.always_run or result.accelerator == "cuda"
        return can_tell and not self.static and result.accelerator not in OTHER_GPUS

    def _skipped(
        self,
        result: Result,
        facts: WheelFacts,
        python: smoke.Interpreter,
        situation: Situation,
        name: str | None,
    ) -> Result | None:
        """The final result, if the smoke test cannot run with this Python."""
        if why := why_incompatible(facts, python, name):
            if self.always_run:
                raise NotReady(f"Cannot run {result.target}: {why}.")
            return not_run(result, why)
        return None if python.gpus or self.always_run else without_gpu(result, python, situation)

    def describe(self, command: str) -> smoke.Interpreter:
        if command not in self._pythons:
            self._pythons[command] = smoke.describe(
                command, self.machine, self.temporary / "python", self.env
            )
        return self._pythons[command]

    def _downloads(self, wheel: Wheel) -> Path:
        return self.temporary / str(id(wheel))

    def _kept(self, name: str, source: str) -> Path:
        """Where a target's traces stay, until it is verified again."""
        if self.scratch:
            return self.scratch / "trace"
        name = re.sub(r"[^\w.+-]|\.whl$", "", name)[:100]
        return files.cache_home() / "traces" / f"{name}-{files.digest(source)[:8]}"


def _wheel_name(package: Path) -> str | None:
    """The name of a wheel for the Python that an install was built for, going by its extension module."""
    for module in package.glob("_C.cp*"):
        if found := re.match(r"_C\.cp(?:ython-)?(\d+)([mt]?)-", module.name):
            return f"torch-0-cp{found[1]}-cp{found[1]}{found[2]}-any.whl"
    return None
