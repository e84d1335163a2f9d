"""Can this PyTorch trace GPU kernels? Facts first, then the smoke test where it can run, then a verdict."""

from __future__ import annotations

import dataclasses
import os
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterable, Iterator, Mapping

from buildkit import files
from buildkit.download import DownloadFailed
from buildkit.errors import BadInput, BuildkitError, Interrupted, NotReady
from buildkit.events import SILENT, Reporter
from buildkit.process import Machine
from buildkit.verify import smoke
from buildkit.verify.targets import Wheel, find_interpreter, find_wheels
from buildkit.verify.verdict import OTHER_GPUS, Result, judge_facts, judge_run, misfit, without_gpu
from buildkit.wheel.facts import Facts, NotTorch
from buildkit.wheel.index import Index
from buildkit.wheel.install import find_package, read_install

__all__ = ["Result", "verify", "verify_install", "verify_wheel"]

READERS = 4  # Each holds about 60 MB.


def verify(
    wheels: Iterable[str | os.PathLike[str]] = (),
    env: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    always_run: bool = False,
    python: str = sys.executable,
    platform: str | None = None,
    python_version: str | None = None,
    index_url: str | None = None,
    reporter: Reporter = SILENT,
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    """Judge wheels (files, folders, URLs, `torch==X`) and an install; with neither, the `python` on PATH.

    Unless `static` is set, this runs the target's code where there is a GPU, or with `always_run`.
    A target that cannot be read does not stop the others: they reach `on_result` before its error is raised.
    """
    if static and always_run:
        raise BadInput("--static runs nothing and --run always does. Give only one of them.")
    if python_version and not re.fullmatch(r"\d\.\d+(\.\d+)?", python_version):
        raise BadInput(f"{python_version!r} is not a Python version. Write it like 3.10.")
    words = [os.fspath(word) for word in ([wheels] if isinstance(wheels, (str, os.PathLike)) else wheels)]
    results: list[Result] = []
    errors: list[BuildkitError] = []

    @contextmanager
    def carrying_on() -> Iterator[None]:
        try:
            yield
        except (BadInput, NotReady, DownloadFailed) as error:
            errors.append(BadInput(str(error)) if isinstance(error, DownloadFailed) else error)

    def add(result: Result) -> None:
        results.append(result)
        on_result(result)

    index, targets = Index(index_url), []
    for word in words:
        with carrying_on():
            targets += find_wheels(word, index, platform, python_version)
    with _Check(static, always_run, reporter) as check, _reading(targets, check) as readings:
        for wheel, facts in zip(targets, readings):
            with carrying_on():
                try:
                    add(check.wheel(wheel, facts(), python))
                except NotTorch:
                    if not wheel.in_folder:
                        raise
                    reporter.note(f"{wheel.name} is not PyTorch; skipped")
    if words and not results and not errors:
        errors.append(BadInput("None of those wheels is PyTorch. Name a folder with a wheel of torch in it."))
    if env is not None or not words:
        with carrying_on():
            add(verify_install(env, static=static, always_run=always_run, reporter=reporter))
    if errors:
        raise type(errors[0])("\n".join(map(str, errors)))
    return results


def verify_wheel(
    wheel: Path,
    *,
    python: str = sys.executable,
    machine: Machine | None = None,
    scratch: Path | None = None,
    env: Mapping[str, str] | None = None,
    always_run: bool = False,
    static: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge one wheel, installed for the smoke test in a clean environment of `python` on `machine`.

    `machine` must see the wheel and `scratch`, where the traces stay. `env` carries pip's settings.
    With `always_run`, the wheel must import and trace the CPU even where there is no GPU.
    """
    target = Wheel(wheel.absolute())
    with _Check(static, always_run, reporter, machine, scratch, env) as check:
        return check.wheel(target, check.read(target, reporter), python)


def verify_install(
    env: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    always_run: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge the torch of an interpreter, an environment or a site-packages folder, as it is installed."""
    with _Check(static, always_run, reporter) as check:
        return check.install(None if env is None else os.fspath(env))


class _Check:
    """The settings and the scratch space of one call. Only traces outlive it."""

    def __init__(
        self,
        static: bool,
        always_run: bool,
        reporter: Reporter,
        machine: Machine | None = None,
        scratch: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.static, self.always_run, self.reporter = static, always_run, reporter
        self.machine, self.env = machine or Machine(), env or {}
        self.scratch = scratch.absolute() if scratch else None
        self._pythons: dict[str, smoke.Python] = {}

    def __enter__(self) -> _Check:
        if self.scratch:
            self.temporary = self.scratch / "clean-install"
        else:
            self.temporary = Path(tempfile.mkdtemp(prefix="torch-buildkit-"))
        return self

    def __exit__(self, *_: object) -> None:
        files.remove_tree(self.temporary)

    def read(self, wheel: Wheel, reporter: Reporter) -> Facts:
        return wheel.facts(self._downloads(wheel), reporter)

    def wheel(self, wheel: Wheel, facts: Facts, command: str) -> Result:
        result = judge_facts(wheel.name, facts)
        if result.verdict == "broken" or not self._worth_running(result):
            return result
        python = self._describe(command)
        if skipped := self._skipped(result, facts, python, wheel.name):
            return skipped
        self.reporter.note(f"Installing {wheel.name} and its dependencies in a clean environment")
        path = wheel.file(self._downloads(wheel), self.reporter)
        inner = smoke.install(path, python, self.machine, self.temporary / "venv", self.env)
        self.reporter.note("Running the smoke test")
        run = smoke.run([inner, "-I"], self.machine, self._kept(wheel.name, str(wheel.source)), self.env)
        return judge_run(result, facts, python, run)

    def install(self, env: str | None) -> Result:
        command = find_interpreter(env)
        target = env or command or ""
        package = find_package(Path(os.path.expanduser(env))) if env else None
        search: list[Path] = []
        if command and not (package and self.static):
            python = self._describe(command)
            package = package or (Path(python.torch) if python.torch else None)
            search = [Path(entry) for entry in python.path]
        if package is None or not (package / "version.py").is_file():
            raise BadInput(f"{target} has no PyTorch. Name another with --env, or a wheel with --wheel.")
        try:
            facts = read_install(package, search)
        except (BadInput, OSError) as error:
            raise BadInput(f"{package}: {error}") from None
        result = judge_facts(target, facts)
        if not self._worth_running(result):
            return result
        command = command or find_interpreter(None)
        python = self._describe(command or sys.executable)
        if skipped := self._skipped(result, facts, python, _wheel_name(package)):
            return skipped
        self.reporter.note(f"Running the smoke test with {python.command}")
        site = None if python.torch == str(package.absolute()) else package.absolute().parent
        kept = self._kept(f"torch-{facts.version}", str(package.absolute()))
        return judge_run(result, facts, python, smoke.run([python.command], self.machine, kept, {}, site))

    def _worth_running(self, result: Result) -> bool:
        can_tell = self.always_run or result.accelerator == "cuda"
        return can_tell and not self.static and result.accelerator not in OTHER_GPUS

    def _skipped(self, result: Result, facts: Facts, python: smoke.Python, name: str | None) -> Result | None:
        """The final result, if the smoke test cannot run with this Python."""
        if why := misfit(facts, python, name):
            if self.always_run:
                raise NotReady(f"Cannot run {result.target}: {why}.")
            return result if result.verdict == "broken" else dataclasses.replace(result, reason=why)
        return None if python.gpus or self.always_run else without_gpu(result, python)

    def _describe(self, command: str) -> smoke.Python:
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


@contextmanager
def _reading(wheels: list[Wheel], check: _Check) -> Iterator[list[Callable[[], Facts]]]:
    """Read wheels side by side. Yields for each a call that waits for its facts."""
    stop = threading.Event()

    class Worker(Reporter):
        def note(self, text: str) -> None:
            check.reporter.note(text)

        def progress(self, label: str, done: int, total: int) -> None:
            if stop.is_set():
                raise Interrupted("stopped")

    if len(wheels) < 2:
        yield [lambda: check.read(wheels[0], check.reporter)]
        return
    check.reporter.note(f"Reading {len(wheels)} wheels")
    with ThreadPoolExecutor(READERS) as pool:
        futures = [pool.submit(check.read, wheel, Worker()) for wheel in wheels]
        try:
            yield [future.result for future in futures]
        finally:
            stop.set()
            for future in futures:
                future.cancel()
