"""`status`: what each build is doing."""

from __future__ import annotations

import math
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from buildkit.cli.options import cells_from, help_for, path_from
from buildkit.cli.output import Console, command
from buildkit.cli.progress import format_elapsed, format_progress, format_time_left
from buildkit.errors import BadInput
from buildkit.pytorch.matrix import cell_folders
from buildkit.system.jsondata import to_data
from buildkit.workdir.status import BuildStatus, all_builds, builds_in, builds_under, read_build
from buildkit.workdir.workspace import Busy

HELP = help_for(
    "json",
    recipe="Only the builds of this recipe.",
    set="With --recipe: only these cells of its matrix. Repeats.",
    workdir="Only the build in this work folder, or the matrix under it.",
)


def status(
    recipe: str | None = None,
    set: list[str] | None = None,
    workdir: str | None = None,
    json: bool = False,
) -> None:
    """Show what each build is doing, and how long it has left.

    It changes nothing, so it is safe beside a running build.

    Examples:
      torch-buildkit status
      watch torch-buildkit status debian-cuda11
    """
    with command(json, builds=[]) as console:
        builds = named_builds(recipe, set, workdir)
        console.document["builds"] = [build_data(build) for build in builds]
        nothing = "There is no such build." if recipe or workdir else "There is no build yet."
        console.say("\n\n".join(map(format_build, builds)) or nothing)


def named_builds(recipe: str | None, settings: list[str] | None, workdir: str | None) -> list[BuildStatus]:
    folder = path_from(workdir, "--workdir")
    if recipe is None and not settings:
        return builds_under(folder) if folder else all_builds()
    if folder or settings:
        cells = cells_from(recipe, settings)
        if folder:
            builds_under(folder)  # It refuses a stranger's folder.
        return builds_in(cell_folders(cell, folder).root for cell in cells)
    every = all_builds()
    try:
        name = cells_from(recipe, None)[0].recipe.name
    except BadInput:  # Its file may be elsewhere, or need a variable that only the build's terminal has.
        known = [build.run.recipe for build in every]
        name = recipe if recipe and recipe in known else Path(recipe or "").stem
        if name not in known:
            raise
    return [build for build in every if build.run.recipe == name]


def build_data(build: BuildStatus) -> dict[str, object]:
    running = build.run.state == "running"
    return {
        "workdir": build.workdir,
        **to_data(build.run),
        "pid": build.run.pid if running else None,
        "seconds_left": build.seconds_left,
    }


def format_build(build: BuildStatus) -> str:
    run, left = build.run, build.seconds_left
    running = run.state == "running"
    facts = [f"{run.state}, at {run.stage}" if run.state != "done" else "done"]
    if running and run.step:
        facts.append(run.step)
    if running and run.since and 0 <= (elapsed := time.time() - run.since) < math.inf:
        facts.append(f"{format_elapsed(elapsed)} so far")
    if run.total and run.done is not None:
        facts.append(format_progress(run.done, run.total))
    if left is not None:
        facts.append(format_time_left(left))
    rows = {
        "process": running and run.pid and f"{run.pid}{', with a container' if run.container else ''}",
        "since": not running and run.updated and _date(run.updated),
        "folder": build.workdir,
        "log": run.log,
    }
    return f"{run.recipe}{f', cell {run.cell}' if run.cell else ''}: {', '.join(facts)}" + "".join(
        f"\n  {label:<9}{text}" for label, text in rows.items() if text
    )


def _date(seconds: float) -> str:
    with suppress(OSError, OverflowError, ValueError):  # A damaged file, or a clock that was far off.
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    return ""


def show_busy(console: Console, busy: Busy) -> dict[str, object]:
    """Put the folder's status under the error, and return it for the JSON."""
    build = read_build(busy.root)
    running = build.run.state == "running"
    console.next_step = format_build(build) if running else "A `shell` is open in it, or `clean` is at work."
    return {"builds": [build_data(build)]}


@contextmanager
def showing_busy(console: Console) -> Iterator[None]:
    try:
        yield
    except Busy as busy:
        console.document.update(show_busy(console, busy))
        raise
