"""Stages `torchvision` and `torchaudio`: each is built against the new wheel, in a tree of its own."""

from __future__ import annotations

import os
import posixpath
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Mapping

from packaging.version import Version

from buildkit.engine.environment import installed
from buildkit.engine.runner import Inputs, Stage
from buildkit.packaging.portable import Packer
from buildkit.pytorch.plan import with_folders
from buildkit.pytorch.stages.compile import Compiler
from buildkit.pytorch.stages.fetch import restore, source_inputs
from buildkit.pytorch.stages.package import clear_staging, the_wheel
from buildkit.pytorch.stages.patch import apply_all
from buildkit.pytorch.torch_env import install_torch, interface_of
from buildkit.recipe import Recipe
from buildkit.recipe.model import Extra
from buildkit.source.patches import read_patches
from buildkit.source.sources import Sources
from buildkit.source.tree import Tree
from buildkit.system.files import digest, read_if_there, remove_tree, write_text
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
        return self.packer.delivery.changed(last.package)

    def run(self, why: str) -> BuiltExtra:
        commands, extra, recipe = self._commands, self.extra, self.recipe
        tree = Tree(self._home / extra.name)
        build, settings = tree.folder / "build", digest([self._settings, interface_of(self._torch_file)])
        if read_if_there(build / BEGUN_WITH) != settings:
            remove_tree(build)
        origin = restore(commands, self.sources, tree, extra.source)
        patched = apply_all(commands, recipe, extra.patches, tree.folder)
        tree.settle()
        write_text(build / BEGUN_WITH, settings)
        python = install_torch(self.packer.installer, self._torch_file, self._home / "venv")
        scripts = os.path.dirname(python) if recipe.os == "windows" else posixpath.dirname(python)
        search = (";" if recipe.os == "windows" else ":").join([scripts, commands.env["PATH"]])
        clear_staging(tree.folder)
        with tree.building():
            env = {**self._environment(), "PATH": search}
            self.compiler.run([python, "setup.py", "bdist_wheel"], tree.folder, env)
        draft = self.packer.draft(the_wheel(tree.folder, extra.name), self._version)
        draft.changes.torch = recipe.wheel_version  # No index has this version, so pip cannot replace ours.
        if recipe.wheel.portable:
            with zipfile.ZipFile(self._torch_file) as torch:
                names = [name for name in torch.namelist() if name.startswith(("torch/lib/", "torch.libs/"))]
            draft.homes.update({posixpath.basename(name): posixpath.dirname(name) for name in names})
        return BuiltExtra(origin, patched.patches, installed(self._home / "venv"), self.packer.finish(draft))
