"""Rewrites the files, and the parts of pages, that come from the code's own data: python docs/generate.py

A page marks such a part with `<!-- generated: NAME -->` and `<!-- end -->`. To add one, write a function
that returns its text, and list it in PARTS. A test checks that everything here is current.
"""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

from buildkit import errors
from buildkit.cli import COMMANDS, usage
from buildkit.cli.options import HELP as SHARED_HELP
from buildkit.cli.output import CLOSED_PIPE
from buildkit.diagnosis.causes import catalogue
from buildkit.recipe.forms import LISTS, Form, Key
from buildkit.recipe.model import PROJECT, RECIPE, SOURCE

ROOT = Path(__file__).resolve().parents[1]

# Recipes

_SCALAR = ["string", "number", "boolean"]
_SHAPES: dict[str, dict[str, Any]] = {
    "value": {"type": [*_SCALAR, "null"]},
    "list": {"type": ["array", "null"], "items": {"type": _SCALAR}},
    "words": {"type": [*_SCALAR, "array", "null"], "items": {"type": _SCALAR}},
    "commands": {
        "type": ["array", "null"],
        "items": {"type": "array", "minItems": 1, "items": {"type": _SCALAR}},
    },
    "variables": {"type": ["object", "null"], "additionalProperties": {"type": [*_SCALAR, "null"]}},
    "matrix": {
        "type": ["object", "null"],
        "additionalProperties": {"type": ["array", "null"], "minItems": 1},
    },
    "free": {"type": ["object", "null"]},
}
_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}
_SHARED = {"source": SOURCE, "project": PROJECT}


def recipe_schema() -> str:
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$comment": "Written by docs/generate.py from buildkit/recipe/model.py.",
        "title": "torch-buildkit recipe, format 1",
        "required": ["format"],  # Any other key may be inherited.
        **_section_schema(RECIPE),
        "type": "object",
        "definitions": {
            **_SHAPES,
            "template": _TEMPLATE,
            **{name: _section_schema(form) for name, form in _SHARED.items()},
        },
    }
    return _compact_json(schema) + "\n"


def _section_schema(section: Form) -> dict[str, Any]:
    properties = {}
    for name, key in sorted(section.keys.items()):
        default = {"default": key.default} if key.default not in (None, "", (), {}) else {}
        properties[name] = {"description": key.description, **default, **_form_schema(key.form)}
        if key.form.shape in LISTS:
            properties[f"{name}+"] = {"description": f"Added to `{name}`.", **_form_schema(key.form)}
    return {"type": ["object", "null"], "additionalProperties": False, "properties": properties}


def _form_schema(form: Form) -> dict[str, Any]:
    def refer(name: str) -> dict[str, str]:
        return {"$ref": f"#/definitions/{name}"}

    if form.shape == "section":
        shared = [refer(name) for name, other in _SHARED.items() if other is form]
        return {"allOf": shared} if shared else _section_schema(form)
    if not form.choices:
        return {"allOf": [refer(form.shape)]}
    if form.shape == "value":
        return {"anyOf": [{"enum": [*form.choices, None]}, refer("template")]}
    return {"allOf": [refer(form.shape)], "items": {"anyOf": [{"enum": form.choices}, refer("template")]}}


def _compact_json(value: Any, indent: str = "") -> str:
    """JSON with one line for each key of a recipe."""
    if '"properties"' not in json.dumps(value) and not (isinstance(value, dict) and _all_mappings(value)):
        return json.dumps(value)
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(name)}: {_compact_json(item, inner)}" for name, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _all_mappings(value: dict[str, Any]) -> bool:
    return all(isinstance(item, dict) for item in value.values())


def recipe_keys() -> str:
    rows = (
        f"| `{name}` | {_kind(key.form)} | {_default(key)} | {key.description} |" for name, key in _keys()
    )
    return "\n".join(["| Key | Value | Default | Meaning |", "|---|---|---|---|", *rows])


def _keys(section: Form = RECIPE, prefix: str = "") -> Iterator[tuple[str, Key]]:
    for name, key in sorted(section.keys.items()):
        if key.form.shape != "section" or not key.required or (prefix and key.form is SOURCE):
            yield prefix + name, key
        if name == "projects":  # They all have the same keys.
            yield from _keys(PROJECT, "projects.NAME.")
        elif not (prefix and key.form is SOURCE):
            yield from _keys(key.form, f"{prefix}{name}.")


