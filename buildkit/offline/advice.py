"""Tells an offline build that lacks something how to fetch it."""

from __future__ import annotations

import os
import platform
import shlex
from contextlib import contextmanager, suppress
from typing import Iterator

from buildkit.diagnosis import finding
from buildkit.engine.request import Request
from buildkit.errors import NotReady
from buildkit.recipe import Recipe
from buildkit.system import process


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
