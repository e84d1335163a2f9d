"""What stages share: the request, the checked machine, and a way to run commands on it."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Generic, Mapping, Sequence, TypeVar

from buildkit.diagnosis import explain
from buildkit.errors import BadInput, BuildFailed, BuildkitError
from buildkit.events import SILENT, Reporter
from buildkit.host.driver import Driver
from buildkit.host.machine import Machine
from buildkit.host.resources import measure
from buildkit.machine.cluster import Cluster
from buildkit.recipe import Recipe
from buildkit.source.sources import Sources
from buildkit.source.tree import Tree
from buildkit.system.process import Completed, OnLine
from buildkit.system.redaction import hide_all
from buildkit.toolchain.native import NativePrograms
from buildkit.toolchain.resolve import Needs, Toolchain
from buildkit.wheel.rewrite import EARLIEST
from buildkit.workdir.results import Origin
from buildkit.workdir.workspace import Workspace

R = TypeVar("R")
#: A stage's inputs by the names that the user reads when one changes. Each value is JSON data.
Inputs = Mapping[str, object]


@dataclass(frozen=True)
class Request:
    """What the user asked for, besides the recipe."""

    container: bool = False
    workdir: Path | None = None
    out: Path = Path("dist")
    #: Parallel compile jobs; None sizes them by memory, cores and workers.
    jobs: int | None = None
    until: str | None = None
    fresh: bool = False
    offline: bool = False
    #: How the user named the recipe: the words after --recipe, for the commands that an error suggests.
    named: Sequence[str] = ()
    #: Only a trace that this run makes will do.
    require_gpu: bool = False
    reporter: Reporter = SILENT


@dataclass(frozen=True)
class Plan:
    """`settings` decide what is compiled. `surroundings`, such as paths and caches, do not."""

    settings: Mapping[str, str]
    surroundings: Mapping[str, str]
    handover: str
    python: str
    #: Scripts that run a compiler through ccache, for builds that take one word for a compiler.
    launchers: Mapping[Path, str]

    @property
    def env(self) -> dict[str, str]:
        return {**self.surroundings, **self.settings}


def scripts_folder(recipe: Recipe, venv: Path) -> Path:
    return venv / ("Scripts" if recipe.os == "windows" else "bin")


@dataclass
class Job:
    recipe: Recipe
    request: Request
    workspace: Workspace
    sources: Sources
    tree: Tree
    machine: Machine
    #: Where the wheel is tried: for a portable one from a container, an image with no toolchain.
    clean_machine: Machine
    driver: Driver
    toolchain: Toolchain
    plan: Plan
    cluster: Cluster | None
    native: NativePrograms
    #: The version of each package of the image.
    packages: Mapping[str, str]
    #: As they were when the run began. Either may change in the hours until the record is written.
    image_id: str | None
    dockerfile: str | None
    jobs: int | None
    #: The inputs that have changed for the stage that is running.
    changed: Sequence[str] = field(default_factory=list)

    @property
    def out(self) -> Path:
        return self.request.out

    def note(self, text: str) -> None:
        self.request.reporter.note(f"    {text}")

    def log(self, line: str) -> None:
        self.workspace.log(line)
        self.request.reporter.output(line)

    def result(self, stage: str, kind: type[R]) -> R:
        """What an earlier stage handed on."""
        found = self.workspace.result(stage, kind)
        assert found is not None, stage
        return found

    def job_count(self) -> int:
        remote = self.cluster.cores if self.cluster else 0
        self.jobs = self.jobs or measure().jobs(self.recipe.build.memory_per_job_gb) + remote
        return self.jobs

    def source_date_epoch(self) -> int:
        source = self.workspace.result("fetch", Origin)
        return given_date(self.recipe) or (source and source.date) or EARLIEST

    def environment(self) -> dict[str, str]:
        """The variables of each build command, on top of the machine's own."""
        jobs = dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(self.job_count()))
        offline = {"PIP_NO_INDEX": "1", "GIT_ALLOW_PROTOCOL": "file"} if self.request.offline else {}
        return {**self.plan.env, **jobs, **offline, "SOURCE_DATE_EPOCH": str(self.source_date_epoch())}

    def resolve(self, argv: Sequence[str]) -> list[str]:
        """`python` in first place means the build's own."""
        return [self.plan.python if argv[0] == "python" else argv[0], *argv[1:]]

    def attempt(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: OnLine | None = None,
        capture_stdout: bool = False,
    ) -> Completed:
        """Run a command with the build's environment, in the source unless told otherwise, into the log."""

        def each(line: str) -> None:
            self.log(line)
            if on_line:
                on_line(line)

        self.log(f"$ {shlex.join(hide_all(argv))}")
        return self.machine.run(
            self.resolve(argv),
            cwd=cwd or self.workspace.source,
            env={**self.environment(), **(env or {})},
            on_line=each,
            capture_stdout=capture_stdout,
        )

    def run(self, argv: Sequence[str], error: type[BuildkitError] = BuildFailed, **options: Any) -> Completed:
        """Like `attempt`, but a failure raises."""
        result = self.attempt(argv, **options)
        if result.code:
            raise self.failure(argv, result, error)
        return result

    def failure(
        self, argv: Sequence[str], result: Completed, error: type[BuildkitError] = BuildFailed
    ) -> BuildkitError:
        """The error for a failed command, with the causes that the log shows."""
        log = self.workspace.log_path
        try:
            findings = explain(log)
        except BadInput:  # The failure matters more than a log that cannot be read.
            findings = []
        message = f"`{shlex.join(hide_all(argv))[:200]}` ended with code {result.code}:\n{result.tail()}\n"
        message += f"The whole log is {log}. Once the cause is put right, the same command continues."
        return error(message, findings)


def given_date(recipe: Recipe) -> int | None:
    """SOURCE_DATE_EPOCH, if the recipe or the user's shell sets it."""
    text = recipe.env.get("SOURCE_DATE_EPOCH") or os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) <= 10 and int(text) < 1 << 32):
        raise BadInput(f"SOURCE_DATE_EPOCH is '{text}'. Give seconds since 1970, as `date +%s` prints them.")
    return max(int(text), EARLIEST) if text else None


@dataclass(frozen=True)
class Stage(Generic[R]):
    """A stage runs unless it has finished with the same `inputs`, and `why_again` sees no reason since."""

    name: str
    result: type[R]
    inputs: Callable[[Job], Inputs]
    run: Callable[[Job], R]
    why_again: Callable[[Job], str | None] = lambda job: None
    #: It also runs after any earlier stage has. Otherwise its inputs say all.
    follows: bool = True


@dataclass(frozen=True)
class Product:
    """The thing being built: PyTorch with its extras, or a retrofit's companion."""

    stages: Sequence[Stage[Any]]
    needs: Needs = field(default_factory=Needs)
