"""Stage `configure`: PyTorch's CMake, always on a fresh cache, under the gate."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Mapping

from buildkit.engine.commands import Commands
from buildkit.engine.headers import Headers
from buildkit.engine.products import Products
from buildkit.engine.runner import Inputs, Stage
from buildkit.pytorch.features import FeatureGate
from buildkit.pytorch.gate import Gate, cache_problem
from buildkit.pytorch.stages.fetch import check_version, given_date
from buildkit.recipe import Recipe
from buildkit.source.tree import name_some
from buildkit.system import marks
from buildkit.system.files import digest, read_if_there, write_json, write_text
from buildkit.system.jsondata import to_data
from buildkit.toolchain.resolve import Toolchain
from buildkit.workdir.ninja import Reported
from buildkit.workdir.results import Configured, UsedImage
from buildkit.workdir.units import compiled_units, read_units

#: In the build folder: what its objects were compiled with.
MADE_WITH = "buildkit-toolchain.json"
#: A change to such a file, if a compiler has read it, needs no new configure.
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu")
#: Compilers read these by themselves, so a change shows in no command.
COMPILERS_READ = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CCC_OVERRIDE_OPTIONS", "CL", "_CL_"),
)


def toolchain_content(toolchain: Toolchain, packages: Mapping[str, str]) -> dict[str, str]:
    """Return what ninja cannot see change: a package keeps its files' old dates when it is upgraded."""
    return {
        **{f"the {role} compiler": content for role, content in toolchain.compiler_hashes().items()},
        **{f"the package {name}": version for name, version in packages.items() if name.endswith("-dev")},
    }


@dataclass
class Configure(Stage[Configured]):
    recipe: Recipe
    toolchain: Toolchain
    image: UsedImage
    #: The CMake presets.
    handover: str
    products: Products
    commands: Commands

    name, result, spoils = "configure", Configured, ("compile",)

    def inputs(self) -> Inputs:
        command = self.recipe.build.configure
        return {
            "toolchain": [self.toolchain.versions(), toolchain_content(self.toolchain, self.image.packages)],
            "CUPTI": to_data(self.toolchain.cupti),
            "CMake presets": self.handover,
            "configure command": command,
            **self.commands.variables(),
            **({"SOURCE_DATE_EPOCH": date} if (date := given_date(self.recipe)) else {}),
            **self.commands.files(command, values=self.recipe.cmake.values()),
        }

    def why_again(self, last: Configured) -> str | None:
        workspace, folder = self.commands.workspace, self.products.folder
        if problem := cache_problem(workspace.build):
            return problem.evidence
        if read_if_there(workspace.handover) != self.handover or not (workspace.build / MADE_WITH).exists():
            return f"{workspace.handover} or {workspace.build} has changed"
        tree = folder.tree
        units = (
            folder.in_tree(Reported(workspace.build).files) & tree.files.keys() if tree.unconfigured else ()
        )
        if changed := [
            name for name in sorted(tree.unconfigured) if not (name.endswith(SOURCES) and name in units)
        ]:
            return f"{name_some(changed)} changed"
        tree.configured()
        return Headers(workspace.build, self.commands, self.image.id).change()

    def run(self, why: str) -> Configured:
        commands, products, folder = self.commands, self.products, self.products.folder
        build, before = folder.path, read_units(folder.path)
        check_version(folder.tree.folder, self.recipe.torch)
        write_text(commands.workspace.handover, self.handover)
        products.doubt_all()
        doubted = products.doubted("new", "old")
        with folder.tree.building("configure"), folder.changing():
            folder.tree.remove_products(products.installed())  # The new settings may no longer make them.
            self._discard_stale_objects()
            with products.remaking(doubted):
                line = self._configure()
                if dead := folder.dead():  # CMake itself may write one of them now.
                    folder.tree.remove_products(dead)
                    line = self._configure()
        commands.note(f"gate passed: {line}")
        folder.tree.configured()
        now, compiled = read_units(build), compiled_units(build)
        again = [name for name in compiled if name in before and now.get(name, before[name]) != before[name]]
        if again:
            commands.note(
                f"{len(again)} of the {len(compiled)} compiled units will be compiled again, because {why}. "
                "To keep them, stop now and pass another --workdir."
            )
        return Configured(line)

    def _configure(self) -> str:
        """Run the command under the gate, and return the line with which CMake said that it found CUPTI."""
        recipe, workspace = self.recipe, self.commands.workspace
        fix = None if recipe.cupti.handover else "Remove cupti.handover=false; the same work folder recovers."
        gate, features = Gate(workspace.log_path, fix), FeatureGate(recipe, workspace.log_path)

        def read(line: str) -> None:
            gate.read(line)
            features.read(line)

        self._discard_cache()
        self.commands.reporter.step("running CMake")
        self.commands.run(recipe.build.configure, on_line=read)
        line = gate.close(workspace.build)
        features.close(workspace.build)
        return line

    def _discard_cache(self) -> None:
        """Delete CMake's cache. With one setup.py skips CMake, and one that holds a miss keeps it."""
        cache = self.commands.workspace.build / "CMakeCache.txt"
        if cache.exists() and (problem := cache_problem(cache.parent)):
            self.commands.note(f"removing a CMake cache that remembers a miss: {problem.evidence}")
        marks.remove(cache)

    def _discard_stale_objects(self) -> None:
        build = self.commands.workspace.build
        now = {**toolchain_content(self.toolchain, self.image.packages), "CUPTI": self.toolchain.cupti.sha256}
        now.update({name: digest(self.commands.settings.get(name)) for name in COMPILERS_READ})
        changed = []
        with suppress(ValueError, AttributeError):
            before = json.loads(read_if_there(build / MADE_WITH))
            changed = [name for name in now if before.get(name, now[name]) != now[name]]
        stale = compiled_units(build) if changed else []
        if changed == ["CUPTI"]:
            units = read_units(build)
            stale = [name for name in stale if name not in units or units[name].has_cupti]
        if stale:
            self.commands.note(
                f"discarding {len(stale)} compiled units, because {', '.join(changed)} changed"
            )
        if changed == ["CUPTI"]:
            for name in stale:
                marks.remove(build / name)
        elif changed:
            marks.remove(build)
        write_json(build / MADE_WITH, now)
