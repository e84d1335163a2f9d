"""The layers of a recipe (its files, a record's data, each `--set`): reading, checking and merging them."""

from __future__ import annotations

import difflib
import os
import re
from pathlib import Path
from typing import Any, Iterable, Mapping

from buildkit.errors import BadInput
from buildkit.recipe.document import (
    MAX_DEPTH,
    Address,
    Data,
    Position,
    Written,
    nest,
    parse_document,
    read_document,
)
from buildkit.recipe.forms import LISTS, Form
from buildkit.recipe.model import EXTRAS, RECIPE
from buildkit.system.files import DATA
from buildkit.system.redaction import hide

FORMAT = "1"
RECIPES = DATA / "recipes"
MAX_CHAIN = 16
SOURCE_SECTIONS = (("source",), *(("projects", name, "source") for name in EXTRAS))


def recipe_names() -> list[str]:
    """List the recipes that ship with the tool. Files that start with `_` only serve `extends`."""
    return sorted(path.stem for path in RECIPES.glob("[!_]*.yaml"))


def locate(name: str, folder: Path) -> Path:
    shipped = RECIPES / f"{name}.yaml"
    if Path(name).name == name and os.path.isfile(shipped):
        return shipped
    if "\0" not in name and os.path.isfile(path := folder / os.path.expanduser(name)):
        return path.resolve()
    known = recipe_names()
    raise BadInput(
        f"There is no recipe or file '{name}'.{_nearest(name, known)} Recipes: {', '.join(known)}."
    )


def file_layers(path: Path) -> list[Data]:
    """Read the files that a recipe extends, each once and after its parents, and then the recipe."""
    layers: dict[Path, Data] = {}

    def add(path: Path, children: tuple[Path, ...]) -> None:
        if path in children or len(children) + len(layers) >= MAX_CHAIN:
            circle = " -> ".join(step.name for step in [*children, path])
            raise BadInput(
                f"`extends` forms a circle, or passes {MAX_CHAIN} files: {circle}. Remove one link."
            )
        layer = _checked(read_document(path), str(path))
        for name in filter(None, _as_list(layer.pop("extends", None))):
            if (parent := locate(name, path.parent)) not in layers:
                add(parent, (*children, path))
        layers[path] = layer

    add(path, ())
    return list(layers.values())


