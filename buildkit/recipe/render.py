"""Jinja in single values. A value may name any other value of the recipe."""

from __future__ import annotations

from typing import Any, Callable

from jinja2 import StrictUndefined, meta
from jinja2.sandbox import SandboxedEnvironment
from packaging.specifiers import SpecifierSet

from buildkit.errors import BadInput
from buildkit.recipe.document import Key

MAX_LENGTH = 100_000


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: object, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or not all(isinstance(side, (int, float)) for side in (left, right)):
            raise ValueError("recipes take neither powers nor repetition")
        return left * right


_JINJA = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
_JINJA.globals.clear()
_JINJA.tests["version"] = lambda value, wanted: SpecifierSet(wanted).contains(str(value), prereleases=True)


class _Section:
    """A mapping of the recipe as templates see it: its values are rendered when they are asked for."""

    def __init__(self, data: dict[str, Any], value: Callable[[str], Any]) -> None:
        self._data, self._value = data, value

    def __getitem__(self, name: str) -> Any:
        return self._value(name)

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def __str__(self) -> str:
        raise ValueError(f"that is a section; name one of its keys ({', '.join(self._data)})")


def render(data: dict[str, Any], where: Callable[[Key], str]) -> dict[str, Any]:
    """The recipe with each template replaced by its text. What a template yields is never rendered again."""
    done: dict[Key, str] = {}
    active: list[Key] = []

    def lazy(value: Any, key: Key) -> Any:
        if isinstance(value, dict):
            return _Section(value, lambda name: lazy(value[name], (*key, name)))
        return whole(value, key)

    def whole(value: Any, key: Key) -> Any:
        if isinstance(value, dict):
            return {name: whole(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [whole(item, (*key, str(index))) for index, item in enumerate(value)]
        if not isinstance(value, str) or not ("{{" in value or "{%" in value):
            return value
        if key in active:
            circle = " -> ".join(".".join(step) for step in [*active[active.index(key) :], key])
            raise BadInput(f"{where(key)} depends on itself ({circle}). Give one of these a plain value.")
        if key not in done:
            active.append(key)
            done[key] = text(value, key)
            active.pop()
        return done[key]

    def text(template: str, key: Key) -> str:
        try:
            names = meta.find_undeclared_variables(_JINJA.parse(template)) & data.keys()
            result = ""
            for part in _JINJA.from_string(template).generate({n: lazy(data[n], (n,)) for n in names}):
                result += part
                if len(result) > MAX_LENGTH:
                    raise ValueError(f"it yields over {MAX_LENGTH} characters")
            return result
        except BadInput:
            raise
        except Exception as error:  # A template can raise anything that an expression can.
            problem = str(error).replace(f"'{__name__}._Section object'", "that section")
            raise BadInput(f"{where(key)} cannot be rendered: {problem}. Correct the template.") from None

    return {name: whole(value, (name,)) for name, value in data.items()}
