"""`retrofit`: add CUPTI to an existing CUDA build."""

from __future__ import annotations

import shlex
from pathlib import Path

from buildkit import retrofit as library
from buildkit.cli.build import show_outcome
from buildkit.cli.options import as_yaml, help_for, jobs_from, path_from, settings_from
from buildkit.cli.output import command
from buildkit.cli.status import showing_busy
from buildkit.retrofit.plan import make_plan
from buildkit.retrofit.target import read_target

HELP = help_for(
    *("container", "workdir", "out", "jobs", "require_gpu", "verbose", "json"),
    set="Change one value of the recipe. Repeats.",
    wheel="The PyTorch wheel to retrofit.",
    env="The install to retrofit: an interpreter, a virtual environment or a site-packages folder.",
    recipe="Gives the toolchain and the source. Default: the recipe nearest to the target.",
    source="A checkout of the target's Kineto, or of its PyTorch.",
    force="Make a companion also for a build that has CUPTI, or no CUDA.",
    dry_run="Read the target, print the plan, and change nothing.",
)
NOT_NEEDED = "This PyTorch already has CUPTI. If kernels are missing, `verify` names the cause."


def retrofit(
    wheel: str | None = None,
    env: str | None = None,
    recipe: str | None = None,
    set: list[str] | None = None,
    source: str | None = None,
    container: bool = False,
    workdir: str | None = None,
    out: str = "dist",
    jobs: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    require_gpu: bool = False,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Give an existing CUDA build kernel tracing, with a small companion wheel.

    With no target, it is for the torch of the `python` on PATH. The target itself is never changed.

    Example: torch-buildkit retrofit --env .venv
    """
    with command(json, verbose, wheel=None, results=[]) as console, showing_busy(console):
        file, checkout = path_from(wheel, "--wheel"), path_from(source, "--source")
        folder, count, settings = path_from(workdir, "--workdir"), jobs_from(jobs), settings_from(set)
        if dry_run:
            target = read_target(file, env, console)
            plan = make_plan(
                target, recipe, settings, source=checkout, container=container, workdir=folder, force=force
            )
            shown = plan.preview() if plan else None
            console.document.update(needed=plan is not None, plan=shown)
            console.say(as_yaml(shown) if shown else NOT_NEEDED)
            return
        outcome = library.retrofit(
            file,
            env,
            recipe=recipe,
            settings=settings,
            source=checkout,
            container=container,
            workdir=folder,
            out=path_from(out, "--out") or Path(),
            jobs=count,
            force=force,
            require_gpu=require_gpu,
            reporter=console,
        )
        console.document["needed"] = outcome is not None
        if outcome is None:
            console.say(NOT_NEEDED)
            return
        show_outcome(console, outcome)
        outcome.require(gpu=require_gpu)
        console.say(
            f"To turn tracing on, in the target's environment: pip install {shlex.quote(str(outcome.wheel))}"
        )
