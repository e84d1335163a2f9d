"""One YAML text as plain data. Every scalar stays text, so `3.10` and `ON` mean what was typed."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any, Dict, Tuple

import yaml

from buildkit.errors import BadInput

Key = Tuple[str, ...]
#: Where each key was written, for messages.
Origins = Dict[Key, str]

MAX_BYTES = 1 << 20
MAX_VALUES = 20_000
MAX_DEPTH = 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_document(path: Path) -> tuple[Any, Origins]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the recipe {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is over 1 MiB, which is too large for a recipe. Check the path.")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        return parse_document(data.decode(encoding), str(path))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text. Save the recipe as UTF-8.") from None


def parse_document(text: str, name: str) -> tuple[Any, Origins]:
    origins: Origins = {}
    count = 0

    def convert(node: yaml.Node, key: Key) -> Any:
        nonlocal count
        count += 1
        where = f"{name}:{node.start_mark.line + 1}"
        if count > MAX_VALUES or len(key) > MAX_DEPTH:
            raise BadInput(f"{where}: over {MAX_VALUES} values or {MAX_DEPTH} levels. Use fewer aliases.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*key, str(index))) for index, item in enumerate(node.value)]
        mapping = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise BadInput(f"{where}: a value that starts with {{{{ needs quotes around it.")
            child, here = (*key, key_node.value), f"{name}:{key_node.start_mark.line + 1}"
            if key_node.value == "<<":
                raise BadInput(f"{here}: recipes do not take YAML's merge key. Use `extends`.")
            if key_node.value in mapping:
                raise BadInput(f"{here}: {'.'.join(child)} is also set at {origins[child]}. Keep one.")
            origins[child] = here
            mapping[key_node.value] = convert(value_node, child)
        return mapping

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        step = "Indent with spaces, not tabs" if "'\\t'" in str(error.problem) else "Correct the YAML there"
        if "\xa0" in text:
            step += "; the file holds no-break spaces, which YAML does not take for spaces"
        raise BadInput(f"{name}:{line}: {error.problem}. {step}.") from None
    except yaml.YAMLError:
        raise BadInput(f"{name} holds control characters. Save the recipe as UTF-8 text.") from None
    except RecursionError:
        raise BadInput(f"{name} nests over {MAX_DEPTH} levels deep. Flatten it.") from None
    return (None if root is None else convert(root, ())), origins
