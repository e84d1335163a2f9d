"""The libraries of libraries.yaml that a recipe expects to find on the machine."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Mapping, Sequence

import yaml

from buildkit.recipe import Recipe
from buildkit.recipe.forms import TRUE


@dataclass(frozen=True)
class Prerequisite:
    when: Mapping[str, str]
    files: Sequence[str]
    package: str = ""
    how: str = ""
    without: str = ""
    named_by: str = ""
    pip: str = ""

    def fix(self, recipe: Recipe) -> str:
        setting = self.without or f"{next(iter(self.when))}=0"
        section = "cmake" if setting.partition("=")[0] in recipe.cmake else "env"
        how = self.how or f"Install it: sudo apt-get install {self.package}"
        return f"{how}\nOr build without it: --set {section}.{setting}"


def prerequisites(recipe: Recipe) -> dict[str, Prerequisite]:
    """Return what the recipe asks for, and neither takes from pip nor says where to find."""
    given = {**recipe.env, **recipe.cmake}
    settings = {name: "1" if value.lower() in TRUE else value for name, value in given.items()}
    return {
        name: row
        for name, row in _table().items()
        if row.when.items() <= settings.items()
        and row.pip not in recipe.cuda.from_pip
        and not (row.named_by and any(variable.upper().startswith(row.named_by) for variable in given))
    }


@lru_cache(maxsize=None)
def _table() -> dict[str, Prerequisite]:
    rows = yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.BaseLoader)
    return {name: Prerequisite(**row) for name, row in rows.items()}
