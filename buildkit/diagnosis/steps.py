"""The small templates of the catalogue and routes.yaml."""

from __future__ import annotations

import re
from typing import Container, Mapping, Sequence, Union

Steps = Union[str, Sequence[str]]
_VALUE = re.compile(r"\{([a-z_]+)(?:\|([^}]*))?\}")
_SETTING = re.compile(r"^ +export (\S+)|(--no-[a-z-]+)", re.M)


def fill(steps: Steps, values: Mapping[str, str | None], tried: Container[str] = ()) -> str:
    """Put values in place of `{name}` and `{name|default}`.

    A step is left out if it lacks a value, or if the setting that it makes is among those already `tried`.
    """
    filled = (
        _VALUE.sub(lambda found: values.get(found[1]) or found[2], step).strip("\n")
        for step in ([steps] if isinstance(steps, str) else steps)
        if all(values.get(found[1]) or found[2] is not None for found in _VALUE.finditer(step))
    )
    return "\n".join(step for step in filled if _setting(step) not in tried)


def _setting(step: str) -> str:
    found = _SETTING.search(step)
    return (found[1] or found[2]).rstrip(";") if found else ""
