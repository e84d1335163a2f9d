"""Stage `fetch`: the source and the build requirements."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from buildkit.engine.commands import Commands
from buildkit.engine.environment import WHOLE, Installer, installed, is_whole
from buildkit.engine.runner import Inputs, Stage
from buildkit.errors import BadInput, SourceFailed
from buildkit.packaging.portable import make_tools
from buildkit.recipe import Recipe
from buildkit.recipe.model import Source
from buildkit.source.sources import Sources
from buildkit.source.tree import Tree, name_some
from buildkit.system import marks
from buildkit.system.files import read_if_there
from buildkit.wheel.rewrite import EARLIEST
from buildkit.workdir.results import Fetched, Origin


@dataclass
class Fetch(Stage[Fetched]):
    recipe: Recipe
    sources: Sources
    tree: Tree
    installer: Installer
    #: The interpreter for the packaging tools.
    tools_python: str

    name, result, spoils = "fetch", Fetched, ("patch",)

    @cached_property
    def _origin(self) -> Origin:
        return self.sources.identify(self.recipe.source)

    def inputs(self) -> Inputs:
        cuda = self.recipe.cuda
        libraries = {"cuDNN": cuda.cudnn, **({"NCCL": cuda.nccl} if cuda.nccl else {})}
        return {**source_inputs(self._origin), **self._environment(), **libraries}

    def _environment(self) -> Inputs:
        build, python = self.recipe.build, self.installer.python
        return {
            "Python": [python.path, python.version, self.installer.commands.python],
            "build requirements": [build.to_install, build.system_site_packages, *build.constraints],
        }

    def why_again(self, last: Fetched) -> str | None:
        if last.files != self._origin.files:
            return "the checkout changed while it was read"
        whole = self.tree.folder.is_dir() and self.tree.phase != "unknown"
        folder = next(iter(self._to_install()), None) if whole else self.tree.folder
        return f"{folder} is not whole" if folder else None

    def _to_install(self) -> list[Path]:
        """Return the folders of packages that are not as the recipe asks, or as pip left them."""
        workspace = self.installer.commands.workspace
        wanted: dict[Path, object] = {workspace.venv: self._environment()}
        wanted.update({workspace.root / name: lines for name, lines in self.recipe.cuda.from_pip.items()})
        recorded = workspace.stamps[self.name].output.get("requirements")
        if marks.is_owned(workspace.venv) and recorded not in (None, list(installed(workspace.venv))):
            marks.remove(workspace.venv / WHOLE)
        return [folder for folder, identity in wanted.items() if not is_whole(folder, identity)]

    def run(self, why: str) -> Fetched:
        recipe, installer, build = self.recipe, self.installer, self.recipe.build
        workspace = installer.commands.workspace
        origin = restore(installer.commands, self.sources, self.tree, recipe.source)
        if marks.is_owned(workspace.root / "originals"):  # The first release's copies of patched files.
            marks.remove(workspace.root / "originals")
        check_version(self.tree.folder, recipe.torch)
        if self._to_install():
            self.tree.reconfigure(["the build requirements"])
            python, system = installer.python.path, build.system_site_packages
            installer.make_venv(workspace.venv, python, build.to_install, self._environment(), system=system)
            for name, wanted in recipe.cuda.from_pip.items():
                installer.make_library(name, wanted)
        # The stages that need these come hours later, which is too late to learn that they cannot be had.
        if recipe.wheel.portable:
            make_tools(installer, self.tools_python)
        installer.packages.require_dependencies(self.tree.folder)
        for extra in recipe.extras:
            with self.sources.open(extra.source) as pristine:
                installer.packages.require_dependencies(pristine.folder)
        pins = installer.library_pins()
        return Fetched(
            **vars(origin),
            requirements=installed(workspace.venv),
            cudnn=pins.get("cudnn", ()),
            nccl=pins.get("nccl", ()),
        )


def source_inputs(origin: Origin) -> Inputs:
    return {"source": origin.id, "files of the checkout": origin.files and [origin.files, origin.date]}


def given_date(recipe: Recipe) -> int | None:
    """Return SOURCE_DATE_EPOCH, if the recipe or the user's shell sets it."""
    text = recipe.env.get("SOURCE_DATE_EPOCH") or os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if text and not (text.isascii() and text.isdigit() and len(text) <= 10 and int(text) < 1 << 32):
        raise BadInput(f"SOURCE_DATE_EPOCH is '{text}'. Give seconds since 1970, as `date +%s` prints them.")
    return max(int(text), EARLIEST) if text else None


def source_date(recipe: Recipe, origin: Origin | None) -> int:
    """Return the date that the build's commands get, and the wheel's members have."""
    return given_date(recipe) or (origin and origin.date) or EARLIEST


def restore(commands: Commands, sources: Sources, tree: Tree, source: Source) -> Origin:
    """Make the tree the source again, and say which changes by hand were set aside."""
    with sources.open(source) as pristine:
        by_hand = tree.restore(pristine)
    if by_hand:
        commands.note(
            f"{name_some(by_hand)} in {tree.folder}: changed by hand, and now moved to {tree.aside}. "
            "To build a change, make it a patch, or use --source."
        )
    return pristine.origin


def check_version(source: Path, torch: str) -> None:
    """Refuse a source of another version, as the recipe's names the wheel and selects the patches."""
    found = re.match(r"(\d+\.\d+\.)\d+", read_if_there(source / "version.txt"))
    # Upstream does not always raise the last number for a patch release.
    if found and not torch.startswith(found[1]):
        raise SourceFailed(f"The source is PyTorch {found[0]}, not {torch}. Pass --set torch={found[0]}.")
