"""Stage `fetch`: the source and the build requirements."""

from __future__ import annotations

import os
import re

from buildkit.engine.environment import WHOLE, installed, is_whole, library_pins, make_library, make_venv
from buildkit.engine.job import Inputs, Job, Stage, scripts_folder
from buildkit.engine.offline import require_dependencies
from buildkit.errors import SourceFailed
from buildkit.packaging.portable import make_tools
from buildkit.recipe.model import Source
from buildkit.source.tree import Tree
from buildkit.system.files import read_if_there, remove_tree
from buildkit.system.redaction import hide_all
from buildkit.workdir.results import Fetched, Origin

NAMED_FILES = 3


def source_inputs(job: Job, source: Source) -> Inputs:
    origin = job.sources.identify(source)
    return {"source": origin.id, "files of the checkout": origin.files and [origin.files, origin.date]}


def environment_inputs(job: Job) -> Inputs:
    build = job.recipe.build
    return {
        "Python": [job.toolchain.python.path, job.toolchain.python.version, job.plan.python],
        "build requirements": [build.to_install, build.system_site_packages, *build.constraints],
    }


def inputs(job: Job) -> Inputs:
    return {
        **source_inputs(job, job.recipe.source),
        **environment_inputs(job),
        "cuDNN": job.recipe.cuda.cudnn,
        **({"NCCL": job.recipe.cuda.nccl} if job.recipe.cuda.nccl else {}),
    }


def why_again(job: Job) -> str | None:
    workspace = job.workspace
    libraries = {workspace.root / name: wanted for name, wanted in job.recipe.cuda.from_pip.items()}
    whole = {
        workspace.source: workspace.source.is_dir() and job.tree.phase != "unknown",
        workspace.venv: is_whole(workspace.venv, environment_inputs(job)) and not _venv_was_changed(job),
        **{folder: is_whole(folder, wanted) for folder, wanted in libraries.items()},
    }
    return next((f"{folder} is not whole" for folder in whole if not whole[folder]), None)


def _venv_was_changed(job: Job) -> bool:
    """As by `pip install` in the build's shell, after which the record would not be true."""
    venv = job.workspace.venv
    python = scripts_folder(job.recipe, venv) / ("python.exe" if job.recipe.os == "windows" else "python")
    recorded = job.workspace.stamps["fetch"].output.get("requirements")
    return not os.path.lexists(python) or recorded not in (None, hide_all(installed(venv)))


def run(job: Job) -> Fetched:
    origin = restore(job, job.tree, job.recipe.source)
    remove_tree(job.workspace.root / "originals")  # The first release's copies of patched files.
    check_version(job)
    fetched = with_environment(job, origin)
    # The stages that need these come hours later, which is too late to learn that they cannot be had.
    if job.recipe.wheel.portable:
        make_tools(job)
    require_dependencies(job, job.workspace.source)
    for extra in job.recipe.extras:
        with job.sources.open(extra.source) as pristine:
            require_dependencies(job, pristine.folder)
    return fetched


def restore(job: Job, tree: Tree, source: Source) -> Origin:
    with job.sources.open(source) as pristine:
        by_hand = tree.restore(pristine)
    if by_hand:
        job.note(
            f"{name_some(by_hand)} in {tree.folder}: changed by hand, and now moved to {tree.aside}. "
            "To build a change, make it a patch, or use --source."
        )
    return pristine.origin


def name_some(names: list[str]) -> str:
    more = f" and {len(names) - NAMED_FILES} more" if names[NAMED_FILES:] else ""
    return ", ".join(names[:NAMED_FILES]) + more


def with_environment(job: Job, origin: Origin) -> Fetched:
    workspace, build = job.workspace, job.recipe.build
    python = job.toolchain.python.path
    if _venv_was_changed(job):
        (workspace.venv / WHOLE).unlink(missing_ok=True)
    make_venv(
        job,
        workspace.venv,
        python,
        build.to_install,
        environment_inputs(job),
        system=build.system_site_packages,
    )
    for name, wanted in job.recipe.cuda.from_pip.items():
        make_library(job, name, wanted)
    return Fetched(**vars(origin), requirements=installed(workspace.venv), **library_pins(job))


def check_version(job: Job) -> None:
    """The recipe's version names the wheel and selects the patches, so it must be the source's."""
    found = re.match(r"(\d+\.\d+\.)\d+", read_if_there(job.workspace.source / "version.txt"))
    # Upstream does not always raise the last number for a patch release.
    if found and not job.recipe.torch.startswith(found[1]):
        raise SourceFailed(
            f"The source is PyTorch {found[0]}, not {job.recipe.torch}. Pass --set torch={found[0]}."
        )


STAGE = Stage("fetch", Fetched, inputs, run, why_again)
