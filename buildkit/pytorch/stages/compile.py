"""Stage `compile`: ninja, with progress, and with fewer jobs after an out-of-memory kill."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import Mapping, Sequence

from buildkit.engine import sccache
from buildkit.engine.job import Job, Stage
from buildkit.engine.measurements import cache_results, sampling_memory
from buildkit.engine.pools import plan_pools
from buildkit.engine.progress import Forecast
from buildkit.host.resources import measure
from buildkit.pytorch.gate import Gate
from buildkit.workdir.results import CacheCounts, Compiled

_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
#: The kernel's choice of victim may be ninja itself, which then has no last words.
KILLED = (-9, 137)
FORECAST_SECONDS = 5


def run(job: Job) -> Compiled:
    job.workspace.ccache_log.unlink(missing_ok=True)  # It holds CMake's trial compiles.
    with sampling_memory(job.workspace.memory_log), job.tree.building():
        _compile_large_units(job)
        cache = run_compiler(job, job.recipe.build.compile) or cache_results(job.workspace.ccache_log)
    if cache:
        calls = cache.hits + cache.misses
        text = f"cache: {cache.hits} hits in {calls} compiles ({100 * cache.hits // calls}%)"
        if job.cluster:
            text += f"; {cache.remote} on workers, and {cache.fell_back} fell back to this machine"
        job.note(text)
    compiled = Compiled(job.job_count(), cache, job.native.used)
    job.jobs = job.request.jobs  # Later stages count anew, as the extras have large units too.
    return compiled


def _compile_large_units(job: Job) -> None:
    """Compile the units that memory limits, and leave `job.jobs` at the count for all the others."""
    if job.request.jobs or job.recipe.build.sccache:
        return
    *pools, rest = plan_pools(job.workspace.build, measure(), job.recipe.build.memory_per_job_gb)
    for pool in pools:
        job.note(f"{len(pool.units)} units that need much memory come first")
        job.jobs = pool.jobs
        run_compiler(job, pool.command(job.workspace.build))
    job.jobs = rest.jobs


def run_compiler(
    job: Job, command: Sequence[str], source: Path | None = None, env: Mapping[str, str] | None = None
) -> CacheCounts | None:
    """Run a command that drives ninja until it succeeds, or fails for a reason other than memory.

    `source` is an extra's. Returns sccache's counts, if it was used.
    """
    wrapped, cache_env = (command, {}) if source else sccache.wrap(job, command)
    while True:
        jobs = job.job_count()
        job.note(f"{jobs} jobs; log: {job.workspace.log_path}")
        reader = _Reader(job, None if source else Forecast(job.workspace.build, jobs))
        result = job.attempt(wrapped, cwd=source, env={**cache_env, **(env or {})}, on_line=reader.read)
        if not result.code:
            return reader.counts
        failure = job.failure(command, result)
        out_of_memory = any(found.cause == "compiler-oom" and found.certain for found in failure.findings)
        if jobs == 1 or not (result.code in KILLED or out_of_memory):
            raise failure
        job.jobs = jobs // 2
        job.note("out of memory; continuing with fewer jobs")
        job.workspace.start_log(job.workspace.log_path.stem)


class _Reader:
    """Only PyTorch's own build has a forecast, and passes the gate again when ninja runs CMake."""

    def __init__(self, job: Job, forecast: Forecast | None) -> None:
        self.job, self.forecast, self.gate = job, forecast, Gate(job.workspace.log_path)
        self.counts: CacheCounts | None = None
        self._published = float("-inf")

    def read(self, line: str) -> None:
        if progress := _PROGRESS.match(line):
            self._progress(line, int(progress[1]), int(progress[2]))
        elif line.startswith(sccache.COUNTS):
            self.counts = sccache.counts(line)
        elif line.startswith(sccache.WARNING):
            self.job.note(f"warning: {line[len(sccache.WARNING) :]}")
        elif self.forecast and re.match(r"INFO|-- (?!Installing|Up-to-date)", line):
            self.gate.read(line)

    def _progress(self, line: str, done: int, total: int) -> None:
        reporter = self.job.request.reporter
        if self.forecast:
            self.forecast.finished(line)
        if time.monotonic() - self._published >= FORECAST_SECONDS:
            self._published = time.monotonic()
            left = self.forecast.seconds_left(total - done) if self.forecast else None
            self.job.workspace.publish(done=done, total=total, seconds_left=left)
            reporter.time_left(left)
        reporter.progress("compile", done, total)


STAGE = Stage("compile", Compiled, lambda job: {"compile command": job.recipe.build.compile}, run)
