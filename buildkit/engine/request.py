"""What the user asked of a build, besides the recipe."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from buildkit.events import SILENT, Reporter
from buildkit.machine.network import OFFLINE, ONLINE, Network


@dataclass(frozen=True)
class Request:
    container: bool = False
    workdir: Path | None = None
    out: Path = Path("dist")
    #: Parallel compile jobs; None sizes them by memory, cores and workers.
    jobs: int | None = None
    until: str | None = None
    fresh: bool = False
    offline: bool = False
    #: How the user named the recipe: the words after --recipe, for the commands that an error suggests.
    named: Sequence[str] = ()
    #: Only a trace that this run makes will do.
    require_gpu: bool = False
    reporter: Reporter = SILENT

    @property
    def network(self) -> Network:
        return OFFLINE if self.offline else ONLINE
