"""Stops what a killed run left working on a folder."""

from __future__ import annotations

from contextlib import suppress

from buildkit.errors import NotReady
from buildkit.machine.engine import find_engine
from buildkit.system import process
from buildkit.workdir.workspace import IN_CONTAINER, Workspace


def stop_leftovers(workspace: Workspace) -> int:
    """The lock is ours, so whatever still works on this folder belongs to a run that was killed."""
    left = 0
    if (workspace.temp / IN_CONTAINER).exists():
        with suppress(NotReady):
            left += find_engine().remove_containers(workspace.id)
    return left + process.stop_marked(workspace.id)
