"""Stage `package`: PyTorch's own wheel, then one rewrite that adds its libraries and its local version."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from buildkit.engine.products import Products
from buildkit.engine.runner import Inputs, Stage
from buildkit.errors import BuildFailed
from buildkit.packaging.linking import Draft, SystemLibrary
from buildkit.packaging.portable import Packer
from buildkit.pytorch.stages.compile import Compiler
from buildkit.recipe import Recipe
from buildkit.system import marks
from buildkit.toolchain.cupti import Cupti
from buildkit.workdir.results import Packaged

#: Copies a file on the build machine; its Python is the one program that is sure to be there.
_COPY = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"


@dataclass
class PackageTorch(Stage[Packaged]):
    recipe: Recipe
    cupti: Cupti
    products: Products
    compiler: Compiler
    packer: Packer

    name, result = "package", Packaged

    def inputs(self) -> Inputs:
        recipe = self.recipe
        return {
            "wheel command": recipe.build.wheel,
            "shipping of CUPTI": [recipe.cupti.ship, recipe.cupti.requirement],
            **self.compiler.commands.files(recipe.build.wheel),
            **self.packer.inputs(),
        }

    def why_again(self, last: Packaged) -> str | None:
        return self.packer.delivery.changed(last)

    def run(self, why: str) -> Packaged:
        products, folder = self.products, self.products.folder
        source, doubted = folder.tree.folder, products.doubted("new", "package")
        with folder.tree.building("package"), folder.changing(only_ninja=True):
            clear_staging(source)
            with products.remaking(doubted, last_chance=True):
                self.compiler.run(self.recipe.build.wheel)
            folder.tree.doubts.update(dict.fromkeys(doubted, "package"))
        draft = self.packer.draft(the_wheel(source, "torch"), self.recipe.wheel_version)
        self._ship_cupti(draft)
        packaged = self.packer.finish(draft)
        marks.remove(source / "dist")
        return packaged

    def _ship_cupti(self, draft: Draft) -> None:
        choice, cupti, commands = self.recipe.cupti, self.cupti, draft.commands
        if cupti.soname.lower() not in {
            name.lower() for one in draft.binaries.values() for name in one.needed
        }:
            raise BuildFailed(
                f"No library in the wheel needs {cupti.soname}. Run `verify --static` on {draft.original}."
            )
        if choice.ship == "bundle":
            loaded = draft.loaded_by([cupti.runtime]).libraries if self.recipe.os == "linux" else {}
            origin = loaded.get(Path(cupti.runtime).name, SystemLibrary(cupti.runtime))
            copy = commands.workspace.temp / cupti.soname
            commands.run(["python", "-c", _COPY, cupti.runtime, commands.machine.path(copy)], cwd=copy.parent)
            draft.put(f"torch/lib/{cupti.soname}", copy, origin)
            draft.homes[cupti.soname] = "torch/lib"
        elif choice.ship == "dependency":
            draft.changes.requires.append(choice.requirement)
            suffixed = re.search(r"-cu\d+$", Requirement(choice.requirement).name)
            folder = "cuda_cupti" if suffixed else f"cu{Version(self.recipe.cuda.version).major}"
            draft.homes[cupti.soname] = f"nvidia/{folder}/lib"


def clear_staging(source: Path) -> None:
    """Delete the folders in which setuptools gathers a wheel. It never removes what has left the source."""
    patterns = ("dist", "build/bdist.*", "build/lib.*", "build/lib/*.py", "*.egg-info", "src/*.egg-info")
    # Only the packages in build/lib are setuptools' own. CMake links PyTorch's libraries there.
    packages = [path.parent for path in source.glob("build/lib/*/__init__.py")]
    for stale in [*packages, *(path for pattern in patterns for path in source.glob(pattern))]:
        marks.remove(stale)


def the_wheel(source: Path, project: str) -> Path:
    made = list(source.glob(f"dist/{project}-*.whl"))
    if len(made) != 1:
        raise BuildFailed(
            f"The wheel command left {len(made)} {project} wheels in {source / 'dist'}. Check build.wheel."
        )
    return made[0]
