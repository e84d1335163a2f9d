"""The builds on this machine, read from their work folders. Nothing here writes or waits."""

from __future__ import annotations

import json
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterable

from filelock import FileLock, Timeout

from buildkit.errors import BadInput
from buildkit.machine.folders import Cache, default_workdir
from buildkit.workdir.workspace import IN_CONTAINER, LOCK, STATE, Run, Workspace, is_work_folder


@dataclass(frozen=True)
class BuildStatus:
    """`held` means that a process has the folder: a build if `run` says running, or else a shell."""

    workdir: Path
    run: Run
    held: bool

    @property
    def seconds_left(self) -> int | None:
        """The last forecast, less the time since."""
        if self.run.state != "running" or self.run.seconds_left is None:
            return None
        return max(0, round(self.run.seconds_left - max(0, time.time() - self.run.updated)))


def all_builds() -> list[BuildStatus]:
    """The first release listed its work folders nowhere, so the default places are searched too."""
    folders = list(default_workdir("any").parent.glob("*"))
    for entry in Cache().builds.glob("*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            folders.append(Path(json.loads(entry.read_bytes())["workdir"]))
    return builds_in(folders)


def builds_under(folder: Path) -> list[BuildStatus]:
    """The build in a folder, and those of the matrix that was given it as --workdir."""
    inner = list(folder.glob("*"))
    found = builds_in([folder, *(path for path in inner if not path.is_symlink())])
    if not found and (folder.is_file() or any(path.name not in (LOCK, "lost+found") for path in inner)):
        raise BadInput(f"{folder} is not a work folder of this tool. `status` lists those that are.")
    return found


def builds_in(folders: Iterable[Path]) -> list[BuildStatus]:
    return [read_build(root) for root in sorted({path.resolve() for path in folders if is_work_folder(path)})]


def read_build(root: Path) -> BuildStatus:
    workspace, held = Workspace(root), is_held(root / LOCK)
    with suppress(BadInput, OSError):  # A newer release's stamps, or another user's.
        workspace.load()
    held = held or is_held(root / LOCK)  # A build may have ended, or begun, in between.
    run = workspace.run if workspace.run.recipe else _from_stamps(workspace, held)
    if run.state == "running" and not held:
        run = replace(run, state="stopped")
    return BuildStatus(workspace.root, run, held)


def _from_stamps(workspace: Workspace, held: bool) -> Run:
    """For a folder of the first release, whose stamps cannot tell a failure from an interruption."""
    stamps = workspace.stamps
    stage = next((name for name in stamps if stamps[name].unfinished), ["check", *stamps][-1])
    run = Run(
        recipe=workspace.root.name,
        state="running" if held else "stopped",
        stage=stage,
        container=(workspace.temp / IN_CONTAINER).exists(),
        log=str(workspace.logs / f"{stage}.log"),
    )
    if stage == "verify" and not stamps[stage].unfinished and not held:
        run = replace(run, state="failed" if stamps[stage].output.get("verdict") == "broken" else "done")
    with suppress(OSError):
        run = replace(run, updated=(workspace.root / STATE).stat().st_mtime)
    return run


def is_held(lock: Path) -> bool:
    try:
        if sys.platform == "win32":
            with open(lock, "rb"), FileLock(lock, timeout=0):
                return False
        import fcntl

        # Shared, so that two that look see no build; read-only, so that any user may look.
        with open(lock, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
    except OSError as error:
        return isinstance(error, (BlockingIOError, Timeout))
