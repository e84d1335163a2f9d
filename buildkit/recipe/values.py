"""Reads single values of a rendered recipe, and says where a bad one was written."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable, Mapping, NoReturn, TypeVar

from buildkit.errors import BadInput
from buildkit.recipe.document import Key

T = TypeVar("T")
TRUE, FALSE = ("1", "true", "on", "yes", "y"), ("0", "false", "off", "no", "n")


class Values:
    """Typed access to rendered data by dotted key; a bad value is reported where it was written."""

    def __init__(
        self, data: dict[str, Any], where: Callable[[Key], str], folders: Mapping[Key, Path]
    ) -> None:
        self.data, self.where, self.folders = data, where, folders

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise BadInput(f"{self.where(tuple(key.split('.')))} {problem}.")

    def get(self, key: str, default: Any = None) -> Any:
        value: Any = self.data
        for part in key.split("."):
            value = value.get(part) if value else None
        if not value and default is None:
            self.refuse(key, f"is not set. Add it to the recipe, or pass --set {key}=VALUE")
        return value or default

    def text(self, key: str, form: tuple[str, str] = (".*", "one line"), default: str | None = None) -> str:
        value: str = self.get(key, default).strip()
        if value != default:
            self.match(key, value, *form)
        return value

    def match(self, key: str, value: str, pattern: str, meaning: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII) or "\0" in value:
            self.refuse(key, f"is {value!r}; it must be {meaning}")
        return value

    def choice(self, key: str, *choices: str, default: str | None = None) -> str:
        return self.text(key, ("|".join(choices), f"one of {', '.join(choices)}"), default)

    def flag(self, key: str, default: bool) -> bool:
        form = ("(?i)" + "|".join(TRUE + FALSE), "true or false")
        return self.text(key, form, str(default)).lower() in TRUE

    def number(self, key: str, default: str) -> float:
        return float(self.text(key, (r"(?=.*[1-9])\d+(\.\d+)?", "a number above 0, such as 2.5"), default))

    def words(
        self, key: str, pattern: str, meaning: str, default: list[str] | None = None
    ) -> tuple[str, ...]:
        """A list, or one text of items with `;`, `,` or spaces between them."""
        value = self.get(key, default)
        words = re.findall(r"[^;,\s]+", value if isinstance(value, str) else " ".join(value))
        if default is None and not words:
            self.refuse(key, f"is empty; it must be {meaning}")
        return tuple(self.match(key, word, pattern, meaning) for word in words)

    def parsed(self, key: str, value: str, parse: Callable[[str], T], example: str) -> T:
        try:
            return parse(value)
        except ValueError:
            self.refuse(key, f"has {value!r}; write it like {example}")

    def file(self, key: str, name: str, folder: Path, shipped: Path) -> Path:
        """A file beside the recipe that names it, or else one that ships with the tool."""
        for path in (folder / Path(name).expanduser(), shipped / name):
            if path.is_file():
                return path
        self.refuse(key, f"names {name}, which is neither in {folder} nor part of the tool. Check the path")
