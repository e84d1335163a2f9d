"""Stages `torchvision` and `torchaudio`: each is built against the new wheel, in a tree of its own."""

from __future__ import annotations

import posixpath
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Mapping

from packaging.version import Version

from buildkit.engine.buildfolder import BuildFolder
from buildkit.engine.environment import installed
from buildkit.engine.headers import Headers
from buildkit.engine.runner import Inputs, Stage
from buildkit.machine.systems import system_for
from buildkit.packaging.portable import Packer
from buildkit.pytorch.plan import with_folders
from buildkit.pytorch.stages.compile import Compiler
from buildkit.pytorch.stages.fetch import restore, source_inputs
from buildkit.pytorch.stages.package import clear_staging, the_wheel
from buildkit.pytorch.stages.patch import apply_all
from buildkit.pytorch.torch_env import install_torch, interface_of, suits
from buildkit.recipe import Recipe
from buildkit.recipe.model import Extra
from buildkit.source.listing import FOLDER
from buildkit.source.patches import read_patches
from buildkit.source.sources import Sources
from buildkit.source.tree import Tree
from buildkit.system import marks
from buildkit.system.files import digest, read_if_there, write_text
from buildkit.workdir.ninja import DEPS
from buildkit.workdir.results import BuiltExtra, Packaged

#: In an extra's build folder: what it was begun with. setuptools would keep objects made with anything else.
BEGUN_WITH = "buildkit-settings"


@dataclass
class BuildExtra(Stage[BuiltExtra]):
    extra: Extra
    recipe: Recipe
    torch: Packaged
    sources: Sources
    #: The content of the compilers, and the scripts that run them through ccache.
    toolchain: Mapping[str, str]
    launchers: Mapping[Path, str]
    image: str | None
    compiler: Compiler
    packer: Packer

    result = BuiltExtra

    def __post_init__(self) -> None:
        self.name, self._commands = self.extra.name, self.compiler.commands
        self._home = self._commands.workspace.root / "extras"
        self._version = f"{Version(self.extra.version)}+{Version(self.recipe.wheel_version).local}"
        self._torch_file = self.packer.delivery.folder / self.torch.wheel

    def inputs(self) -> Inputs:
        patches = read_patches(self.extra.patches, self.recipe)
        return {
            **source_inputs(self.sources.identify(self.extra.source)),
            "patches": [patch.sha256 for patch in patches if not patch.skipped],
            "PyTorch's wheel": self.torch.sha256,
            **self._settings,
            **self._commands.variables(),
            "image": self.image,
            **self.packer.inputs(),
        }

    @cached_property
    def _settings(self) -> Inputs:
        """What the compiled work belongs to, besides PyTorch's headers."""
        return {
            "toolchain": self.toolchain,
            "build requirements": [self.extra.requirements, self.recipe.build.constraints],
            "environment": {**self._commands.settings, **self._environment()},
            **self._commands.files(values=self._environment().values()),
        }

    def _environment(self) -> dict[str, str]:
        """Return the variables on top of PyTorch's. Its extension builder wants nvcc's host compiler."""
        path = self._commands.machine.path
        launchers = {file.name: path(file) for file in self.launchers}
        return {
            "CXX": launchers.get("c++", self._commands.settings["CUDAHOSTCXX"]),
            **({"PYTORCH_NVCC": launchers["nvcc"], "CMAKE_CXX_COMPILER_LAUNCHER": ""} if launchers else {}),
            "CMAKE_PROJECT_INCLUDE": "",
            "BUILD_VERSION": self._version,
            "PYTORCH_VERSION": self.recipe.wheel_version,
            "FORCE_CUDA": "1",  # Otherwise torchvision leaves CUDA out wherever it sees no GPU.
            **with_folders(self.extra.env, self._commands.workspace, path),
        }

    def why_again(self, last: BuiltExtra) -> str | None:
        venv = self._home / "venv"  # All extras share it.
        if not suits(self.packer.installer, self._torch_file, venv) or installed(venv) != last.requirements:
            return f"the packages in {venv} changed"
        changes = (headers.change() for headers in self._headers())
        return self.packer.delivery.changed(last.package) or next(filter(None, changes), None)

    def _headers(self) -> list[Headers]:
        """Return those of each folder in which setuptools or CMake has run ninja."""
        build = self._home / self.name / "src/build"
        logs = [*build.glob(DEPS), *build.glob(f"*/{DEPS}")]
        return [Headers(log.parent, self._commands, self.image) for log in logs]

    def _discard_stale(self) -> bool:
        return bool(sum(headers.discard_stale() for headers in self._headers()))

    def run(self, why: str) -> BuiltExtra:
        commands, extra, recipe = self._commands, self.extra, self.recipe
        tree = Tree(marks.share(marks.share(self._home) / extra.name))
        build, settings = tree.folder / "build", digest([self._settings, interface_of(self._torch_file)])
        origin = restore(commands, self.sources, tree, extra.source)
        folder = BuildFolder(tree, commands)
        folder.hand_over()
        folder.undo_foreign_changes()
        with tree.changing():
            tree.remove_products(tree.products)  # setup.py makes again those that it still makes.
            tree.products = {name: entry for name, entry in tree.products.items() if entry.content == FOLDER}
            patched = apply_all(commands, recipe, extra.patches, tree.folder)
        tree.settle()
        python = install_torch(self.packer.installer, self._torch_file, self._home / "venv")
        system = system_for(recipe.os)
        scripts = commands.machine.path(self._home / "venv" / system.SCRIPTS)
        search = system.PATH_SEPARATOR.join([scripts, commands.env["PATH"]])
        with tree.building("configure"), folder.changing():
            if read_if_there(build / BEGUN_WITH) != settings:
                marks.remove(build)
            write_text(build / BEGUN_WITH, settings)
            self._discard_stale()
            for _ in range(2):  # Once more if a header has changed meanwhile.
                clear_staging(tree.folder)
                command, env = [python, "setup.py", "bdist_wheel"], {**self._environment(), "PATH": search}
                self.compiler.run(command, tree.folder, env)
                if not self._discard_stale():
                    break
        draft = self.packer.draft(the_wheel(tree.folder, extra.name), self._version)
        draft.changes.torch = recipe.wheel_version  # No index has this version, so pip cannot replace ours.
        if recipe.wheel.portable:
            with zipfile.ZipFile(self._torch_file) as torch:
                names = [name for name in torch.namelist() if name.startswith(("torch/lib/", "torch.libs/"))]
            draft.homes.update({posixpath.basename(name): posixpath.dirname(name) for name in names})
        return BuiltExtra(origin, patched.patches, installed(self._home / "venv"), self.packer.finish(draft))
