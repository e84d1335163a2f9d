"""Stages `torchvision` and `torchaudio`: each is built against the new wheel, in a tree of its own."""

from __future__ import annotations

import os
import posixpath
import zipfile
from functools import partial

from packaging.version import Version

from buildkit.engine.environment import installed, make_venv
from buildkit.engine.job import Inputs, Job, Stage
from buildkit.packaging.linking import Draft
from buildkit.packaging.portable import finish
from buildkit.pytorch.plan import with_folders
from buildkit.pytorch.stages import package
from buildkit.pytorch.stages.compile import run_compiler
from buildkit.pytorch.stages.configure import toolchain_content
from buildkit.pytorch.stages.fetch import restore, source_inputs
from buildkit.pytorch.stages.patch import apply_all
from buildkit.recipe.model import Extra
from buildkit.source.patches import read_patches
from buildkit.source.tree import Tree
from buildkit.system.files import digest, read_if_there, remove_tree, write_text
from buildkit.workdir.results import BuiltExtra, Packaged

#: In an extra's build folder: what it was begun with. setuptools would keep objects made with anything else.
BEGUN_WITH = "buildkit-settings"


def stage(extra: Extra) -> Stage[BuiltExtra]:
    def why_again(job: Job) -> str | None:
        return package.wheel_changed(job, job.result(extra.name, BuiltExtra).package)

    return Stage(
        extra.name, BuiltExtra, partial(_inputs, extra), partial(_run, extra), why_again, follows=False
    )


def version_of(extra: Extra, job: Job) -> str:
    return f"{Version(extra.version)}+{Version(job.recipe.wheel_version).local}"


def _settings(extra: Extra, job: Job) -> Inputs:
    return {
        "PyTorch's wheel": job.result("package", Packaged).sha256,
        "toolchain": toolchain_content(job),
        "build requirements": [extra.requirements, job.recipe.build.constraints],
        "environment": _environment(extra, job),
    }


def _inputs(extra: Extra, job: Job) -> Inputs:
    return {
        **source_inputs(job, extra.source),
        "patches": [patch.sha256 for patch in read_patches(extra.patches, job.recipe) if not patch.skipped],
        **_settings(extra, job),
        **package.inputs(job),
    }


def _environment(extra: Extra, job: Job) -> dict[str, str]:
    """On top of PyTorch's. Its extension builder wants nvcc's host compiler for all of the C++."""
    path, host = job.machine.path, job.plan.settings["CUDAHOSTCXX"]
    launchers = {file.name: path(file) for file in job.plan.launchers}
    return {
        "CXX": launchers.get("c++", host),
        **({"PYTORCH_NVCC": launchers["nvcc"], "CMAKE_CXX_COMPILER_LAUNCHER": ""} if launchers else {}),
        "CMAKE_PROJECT_INCLUDE": "",
        "BUILD_VERSION": version_of(extra, job),
        "PYTORCH_VERSION": job.recipe.wheel_version,
        "FORCE_CUDA": "1",  # Otherwise torchvision leaves CUDA out wherever it sees no GPU.
        **with_folders(extra.env, job.workspace, path),
    }


def _run(extra: Extra, job: Job) -> BuiltExtra:
    home = job.workspace.root / "extras"
    tree = Tree(home / extra.name)
    build, settings = tree.folder / "build", digest(_settings(extra, job))
    if read_if_there(build / BEGUN_WITH) != settings:
        remove_tree(build)
    origin = restore(job, tree, extra.source)
    patched = apply_all(job, extra.patches, tree.folder)
    tree.settle()
    write_text(build / BEGUN_WITH, settings)
    python = _install_torch(job)
    scripts = os.path.dirname(python) if job.recipe.os == "windows" else posixpath.dirname(python)
    search = (";" if job.recipe.os == "windows" else ":").join([scripts, job.plan.env["PATH"]])
    package.clear_staging(tree.folder)
    with tree.building():
        run_compiler(
            job,
            [python, "setup.py", "bdist_wheel"],
            tree.folder,
            {**_environment(extra, job), "PATH": search},
        )
    draft = Draft(job, package.the_wheel(tree.folder, extra.name), version_of(extra, job))
    draft.changes.torch = job.recipe.wheel_version  # No index has this version, so pip cannot replace ours.
    if job.recipe.wheel.portable:
        with zipfile.ZipFile(job.out / job.result("package", Packaged).wheel) as torch:
            libraries = [name for name in torch.namelist() if name.startswith(("torch/lib/", "torch.libs/"))]
        draft.homes.update({posixpath.basename(name): posixpath.dirname(name) for name in libraries})
    return BuiltExtra(origin, patched.patches, installed(home / "venv"), finish(draft))


def _install_torch(job: Job) -> str:
    """One environment serves all extras, as PyTorch with NVIDIA's packages takes gigabytes."""
    build, torch = job.recipe.build, job.result("package", Packaged)
    wanted = sorted(
        {line for extra in job.recipe.extras for line in extra.requirements or build.requirements}
    )
    python = job.toolchain.python
    identity = [python.path, python.version, job.plan.python, torch.sha256, wanted, build.constraints]
    wheel = job.machine.path(job.machine.reach(job.out / torch.wheel))
    folder = job.workspace.root / "extras/venv"
    return make_venv(job, folder, python.path, [wheel, *wanted], identity, system=build.system_site_packages)
