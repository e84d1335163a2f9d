"""One YAML text as plain data. Every scalar stays text, so `3.10` and `ON` mean what was typed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, Tuple

import yaml

from buildkit.errors import BadInput

#: The way to a value: ("cuda", "version").
Address = Tuple[str, ...]
#: Mappings and lists whose keys and single values are `Written`, or None for null.
Data = Dict[str, Any]

MAX_BYTES = 1 << 20
MAX_VALUES = 20_000
MAX_DEPTH = 16


@dataclass(frozen=True)
class Position:
    #: For messages: `FILE:LINE`, or `--set`.
    name: str
    #: Where a relative path starts.
    folder: Path
    #: True for text that is never a template.
    literal: bool = False

    def mark(self, text: str) -> Written:
        written = Written(text)
        written.origin = self
        return written


class Written(str):
    """Text that knows where it was written, through every merge."""

    origin: Position


def lookup(data: Any, address: Address) -> Any:
    """Return the value at an address, or None."""
    for part in address:
        if isinstance(data, list):
            data = data[int(part)]
        else:
            data = data.get(part) if isinstance(data, dict) else None
    return data


def nest(address: Address, value: Any) -> Data:
    """Return data that holds this one value."""
    return {address[0]: nest(address[1:], value) if address[1:] else value}


def read_document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path} is over 1 MiB, which is too large for a recipe. Check the path.")
    return parse_document(content, Position(str(path), path.parent))


def parse_document(content: bytes, origin: Position) -> Any:
    """Parse YAML. A key with nothing after it is left out, as when the lines below it are comments."""
    values = characters = 0

    def at(node: yaml.Node) -> Position:
        return replace(origin, name=f"{origin.name}:{node.start_mark.line + 1}")

    def convert(node: yaml.Node, address: Address) -> Any:
        nonlocal values, characters
        values += 1
        if values > MAX_VALUES or characters > MAX_BYTES or len(address) > MAX_DEPTH:
            raise _too_large(at(node).name)
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
            return None if node.tag.endswith(":null") else at(node).mark(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*address, str(index))) for index, item in enumerate(node.value)]
        mapping: Data = {}
        seen: dict[str, str] = {}
        for name, value in node.value:
            here = at(name)
            if not isinstance(name, yaml.ScalarNode):
                raise BadInput(f"{here.name}: a value that starts with {{{{ needs quotes around it.")
            child = (*address, name.value)
            if name.value == "<<":
                raise BadInput(f"{here.name}: recipes do not take YAML's merge key. Use `extends`.")
            if name.value in seen:
                raise BadInput(f"{here.name}: {'.'.join(child)} is also set at {seen[name.value]}. Keep one.")
            seen[name.value] = here.name
            characters += len(name.value)
            converted = convert(value, child)
            if converted is not None or value.value:
                mapping[here.mark(name.value)] = converted
        return mapping

    root = _compose(content, origin.name)
    return None if root is None else convert(root, ())


@lru_cache(maxsize=64)  # Recipes share their layers, and advice tries several.
def _compose(content: bytes, name: str) -> Any:
    if content.count(b",") + content.count(b"\n") > 2 * MAX_VALUES:  # PyYAML would take long to say so.
        raise _too_large(name)
    try:
        return yaml.compose(content, yaml.SafeLoader)
    except RecursionError:
        raise _too_large(name) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        step = "Indent with spaces, not tabs" if "'\\t'" in str(error.problem) else "Correct the YAML there"
        if mark and "\xa0" in (mark.buffer or ""):
            step += "; the file holds no-break spaces, which YAML does not take for spaces"
        # A password that starts with *, & or ! is taken for one of these, so its name is not repeated.
        problem, named = re.subn(r"(alias|anchor|handle) ['\"].*", r"\1", str(error.problem))
        step = "Put quotes around a value that starts with *, & or !" if named else step
        raise BadInput(f"{name}:{mark.line + 1 if mark else 1}: {problem}. {step}.") from None
    except yaml.reader.ReaderError as error:
        if error.encoding == "unicode":
            raise BadInput(f"{name} holds control characters. Save the recipe as UTF-8 text.") from None
        line = content.count(b"\n", 0, error.position) + 1
        raise BadInput(f"{name}:{line}: this is not UTF-8 text. Save the recipe as UTF-8.") from None
    except (ValueError, OverflowError):
        raise BadInput(f"{name} holds an escape that is no character. Put it in single quotes.") from None


def _too_large(name: str) -> BadInput:
    return BadInput(
        f"{name}: over {MAX_VALUES} values, {MAX_DEPTH} levels or 1 MiB of text. "
        "Flatten it, or use fewer aliases."
    )
