"""Flags that several commands share."""

from __future__ import annotations

from pathlib import Path

import yaml

from buildkit.errors import BadInput
from buildkit.recipe import Cell, recipe_names
from buildkit.recipe.secrets import hide_setting as hide_setting
from buildkit.record.replay import load_named
from buildkit.system.files import user_path

HELP = {
    "recipe": "A recipe's name (see `recipes`) or file, or a wheel's .build.json to build it again.",
    "set": "Change one value of the recipe, or choose cells of its matrix. Repeats.",
    "source": "Build from this checkout, which is copied and never changed.",
    "container": "Use the recipe's toolchain image, with Podman or Docker.",
    "workdir": "Where the build happens and resumes. Default: under ~/.cache/torch-buildkit/work.",
    "out": "Where the wheel and its record go. Default: dist.",
    "jobs": "Parallel compile jobs. Default: as many as memory and cores allow.",
    "require_gpu": "Exit 8 unless a kernel was really traced.",
    "verbose": "Show each command that runs, and its output.",
    "json": "Print one JSON document; progress goes to standard error.",
}


def help_for(*shared: str, **own: str) -> dict[str, str]:
    return {**{name: HELP[name] for name in shared}, **own}


def cells_from(name: str | None, settings: list[str] | None, source: str | None = None) -> list[Cell]:
    """Load the builds that the flags name. Without a matrix that is one cell, with no name."""
    if not name:
        raise BadInput(f"Name a recipe with --recipe: {', '.join(recipe_names())}, or a file.")
    return load_named(name, settings or (), path_from(source, "--source"))


def naming_words(name: str, settings: list[str] | None, source: str | None) -> list[str]:
    """Return what follows --recipe in a command for the same build."""
    changes = [word for setting in settings or () for word in ("--set", hide_setting(setting))]
    return [name, *changes, *(["--source", source] if source else [])]


def path_from(text: str | None, flag: str) -> Path | None:
    """Read a flag's path. An empty one, as an unset variable gives, must not mean the default."""
    if text is not None and not text.strip():
        raise BadInput(f"{flag} is empty. Give it a path, or leave the flag out.")
    return user_path(text) if text else None


def jobs_from(text: str | None) -> int | None:
    if text is not None and not (text.isdecimal() and int(text)):
        raise BadInput(f"--jobs takes a whole number above 0, not '{text}'.")
    return int(text) if text else None


def as_yaml(data: object) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=110).rstrip()
