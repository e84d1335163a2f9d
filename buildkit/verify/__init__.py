"""Can this PyTorch trace GPU kernels? Facts first, then the smoke test where it can run, then a verdict."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterable, Iterator, Mapping, Sequence

from buildkit.errors import BadInput, BuildkitError, Interrupted, NotReady
from buildkit.events import SILENT, Reporter
from buildkit.host.machine import Machine
from buildkit.standalone.probe import EXTRAS
from buildkit.system.download import DownloadFailed
from buildkit.verify.check import Check
from buildkit.verify.extras import CheckedExtra, made_for, project_of
from buildkit.verify.root import command_as_root
from buildkit.verify.targets import Wheel, find_wheels, requirement
from buildkit.verify.verdict import Result
from buildkit.wheel.facts import NotTorch, WheelFacts
from buildkit.wheel.index import Index

__all__ = ["CheckedExtra", "Result", "command_as_root", "verify", "verify_install", "verify_wheel"]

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
    Wheels of torchvision and torchaudio are tried with the wheel of torch that they pin.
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

    index = Index(index_url)

    def find(word: str, check: Check) -> list[Wheel]:
        if (versions := requirement(word)) is None:
            return find_wheels(word)
        ours = sys.version_info if python == sys.executable else check.describe(python).version
        wanted = platform or sysconfig.get_platform(), python_version or f"{ours[0]}.{ours[1]}"
        return find_wheels(index.find(versions, *wanted, any_python=not python_version), index.access)

    with Check(static=static, always_run=always_run, reporter=reporter) as check:
        targets = []
        for word in words:
            with carrying_on():
                targets += find(word, check)
        pins = []
        for extra in [wheel for wheel in targets if project_of(wheel) in EXTRAS]:
            targets.remove(extra)
            with carrying_on():
                pins.append((extra, check.read_pin(extra)))
        paired = [extra for wheel in targets for extra in made_for(wheel, pins)]
        for extra in (extra for extra, _ in pins if extra not in paired):
            text = f"{extra.name} is not PyTorch, and was not built for any of these wheels of torch"
            if extra.in_folder:
                reporter.note(f"{text}; skipped")
            else:
                errors.append(BadInput(f"{text}. Name the wheel that it pins as well."))
        with _reading(targets, check) as readings:
            for wheel, facts in zip(targets, readings):
                with carrying_on():
                    try:
                        add(check.wheel(wheel, facts(), python, made_for(wheel, pins)))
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
    extras: Sequence[Path] = (),
    python: str = sys.executable,
    machine: Machine | None = None,
    scratch: Path | None = None,
    venv: Path | None = None,
    env: Mapping[str, str] | None = None,
    always_run: bool = False,
    static: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge one wheel, installed for the smoke test in a clean environment of `python` on `machine`.

    `machine` must see the wheels and `scratch`, where the traces stay. `env` carries pip's settings.
    A `venv` is kept. If it is there already, it must hold the dependencies: only the wheels are replaced.
    With `always_run`, the wheel must import and trace the CPU even where there is no GPU.
    `extras` are wheels of torchvision and torchaudio, which are installed and tried with it.
    """
    target, beside = Wheel(wheel.absolute()), [Wheel(extra.absolute()) for extra in extras]
    for extra in beside:
        if project_of(extra) not in EXTRAS:
            raise BadInput(f"{extra.name} cannot be tried. An extra is a wheel of {' or '.join(EXTRAS)}.")
    with Check(
        static=static,
        always_run=always_run,
        reporter=reporter,
        machine=machine,
        scratch=scratch,
        env=env,
        venv=venv,
    ) as check:
        return check.wheel(target, check.read(target, reporter), python, beside)


def verify_install(
    env: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    always_run: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge the torch of an interpreter, an environment or a site-packages folder, as it is installed."""
    with Check(static=static, always_run=always_run, reporter=reporter) as check:
        return check.install(None if env is None else os.fspath(env))


@contextmanager
def _reading(wheels: list[Wheel], check: Check) -> Iterator[list[Callable[[], WheelFacts]]]:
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
