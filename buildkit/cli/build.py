"""`build`: a recipe to a verified wheel, or a matrix to several."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any, Callable

from buildkit.cli.options import (
    as_yaml,
    cells_from,
    help_for,
    jobs_from,
    naming_words,
    path_from,
)
from buildkit.cli.output import Console, command, error_data, format_table
from buildkit.cli.shell import shell_command
from buildkit.cli.status import show_busy
from buildkit.engine.request import Request
from buildkit.errors import BadInput, Finding
from buildkit.pytorch.matrix import Attempt, cell_folders, require_all
from buildkit.pytorch.outcome import Outcome
from buildkit.pytorch.preview import preview
from buildkit.recipe import Cell
from buildkit.recipe.secrets import hide_setting
from buildkit.record.report import summary_rows
from buildkit.system.redaction import HIDDEN
from buildkit.workdir.workspace import Busy, Workspace

HELP = help_for(
    *("recipe", "set", "source", "container", "workdir", "out", "jobs", "require_gpu", "verbose", "json"),
    until="Stop after this stage: check, fetch, patch, configure, compile, package, an extra or verify.",
    fresh="Discard this work folder's compiled work first.",
    offline="Reach no network, and say what is missing.",
    dry_run="Print the whole plan, and change nothing.",
)
#: Gives the command that opens a cell's shell.
ShellFor = Callable[[Cell], str]


def build(
    recipe: str | None = None,
    set: list[str] | None = None,
    source: str | None = None,
    container: bool = False,
    workdir: str | None = None,
    out: str = "dist",
    jobs: str | None = None,
    until: str | None = None,
    fresh: bool = False,
    offline: bool = False,
    dry_run: bool = False,
    require_gpu: bool = False,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Build a PyTorch wheel with CUPTI, and prove it.

    After any interruption the same command continues. A recipe with a matrix gives a wheel for each cell,
    and a cell that fails does not stop the others.

    Example: torch-buildkit build debian-cuda11 --container --set cuda.architectures=8.6
    """

    def shell_for(cell: Cell) -> str:
        axes = [setting.partition("=")[0] for setting in cell.settings]
        settings = [*(one for one in set or () if one.partition("=")[0].strip() not in axes), *cell.settings]
        flags = {"source": source, "workdir": workdir, "jobs": jobs}
        return shell_command(settings, recipe=recipe, container=container, offline=offline, **flags)

    with command(json, verbose) as console:
        cells, folder = cells_from(recipe, set, source), path_from(workdir, "--workdir")
        attempts = [Attempt(cell, cell_folders(cell, folder)) for cell in cells]
        request = Request(
            container=container,
            out=path_from(out, "--out") or Path(),
            jobs=jobs_from(jobs),
            until=until,
            fresh=fresh,
            offline=offline,
            named=naming_words(recipe or "", set, source),
            require_gpu=require_gpu,
            reporter=console,
        )
        if dry_run:
            _show_plans(console, attempts, container)
        elif cells[0].name:
            _build_matrix(console, attempts, request, shell_for)
        else:
            [attempt] = attempts
            attempt.build(request)
            if attempt.outcome:
                _show_outcome(console, attempt.outcome)
            if attempt.error:
                console.document.update(_next_step(console, attempt, shell_for))
                raise attempt.error


def _show_outcome(console: Console, outcome: Outcome) -> None:
    row = outcome.verification
    console.document.update(_outcome_data(outcome))
    rows: list[tuple[str, object]] = []
    if outcome.wheel:
        workspace = Workspace(outcome.workdir)
        workspace.load()
        rows += summary_rows(workspace, row)
        rows += [("wheel", wheel) for wheel in (outcome.wheel, *outcome.extras)]
        rows += [("record", outcome.record), *(("sbom", sbom) for sbom in outcome.sboms)]
    rows += [("report", outcome.report), *([("verdict", f"{row.verdict} ({row.reason})")] if row else [])]
    console.say("\n".join(f"{label + ':':<8} {text}" for label, text in rows))
    if not row:
        console.say(f"Stopped after {outcome.reached}. Without --until, the same command continues.")
    if outcome.proof:
        console.say(
            f"To prove it, copy the wheels to the board, and run this beside them:\n  {outcome.proof}"
        )


