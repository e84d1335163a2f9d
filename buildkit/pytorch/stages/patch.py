"""Stage `patch`: the recipe's patches, then its `prepare` commands, always on the source as it came."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from buildkit.engine.buildfolder import BuildFolder
from buildkit.engine.commands import Commands
from buildkit.engine.runner import Inputs, Stage
from buildkit.errors import SourceFailed
from buildkit.pytorch.stages.fetch import restore
from buildkit.recipe import Recipe
from buildkit.source.patches import apply_patch, read_patches
from buildkit.source.sources import Sources
from buildkit.source.tree import name_some
from buildkit.workdir.results import AppliedPatch, Patched
from buildkit.workdir.units import compiled_units


@dataclass
class ApplyPatches(Stage[Patched]):
    recipe: Recipe
    sources: Sources
    folder: BuildFolder
    commands: Commands

    name, result, spoils = "patch", Patched, ("compile",)

    def inputs(self) -> Inputs:
        prepare, patches = self.recipe.build.prepare, read_patches(self.recipe.patches, self.recipe)
        commands = self.commands
        read = {
            **commands.variables(),
            **commands.files(*prepare),
            "SOURCE_DATE_EPOCH": commands.env["SOURCE_DATE_EPOCH"],
            "image": commands.machine.image,
        }
        return {
            "patches": [[patch.path.name, None if patch.skipped else patch.sha256] for patch in patches],
            "prepare commands": prepare,
            **(read if prepare else {}),
        }

    def why_again(self, last: Patched) -> str | None:
        return self.folder.tree.damage()

    def run(self, why: str) -> Patched:
        commands, tree = self.commands, self.folder.tree
        if not tree.restored:
            restore(commands, self.sources, tree, self.recipe.source)
        with tree.changing(), self.folder.changing():
            patched = apply_all(commands, self.recipe, self.recipe.patches, tree.folder)
            for command in self.recipe.build.prepare:
                commands.run(command, SourceFailed)
        changed = tree.settle()
        if changed and compiled_units(commands.workspace.build):
            commands.note(f"{name_some(changed)} changed; the units that use them will be compiled again")
        return patched


def apply_all(commands: Commands, recipe: Recipe, paths: Sequence[Path], folder: Path) -> Patched:
    applied, skipped = [], []
    for patch in read_patches(paths, recipe):
        if patch.skipped:
            commands.note(f"skipped {patch.path.name}: {patch.skipped}")
            skipped.append(patch.path.name)
            continue
        new = apply_patch(patch, folder, commands.workspace.temp)
        commands.note(f"applied {patch.path.name}" if new else f"the source has {patch.path.name} already")
        text = patch.content.decode(errors="surrogateescape")
        applied.append(AppliedPatch(patch.path.name, patch.sha256, text))
    return Patched(tuple(applied), tuple(skipped))
