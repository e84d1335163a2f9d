"""Stage `package`: PyTorch's own wheel, then one rewrite that adds its libraries and its local version."""

from __future__ import annotations

import re
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from buildkit.engine.job import Inputs, Job, Stage
from buildkit.errors import BuildFailed
from buildkit.packaging.linking import Draft, SystemLibrary
from buildkit.packaging.portable import finish
from buildkit.pytorch.stages.compile import run_compiler
from buildkit.system.files import remove_tree, sha256
from buildkit.system.jsondata import to_data
from buildkit.workdir.results import Packaged

#: Copies a file on the build machine; its Python is the one program that is sure to be there.
_COPY = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"


def inputs(job: Job) -> Inputs:
    recipe = job.recipe
    return {
        "wheel command": recipe.build.wheel,
        "version": recipe.wheel_version,
        "shipping of CUPTI": [recipe.cupti.ship, recipe.cupti.requirement],
        "portability": recipe.wheel.portable and [to_data(recipe.wheel), job.packages],
        "SOURCE_DATE_EPOCH": job.source_date_epoch(),
        "output folder": str(job.out),
    }


def wheel_changed(job: Job, packaged: Packaged) -> str | None:
    """By content, because the record and the verdict speak of this very file."""
    wheel = job.out / packaged.wheel
    same = wheel.is_file() and wheel.stat().st_size == packaged.bytes and sha256(wheel) == packaged.sha256
    return None if same else f"{wheel} is gone or has changed"


def run(job: Job) -> Packaged:
    source = job.workspace.source
    with job.tree.building():
        clear_staging(source)
        run_compiler(job, job.recipe.build.wheel)
    draft = Draft(job, the_wheel(source, "torch"), job.recipe.wheel_version)
    _ship_cupti(job, draft)
    packaged = finish(draft)
    remove_tree(source / "dist")
    return packaged


def clear_staging(source: Path) -> None:
    """setuptools adds to these, and never removes what is no longer in the source."""
    for pattern in ("dist", "build/bdist.*", "build/lib", "build/lib.*", "*.egg-info", "src/*.egg-info"):
        for stale in source.glob(pattern):
            remove_tree(stale)


def the_wheel(source: Path, project: str) -> Path:
    made = list(source.glob(f"dist/{project}-*.whl"))
    if len(made) != 1:
        raise BuildFailed(
            f"The wheel command left {len(made)} {project} wheels in {source / 'dist'}. Check build.wheel."
        )
    return made[0]


def copy_cupti(job: Job) -> Path:
    """The toolchain's CUPTI as a file of the host, named as the loader asks for it."""
    cupti = job.toolchain.cupti
    copy = job.workspace.temp / cupti.soname
    job.run(["python", "-c", _COPY, cupti.runtime, job.machine.path(copy)], cwd=job.workspace.temp)
    return copy


def _ship_cupti(job: Job, draft: Draft) -> None:
    choice, cupti = job.recipe.cupti, job.toolchain.cupti
    if cupti.soname.lower() not in {name.lower() for one in draft.binaries.values() for name in one.needed}:
        raise BuildFailed(
            f"No library in the wheel needs {cupti.soname}. Run `verify --static` on {draft.original}."
        )
    if choice.ship == "bundle":
        loaded = draft.loaded_by([cupti.runtime]).libraries if job.recipe.os == "linux" else {}
        origin = loaded.get(Path(cupti.runtime).name, SystemLibrary(cupti.runtime))
        draft.put(f"torch/lib/{cupti.soname}", copy_cupti(job), origin)
        draft.homes[cupti.soname] = "torch/lib"
    elif choice.ship == "dependency":
        draft.changes.requires.append(choice.requirement)
        suffixed = re.search(r"-cu\d+$", Requirement(choice.requirement).name)
        folder = "cuda_cupti" if suffixed else f"cu{Version(job.recipe.cuda.version).major}"
        draft.homes[cupti.soname] = f"nvidia/{folder}/lib"


STAGE = Stage(
    "package", Packaged, inputs, run, lambda job: wheel_changed(job, job.result("package", Packaged))
)
