"""Turns what the stages have handed on into a build record, with a bill of materials for each wheel."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from buildkit.packaging.delivery import SBOM, Delivery
from buildkit.pytorch.stages.check import Site
from buildkit.recipe import Recipe
from buildkit.recipe.model import Source
from buildkit.record.record import Project, Record, RecordedCompiler, RecordedWheel
from buildkit.record.sbom import make_sbom
from buildkit.system.files import tool_version
from buildkit.system.jsondata import to_data
from buildkit.workdir.results import AppliedPatch, Compiled, Fetched, Origin, Packaged, Patched


@dataclass(frozen=True)
class RecordMaker:
    recipe: Recipe
    site: Site
    delivery: Delivery

    def project(
        self,
        name: str,
        package: Packaged,
        source: Source,
        origin: Origin,
        patches: tuple[AppliedPatch, ...],
        requirements: tuple[str, ...],
    ) -> Project:
        """Write a wheel's bill of materials, and return the wheel's part of the record."""
        sbom = Path(package.wheel).with_suffix(SBOM).name
        document = make_sbom(self.delivery.folder / package.wheel, package, source, origin, patches)
        self.delivery.write_text(sbom, json.dumps(document, indent=2) + "\n")
        wheel = RecordedWheel(package.sha256, package.wheel, package.bytes)
        return Project(
            wheel, origin, name, patches, requirements, sbom, package.bundled, package.system_libraries
        )

    def torch(self, fetched: Fetched, patched: Patched, compiled: Compiled, package: Packaged) -> Record:
        """Return the record of PyTorch's wheel, with no extras and no verdict yet."""
        recipe, toolchain, image = self.recipe, self.site.toolchain, self.site.image
        origin = Origin(fetched.id, fetched.files, fetched.date, fetched.submodules)
        return Record(
            **vars(
                self.project("torch", package, recipe.source, origin, patched.patches, fetched.requirements)
            ),
            tool=tool_version(),
            optimized=recipe.build.optimize,
            architectures=recipe.cuda.architectures,
            source_date_epoch=package.source_date_epoch,
            skipped_patches=patched.skipped,
            cudnn=fetched.cudnn,
            nccl=fetched.nccl,
            packaging_tools=package.tools,
            image=image.tag,
            image_id=image.id,
            image_packages=image.packages,
            image_seconds=round(self.delivery.commands.workspace.image_seconds, 1),
            dockerfile=image.dockerfile,
            environment=self.site.machine.steering(),
            toolchain=toolchain.versions(),
            compilers={
                role: RecordedCompiler(found.version, found.sha256, found.path)
                for role, found in toolchain.all_compilers.items()
            },
            native_programs=compiled.native,
            cupti={**to_data(toolchain.cupti), "shipped": recipe.cupti.ship},
            recipe_name=recipe.name,
            recipe=recipe.resolved,
        )
