"""What a source says of itself: its version, and what it cannot build with."""

from __future__ import annotations

from pathlib import Path

from buildkit.engine.request import Request
from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.recipe import Recipe
from buildkit.recipe.declared import follow
from buildkit.recipe.refusals import known_problems
from buildkit.source.sources import Sources
from buildkit.toolchain.resolve import Toolchain
from buildkit.workdir.workspace import Workspace


def as_declared(recipe: Recipe, request: Request, workspace: Workspace) -> Recipe:
    """Return a fork's recipe at its source's version. No submodule is fetched for that."""
    if not recipe.with_version or known_problems(recipe):  # `check` refuses that before any download.
        return recipe
    workspace.temp.mkdir(exist_ok=True)
    sources = Sources(
        recipe, workspace, Machine(), request.reporter, request.reporter.output, request.network
    )
    recipe = follow(recipe, sources.read(recipe.source, "version.txt"))
    request.reporter.note(f"    the source is PyTorch {recipe.torch}")
    return recipe


def check_source(recipe: Recipe, toolchain: Toolchain, source: Path, container: bool) -> None:
    """Refuse a patched source whose own files rule out this build."""
    if problems := known_problems(recipe, toolchain.found, container=container, source=source):
        raise NotReady(f"The source in {source} does not build like this.", problems)
