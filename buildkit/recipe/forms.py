"""The forms that a recipe's values take, and the means to define a key as a field of a dataclass."""

from __future__ import annotations

import ast
import os
import re
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Callable, Literal, Mapping, TypeVar, get_args

from packaging.requirements import Requirement

from buildkit.recipe.place import Place

T = TypeVar("T")
#: What YAML may hold: `words` is a list or one text, `variables` maps any names to single values, and
#: `matrix` maps them to lists.
Shape = Literal["value", "list", "words", "commands", "section", "variables", "matrix", "free"]
LISTS = ("list", "words", "commands")
TRUE, FALSE = ("1", "true", "on", "yes", "y"), ("0", "false", "off", "no", "n")


@dataclass(frozen=True)
class Form:
    shape: Shape
    #: Checks the rendered value, and gives it its type.
    read: Callable[[Place], Any] = lambda place: place.value
    choices: tuple[str, ...] = ()
    keys: Mapping[str, Key] = field(default_factory=dict)
    #: What the manual calls it, where the shape says too little.
    noun: str = ""


@dataclass(frozen=True)
class Key:
    form: Form
    description: str
    #: None where the key must be set, or where its description says what holds without it.
    default: Any = None
    required: bool = False

    def read(self, place: Place) -> Any:
        if self.form.shape == "section":
            return self.form.read(place) if place.written or self.required else self.default
        if place.text if self.form.shape == "value" else place.value:
            return self.form.read(place)
        return place.missing() if self.required else self.default


def key(form: Form, description: str, default: Any = MISSING) -> Any:
    """A dataclass field that is also a key of recipes, under the same name."""
    if default is MISSING:
        return field(metadata={"key": Key(form, description, required=True)})
    return field(default_factory=lambda: default, metadata={"key": Key(form, description, default)})


def keys_of(cls: Any) -> dict[str, Key]:
    return {item.name: item.metadata["key"] for item in fields(cls) if "key" in item.metadata}


def read_fields(cls: type[T], place: Place, /, **given: Any) -> T:
    """A dataclass from a section. `given` holds the fields that are no keys, or that follow from others."""
    keys = keys_of(cls)
    return cls(**{name: keys[name].read(place.at(name)) for name in keys if name not in given}, **given)


def section(cls: type[Any]) -> Form:
    return Form("section", lambda place: read_fields(cls, place), keys=keys_of(cls))


def match(place: Place, value: str, pattern: str, meaning: str) -> str:
    """No value may hold what a command line or a file cannot: NUL, or half a character."""
    if not re.fullmatch(pattern, value, re.ASCII) or re.search("[\0\ud800-\udc7f\udd00-\udfff]", value):
        place.refuse(f"is {value[:200]!r}; it must be {meaning}")
    return value


def text(pattern: str = ".*", meaning: str = "one line") -> Form:
    return Form("value", lambda place: match(place, place.text, pattern, meaning))


def converted(form: Form, convert: Callable[[Any], Any], noun: str = "") -> Form:
    return Form(form.shape, lambda place: convert(form.read(place)), noun=noun)


def choice(literal: Any) -> Form:
    choices = get_args(literal)
    return Form("value", text("|".join(choices), f"one of {', '.join(choices)}").read, choices)


def parsed(parse: Callable[[str], Any], example: str) -> Form:
    def read(place: Place) -> Any:
        try:
            return parse(place.text)
        except (ValueError, RecursionError):
            place.refuse(f"has {place.text[:200]!r}; write it like {example}")

    return Form("value", read)


def requirement(example: str) -> Form:
    return parsed(lambda line: Requirement(line) and line, example)


def split_words(value: str | list[str]) -> list[str]:
    return re.findall(r"[^;,\s]+", value if isinstance(value, str) else " ".join(value))


def words(pattern: str, meaning: str, choices: tuple[str, ...] = ()) -> Form:
    """A list, or one text of items with `;`, `,` or spaces between them."""

    def read(place: Place) -> tuple[str, ...]:
        return tuple(match(place, word, pattern, meaning) for word in split_words(place.value))

    return Form("words", read, choices)


def list_of(form: Form) -> Form:
    """An item that is empty, as a template may be, is left out."""
    return Form("list", lambda place: tuple(form.read(item) for item in place.items() if item.text))


def file(shipped: Path) -> Form:
    """A file beside the recipe that names it, or else one that ships with the tool."""

    def read(place: Place) -> Path:
        name = LINE.read(place)
        for path in (place.path(), shipped / name):
            if os.path.isfile(path):
                return path
        folder = place.written.origin.folder
        place.refuse(f"names {name[:200]}, which is neither in {folder} nor part of the tool. Check the path")

    return Form("value", read, noun="path")


def spread(command: list[str]) -> list[str]:
    """Put a list's items in place of the first word, where a template has given a whole list for it."""
    with suppress(ValueError, SyntaxError):
        if command and command[0].startswith(("['", '["')):
            return [*map(str, ast.literal_eval(command[0])), *command[1:]]
    return command


def _command(place: Place) -> tuple[str, ...]:
    return tuple(match(place, word, "(?s).*", "text") for word in spread(place.value))


def _commands(place: Place) -> tuple[tuple[str, ...], ...]:
    """Read a list of commands, without those that a template has left empty."""
    return tuple(filter(any, map(_command, place.items())))


def _path(place: Place) -> Path:
    LINE.read(place)
    return Path(os.path.realpath(place.path()))


LINE = text()
PATH = Form("value", _path, noun="path")
FLAG = converted(
    text("(?i)" + "|".join(TRUE + FALSE), "true or false"), lambda word: word.lower() in TRUE, "flag"
)
NUMBER = converted(text(r"(?=.*[1-9])\d{1,30}(\.\d+)?", "a number above 0, such as 2.5"), float, "number")
COMMAND = Form("list", _command, noun="command")
COMMANDS = Form("commands", _commands, noun="list of commands")
