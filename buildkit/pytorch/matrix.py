"""Builds the cells of a matrix, one after another, each in a work folder of its own."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from buildkit.engine.request import Request
from buildkit.errors import BuildkitError, Unproven, system_failure
from buildkit.machine.folders import Folders, default_workdir
from buildkit.pytorch import pipeline
from buildkit.recipe import Cell
from buildkit.workdir.status import read_build
from buildkit.workdir.workspace import State


def cell_folders(cell: Cell, workdir: Path | None) -> Folders:
    """Return a cell's work folder, which is the same whether it is built alone or with the others."""
    if workdir:
        return Folders(workdir / cell.name)
    return Folders(default_workdir("-".join(filter(None, [cell.recipe.name, cell.name]))))


@dataclass
class Attempt:
    """What became of one cell. A wheel that is `broken` has both an outcome and an error."""

    cell: Cell
    folders: Folders
    state: State = "stopped"
    #: None until this run has taken the work folder.
    stage: str | None = None
    outcome: pipeline.Outcome | None = None
    error: BuildkitError | None = None

    def build(self, request: Request) -> None:
        """Build the cell. A failure is kept, so that the next has its turn; an interruption is raised."""
        started = time.time()
        try:
            self.outcome = pipeline.build(
                self.cell.recipe, replace(request, workdir=self.folders.root), self.cell.name
            )
            self.outcome.require(gpu=request.require_gpu)
            self.state = "done" if self.outcome.verification else "stopped"
        except BrokenPipeError:
            raise
        except (BuildkitError, OSError) as error:
            self.state = "failed"
            self.error = system_failure(error) if isinstance(error, OSError) else error
        finally:
            run = read_build(self.folders.root).run
            self.stage = run.stage if run.pid == os.getpid() and run.updated >= started else None

    @property
    def worth_a_shell(self) -> bool:
        """Whether the failure lies in the work folder, where a shell can show it."""
        made = isinstance(self.error, Unproven) or (self.outcome and self.outcome.differences)
        return not made and self.stage not in (None, "check") and self.folders.source.is_dir()


def require_all(attempts: Sequence[Attempt]) -> None:
    """Raise if a cell has failed, with the exit code of the first that did."""
    errors = {one.cell.name: one.error for one in attempts if one.error}
    if errors:
        failure = BuildkitError(
            f"{len(errors)} of {len(attempts)} cells failed: {', '.join(errors)}. The errors are above. "
            "The same command continues, and keeps what is done."
        )
        failure.exit_code = next(iter(errors.values())).exit_code
        raise failure
