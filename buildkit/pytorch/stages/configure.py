"""Stage `configure`: PyTorch's CMake, always on a fresh cache, under the gate."""

from __future__ import annotations

import json
from contextlib import suppress

from buildkit.engine.job import Inputs, Job, Stage
from buildkit.pytorch.features import FeatureGate
from buildkit.pytorch.gate import Gate, cache_problem
from buildkit.pytorch.stages.fetch import check_version
from buildkit.source.listing import walk
from buildkit.system.files import digest, read_if_there, remove_tree, write_json, write_text
from buildkit.system.jsondata import to_data
from buildkit.workdir.results import Configured
from buildkit.workdir.units import compiled_units, read_units

#: In the build folder: what its objects were compiled with.
MADE_WITH = "buildkit-toolchain.json"
#: In the build folder: the files that CMake wrote, and that ninja would not write again.
WRITTEN = "buildkit-configured.txt"
#: Compilers read these by themselves, so a change shows in no command.
COMPILERS_READ = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CCC_OVERRIDE_OPTIONS", "CL", "_CL_"),
)


def toolchain_content(job: Job) -> dict[str, str]:
    """What ninja cannot see change: a package keeps its files' old dates when it is upgraded."""
    return {
        **{f"the {role} compiler": content for role, content in job.toolchain.compiler_hashes().items()},
        **{f"the package {name}": version for name, version in job.packages.items() if name.endswith("-dev")},
    }


def inputs(job: Job) -> Inputs:
    return {
        "toolchain": [job.toolchain.versions(), toolchain_content(job)],
        "CUPTI": to_data(job.toolchain.cupti),
        "CMake presets": job.plan.handover,
        "configure command": job.recipe.build.configure,
        **job.plan.settings,
    }


def why_again(job: Job) -> str | None:
    workspace = job.workspace
    problem = cache_problem(workspace.build)
    needed = ["build.ninja", MADE_WITH, *read_if_there(workspace.build / WRITTEN).splitlines()]
    gone = [workspace.build / name for name in needed if not (workspace.build / name).exists()]
    gone += [] if read_if_there(workspace.handover) == job.plan.handover else [workspace.handover]
    return problem.evidence if problem else f"{gone[0]} is gone or has changed" if gone else None


def run(job: Job) -> Configured:
    build = job.workspace.build
    check_version(job)
    start_afresh(job)
    before = read_units(build)
    fix = None if job.recipe.cupti.handover else "Remove cupti.handover=false; the same work folder recovers."
    gate, features = Gate(job.workspace.log_path, fix), FeatureGate(job.recipe, job.workspace.log_path)

    def read(line: str) -> None:
        gate.read(line)
        features.read(line)

    with job.tree.building():
        _uninstall(job)
        job.run(job.recipe.build.configure, on_line=read)
    line = gate.close(build)
    features.close(build)
    job.note(f"gate passed: {line}")
    staging = [folder.name for pattern in ("lib", "lib.*", "bdist.*") for folder in build.glob(pattern)]
    written = [name for name in walk(build, staging) if name.endswith((".cmake", ".ninja", ".h"))]
    write_text(build / WRITTEN, "\n".join(filter(str.isprintable, written)))
    now, compiled = read_units(build), compiled_units(build)
    again = [name for name in compiled if name in before and now.get(name, before[name]) != before[name]]
    if again:
        job.note(
            f"{len(again)} of the {len(compiled)} compiled units will be compiled again, because "
            f"{', '.join(job.changed) or 'the source'} changed. "
            "To keep them, stop now and pass another --workdir."
        )
    return Configured(line)


def start_afresh(job: Job) -> None:
    """With a cache setup.py skips CMake, and a cache that holds one miss never searches again."""
    build = job.workspace.build
    _discard_stale_objects(job)
    cache = build / "CMakeCache.txt"
    problem = cache_problem(build) if cache.exists() else None
    if problem:
        job.note(f"removing a CMake cache that remembers a miss: {problem.evidence}")
    cache.unlink(missing_ok=True)
    write_text(job.workspace.handover, job.plan.handover)


def _discard_stale_objects(job: Job) -> None:
    build, now = job.workspace.build, {**toolchain_content(job), "CUPTI": job.toolchain.cupti.sha256}
    now.update({name: digest(job.plan.settings.get(name)) for name in COMPILERS_READ})
    changed = []
    with suppress(ValueError, AttributeError):
        before = json.loads(read_if_there(build / MADE_WITH))
        changed = [name for name in now if before.get(name, now[name]) != now[name]]
    stale = compiled_units(build) if changed else []
    if changed == ["CUPTI"]:
        units = read_units(build)
        stale = [name for name in stale if name not in units or units[name].has_cupti]
    if stale:
        job.note(f"discarding {len(stale)} compiled units, because {', '.join(changed)} changed")
    if changed == ["CUPTI"]:
        for name in stale:
            (build / name).unlink()
    elif changed:
        _uninstall(job)
        remove_tree(build)
    write_json(build / MADE_WITH, now)


def _uninstall(job: Job) -> None:
    """The compile installs into the source, and would leave there what the new settings no longer make."""
    top = job.machine.path(job.workspace.source).replace("\\", "/") + "/"
    names = read_if_there(job.workspace.build / "install_manifest.txt").splitlines()
    job.tree.remove_products(name[len(top) :] for name in names if name.startswith(top))


STAGE = Stage("configure", Configured, inputs, run, why_again)
