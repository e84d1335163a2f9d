"""Jinja in single values. A value may name any other value of the recipe."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, Callable

from jinja2 import StrictUndefined, Template, meta
from jinja2.sandbox import SandboxedEnvironment
from packaging.specifiers import SpecifierSet

from buildkit.errors import BadInput
from buildkit.recipe.document import Address, Data, Written, lookup
from buildkit.recipe.secrets import find_credentials, single_values
from buildkit.system.redaction import credentials, replace_values

MAX_LENGTH = 100_000
_JINJA = SandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
_JINJA.globals.clear()
# 2.14.0a0 counts as 2.14.


def _is_version(value: object, wanted: str) -> bool:
    """A pre-release counts as its release. What is no version is in no range, and its own key complains."""
    release = re.match(r"[0-9]+(\.[0-9]+)*", str(value))
    return bool(release and release[0] in SpecifierSet(wanted))


_JINJA.tests["version"] = _is_version


@lru_cache(maxsize=None)
def _compile(source: str) -> tuple[Template, list[str]]:
    """Return a template, and the names that it uses."""
    tree = _JINJA.parse(source)
    return _JINJA.from_string(tree), sorted(meta.find_undeclared_variables(tree))


def is_template(value: object) -> bool:
    return isinstance(value, Written) and not value.origin.literal and ("{{" in value or "{%" in value)


class _Section:
    """A mapping of the recipe as templates see it: its values are rendered when they are asked for."""

    def __init__(self, data: Data, value: Callable[[str], Any]) -> None:
        self._data, self._value = data, value

    def __getitem__(self, name: str) -> Any:
        if name not in self._data:
            raise KeyError(name)
        return self._value(name)

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def __str__(self) -> str:
        raise ValueError(f"that is a section; name one of its keys ({', '.join(self._data)})")


class Renderer:
    """Renders each value when it is first asked for. What a template yields is never rendered again."""

    def __init__(self, data: Data) -> None:
        self.data = data
        #: A last step for a rendered value, taken before anything else sees that value.
        self.finish: dict[Address, Callable[[Any], Any]] = {}
        #: The values that templates have asked for so far.
        self.named: set[Address] = set()
        #: The secrets that each template has read or, once it is rendered, what it has made of them.
        self.derived: dict[Address, set[str]] = {}
        self._done: dict[Address, str] = {}
        self._active: list[Address] = []

    def value(self, address: Address) -> Any:
        """Return plain data, or None where the recipe has nothing."""
        return self._whole(lookup(self.data, address), address)

    def secrets(self, address: Address) -> set[str]:
        """Return the credentials at an address or under it, as far as it has been rendered."""
        written = lookup(self.data, address)
        derived = [self.derived.get(place, ()) for place, _ in single_values(written, address)]
        return set().union(*derived, *find_credentials(written, address).values())

    def _whole(self, value: Any, address: Address) -> Any:
        if isinstance(value, dict):
            value = {str(name): self._whole(item, (*address, name)) for name, item in value.items()}
        elif isinstance(value, list):
            value = [self._whole(item, (*address, str(index))) for index, item in enumerate(value)]
        elif value is not None:
            value = self._text(value, address) if is_template(value) else str(value)
        return self.finish[address](value) if address in self.finish else value

    def _lazy(self, address: Address) -> Any:
        value = lookup(self.data, address)
        if isinstance(value, dict):
            return _Section(value, lambda name: self._lazy((*address, name)))
        self.named.add(address)
        value = self._whole(value, address)
        for place, text in single_values(value, address):
            whole = credentials(text, ".".join(place)) & {text} if place[0] != "secrets" else set()
            self.derived.setdefault(self._active[-1], set()).update(whole, self.derived.get(place, ()))
        return value

    def _text(self, template: Written, address: Address) -> str:
        if address in self._done:
            return self._done[address]
        where = f"{template.origin.name}: {'.'.join(address)}"
        if address in self._active:
            steps = [*self._active[self._active.index(address) :], address]
            circle = " -> ".join(".".join(step) for step in steps)
            raise BadInput(f"{where} depends on itself ({circle}). Give one of these a plain value.")
        self._active.append(address)
        try:
            compiled, names = _compile(str(template))
            text = compiled.render({name: self._lazy((name,)) for name in names if name in self.data})
            if len(text) > MAX_LENGTH:
                raise ValueError(f"it makes a value of over {MAX_LENGTH} characters")
        except BadInput:
            raise
        except Exception as error:  # A template can raise anything that an expression can.
            problem = str(error).replace(f"'{__name__}._Section object'", "that section")[:300]
            if self.secrets(address):
                problem = "it holds a secret, so the cause is not shown; declare that under `secrets`"
            raise BadInput(f"{where} cannot be rendered: {problem}. Correct the template.") from None
        finally:
            self._active.pop()
        read = self.derived.get(address)
        if read and replace_values(text, read) == text:  # It is respelt, so all of the value is a secret.
            self.derived[address] = credentials(text, "secret")
        self._done[address] = text
        return text
