"""`doctor`: can this machine build a recipe, and trace?"""

from __future__ import annotations

from buildkit.cli.options import cells_from, help_for, path_from
from buildkit.cli.output import Console, command, format_findings, format_table
from buildkit.doctor import Report, examine, examine_tracing
from buildkit.doctor.tracing import check_pytorch
from buildkit.errors import NotReady
from buildkit.pytorch.matrix import cell_folders

HELP = help_for("recipe", "set", "container", "workdir", "verbose", "json")


def doctor(
    recipe: str | None = None,
    set: list[str] | None = None,
    container: bool = False,
    workdir: str | None = None,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """List all that keeps this machine from building, or from tracing.

    With a recipe, it checks each of its builds, and downloads nothing. Without one, it checks the driver and
    the PyTorch of the `python` on PATH.

    Example: torch-buildkit doctor jetson-agx
    """
    with command(json, verbose, ready=False, findings=[]) as console:
        building = recipe is not None or container or bool(set)
        if building:
            cells, folder = cells_from(recipe, set), path_from(workdir, "--workdir")
            reports = {one.name: examine(one.recipe, cell_folders(one, folder), container) for one in cells}
            report, goal = _together(reports), f"build {cells[0].recipe.name}"
        else:
            report, goal, reports = examine_tracing(), "trace kernels", {}
            check_pytorch(report)
            report.problems = [found for found in report.advice if found.certain]
            report.advice = [found for found in report.advice if not found.certain]
        console.document.update(ready=not report.problems, seen=report.seen, advice=report.advice)
        console.say("\n".join(f"{topic + ':':<13}{text}" for topic, text in report.seen.items()))
        if any(reports):
            _show_cells(console, reports)
        # A machine that only builds needs no GPU.
        advice = [found for found in report.advice if not (building and found.cause == "no-cuda-device")]
        if advice:
            console.say("\nWorth knowing:\n\n" + format_findings(advice))
        if report.problems:
            raise NotReady(report.summary(goal), report.problems)
        console.say(f"\nReady to {goal}.")


def _together(reports: dict[str, Report]) -> Report:
    """Each finding once, and the facts of the first cell."""
    every = list(reports.values())
    problems = dict.fromkeys(found for report in every for found in report.problems)
    advice = dict.fromkeys(found for report in every for found in report.advice)
    return Report(every[0].seen, list(problems), list(advice))


def _show_cells(console: Console, reports: dict[str, Report]) -> None:
    console.document["cells"] = [
        {
            "name": name,
            "ready": not one.problems,
            "seen": one.seen,
            "advice": one.advice,
            "findings": one.problems,
        }
        for name, one in reports.items()
    ]
    rows = [
        (name, "no" if one.problems else "yes", ", ".join(dict.fromkeys(p.cause for p in one.problems)))
        for name, one in reports.items()
    ]
    console.say("\n" + format_table([("cell", "ready", "why not"), *rows]))
