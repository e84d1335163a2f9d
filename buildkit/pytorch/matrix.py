"""Builds the cells of a matrix, one after another, each in a work folder of its own."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from buildkit.engine.request import Request
from buildkit.errors import BuildkitError, system_failure
from buildkit.machine.folders import Folders, default_workdir
from buildkit.pytorch import pipeline
from buildkit.recipe import Cell
from buildkit.workdir.status import read_build
from buildkit.workdir.workspace import State


def cell_folders(cell: Cell, workdir: Path | None) -> Folders:
    """The same, whether the cell is built alone or with the others. A nameless cell has the recipe's."""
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
        """A failure is kept, so that the next cell has its turn. Only an interruption is raised."""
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