def _kind(form: Form) -> str:
    if form.choices:
        *others, last = (f"`{choice}`" for choice in form.choices)
        return f"{', '.join(others)} or {last}" if form.shape == "value" else f"list of {others[0]}, {last}"
    return form.noun or {"value": "text", "list": "list", "words": "list or text"}.get(form.shape, "mapping")


def _default(key: Key) -> str:
    if key.required:
        return "required"
    if key.default in (None, "", (), {}):
        return ""
    if isinstance(key.default, (bool, float)):
        return f"`{json.dumps(key.default).replace('.0', '')}`"
    return f"`{key.default if isinstance(key.default, str) else ';'.join(key.default)}`"


# Causes

_GROUPS = {
    "any": "Any failure",
    "build": "The build stops",
    "configure": "Configure succeeds, but loses CUDA or CUPTI",
    "import": "The install or the import fails",
    "profile": "The profiler shows no kernels",
    "verify": "The smoke test fails",
    "retrofit": "A retrofit is refused",
    "machine": "The machine is not ready to build",
}


def causes() -> str:
    lines = []
    for group, title in _GROUPS.items():
        items = [
            f"- `{name}`: {cause.summary}" for name, cause in catalogue().items() if cause.group == group
        ]
        lines += [f"## {title}", "", *items, ""]
    return "\n".join(lines).rstrip()


# Commands


def command_reference(name: str) -> str:
    *prose, examples = usage.description(name)
    lines = [f"## {name}", "", *(_flags_as_code(paragraph) + "\n" for paragraph in prose), "```sh"]
    lines += [line.strip() for line in examples.partition(":")[2].strip().splitlines()]
    flags, bare = usage.flags_of(name).values(), usage.bare_word_flag(name)
    own = [flag for flag in flags if flag.help != SHARED_HELP.get(flag.parameter) and flag.name != "--json"]
    shared = ", ".join(f"`{flag.name}`" for flag in flags if flag not in own)
    lines += ["```", "", f"Shared flags: {shared}." + (f" A bare word is `{bare.name}`." if bare else "")]
    return "\n".join([*lines, *(["", _flag_table(own)] if own else [])])


def shared_flags() -> str:
    return _flag_table(flag for flag in usage.flags_of("build").values() if flag.parameter in SHARED_HELP)


def _flag_table(flags: Iterable[usage.Flag]) -> str:
    rows = (f"| `{flag}` | {_flags_as_code(flag.help)} |" for flag in flags)
    return "\n".join(["| Flag | Meaning |", "|---|---|", *rows])


def _flags_as_code(text: str) -> str:
    return re.sub(r"`[^`]*`|--[a-z-]+", lambda found: f"`{found[0].strip('`')}`", text)


def exit_codes() -> str:
    kinds = [kind for kind in errors.BuildkitError.__subclasses__() if kind.__module__ == errors.__name__]
    meanings = {
        0: "The command did its job. For `verify`, nothing is `broken`; for `explain`, the input was read.",
        1: "The tool has a bug. Under `invoke`, this is also invoke's own code for a wrong command or flag.",
        CLOSED_PIPE: "The program that read the output closed the pipe, so the work was not finished.",
        **{kind.exit_code: kind.__doc__ for kind in kinds},
    }
    return "\n".join(
        ["| Code | Meaning |", "|---|---|", *(f"| {n} | {meanings[n]} |" for n in sorted(meanings))]
    )


# What is generated

FILES: dict[str, Callable[[], str]] = {"recipes/schema.json": recipe_schema}
PARTS: dict[str, Callable[[], str]] = {
    "causes": causes,
    "recipe keys": recipe_keys,
    "shared flags": shared_flags,
    "exit codes": exit_codes,
    **{f"command {name}": partial(command_reference, name) for name in COMMANDS},
}
_PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated() -> dict[Path, str]:
    """The text that each file should have."""
    files = {ROOT / name: make() for name, make in FILES.items()}
    for page in sorted((ROOT / "docs").rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        if _PART.search(text):
            files[page] = _PART.sub(lambda part: f"{part[1]}{PARTS[part[2]]()}\n{part[3]}", text)
    return files


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_bytes(content.encode())
