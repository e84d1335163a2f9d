"""Stage `configure`: PyTorch's CMake, always on a fresh cache, under the gate."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Mapping

from buildkit.engine.commands import Commands
from buildkit.engine.runner import Inputs, Stage
from buildkit.pytorch.features import FeatureGate
from buildkit.pytorch.gate import Gate, cache_problem
from buildkit.pytorch.stages.fetch import check_version
from buildkit.recipe import Recipe
from buildkit.source.listing import walk
from buildkit.source.tree import Tree
from buildkit.system.files import digest, read_if_there, remove_tree, write_json, write_text
from buildkit.system.jsondata import to_data
from buildkit.toolchain.resolve import Toolchain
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
    #: The version of each package of the image.
    packages: Mapping[str, str]
    #: The CMake presets.
    handover: str
    tree: Tree
    commands: Commands

    name, result, spoils = "configure", Configured, ("compile",)

    def inputs(self) -> Inputs:
        command = self.recipe.build.configure
        return {
            "toolchain": [self.toolchain.versions(), toolchain_content(self.toolchain, self.packages)],
            "CUPTI": to_data(self.toolchain.cupti),
            "CMake presets": self.handover,
            "configure command": command,
            **self.commands.variables(),
            **self.commands.files(command, values=self.recipe.cmake.values()),
        }

    def why_again(self, last: Configured) -> str | None:
        workspace = self.commands.workspace
        problem = cache_problem(workspace.build)
        needed = ["build.ninja", MADE_WITH, *read_if_there(workspace.build / WRITTEN).splitlines()]
        gone = [workspace.build / name for name in needed if not (workspace.build / name).exists()]
        gone += [] if read_if_there(workspace.handover) == self.handover else [workspace.handover]
        return problem.evidence if problem else f"{gone[0]} is gone or has changed" if gone else None

    def run(self, why: str) -> Configured:
        recipe, commands, workspace = self.recipe, self.commands, self.commands.workspace
        build = workspace.build
        check_version(self.tree.folder, recipe.torch)
        self._discard_stale_objects()
        self._discard_cache()
        write_text(workspace.handover, self.handover)
        before = read_units(build)
        fix = None if recipe.cupti.handover else "Remove cupti.handover=false; the same work folder recovers."
        gate, features = Gate(workspace.log_path, fix), FeatureGate(recipe, workspace.log_path)

        def read(line: str) -> None:
            gate.read(line)
            features.read(line)

        commands.reporter.step("running CMake")
        with self.tree.building():
            self._uninstall()
            commands.run(recipe.build.configure, on_line=read)
        line = gate.close(build)
        features.close(build)
        commands.note(f"gate passed: {line}")
        staging = [folder.name for pattern in ("lib", "lib.*", "bdist.*") for folder in build.glob(pattern)]
        written = [name for name in walk(build, staging) if name.endswith((".cmake", ".ninja", ".h"))]
        write_text(build / WRITTEN, "\n".join(filter(str.isprintable, written)))
        now, compiled = read_units(build), compiled_units(build)
        again = [name for name in compiled if name in before and now.get(name, before[name]) != before[name]]
        if again:
            commands.note(
                f"{len(again)} of the {len(compiled)} compiled units will be compiled again, because {why}. "
                "To keep them, stop now and pass another --workdir."
            )
        return Configured(line)

    def _discard_cache(self) -> None:
        """Delete CMake's cache. With one setup.py skips CMake, and one that holds a miss keeps it."""
        cache = self.commands.workspace.build / "CMakeCache.txt"
        if cache.exists() and (problem := cache_problem(cache.parent)):
            self.commands.note(f"removing a CMake cache that remembers a miss: {problem.evidence}")
        cache.unlink(missing_ok=True)

    def _discard_stale_objects(self) -> None:
        build = self.commands.workspace.build
        now = {**toolchain_content(self.toolchain, self.packages), "CUPTI": self.toolchain.cupti.sha256}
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
                (build / name).unlink()
        elif changed:
            self._uninstall()
            remove_tree(build)
        write_json(build / MADE_WITH, now)

    def _uninstall(self) -> None:
        """Delete what the compile installed in the source, as the new settings may no longer make it."""
        workspace = self.commands.workspace
        top = self.commands.machine.path(workspace.source).replace("\\", "/") + "/"
        names = read_if_there(workspace.build / "install_manifest.txt").splitlines()
        self.tree.remove_products(name[len(top) :] for name in names if name.startswith(top))
