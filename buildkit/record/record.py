"""The build record: a JSON file beside the wheel that says how it was made, from what really ran."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from buildkit.engine.job import Job
from buildkit.recipe.model import ExtraName, Source
from buildkit.record.sbom import write_sbom
from buildkit.system.files import tool_version, write_json
from buildkit.system.jsondata import to_data
from buildkit.system.redaction import hide_all
from buildkit.verify import Result
from buildkit.workdir.results import AppliedPatch, BuiltExtra, Compiled, Fetched, Origin, Packaged, Patched

FORMAT = 1
SUFFIX = ".build.json"


def write_record(job: Job, extras: Mapping[ExtraName, BuiltExtra], verification: Result | None) -> Path:
    """With each wheel's bill of materials, which it names."""
    recipe, toolchain = job.recipe, job.toolchain
    fetched, package = job.result("fetch", Fetched), job.result("package", Packaged)
    patched = job.workspace.result("patch", Patched) or Patched(())
    stamps, sources = job.workspace.stamps, {extra.name: extra.source for extra in recipe.extras}
    record = {
        "format": FORMAT,
        "tool": tool_version(),
        **_wheel(job, package, None if package.retrofit else recipe.source, fetched, patched.patches),
        "verdict": verification and verification.verdict,
        "optimized": recipe.build.optimize,
        "architectures": recipe.cuda.architectures,
        "source": job.result("fetch", Origin),
        "source_date_epoch": package.source_date_epoch,
        "patches": patched.patches,
        "skipped_patches": patched.skipped,
        "requirements": fetched.requirements,
        "cudnn": fetched.cudnn,
        "nccl": fetched.nccl,
        "packaging_tools": package.tools,
        "image": job.machine.image,
        "image_id": job.image_id,
        "image_packages": job.packages,
        "dockerfile": job.dockerfile,
        "toolchain": toolchain.versions(),
        "compilers": {
            role: {"path": found.path, "version": found.version, "sha256": found.sha256}
            for role, found in toolchain.all_compilers.items()
        },
        "native_programs": job.result("compile", Compiled).native,
        "cupti": {**to_data(toolchain.cupti), "shipped": recipe.cupti.ship},
        "extras": [
            {
                "name": name,
                **_wheel(job, built.package, sources[name], built.source, built.patches),
                "source": built.source,
                "patches": built.patches,
                "requirements": built.requirements,
            }
            for name, built in extras.items()
        ],
        "stages": {
            name: {"seconds": round(one.seconds, 1), "runs": one.runs} for name, one in stamps.items()
        },
        "verification": verification,
        "retrofit": package.retrofit,
        "recipe_name": recipe.name,
        "recipe": recipe.resolved,
    }
    path = (job.out / package.wheel).with_suffix(SUFFIX)
    write_json(path, hide_all(to_data(record)))
    return path


def _wheel(
    job: Job, package: Packaged, source: Source | None, origin: Origin, patches: Sequence[AppliedPatch]
) -> dict[str, object]:
    return {
        "wheel": {"name": package.wheel, "sha256": package.sha256, "bytes": package.bytes},
        "sbom": write_sbom(job.out / package.wheel, package, source, origin, patches).name,
        "bundled": package.bundled,
        "system_libraries": package.system_libraries,
    }
