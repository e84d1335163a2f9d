"""The order of the steps for one target: judge its files, then run it if that can tell more."""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from buildkit.diagnosis import Situation
from buildkit.errors import BadInput, NotReady
from buildkit.events import SILENT, Reporter
from buildkit.host.driver import this_platform
from buildkit.host.machine import Machine
from buildkit.system import files, marks
from buildkit.system.redaction import hide
from buildkit.verify import smoke
from buildkit.verify.environment import CLEAN_ENV, install_wheels
from buildkit.verify.extras import installed_for, project_of
from buildkit.verify.fit import lacks_code_for, why_incompatible
from buildkit.verify.locate import Install, find_installs
from buildkit.verify.result import CannotRun, Result
from buildkit.verify.root import command_as_root
from buildkit.verify.situation import running_on, situation_of, situation_of_install, wheel_name
from buildkit.verify.targets import Wheel
from buildkit.verify.verdict import OTHER_GPUS, judge_facts, judge_run, not_run, without_gpu
from buildkit.wheel.facts import WheelFacts
from buildkit.wheel.install import read_install
from buildkit.wheel.retrofitted import with_companion


@dataclass
class Check:
    """The settings and the scratch space of one call. Only traces outlive it."""

    static: bool = False
    always_run: bool = False
    reporter: Reporter = SILENT
    machine: Machine = field(default_factory=Machine)
    scratch: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    #: Holds packages to treat as installed beside the target.
    extra_site: Path | None = None
    #: Where wheels are installed, if that environment is to be kept.
    venv: Path | None = None
    #: A wheel may be meant for other GPUs than this machine's, and is then tried on the CPU alone.
    any_gpu: bool = False

    def __enter__(self) -> Check:
        self.scratch = self.scratch and self.scratch.absolute()
        folder = (
            self.scratch / "clean-install" if self.scratch else tempfile.mkdtemp(prefix="torch-buildkit-")
        )
        self.temporary = marks.own(Path(folder), fresh=True)
        self._sites = [self.extra_site] if self.extra_site else []
        self._pythons: dict[str, smoke.Interpreter] = {}
        return self

    def __exit__(self, *_: object) -> None:
        marks.remove(self.temporary)

    def describe(self, command: str) -> smoke.Interpreter:
        if command not in self._pythons:
            self._pythons[command] = smoke.describe(
                command, self.machine, self.temporary / "python", self.env
            )
        return self._pythons[command]

    def downloads(self, wheel: Wheel) -> Path:
        return self.temporary / str(id(wheel))

    def read(self, wheel: Wheel, reporter: Reporter) -> WheelFacts:
        return wheel.facts(self.downloads(wheel), reporter)

    def find_one(self, env: str | None) -> Install:
        first, *others = find_installs(env, self.describe, static=self.static)
        if others:
            names = ", ".join(each.name for each in (first, *others))
            raise BadInput(f"{env} holds several installs of PyTorch. Name one of them: {names}")
        return first

    def read_install(self, install: Install) -> WheelFacts:
        try:
            return read_install(install.files, install.package, install.sys_path)
        except (BadInput, OSError) as error:
            raise BadInput(f"{install.name}: {error}") from None

    def wheel(self, wheel: Wheel, facts: WheelFacts, command: str, extras: Sequence[Wheel] = ()) -> Result:
        """Judge a wheel. For the smoke test, it is installed with the interpreter `command`."""
        flags = ["--wheel", str(wheel.source)] if isinstance(wheel.source, Path) else None
        situation = self._with_gpu(situation_of(facts, wheel.name, flags), facts, command)
        result = judge_facts(wheel.label or wheel.name, facts, situation)
        if (result.verdict == "broken" and not facts.companion) or not self._worth_running(result):
            return result
        with _keeping(result):
            python, env = self.describe(command), {**CLEAN_ENV.get(facts.linkage.machine, {}), **self.env}
            situation = running_on(situation, python, installed=False)
            if self.any_gpu and lacks_code_for(facts.contents, python.capability):
                python, env = replace(python, gpus=0), {**env, "CUDA_VISIBLE_DEVICES": ""}
            if skipped := self._skipped(result, facts, python, situation, wheel.name):
                return skipped
            self.reporter.step(f"Installing {wheel.name} and its dependencies in a clean environment")
            wheels, venv = [wheel, *extras], self.venv or self.temporary / "venv"
            if not self.venv:
                marks.remove(venv)
            paths = [each.file(self.downloads(each), self.reporter) for each in wheels]
            inner = install_wheels(paths, python, self.machine, venv, env)
            self.reporter.step("Running the smoke test")
            kept, names = self._kept(wheel.name, str(wheel.source)), list(map(project_of, extras))
            run = smoke.run(
                [inner, "-I"], self.machine, kept, env, within=venv, sites=self._sites, extras=names
            )
        named = [each.source if isinstance(each.source, Path) else hide(each.source) for each in wheels]
        return self._ran(
            judge_run(result, facts, python, run, situation, command_as_root(named, python=command))
        )

    def install(self, install: Install | str | None) -> Result:
        """Judge an install as it is. Without an interpreter of its own, it is run with that on PATH."""
        install = install if isinstance(install, Install) else self.find_one(install)
        sites = [*self._sites, install.package.parent, *install.sys_path]
        facts = with_companion(self.read_install(install), sites, install.files.local)
        situation = self._with_gpu(situation_of_install(install, facts), facts, sys.executable)
        result = judge_facts(install.name, facts, situation)
        if not self._worth_running(result):
            return result
        if install.found:
            return self._cannot_run(result, "an install that a search finds is only read")
        try:
            python = self.describe(install.command or shutil.which("python") or sys.executable)
        except NotReady:  # An environment copied from another machine.
            return self._cannot_run(result, "its Python does not run on this machine")
        if skipped := self._skipped(result, facts, python, situation, wheel_name(install)):
            return skipped
        self.reporter.step(f"Running the smoke test with {python.command}")
        package = Path(install.package)
        run = smoke.run(
            [python.command],
            self.machine,
            self._kept(f"torch-{facts.version}", str(package)),
            {},
            within=package,
            sites=self._sites if python.torch == str(package) else [*self._sites, package.parent],
            extras=installed_for(facts.version, sites),
        )
        return self._ran(judge_run(result, facts, python, run, situation, command_as_root(env=install.name)))

    def _with_gpu(self, situation: Situation, facts: WheelFacts, command: str) -> Situation:
        """Add this machine's GPU, where the target's code can be compared with it."""
        if situation.capability or not facts.contents.architectures:
            return situation
        with suppress(NotReady):
            if (situation.system, situation.machine) == this_platform():
                return replace(situation, capability=self.describe(command).capability)
        return situation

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
        """Return the final result, if the smoke test cannot run with this Python."""
        if why := why_incompatible(facts, python, name):
            return self._cannot_run(result, why)
        return None if python.gpus or self.always_run else without_gpu(result, python, situation)

    def _ran(self, result: Result) -> Result:
        wrong = [found for found in result.findings if found.cause == "wrong-torch-imported"]
        return self._cannot_run(result, wrong[0].evidence) if wrong else result

    def _cannot_run(self, result: Result, why: str) -> Result:
        if self.always_run:
            raise CannotRun(f"Cannot run {result.target}: {why}.", result.findings, not_run(result, why))
        return not_run(result, why)

    def _kept(self, name: str, source: str) -> Path:
        """Say where a target's traces stay, until it is verified again."""
        if self.scratch:
            return self.scratch / "trace"
        from buildkit.machine.folders import open_cache  # An audit need not wait for its imports.

        name = re.sub(r"[^\w.+-]|\.whl$", "", name)[:100]
        return open_cache().traces / f"{name}-{files.digest(source)[:8]}"


@contextmanager
def _keeping(result: Result) -> Iterator[None]:
    """Keep what the files showed, when this machine cannot install or run the target."""
    try:
        yield
    except NotReady as error:
        raise CannotRun(str(error), error.findings, not_run(result, str(error).splitlines()[0])) from None
