"""A build with no network: where its programs get packages, and what it says when something is missing."""

from __future__ import annotations

import os
import platform
import re
import shlex
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator

from buildkit.diagnosis import finding
from buildkit.engine.commands import Commands
from buildkit.engine.request import Request
from buildkit.errors import NotReady
from buildkit.machine.folders import Cache
from buildkit.recipe import Recipe
from buildkit.source.dependencies import added_by, declared_by
from buildkit.system import process
from buildkit.system.files import write_text
from buildkit.wheel.wheelhouse import Destination, Wheelhouse

#: Lets every manylinux wheel count. pip judges later, on the machine that builds.
ANY_GLIBC = "2.99"


def from_cache(commands: Commands) -> dict[str, str]:
    """pip's settings for installing from what `fetch` has saved."""

    def url(path: Path) -> str:
        return f"file://{commands.machine.path(path)}" if commands.machine.image else path.as_uri()

    wheels, page = commands.workspace.cache.wheels, commands.workspace.temp / "wheels.html"
    write_text(page, Wheelhouse(wheels).page(url(wheels)))
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": url(page)}


def require_dependencies(recipe: Recipe, python: str, source: Path) -> None:
    """Those of the wheels, which an offline build would otherwise miss only after the compile."""
    wanted = [*added_by(recipe), *declared_by(source)]
    wanted += [line for extra in recipe.extras for line in extra.requirements]
    target = Destination(recipe.os, recipe.machine, python, ANY_GLIBC)
    if missing := Wheelhouse(Cache().wheels).complete(wanted, target):
        raise _not_fetched(python, missing)


def name_missing_package(python: str, output: str) -> None:
    """Raise if pip's output shows that an offline build lacks one. A constraint makes that a conflict."""
    pattern = r"No matching distribution found for (\S+)|The user requested \(constraint\) (\S+)"
    missing = ["".join(groups) for groups in re.findall(pattern, output)]
    if missing:
        raise _not_fetched(python, dict.fromkeys(missing))


def _not_fetched(python: str, packages: Iterable[str]) -> NotReady:
    evidence = f"{Cache().wheels} has no wheel of {', '.join(packages)} for Python {python}."
    return NotReady(
        "A package is missing, and --offline forbids fetching it.", [finding("not-fetched", evidence)]
    )


@contextmanager
def naming_fetch(recipe: Recipe, request: Request) -> Iterator[None]:
    """Give whatever was not fetched the command that fetches it for this very machine."""
    try:
        yield
    except NotReady as error:
        error.findings = tuple(
            finding(found.cause, found.evidence, values={"recipe": _flags(recipe, request)})
            if found.cause == "not-fetched"
            else found
            for found in error.findings
        )
        raise


def _flags(recipe: Recipe, request: Request) -> str:
    words = list(request.named or [recipe.name])
    if request.container:
        return shlex.join([*words, "--container"])
    asking = [os.path.expanduser(recipe.python), "-c", "import platform; print(platform.python_version())"]
    with suppress(NotReady):
        python = process.run(asking, capture_stdout=True).stdout.strip()
        words += ["--python-version", python] if python else []
    library, version = platform.libc_ver()
    return shlex.join([*words, *(["--glibc", version] if library == "glibc" else [])])