def _outcome_data(outcome: Outcome) -> dict[str, Any]:
    return {
        "stage": outcome.reached,
        "workdir": outcome.workdir,
        "wheel": outcome.wheel,
        "extras": outcome.extras,
        "record": outcome.record,
        "sbom": next(iter(outcome.sboms), None),
        "extra_sboms": outcome.sboms[1:],
        "report": outcome.report,
        "proof": outcome.proof,
        "same_as_record": outcome.same_as_record,
        "results": [outcome.verification] if outcome.verification else [],
    }


def _next_step(console: Console, attempt: Attempt, shell_for: ShellFor) -> dict[str, object]:
    """Set what is printed under the error, and return the same for the JSON."""
    if isinstance(attempt.error, Busy):
        return show_busy(console, attempt.error)
    if not attempt.worth_a_shell:
        return {}
    words = shell_for(attempt.cell)
    secrets = f" (put back each {HIDDEN})" if HIDDEN in words else ""
    console.next_step = f"For a shell where it failed{secrets}:\n  {words}"
    return {"shell": words}


def _show_plans(console: Console, attempts: list[Attempt], container: bool) -> None:
    """Print each plan as YAML, and then refuse those that the build itself would refuse."""
    plans = {one.cell.name: preview(one.cell.recipe, one.folders, container) for one in attempts}
    if len(plans) == 1:
        [console.document["plan"]] = plans.values()
    if any(plans):
        console.document["cells"] = [
            {**_cell_data(one.cell), "plan": plans[one.cell.name]} for one in attempts
        ]
    for name, plan in plans.items():
        details = {**plan, "commands": [shlex.join(words) for words in plan["commands"]]}
        summary = "".join(
            f"# {label:<12}{' '.join(text.split())}\n" for label, text in details.pop("summary").items()
        )
        text = f"{summary}\n{as_yaml(details)}"
        console.say(f"--- # cell {name}\n{text}" if name else text)
    if doomed := {name: plan["known_problems"] for name, plan in plans.items() if plan["known_problems"]}:
        what = f"Each of these cells ({', '.join(doomed)})" if any(doomed) else "This"
        findings = dict.fromkeys(Finding(**found) for problems in doomed.values() for found in problems)
        raise BadInput(f"{what} is known not to build.", findings)


def _cell_data(cell: Cell) -> dict[str, object]:
    return {"name": cell.name, "settings": [hide_setting(setting) for setting in cell.settings]}


def _build_matrix(console: Console, attempts: list[Attempt], request: Request, shell_for: ShellFor) -> None:
    steps: dict[str, dict[str, object]] = {}
    try:
        for number, attempt in enumerate(attempts, 1):
            settings = " ".join(map(hide_setting, attempt.cell.settings))
            console.close_bar()
            console.note(f"\n=== cell {number} of {len(attempts)}: {settings}"[number == 1 :])
            attempt.build(request)
            if attempt.error:
                steps[attempt.cell.name] = _next_step(console, attempt, shell_for)
                console.show_error(attempt.error)
    finally:
        rows = [{**_attempt_data(one), **steps.get(one.cell.name, {})} for one in attempts]
        console.document.update(
            cells=rows,
            results=[result for row in rows for result in row["results"]],
            findings=list(dict.fromkeys(found for row in rows for found in row["findings"])),
        )
        if len(attempts) == 1 and attempts[0].outcome:  # A script that builds one cell reads it as any build.
            console.document.update(_outcome_data(attempts[0].outcome))
        console.say("\n" + _format_matrix(attempts))
    require_all(attempts)


def _attempt_data(attempt: Attempt) -> dict[str, Any]:
    error = attempt.error
    return {
        **_cell_data(attempt.cell),
        "state": attempt.state,
        **_outcome_data(attempt.outcome or Outcome(attempt.folders.root, "")),
        "stage": attempt.stage,
        "error": error and error_data(error),
        "findings": error.findings if error else (),
    }


def _format_matrix(attempts: list[Attempt]) -> str:
    rows = [("cell", "state", "stage", "verdict", "result")]
    for attempt in attempts:
        outcome, error = attempt.outcome, attempt.error
        verdict = outcome.verification.verdict if outcome and outcome.verification else "-"
        results = [str(wheel) for wheel in (outcome.wheel, *outcome.extras) if wheel] if outcome else []
        if error:
            cause = error.findings[0].cause if error.findings else str(error).splitlines()[0][:80]
            results.insert(0, f"exit {error.exit_code}: {cause}")
        rows.append((attempt.cell.name, attempt.state, attempt.stage or "-", verdict, "".join(results[:1])))
        rows += [("", "", "", "", result) for result in results[1:]]
    return format_table(rows)
