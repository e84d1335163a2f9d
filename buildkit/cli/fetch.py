"""`fetch`: all that a build needs, into the cache, for a machine with no network."""

from __future__ import annotations

import re
import shlex
from typing import Sequence

from buildkit.cli.options import cells_from, help_for, naming_words
from buildkit.cli.output import command
from buildkit.errors import BadInput
from buildkit.offline.prefetch import Cargo, Order, prefetch
from buildkit.recipe import Recipe, recipe_names
from buildkit.recipe.model import LocalSource
from buildkit.system.files import DATA

HELP = help_for(
    *("recipe", "set", "source", "verbose", "json"),
    container="Save the recipe's images too, for `build --container`.",
    python_version="The version of the recipe's Python there, if its name does not say, such as 3.10.",
    glibc="The version of glibc there. Default: the image's or the Jetson's, or else 2.28.",
    tool="Save torch-buildkit too, for this version of Python there, such as 3.8.",
)
ARCHIVE, UNPACKED, TOOL_VENV = "buildkit-offline.tar", "buildkit-cache", "buildkit-tool"


def fetch(
    recipe: str | None = None,
    set: list[str] | None = None,
    source: str | None = None,
    container: bool = False,
    python_version: str | None = None,
    glibc: str | None = None,
    tool: str | None = None,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Download all that a recipe needs, to carry it to a machine with no network.

    It goes into the cache; TORCH_BUILDKIT_CACHE=FOLDER gives it a folder of its own.

    Example: torch-buildkit fetch jetson-agx --tool 3.8
    """
    with command(json, verbose) as console:
        recipes = [cell.recipe for cell in cells_from(recipe, set, source)]
        container = recipes[0].in_container(container)
        assert recipe
        for flag, value, pattern, example in (
            ("--python-version", python_version, r"3\.([6-9]|[1-9]\d)(\.\d\d?)?", "3.10, from 3.6 on"),
            ("--tool", tool, r"3\.([89]|[1-9]\d)(\.\d\d?)?", "3.10, from 3.8 on"),
            ("--glibc", glibc, r"2\.\d\d", "2.31, as `ldd --version` prints it"),
        ):
            if value is not None and not re.fullmatch(pattern, value, re.ASCII):
                raise BadInput(f"{flag} takes a version like {example}, not '{value}'.")
        if container and python_version:
            raise BadInput(
                "With --container, the image says which Python it has. Leave out --python-version."
            )
        cargo = prefetch(recipes, Order(container, python_version, glibc, tool, console))
        words = [*naming_words(recipe, set, source), *(["--container"] if container else []), "--offline"]
        pack = ["tar", "-cf", ARCHIVE, "-C", str(cargo.cache), *cargo.folders] if cargo.folders else []
        here, there = shlex.join(pack), _steps_there(cargo, tool, words)
        own = _own_files(recipe, recipes)
        console.document.update(
            cache=cargo.cache,
            folders=cargo.folders,
            targets=cargo.targets,
            pack=here,
            carry=own,
            commands=there,
        )
        console.say(f"Fetched into {cargo.cache}, for {' and '.join(map(str, cargo.targets))}.\n")
        if pack:
            console.say(f"Pack it:\n  {here}\n")
        console.say(f"Carry over: {', '.join([*([ARCHIVE] if pack else []), *own]) or 'nothing'}\n")
        console.say("\n  ".join(["On the other machine:", *there]))


def _steps_there(cargo: Cargo, tool: str | None, words: Sequence[str]) -> list[str]:
    """List the other machine's commands. pip runs from its own wheel, as the one there may be too old."""
    steps, program = [], "torch-buildkit"
    if cargo.folders:
        steps.append(f"mkdir -p {UNPACKED} && tar -xf {ARCHIVE} --no-same-owner -C {UNPACKED}")
        steps.append(f'export TORCH_BUILDKIT_CACHE="$PWD/{UNPACKED}"')
    if tool and cargo.pip and cargo.tool:
        wheels, program = f"{UNPACKED}/wheels", f"{TOOL_VENV}/bin/{program}"
        steps.append(f"python3.{tool.split('.')[1]} -m venv --without-pip {TOOL_VENV}")
        steps.append(
            f"{TOOL_VENV}/bin/python {wheels}/{cargo.pip.name}/pip install --no-index --find-links {wheels} "
            f"{wheels}/{cargo.tool.name}"
        )
    return [*steps, shlex.join([program, "build", "--recipe", *words])]


def _own_files(name: str, recipes: Sequence[Recipe]) -> list[str]:
    """List the user's own files, which are neither in the cache nor in the tool."""
    paths = []
    for recipe in recipes:
        parts = [(recipe.source, recipe.patches), *((one.source, one.patches) for one in recipe.extras)]
        paths += [source.path for source, _ in parts if isinstance(source, LocalSource)]
        files = [path for _, patches in parts for path in patches]
        files += [recipe.container.dockerfile] if recipe.container else []
        paths += [path for path in files if path.parent not in (DATA, DATA / "patches")]
    own = [] if name in recipe_names() else [f"{name} with the files that it extends"]
    return [*own, *map(str, dict.fromkeys(paths))]
