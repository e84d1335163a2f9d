"""Stage `patch`: the recipe's patches, then its `prepare` commands, always on the source as it came."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from buildkit.engine.job import Inputs, Job, Stage
from buildkit.errors import SourceFailed
from buildkit.pytorch.stages.fetch import name_some, restore
from buildkit.source.patches import apply_patch, read_patches
from buildkit.workdir.results import AppliedPatch, Patched
from buildkit.workdir.units import compiled_units


def inputs(job: Job) -> Inputs:
    prepare, patches = job.recipe.build.prepare, read_patches(job.recipe.patches, job.recipe)
    date = {name: os.environ[name] for name in ["SOURCE_DATE_EPOCH"] if name in os.environ}
    # A script may read any variable. PyTorch's own switches count only where a command names them.
    read = {
        name: value
        for name, value in {**date, **job.recipe.env}.items()
        if prepare and (name in str(prepare) or not name.startswith(("USE_", "BUILD_", "CMAKE_")))
    }
    return {
        "patches": [[patch.path.name, None if patch.skipped else patch.sha256] for patch in patches],
        "prepare commands": prepare,
        "environment of the prepare commands": read,
    }


def run(job: Job) -> Patched:
    if not job.tree.restored:
        restore(job, job.tree, job.recipe.source)
    with job.tree.changing():
        patched = apply_all(job, job.recipe.patches, job.tree.folder)
        for command in job.recipe.build.prepare:
            job.run(command, SourceFailed)
    changed = job.tree.settle()
    if changed and compiled_units(job.workspace.build):
        job.note(f"{name_some(changed)} changed; the units that use them will be compiled again")
    return patched


def apply_all(job: Job, paths: Sequence[Path], folder: Path) -> Patched:
    applied, skipped = [], []
    for patch in read_patches(paths, job.recipe):
        if patch.skipped:
            job.note(f"skipped {patch.path.name}: {patch.skipped}")
            skipped.append(patch.path.name)
            continue
        new = apply_patch(patch, folder, job.workspace.temp)
        job.note(f"applied {patch.path.name}" if new else f"the source has {patch.path.name} already")
        text = patch.content.decode(errors="surrogateescape")
        applied.append(AppliedPatch(patch.path.name, patch.sha256, text))
    return Patched(tuple(applied), tuple(skipped))


STAGE = Stage("patch", Patched, inputs, run, lambda job: job.tree.damage())
