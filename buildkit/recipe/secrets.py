"""Finds the credentials that were typed into a recipe, and makes the copy of it that may be stored."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator, Mapping

from buildkit.recipe.document import Address
from buildkit.system.redaction import HIDDEN, credentials, hide_all, is_distinctive, learn, replace_values

#: The credentials in each single value.
Found = Mapping[Address, "set[str]"]
#: These keys say what was built, so what they hold is public wherever else it stands.
_IDENTITIES = ("commit", "sha256", "tag", "branch", "path", "version", "torch", "python", "home")


def single_values(data: Any, address: Address = ()) -> Iterator[tuple[Address, str]]:
    """Yield each text in nested data, with its address."""
    if isinstance(data, (dict, list, tuple)):
        for name, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from single_values(item, (*address, str(name)))
    elif isinstance(data, str):
        yield address, data


def find_credentials(data: Any, address: Address = ()) -> dict[Address, set[str]]:
    """Return the credentials in each value, by its name, its form and the words before it in a command."""
    found, words = {}, {}
    for place, text in single_values(data, address):
        found[place] = credentials(text, ".".join(place)) if place[:1] != ("secrets",) else set()
        if place and place[-1].isdigit():
            words[place] = f"'{text}'" if " " in text else text
    for command in {place[:-1] for place in words}:
        line = [place for place in words if place[:-1] == command]
        for value in credentials(" ".join(words[place] for place in line)):
            for place in line:
                found[place] |= {value} if value in words[place] else set()
    return {place: values for place, values in found.items() if values}


def without_credentials(data: dict[str, Any], derived: Found | None = None) -> Any:
    """Return data with its credentials hidden, which are hidden in all output from now on too.

    `derived` holds what templates made of a secret. A credential that is a plain word is hidden only where
    it stands as one, so that a password such as `nvidia` leaves the name of a package alone.
    """
    found = find_credentials(data)
    for address, values in (derived or {}).items():
        found[address] = found.get(address, set()) | values
    typed = {value for values in found.values() for value in values}
    learn(typed)
    typed |= {os.environ.get(name, "") for name in re.findall(r"\w+", str(data.get("secrets", "")))}
    public = [
        text for place, text in single_values(data) if place[-1] in _IDENTITIES and not found.get(place)
    ]
    everywhere = {
        value for value in typed if is_distinctive(value) and not any(value in one for one in public)
    }

    def hidden(value: Any, address: Address) -> Any:
        if isinstance(value, dict):
            return {name: hidden(item, (*address, name)) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [hidden(item, (*address, str(index))) for index, item in enumerate(value)]
        if isinstance(value, str):
            return replace_values(hide_all(value), everywhere | found.get(address, set()))
        return value

    return hidden(data, ())


def hide_setting(setting: str) -> str:
    """Return the `KEY=VALUE` of a `--set` as it may be shown."""
    key, _, value = setting.partition("=")
    shown = without_credentials({key: value})[key]
    # In a list, an option and its password are two items.
    listed = value.startswith("[") and credentials(value.replace(",", " "))
    return f"{key}={HIDDEN if listed else shown}"