def data_layer(data: object, origin: Position) -> Data:
    """Make a layer from JSON data."""

    def convert(value: object, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise BadInput(f"{origin.name} nests over {MAX_DEPTH} levels deep, so it is not a recipe.")
        if isinstance(value, Mapping):
            return {origin.mark(str(name)): convert(item, depth + 1) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [convert(item, depth + 1) for item in value]
        return None if value is None else origin.mark(str(value))

    layer = _checked(convert(data, 0), origin.name)
    if "extends" in layer:
        raise BadInput(f"{origin.name} has `extends`, so it is not resolved. Save it as a recipe file.")
    return layer


def read_setting(text: str) -> tuple[str, Any]:
    """Return the key and the value of `--set KEY=VALUE`."""
    name, equals, raw = text.partition("=")
    name = name.strip()
    if not equals or not all(name.split(".")):
        start = hide(re.sub(r"(?s)([^\w.+]).+", r"\1...", text))  # The rest may be a secret.
        raise BadInput(f"--set takes KEY=VALUE, such as --set cuda.architectures=8.6, not '{start}'.")
    origin = Position("--set", Path.cwd())
    if raw.startswith("[") and form_of(name).shape not in ("variables", "free"):
        return name, parse_document(raw.encode(errors="replace"), Position(f"--set {name}", origin.folder))
    return name, origin.mark(raw) if raw or name.endswith("+") else None


def setting_layer(name: str, value: Any, where: str = "--set") -> Data:
    """Make a layer that sets one key. Within `matrix`, the dots belong to the name of the axis."""
    address = name.split(".", 1 if name.startswith("matrix.") else MAX_DEPTH)
    if address[0] in ("extends", "format"):
        raise BadInput(f"{where} cannot change `{address[0]}`. Write a recipe file for that.")
    if name.endswith("+") and isinstance(value, str):
        value = [value]
    layer = nest(tuple(map(Position(where, Path()).mark, address)), value)
    _check(layer, RECIPE, ())
    return layer


def form_of(name: str) -> Form:
    """Return the form of a dotted key, or that of the last part of it that is defined."""
    form = RECIPE
    for part in name.rstrip("+").split("."):
        if part not in form.keys:
            break
        form = form.keys[part].form
    return form


def merge(base: Data, over: Data, address: Address = ()) -> Data:
    """Mappings merge, anything else replaces, null removes and `key+` appends to a list.

    A source of another `kind` replaces the inherited one, so that two sources never mix.
    """
    other_kind = address in SOURCE_SECTIONS and over.get("kind", base.get("kind")) != base.get("kind")
    merged = {} if other_kind else dict(base)
    for name, value in sorted(over.items(), key=lambda item: item[0].endswith("+")):
        # In a matrix, `patches+` is an axis of its own unless there is an axis `patches` to append to.
        appends = name.endswith("+") and (address != ("matrix",) or name[:-1] in merged)
        if value is None:
            merged.pop(name, None)
        elif appends and (isinstance(value, list) or address[:1] != ("vars",)):
            merged[name[:-1]] = [*_as_list(merged.get(name[:-1], [])), *_as_list(value)]
        elif isinstance(value, dict) and value is not merged.get(name):
            inherited = merged.get(name)
            merged[name] = merge(inherited if isinstance(inherited, dict) else {}, value, (*address, name))
        else:
            merged[name] = value
    return merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _checked(layer: Any, name: str) -> Data:
    if not isinstance(layer, dict):
        raise BadInput(f"{name} is not a recipe. Start one with the lines `format: 1` and `extends: NAME`.")
    if "format" not in layer or layer["format"] == FORMAT:  # Another format has other keys.
        _check(layer, RECIPE, ())
    if layer.get("format") != FORMAT:
        step = "Upgrade torch-buildkit" if layer.get("format") else f"Add the line `format: {FORMAT}`"
        raise BadInput(f"{name} has format {layer.get('format')}; this release reads {FORMAT}. {step}.")
    return layer


def _check(value: Any, form: Form, address: tuple[Written, ...]) -> None:
    """Refuse unknown keys, and values of the wrong shape. The values themselves may still be templates."""
    if value is None:
        return
    if not _has_shape(value, form):
        wanted = {
            "value": "a single value",
            "list": "a list of single values, such as [a, b]",
            "words": "a list of single values, such as [a, b], or one text",
            "commands": "a list of commands, each a list of words, such as [[make, all]]",
        }
        raise BadInput(f"{_where(address)} must be {wanted.get(form.shape, 'a mapping of keys')}.")
    if form.shape not in ("section", "variables"):
        return
    for name, item in value.items():
        inner = _inner(form, (*address, name)) if form.shape == "section" else Form("value")
        if name.endswith("+") and inner.shape not in LISTS:
            raise BadInput(f"{_where((*address, name))} cannot be appended to, as it is no list. Drop the +.")
        _check(item, inner, (*address, name))


def _inner(section: Form, address: tuple[Written, ...]) -> Form:
    name, known = address[-1], sorted(section.keys)
    found = section.keys.get(name[:-1] if name.endswith("+") else name)
    if found is None:
        advice = " In a file, write each part on a line of its own." if "." in name else _nearest(name, known)
        raise BadInput(f"{_where(address)} is not a recipe key.{advice} Keys here: {', '.join(known)}.")
    return found.form


def _has_shape(value: Any, form: Form) -> bool:
    def flat(items: Any) -> bool:
        return isinstance(items, list) and all(isinstance(item, str) for item in items)

    if form.shape == "commands":
        return isinstance(value, list) and all(command and flat(command) for command in value)
    if isinstance(value, str):
        return form.shape in ("value", "words")
    return flat(value) if form.shape in LISTS else isinstance(value, dict) and form.shape != "value"


def _where(address: tuple[Written, ...]) -> str:
    return f"{address[-1].origin.name}: {'.'.join(address)}"


def _nearest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.45)
    return f" Did you mean '{close[0]}'?" if close else ""
