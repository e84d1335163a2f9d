"""The small templates of the catalogue and routes.yaml."""

from __future__ import annotations

import re
from typing import Mapping, Sequence, Union

Steps = Union[str, Sequence[str]]
_VALUE = re.compile(r"\{([a-z_]+)(?:\|([^}]*))?\}")


def fill(steps: Steps, values: Mapping[str, str | None]) -> str:
    """Put values in place of `{name}` and `{name|default}`. A step that lacks one is left out."""
    return "\n".join(
        _VALUE.sub(lambda found: values.get(found[1]) or found[2], step).strip("\n")
        for step in ([steps] if isinstance(steps, str) else steps)
        if all(values.get(found[1]) or found[2] is not None for found in _VALUE.finditer(step))
    )
