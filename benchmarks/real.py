"""Shared by the benchmarks that run real PyTorch in a container."""

from __future__ import annotations

import json
import random
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping

from buildkit.engine.commands import Commands
from buildkit.engine.request import Request
from buildkit.pytorch import pipeline
from buildkit.pytorch.stages.check import check
from buildkit.recipe import Recipe, load_recipe
from buildkit.workdir.workspace import Workspace

SEED = 1
_TIMER = (
    "import os, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print('\\n', sum(os.times()[2:4]))"
)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    commands: Commands
    python: str


@dataclass(frozen=True)
class Build:
    recipe: str
    work: Path
    settings: tuple[str, ...] = ()

    def run(self, until: str, *more: str) -> Workspace:
        """Returns the work folder, with its stamps."""
        recipe = load_recipe(self.recipe, [*self.settings, *more])
        pipeline.build(recipe, Request(container=True, workdir=self.work, until=until, out=self.work.parent))
        workspace = Workspace(self.work)
        workspace.load()
        return workspace

    def job(self, *more: str) -> Job:
        """Gives the build's machine and environment."""
        workspace = Workspace(self.work)
        with workspace.open():
            recipe = load_recipe(self.recipe, [*self.settings, *more])
            request = Request(container=True)
            site = check(recipe, request, workspace)
            return Job(recipe, site.commands(recipe, workspace, request), site.toolchain.python.path)

    def commands(self) -> dict[str, str]:
        """Each object file, and the command that compiles it, without ccache."""
        entries = json.loads((self.run("configure").build / "compile_commands.json").read_text())
        return {entry["output"]: entry["command"] for entry in entries}

    def prepare(self, units: Iterable[str]) -> None:
        """Make the generated sources and precompiled headers that these units need."""
        targets = {re.findall(r"CMakeFiles/([^/]+)\.dir/", unit)[-1] for unit in units}
        headers = precompiled_headers(self.commands())
        self.run(
            "compile", only([*headers, *(f"cmake_object_order_depends_target_{name}" for name in targets)])
        )


def precompiled_headers(units: Iterable[str]) -> list[str]:
    """CMake gives them either ending, whatever the compiler."""
    return [name for name in units if name.endswith((".gch", ".pch"))]


def only(targets: Iterable[str]) -> str:
    """The setting that compiles just these."""
    return "build.compile=" + json.dumps(["ninja", "-C", "build", *sorted(targets)])


def sample(names: Iterable[str], size: int) -> list[str]:
    return random.Random(SEED).sample(sorted(names), size)


def cpu_seconds(job: Job, command: str, env: Mapping[str, str] | None = None) -> float:
    """Of one compile. The object goes to a scratch file."""
    words = shlex.split(command)
    words[words.index("-o") + 1] = "/tmp/unit.o"
    result = job.commands.machine.run(
        [job.python, "-c", _TIMER, *words],
        cwd=job.commands.workspace.build,
        env={**job.commands.env, **(env or {})},
        capture_stdout=True,
    )
    assert result.code == 0, result.output
    return float(result.stdout.split()[-1])
