"""Runs stages in order, and skips those whose work still stands."""

from __future__ import annotations

import os
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Iterator, Sequence

from buildkit.engine.clock import bring_back_future_dates
from buildkit.engine.job import Job, Product, Request, Stage, given_date
from buildkit.engine.offline import naming_fetch
from buildkit.errors import BadInput, Broken, BuildFailed, BuildkitError, Interrupted, NotReady, Unproven
from buildkit.host.jetson import find_jetson
from buildkit.machine.folders import default_workdir
from buildkit.pytorch.stages import compile, configure, extra, fetch, package, patch, verify
from buildkit.pytorch.stages.check import check
from buildkit.recipe import Recipe
from buildkit.recipe.model import LocalSource
from buildkit.record import sbom
from buildkit.record.record import write_record
from buildkit.record.replay import check_checkouts
from buildkit.record.report import render_report
from buildkit.source.local import check_checkout
from buildkit.source.patches import read_patches
from buildkit.system import process
from buildkit.system.files import digest, remove_tree, user_path, write_text
from buildkit.system.redaction import remember
from buildkit.verify import Result, command_as_root
from buildkit.verify.root import command_on_board
from buildkit.workdir.results import BuiltExtra, Packaged
from buildkit.workdir.units import compiled_units
from buildkit.workdir.workspace import STARTING, Stamp, Workspace


@dataclass(frozen=True)
class Outcome:
    """`wheel` and `record` are None until `package` is reached; `verification`, until `verify`."""

    workdir: Path
    reached: str
    wheel: Path | None = None
    extras: tuple[Path, ...] = ()
    record: Path | None = None
    verification: Result | None = None
    report: Path | None = None
    #: The interpreter that the wheel is for, as the recipe names it.
    python: str = "python3"
    #: For a Jetson's wheel that was made elsewhere: the command that proves it on the board.
    proof: str | None = None

    @property
    def sboms(self) -> list[Path]:
        """The wheel's bill of materials, and then each extra's."""
        return [wheel.with_suffix(sbom.SUFFIX) for wheel in (self.wheel, *self.extras) if wheel]

    def require(self, gpu: bool = False) -> None:
        """Raise unless the verdict is good enough."""
        result = self.verification
        findings = result.findings if result else ()
        if result and self.wheel and result.verdict == "broken":
            message = "The wheel was made, but it did not trace GPU kernels."
            if any(found.cause == "profiling-permission" for found in findings) and not result.retrofit:
                again = command_as_root([self.wheel, *self.extras], python=self.python)
                message += f" It may be sound, and needs no new build. Try it as root: {again}"
            raise Broken(message, findings)
        if gpu and not (result and result.verdict == "traced"):
            reason = result.reason if result else "`verify` did not run"
            raise Unproven(f"No kernel was traced: {reason}. Run `verify` on a machine with a GPU.", findings)


def pytorch(recipe: Recipe) -> Product:
    first = [module.STAGE for module in (fetch, patch, configure, compile, package)]
    return Product([*first, *map(extra.stage, recipe.extras), verify.STAGE])


def build(recipe: Recipe, request: Request, product: Product | None = None) -> Outcome:
    """Take a recipe to a verified wheel, or as far as the stage `request.until`."""
    product = product or pytorch(recipe)
    names = ["check", *(stage.name for stage in product.stages)]
    until = request.until or names[-1]
    if until not in names:
        raise BadInput(f"There is no stage '{until}'. Give --until one of: {', '.join(names)}.")
    workspace = Workspace(request.workdir or default_workdir(recipe.name))
    request = replace(
        request, out=user_path(request.out).resolve(), container=recipe.in_container(request.container)
    )
    _check_request(recipe, request, workspace)
    advice = naming_fetch(recipe, request)
    with workspace.open(), process.marking(workspace.id), _published(recipe, request, workspace), advice:
        request.reporter.stage("check", f"{recipe.name} in {workspace.root}")
        job = check(recipe, request, workspace, product.needs)
        check_checkouts(job)
        if request.fresh:
            _discard_compiled_work(job)
        if bring_back_future_dates(workspace.root):
            job.note("the clock has stepped back; files from the future were given today's date")
        outcome = Outcome(workspace.root, "check", report=workspace.report, python=recipe.python)
        with _reported(job):
            for index, stage in enumerate(product.stages[: names.index(until)]):
                _run_stage(job, stage, product.stages[index + 1 :])
                outcome = _conclude(job, replace(outcome, reached=stage.name), names[1 : index + 2])
        broken = outcome.verification and outcome.verification.verdict == "broken"
        workspace.publish(state="failed" if broken else "done" if until == names[-1] else "stopped")
        return outcome


def _check_request(recipe: Recipe, request: Request, workspace: Workspace) -> None:
    """All that would otherwise be found out hours later."""
    remember(recipe.resolved)
    out = request.out
    existing = next(folder for folder in (out, *out.parents) if os.path.lexists(folder))
    if not existing.is_dir() or workspace.root in out.parents:
        raise BadInput(f"{out} is a file, or inside the work folder. Name another folder with --out.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise BadInput(
            f"Cannot write in {existing}: {error.strerror}. Name another folder with --out."
        ) from None
    if isinstance(recipe.source, LocalSource):
        check_checkout(recipe.source.path, workspace)
    read_patches([*recipe.patches, *(path for one in recipe.extras for path in one.patches)], recipe)
    given_date(recipe)


