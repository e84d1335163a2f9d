"""Kernel tracing for an existing CUDA build, with no rebuild: only Kineto is compiled."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from buildkit.engine.job import Request
from buildkit.events import SILENT, Reporter
from buildkit.pytorch import pipeline
from buildkit.retrofit.plan import make_plan
from buildkit.retrofit.stages import Stages
from buildkit.retrofit.target import read_target


def retrofit(
    wheel: Path | None = None,
    env: str | None = None,
    *,
    recipe: str | None = None,
    settings: Sequence[str] = (),
    source: Path | None = None,
    container: bool = False,
    workdir: Path | None = None,
    out: Path = Path("dist"),
    jobs: int | None = None,
    force: bool = False,
    require_gpu: bool = False,
    reporter: Reporter = SILENT,
) -> pipeline.Outcome | None:
    """Make a companion wheel for a wheel or an install. Returns None if the target already has CUPTI."""
    target = read_target(wheel, env, reporter)
    plan = make_plan(
        target, recipe, settings, source=source, container=container, workdir=workdir, force=force
    )
    if plan is None:
        return None
    request = Request(container, plan.workdir, out, jobs, require_gpu=require_gpu, reporter=reporter)
    return pipeline.build(plan.recipe, request, Stages(target).product())
