"""The catalogue of causes: their order, and each one's fix by platform."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping

import yaml

from buildkit.errors import Finding

#: In the order in which a log's marks are trusted: Jetson and WSL logs look like Linux too.
PLATFORMS = ("jetson", "wsl", "windows", "macos", "linux")
_PLACEHOLDER = re.compile(r"\{([a-z]+)\|([^}]*)\}")


@lru_cache(maxsize=None)
def load(name: str) -> dict[str, Any]:
    text = Path(__file__).with_name(f"{name}.yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def fix_for(cause: str, platform: str | None, values: Mapping[str, str]) -> str:
    """The fix for a platform. `{name|default}` takes a number that the log gave."""
    fixes = load("causes")[cause]
    return _PLACEHOLDER.sub(lambda m: values.get(m[1], m[2]), fixes.get(platform, fixes["fix"])).strip()


def finding(
    cause: str,
    evidence: str,
    *,
    platform: str | None = None,
    certain: bool = True,
    line: int | None = None,
    fix: str | None = None,
) -> Finding:
    """A finding with the catalogue's fix. With its own `fix`, the cause need not be in the catalogue."""
    return Finding(cause, evidence, fix or fix_for(cause, platform, {}), certain, line)
