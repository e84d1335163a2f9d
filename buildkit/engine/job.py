"""The environment that a build's commands get."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from buildkit.engine.environment import scripts_folder
from buildkit.engine.request import Request

__all__ = ["Plan", "Request", "scripts_folder"]


@dataclass(frozen=True)
class Plan:
    """`settings` decide what is compiled. `surroundings`, such as paths and caches, do not."""

    settings: Mapping[str, str]
    surroundings: Mapping[str, str]
    handover: str
    python: str
    #: Scripts that run a compiler through ccache, for builds that take one word for a compiler.
    launchers: Mapping[Path, str]

    @property
    def env(self) -> dict[str, str]:
        return {**self.surroundings, **self.settings}
