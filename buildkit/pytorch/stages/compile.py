"""Stage `compile`: ninja, with progress, and with fewer jobs after an out-of-memory kill."""

from __future__ import annotations

import re
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from buildkit.engine import sccache
from buildkit.engine.commands import Commands
from buildkit.engine.headers import Headers
from buildkit.engine.measurements import cache_results, sampling_memory
from buildkit.engine.pools import plan_pools
from buildkit.engine.products import Products, age_installed_files
from buildkit.engine.progress import Forecast
from buildkit.engine.runner import Inputs, Stage
from buildkit.machine.cluster import Cluster
from buildkit.pytorch.gate import Gate
from buildkit.recipe.model import Build
from buildkit.source.tree import name_some
from buildkit.workdir.ninja import Reported
from buildkit.workdir.results import CacheCounts, Compiled
from buildkit.workdir.units import forget_generated_files

_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
#: The kernel's choice of victim may be ninja itself, which then has no last words.
KILLED = (-9, 137)
FORECAST_SECONDS = 5


@dataclass(frozen=True)
class Compiler:
    """Runs commands that drive ninja."""

    commands: Commands
    build: Build
    cluster: Cluster | None
    #: None counts them anew for each command, by memory, cores and workers.
    jobs: int | None

    def run(
        self, command: Sequence[str], source: Path | None = None, env: Mapping[str, str] | None = None
    ) -> Compiled:
        """Run a command, and again with fewer jobs if memory runs out. `source` is an extra's."""
        commands, workspace, jobs = (
            self.commands,
            self.commands.workspace,
            self.jobs or self.commands.job_count(),
        )
        wrapped = command
        if self.build.sccache and not source:
            wrapped, commands = sccache.wrap(commands, self.build.sccache, command)
        while True:
            age_installed_files(commands)
            commands.note(f"{jobs} jobs; log: {workspace.log_path}")
            reader = _Reader(commands, None if source else Forecast(workspace.build, jobs))
            result = commands.with_jobs(jobs).attempt(wrapped, cwd=source, env=env, on_line=reader.read)
            if not result.code:
                return Compiled(jobs, reader.counts)
            failure = commands.failure(command, result)
            out_of_memory = any(found.cause == "compiler-oom" and found.certain for found in failure.findings)
            if jobs == 1 or not (result.code in KILLED or out_of_memory):
                raise failure
            jobs //= 2
            commands.note("out of memory; continuing with fewer jobs")
            workspace.start_log(workspace.log_path.stem)


@dataclass
class Compile(Stage[Compiled]):
    products: Products
    compiler: Compiler
    #: The id of the image, whose headers are read.
    image: str | None
    #: The programs that run natively in an emulated container.
    native: tuple[str, ...]

    name, result, spoils = "compile", Compiled, ("package",)

    def inputs(self) -> Inputs:
        command = self.compiler.build.compile
        return {"compile command": command, **self.compiler.commands.files(command)}

    def run(self, why: str) -> Compiled:
        commands, workspace = self.compiler.commands, self.compiler.commands.workspace
        workspace.ccache_log.unlink(missing_ok=True)  # It holds CMake's trial compiles.
        headers = Headers(workspace.build, commands, self.image)
        with sampling_memory(workspace.memory_log):
            with self._building():
                headers.discard_stale()
                compiled = self._compile_large_units().run(self.compiler.build.compile)
                if headers.discard_stale():  # One changed during the compile.
                    self._compile_large_units().run(self.compiler.build.compile)
            for _ in range(2):  # The first round may itself bring new files.
                if doubted := self.products.doubted("new", "old"):
                    self._remake(doubted)
        if cache := compiled.cache or cache_results(workspace.ccache_log):
            calls = cache.hits + cache.misses
            text = f"cache: {cache.hits} hits in {calls} compiles ({100 * cache.hits // calls}%)"
            if self.compiler.cluster:
                text += f"; {cache.remote} on workers, and {cache.fell_back} fell back to this machine"
            commands.note(text)
        return Compiled(compiled.jobs, cache, self.native)

    @contextmanager
    def _building(self) -> Iterator[None]:
        folder, installed = self.products.folder, self.products.installed()

        def is_own(name: str, again: bool) -> bool:
            return name in folder.declared() or (
                again and name not in folder.in_tree(Reported(folder.path).files)
            )

        with folder.tree.building("new", is_own), folder.changing(only_ninja=True):
            yield
            folder.tree.remove_products(installed - self.products.installed())

    def _remake(self, doubted: Sequence[str]) -> None:
        """Find out which of these products the generators make, and drop the others."""
        self.compiler.commands.reporter.step(f"checking that the build makes {name_some(doubted)}")
        folder = self.products.folder.tree.folder
        with self._building():
            with self.products.remaking(doubted, last_chance=True):
                external = self.products.run_generators(self.compiler.commands.run)
                self.compiler.run(self.compiler.build.compile)
            if external and not all((folder / name).exists() for name in doubted):
                forget_generated_files(folder / "build")
                self.compiler.run(self.compiler.build.compile)

    def _compile_large_units(self) -> Compiler:
        """Compile the units that memory limits. Return the compiler with the job count for all the others."""
        compiler, folder = self.compiler, self.compiler.commands.workspace.build
        if compiler.jobs or compiler.build.sccache:
            return compiler
        *pools, rest = plan_pools(
            folder, compiler.commands.machine.resources(), compiler.build.memory_per_job_gb
        )
        for pool in pools:
            compiler.commands.note(f"{len(pool.units)} units that need much memory come first")
            replace(compiler, jobs=pool.jobs).run(pool.command(folder))
        return replace(compiler, jobs=rest.jobs)


class _Reader:
    """Follows ninja's output. Only PyTorch's own build has a forecast, and a gate for when CMake reruns."""

    def __init__(self, commands: Commands, forecast: Forecast | None) -> None:
        self.commands, self.forecast, self.gate = commands, forecast, Gate(commands.workspace.log_path)
        self.counts: CacheCounts | None = None
        self._published = float("-inf")

    def read(self, line: str) -> None:
        if progress := _PROGRESS.match(line):
            self._progress(line, int(progress[1]), int(progress[2]))
        elif line.startswith(sccache.COUNTS):
            self.counts = sccache.counts(line)
        elif line.startswith(sccache.WARNING):
            self.commands.note(f"warning: {line[len(sccache.WARNING) :]}")
        elif self.forecast and re.match(r"INFO|-- (?!Installing|Up-to-date)", line):
            self.gate.read(line)

    def _progress(self, line: str, done: int, total: int) -> None:
        reporter = self.commands.reporter
        if self.forecast:
            self.forecast.finished(line)
        if time.monotonic() - self._published >= FORECAST_SECONDS:
            self._published = time.monotonic()
            left = self.forecast.seconds_left(total - done) if self.forecast else None
            self.commands.workspace.publish(done=done, total=total, seconds_left=left)
            reporter.time_left(left)
        reporter.progress("compile", done, total)
