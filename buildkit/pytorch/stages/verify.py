"""Stage `verify`: the smoke test on the finished wheels, in a clean environment."""

from __future__ import annotations

import os
from pathlib import Path

from buildkit.engine.environment import pip_env
from buildkit.engine.job import Inputs, Job, Stage
from buildkit.engine.offline import name_missing_package
from buildkit.errors import NotReady
from buildkit.host.driver import survey_driver
from buildkit.host.machine import Machine
from buildkit.system.files import remove_tree
from buildkit.verify import Result, verify_wheel
from buildkit.workdir.results import BuiltExtra, Packaged


def wheels(job: Job) -> list[Packaged]:
    """PyTorch's, and then each extra's."""
    extras = (job.result(extra.name, BuiltExtra).package for extra in job.recipe.extras)
    return [job.result("package", Packaged), *extras]


def inputs(job: Job) -> Inputs:
    torch, *extras = (wheel.sha256 for wheel in wheels(job))
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    clean = job.clean_machine.image
    return {"wheel": torch, "extras": extras, "GPU": job.driver.gpus, "user's rights": root, "image": clean}


def why_again(job: Job) -> str | None:
    verdict = job.result("verify", Result).verdict
    if job.request.require_gpu:
        return "--require-gpu asks for a new trace"
    may_improve = verdict == "broken" or (verdict == "unproven" and job.driver.gpus)
    return f"the last verdict was {verdict}" if may_improve else None


def run(job: Job) -> Result:
    try:
        return _try_wheels(job)
    except NotReady as error:
        name_missing_package(job, str(error))
        raise


def _try_wheels(job: Job) -> Result:
    scratch = new_scratch(job)
    torch, *extras = (job.machine.reach(job.out / wheel.wheel) for wheel in wheels(job))
    return verify_wheel(
        torch,
        extras=extras,
        python=job.toolchain.python.path,
        machine=_with_gpu(job, scratch),
        scratch=scratch,
        env=pip_env(job),
        always_run=True,
        reporter=job.request.reporter,
    )


def new_scratch(job: Job) -> Path:
    scratch = job.workspace.root / "smoke"
    remove_tree(scratch)
    scratch.mkdir()
    return scratch


def _with_gpu(job: Job, scratch: Path) -> Machine:
    """A container may start with the GPU's options and still see none, so the driver is asked inside it."""
    machine = job.clean_machine
    if not machine.image or not job.driver.gpus:
        return machine
    with_gpu = machine.with_gpu(scratch)
    if survey_driver(with_gpu, job.toolchain.python.path).gpus:
        return with_gpu
    why = with_gpu.run(["true"]).tail(2)
    job.note(f"the GPU cannot enter the container; install NVIDIA's container toolkit\n{why}".rstrip())
    return machine


STAGE = Stage("verify", Result, inputs, run, why_again)
