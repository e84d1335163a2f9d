"""A recipe's `matrix`: its axes, the cells that a run takes, and the names that keep cells apart."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Callable, Hashable, Sequence, Tuple

from buildkit.errors import BadInput
from buildkit.recipe.document import Data, Written
from buildkit.recipe.forms import split_words
from buildkit.recipe.layers import form_of, setting_layer
from buildkit.recipe.secrets import find_credentials
from buildkit.system.files import digest

MAX_CELLS = 64
MAX_AXES = 8
LONGEST_VALUE = 16
#: A wheel's file name shows these, whatever `local_version` is.
IN_FILE_NAME = ("torch", "local_version", "platform.os", "platform.machine", "build.optimize")
#: What stands before a value in `local_version`. For other keys it is the last part of the key.
PREFIXES = {"cuda.architectures": "sm", "cuda.version": "cu"}


@dataclass(frozen=True)
class Choice:
    """One value of one axis. Two spellings of a value have the same `text`, and are equal."""

    key: str
    text: str
    written: Any = field(compare=False)
    layer: Data = field(compare=False)


Combination = Tuple[Choice, ...]


class Matrix:
    def __init__(self, data: Data, settings: Sequence[tuple[str, Any]], recipe: str) -> None:
        """Settings of an axis's key choose its values, from the recipe's or beyond them."""
        self._axes = {str(key): _axis(key, values, recipe) for key, values in data.get("matrix", {}).items()}
        cells = math.prod(map(len, self._axes.values()))
        if cells > MAX_CELLS or len(self._axes) > MAX_AXES:
            raise BadInput(
                f"{recipe}: matrix has {cells} cells on {len(self._axes)} axes, and the limits are "
                f"{MAX_CELLS} and {MAX_AXES}. Split it into several recipes."
            )
        self._taken = {}
        for key, axis in self._axes.items():
            chosen = [_choice(key, value, "--set") for name, value in settings if name == key]
            axis += [choice for choice in dict.fromkeys(chosen) if choice not in axis]
            self._taken[key] = [choice for choice in axis if choice in chosen or not chosen]

    def __contains__(self, key: str) -> bool:
        return key in self._axes

    def cells(self) -> list[Combination]:
        return list(product(*self._taken.values()))

    def as_data(self) -> dict[str, Any]:
        return {key: [json.loads(json.dumps(c.written)) for c in axis] for key, axis in self._taken.items()}

    def name(self, cell: Combination) -> str:
        """Return a cell's name, which is safe for a folder on any system."""
        return "-".join(self._short(choice, _for_folder) for choice in cell)

    def label(self, cell: Combination, keys: Sequence[str]) -> str:
        """Return what a cell adds to `local_version`: one part for each of these axes."""
        return "".join(
            f".{PREFIXES.get(c.key) or _for_version(c.key.rpartition('.')[2])}{self._short(c, _for_version)}"
            for c in cell
            if c.key in keys
        )

    def hidden_axes(
        self, file_names: Callable[[list[Combination]], Sequence[Sequence[Hashable]]]
    ) -> list[str]:
        """Return the axes that the wheels' file names do not show.

        The whole matrix decides this, so a cell has the same wheel name when it is built alone.
        """
        if not self._axes:
            return []
        cells = list(product(*self._axes.values()))
        names = dict(zip(cells, file_names(cells)))

        def distinct(keys: Sequence[str]) -> bool:
            seen = [(name, *(c for c in cell if c.key in keys)) for cell in cells for name in names[cell]]
            return len(set(seen)) == len(seen)

        hidden = [
            key
            for key, axis in self._axes.items()
            if key not in IN_FILE_NAME
            and not (len(axis) > 1 and distinct([other for other in self._axes if other != key]))
        ]
        return hidden if distinct(hidden) else list(self._axes)

    def _short(self, choice: Choice, shorten: Callable[[str], str]) -> str:
        """Spell a value in few, safe characters, with a hash if those could be another value's.

        Where an axis holds a secret, its values are numbered.
        """
        axis = self._axes[choice.key]
        if any(find_credentials(other.written, (choice.key,)) for other in axis):
            return str(axis.index(choice) + 1)
        short = shorten(choice.text) or "none"
        alike = [other for other in axis if (shorten(other.text) or "none") == short]
        if len(short) > LONGEST_VALUE or len(alike) > 1:
            return f"{short[: LONGEST_VALUE - 6]}{digest(choice.text)[:6]}"
        return short


def _axis(key: str, values: Any, recipe: str) -> list[Choice]:
    where = f"{key.origin.name if isinstance(key, Written) else recipe}: matrix.{key}"
    if isinstance(values, dict):
        raise BadInput(f"{where} must be a list. Write an axis as --set does, such as cuda.architectures.")
    if not isinstance(values, list) or not 0 < len(values) <= MAX_CELLS:
        raise BadInput(f"{where} must be a list of 1 to {MAX_CELLS} values, such as [a, b].")
    if key.split(".")[0] == "matrix" or any(isinstance(value, dict) for value in values):
        raise BadInput(f"{where} must be one key of the recipe, and its values must be what --set takes.")
    axis = [_choice(str(key), value, where) for value in values]
    if len(set(axis)) < len(axis):
        raise BadInput(f"{where} has a value twice. Keep one.")
    return axis


def _choice(key: str, value: Any, where: str) -> Choice:
    choice = Choice(key, "", value, setting_layer(key, None if value == "" else value, where))
    if value is None:
        return choice
    if form_of(key).shape == "words" and "{" not in str(value):
        return replace(choice, text=",".join(split_words(value)))
    return replace(
        choice, text=str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _for_folder(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "_", text.lower()).strip("._")


def _for_version(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
