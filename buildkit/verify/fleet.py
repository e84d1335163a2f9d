"""Judge many targets in one call. Each gets a row, and none that fails stops the others."""

from __future__ import annotations

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Callable, Iterator

from buildkit.errors import BadInput, BuildkitError, Interrupted, NotReady, system_failure
from buildkit.events import Reporter
from buildkit.standalone.probe import EXTRAS
from buildkit.system import marks
from buildkit.system.download import DownloadFailed
from buildkit.system.redaction import hide
from buildkit.verify.check import Check
from buildkit.verify.extras import made_for, project_of, read_pin
from buildkit.verify.locate import Install, find_in_image, find_installs
from buildkit.verify.result import CannotRun, Result
from buildkit.verify.targets import Wheel, find_wheels, kept_apart, requirement
from buildkit.wheel.facts import NotTorch, WheelFacts
from buildkit.wheel.index import Index

READERS = 4  # Each holds about 60 MB.


class Fleet:
    def __init__(self, check: Check, on_result: Callable[[Result], None]) -> None:
        self._check, self._on_result = check, on_result
        self._results: list[Result] = []
        self._errors: list[BuildkitError] = []

    def add_wheels(
        self, words: list[str], python: str, platform: str | None, python_version: str | None, index: Index
    ) -> None:
        check, wheels = self._check, []
        for word in words:
            with self._target(hide(word)):
                if (versions := requirement(word)) is None:
                    wheels += find_wheels(word)
                    continue
                ours = sys.version_info if python == sys.executable else check.describe(python).version
                wanted = platform or sysconfig.get_platform(), python_version or f"{ours[0]}.{ours[1]}"
                wheels += find_wheels(
                    index.find(versions, *wanted, any_python=not python_version), index.access
                )
        wheels, pins = kept_apart(wheels), []
        for extra in [wheel for wheel in wheels if project_of(wheel) in EXTRAS]:
            wheels.remove(extra)
            with self._target(extra.label or extra.name):
                pins.append((extra, extra.read(read_pin, check.downloads(extra), check.reporter)))
        paired = [extra for wheel in wheels for extra in made_for(wheel, pins)]
        for extra in (extra for extra, _ in pins if extra not in paired):
            with self._wheel(extra):
                text = "it is not PyTorch, and was not built for any of these wheels of torch"
                raise NotTorch(f"{extra.name}: {text}. Name the wheel that it pins as well.")
        with _reading(wheels, check) as readings:
            for wheel, facts in zip(wheels, readings):
                with self._wheel(wheel):
                    self._add(check.wheel(wheel, facts(), python, made_for(wheel, pins)))
        if words and not self._results:
            with self._target(hide(" ".join(words))):
                raise BadInput("None of those wheels is PyTorch. Name a folder with a wheel of torch in it.")

    def add_env(self, env: str | None) -> None:
        with self._target("python" if env is None else env):
            self._add_installs(find_installs(env, self._check.describe, static=self._check.static))

    def add_image(self, image: str) -> None:
        scratch = self._check.temporary / "image"
        with self._target(image):
            scratch.mkdir()
            for name, installs in find_in_image(image, scratch, self._check.reporter).items():
                with self._target(name):
                    self._add_installs(installs())
        marks.remove(scratch)

    def finish(self) -> list[Result]:
        """Return the rows, or raise one error that names each target that failed."""
        if self._errors:
            first = self._errors[0]
            raise type(first)("\n".join(map(str, self._errors)), first.findings)
        return self._results

    def _add_installs(self, installs: list[Install]) -> None:
        for install in installs:
            if all(install.name != result.target for result in self._results):  # Folders may overlap.
                with self._target(install.name):
                    self._add(self._check.install(install))

    def _add(self, result: Result) -> None:
        self._results.append(result)
        self._on_result(result)

    @contextmanager
    def _target(self, name: str) -> Iterator[None]:
        """Turn a failure of the block into that target's row."""
        try:
            yield
        except (BadInput, NotReady, DownloadFailed, OSError) as error:
            known = error.result if isinstance(error, CannotRun) else None
            failure = system_failure(error) if isinstance(error, OSError) else error
            self._errors.append(BadInput(str(error)) if isinstance(error, DownloadFailed) else failure)
            reason = str(failure).splitlines()[0]
            self._add(known or Result(name, "unreadable", reason=reason.partition(f"{name}: ")[2] or reason))

    @contextmanager
    def _wheel(self, wheel: Wheel) -> Iterator[None]:
        """As `_target`, but a folder may hold wheels of other projects."""
        with self._target(wheel.label or wheel.name):
            try:
                yield
            except NotTorch:
                if not wheel.in_folder:
                    raise
                self._check.reporter.note(
                    f"{wheel.name} is not PyTorch, or an extra for one of these; skipped"
                )
            finally:
                marks.remove(self._check.downloads(wheel))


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
        yield [partial(check.read, wheel, check.reporter) for wheel in wheels]
        return
    check.reporter.step(f"Reading {len(wheels)} wheels")
    with ThreadPoolExecutor(READERS) as pool:
        futures = [pool.submit(check.read, wheel, Worker()) for wheel in wheels]
        try:
            yield [future.result for future in futures]
        finally:
            stop.set()
            for future in futures:
                future.cancel()
