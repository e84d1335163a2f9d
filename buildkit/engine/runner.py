"""Runs stages in a work folder, skips those whose work still stands, and keeps `status` true."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Generic, Iterator, Mapping, TypeVar

from buildkit.events import Reporter
from buildkit.source.tree import name_some
from buildkit.system.files import digest
from buildkit.workdir.workspace import STARTING, Stamp, Workspace

R = TypeVar("R")
#: A stage's inputs by the names that the user reads when one changes. Each value is JSON data.
Inputs = Mapping[str, object]


class Stage(ABC, Generic[R]):
    """A part of a build. Its fields are what it reads, and its result is a dataclass that is stored."""

    name: str
    result: type[R]
    #: The later stages that work on what this one leaves in the work folder, and so must run after it.
    spoils: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def inputs(self) -> Inputs:
        """Return all that decides the result."""

    def why_again(self, last: R) -> str | None:
        """Say what has happened to the stage's work since it finished, if anything."""
        return None

    @abstractmethod
    def run(self, why: str) -> R:
        """Do the work, which is needed for the given reason."""


@dataclass
class Runner:
    workspace: Workspace
    reporter: Reporter

    def run(self, stage: Stage[R]) -> R:
        """Return the stage's result. It runs unless it has finished with the same inputs, and that stands."""
        workspace = self.workspace
        stamp = workspace.stamps.setdefault(stage.name, Stamp())
        _publish_stage(workspace, stage.name)
        inputs = {name: digest(value) for name, value in stage.inputs().items()}
        changed = [name for name in {**stamp.inputs, **inputs} if stamp.inputs.get(name) != inputs.get(name)]
        why = f"{name_some(changed)} changed" if changed and stamp.runs else stamp.unfinished
        last = workspace.result(stage.name, stage.result)
        if last and not why and not (why := stage.why_again(last)):
            self.reporter.stage(stage.name, "done already")
            return last
        why = (why or "its result cannot be read").replace("not done yet", STARTING)
        self.reporter.stage(stage.name, why)
        for later in filter(None, map(workspace.stamps.get, stage.spoils)):
            later.unfinished = later.unfinished or f"{stage.name} ran again"
        stamp.unfinished, stamp.inputs = "it did not finish last time", inputs
        stamp.runs += 1
        workspace.save()
        workspace.start_log(stage.name)
        started = time.monotonic()
        try:
            result = stage.run(why)
            workspace.finish(stage.name, result)
            return result
        finally:
            stamp.seconds += time.monotonic() - started
            workspace.save()


@dataclass
class _Publishing(Reporter):
    """Hands each event on, and shows the step that is under way to `status`."""

    workspace: Workspace
    inner: Reporter

    def stage(self, name: str, why: str) -> None:
        self.inner.stage(name, why)

    def step(self, text: str) -> None:
        self.workspace.publish(step=text, since=time.time())
        self.inner.step(text)

    def note(self, text: str) -> None:
        self.inner.note(text)

    def progress(self, label: str, done: int, total: int) -> None:
        self.inner.progress(label, done, total)

    def time_left(self, seconds: int | None) -> None:
        self.inner.time_left(seconds)

    def output(self, line: str) -> None:
        self.inner.output(line)


@contextmanager
def running(workspace: Workspace, reporter: Reporter, **facts: object) -> Iterator[Runner]:
    """Publish a run with these facts, and its failure if the block raises."""
    workspace.publish(**facts, state="running", pid=os.getpid())
    _publish_stage(workspace, "check")
    try:
        yield Runner(workspace, _Publishing(workspace, reporter))
    except BaseException as error:
        stopped = isinstance(error, (KeyboardInterrupt, BrokenPipeError))
        workspace.publish(state="stopped" if stopped else "failed")
        raise


def _publish_stage(workspace: Workspace, name: str) -> None:
    progress = dict.fromkeys(("done", "total", "seconds_left"))
    workspace.publish(
        stage=name, log=str(workspace.logs / f"{name}.log"), step="", since=time.time(), **progress
    )