@contextmanager
def _published(recipe: Recipe, request: Request, workspace: Workspace) -> Iterator[None]:
    """Keep `status` true, however the block ends."""
    workspace.publish(recipe=recipe.name, state="running", container=request.container, pid=os.getpid())
    _publish_stage(workspace, "check")
    try:
        yield
    except BaseException as error:
        workspace.publish(
            state="stopped" if isinstance(error, (KeyboardInterrupt, BrokenPipeError)) else "failed"
        )
        raise


def _publish_stage(workspace: Workspace, name: str) -> None:
    workspace.publish(
        stage=name, log=str(workspace.logs / f"{name}.log"), done=None, total=None, seconds_left=None
    )


@contextmanager
def _reported(job: Job) -> Iterator[None]:
    """Leave a report, however the block ends."""
    error: BuildkitError | None = None
    try:
        yield
    except BaseException as raised:
        stopped = (
            Interrupted("Interrupted.") if isinstance(raised, KeyboardInterrupt) else NotReady(str(raised))
        )
        error = raised if isinstance(raised, BuildkitError) else stopped
        raise
    finally:
        with suppress(*([OSError] if error else [])):  # The error itself matters more.
            write_text(job.workspace.report, render_report(job.recipe, job.workspace, error))


def _discard_compiled_work(job: Job) -> None:
    workspace = job.workspace
    job.note(f"discarding {len(compiled_units(workspace.build))} compiled units, because of --fresh")
    for name, stamp in workspace.stamps.items():
        stamp.unfinished = stamp.unfinished or (None if name == "fetch" else "--fresh")
    workspace.save()
    for folder in (workspace.build, *workspace.root.glob("extras/*/src/build")):
        remove_tree(folder)


def _run_stage(job: Job, stage: Stage[Any], later: Sequence[Stage[Any]]) -> None:
    workspace = job.workspace
    stamp = workspace.stamps.setdefault(stage.name, Stamp())
    _publish_stage(workspace, stage.name)
    inputs = {name: digest(value) for name, value in stage.inputs(job).items()}
    job.changed = [name for name in {**stamp.inputs, **inputs} if stamp.inputs.get(name) != inputs.get(name)]
    why = f"{', '.join(job.changed)} changed" if job.changed and stamp.runs else stamp.unfinished
    if not why:
        why = (
            stage.why_again(job)
            if workspace.result(stage.name, stage.result)
            else "its result cannot be read"
        )
    job.request.reporter.stage(stage.name, why.replace("not done yet", STARTING) if why else "done already")
    if not why:
        return
    for name in (following.name for following in later if following.follows):
        if name in workspace.stamps and not workspace.stamps[name].unfinished:
            workspace.stamps[name].unfinished = f"{stage.name} ran again"
    stamp.unfinished, stamp.inputs = "it did not finish last time", inputs
    stamp.runs += 1
    workspace.save()
    workspace.start_log(stage.name)
    started = time.monotonic()
    try:
        workspace.finish(stage.name, stage.run(job))
    finally:
        stamp.seconds += time.monotonic() - started
        workspace.save()
    if job.tree.rewritten:
        job.note(
            f"warning: {fetch.name_some(job.tree.rewritten)} in {job.tree.folder} changed during "
            f"{stage.name}, and is built as it is now. If you changed it, run again with --fresh."
        )
        job.tree.rewritten = []


def _conclude(job: Job, outcome: Outcome, passed: Sequence[str]) -> Outcome:
    """Once there is a wheel, its record is kept up to date after each stage. It tells only of this run's."""
    if "package" not in passed:
        return outcome
    extras = {one.name: job.result(one.name, BuiltExtra) for one in job.recipe.extras if one.name in passed}
    verification = job.result("verify", Result) if "verify" in passed else None
    wheels: dict[str, Packaged] = {
        "package": job.result("package", Packaged),
        **{str(name): one.package for name, one in extras.items()},
    }
    for stage, wheel in wheels.items():
        if stage == passed[-1]:
            _compare_with_record(job, wheel)
        else:
            _require_untouched(job, wheel)
    return replace(
        outcome,
        wheel=job.out / job.result("package", Packaged).wheel,
        extras=tuple(job.out / built.package.wheel for built in extras.values()),
        record=write_record(job, extras, verification),
        verification=verification,
        proof=_proof(job, verification),
    )


def _proof(job: Job, verification: Result | None) -> str | None:
    for_jetson = job.recipe.l4t and not find_jetson()
    if not (for_jetson and verification and verification.verdict == "unproven" and not verification.retrofit):
        return None
    python = f"python{job.toolchain.python.version.rpartition('.')[0]}"
    return command_on_board([wheel.wheel for wheel in verify.wheels(job)], python)


def _require_untouched(job: Job, wheel: Packaged) -> None:
    path = job.out / wheel.wheel
    untouched = path.is_file() and path.stat().st_mtime_ns == wheel.modified
    if not untouched and package.wheel_changed(job, wheel):
        raise BuildFailed(
            f"{path} was removed or replaced during this run, perhaps by another build. Give each build "
            "its own --out or `local_version`; the same command packages it again."
        )


def _compare_with_record(job: Job, wheel: Packaged) -> None:
    recorded = job.recipe.pins and job.recipe.pins.wheels.get(wheel.wheel.partition("-")[0])
    if recorded:
        same = recorded == wheel.sha256
        job.note(f"{wheel.wheel} {'has the SHA-256 of' if same else 'differs from'} the recorded wheel")
