"""A work folder in use: its lock, its log, which stages are finished, and what is going on in it."""

from __future__ import annotations

import json
import os
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Iterator, Literal, Mapping, TextIO, TypeVar

from filelock import FileLock, Timeout

from buildkit.errors import BadInput, NotReady
from buildkit.machine.folders import Folders
from buildkit.system import marks
from buildkit.system.files import write_json
from buildkit.system.jsondata import from_data, to_data
from buildkit.system.redaction import hide_all
from buildkit.workdir.adopt import adopt_work_folder

FORMAT = 1
STATE, RUN, LOCK = "buildkit-state.json", "buildkit-run.json", "buildkit.lock"
#: In the temp folder: a run has used a container.
IN_CONTAINER = "in-container"
STARTING = "starting"
#: `status` holds the lock for a moment, to see whether anyone else does.
LOCK_SECONDS = 1
State = Literal["running", "stopped", "failed", "done"]
R = TypeVar("R")


@dataclass
class Stamp:
    """A stage's last run. `unfinished` says why it has to run again; `inputs` holds a hash of each input."""

    unfinished: str | None = STARTING
    inputs: Mapping[str, str] = field(default_factory=dict)
    output: Mapping[str, object] = field(default_factory=dict)
    seconds: float = 0
    runs: int = 0


@dataclass(frozen=True)
class Run:
    """The last run in a work folder, as it described itself. After a kill, `state` still says `running`."""

    recipe: str = ""
    #: The name of a matrix's cell.
    cell: str = ""
    state: State = "stopped"
    stage: str = "check"
    #: The long step that is under way, and the time at which it or else the stage began.
    step: str = ""
    since: float | None = None
    container: bool = False
    pid: int | None = None
    log: str | None = None
    done: int | None = None
    total: int | None = None
    seconds_left: int | None = None
    updated: float = 0


class Busy(NotReady):
    """Another run holds the work folder `root`."""

    def __init__(self, root: Path) -> None:
        super().__init__(f"Another run is using {root}. Wait for it, or pass another --workdir.")
        self.root = root


def is_work_folder(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in (STATE, RUN))


class Workspace(Folders):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.stamps: dict[str, Stamp] = {}
        #: The SHA-256 of each file that was written to an output folder, by its path.
        self.delivered: dict[str, str] = {}
        #: How long it took to make or load images for this folder's builds.
        self.image_seconds = 0.0
        self.run = Run()
        self.log_path = self.logs / "check.log"
        self._log: TextIO | None = None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Take the folder for this process. One that holds other people's files is refused."""
        if self.root.is_file():
            raise BadInput(f"The work folder {self.root} is a file. Name a folder with --workdir.")
        self.root.mkdir(parents=True, exist_ok=True)
        names = {name for name in os.listdir(self.root) if not name.endswith(".partial")}
        # STATE and RUN may have been deleted.
        signs = (self.root / marks.MARK, self.venv / ".buildkit-whole", self.source / ".buildkit-whole")
        ours = is_work_folder(self.root) or any(map(os.path.exists, signs))
        if not ours and names - {LOCK, "lost+found"}:
            raise BadInput(
                f"{self.root} holds files that are not this tool's. Give --workdir an empty folder."
            )
        lock = FileLock(self.root / LOCK)
        try:
            lock.acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise Busy(self.root) from None
        try:
            self.load()
            adopt_work_folder(self.root)
            self.save()
            marks.share(self.logs)
            marks.own(self.temp)
            write_json(self.cache.builds / f"{self.id}.json", {"workdir": str(self.root)})
            yield
        finally:
            self._close_log()
            lock.release()

    def load(self) -> None:
        """Read the state. What cannot be read is left out, as each stage is safe to repeat."""
        with suppress(OSError, ValueError):
            self.run = from_data(Run, json.loads((self.root / RUN).read_bytes()))
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            state = json.loads((self.root / STATE).read_bytes())
            if state["format"] > FORMAT:
                raise BadInput(
                    f"A newer torch-buildkit wrote {self.root}. Upgrade, or pass another --workdir."
                )
            for name, stamp in state["stages"].items():
                with suppress(ValueError):
                    self.stamps[name] = from_data(Stamp, stamp)
            self.delivered = dict(state.get("delivered", {}))
            self.image_seconds = float(state.get("image_seconds", 0))

    def save(self) -> None:
        stages = hide_all(to_data(self.stamps))
        more = {"delivered": self.delivered, "image_seconds": self.image_seconds}
        write_json(self.root / STATE, {"format": FORMAT, "stages": stages, **more})

    def publish(self, **changes: Any) -> None:
        """Change what `status` shows."""
        self.keep(replace(self.run, **changes, updated=time.time()))

    def keep(self, run: Run) -> None:
        self.run = run
        with suppress(OSError):  # A full disk is reported elsewhere.
            write_json(self.root / RUN, to_data(self.run))

    def result(self, stage: str, kind: type[R]) -> R | None:
        """Return what a stage handed on, if it has finished and that can be read."""
        stamp = self.stamps.get(stage)
        with suppress(ValueError):
            return from_data(kind, stamp.output) if stamp and not stamp.unfinished else None
        return None

    def finish(self, stage: str, result: object) -> None:
        self.stamps[stage].output, self.stamps[stage].unfinished = to_data(result), None

    def start_log(self, stage: str) -> None:
        """Send `log` to logs/STAGE.log. An earlier try's log moves aside, so that each file is one try."""
        self._close_log()
        self.log_path = self.logs / f"{stage}.log"
        if stage != "check" and self.log_path.exists() and self.log_path.stat().st_size:
            names = (self.logs / f"{stage}.{number}.log" for number in count(1))
            self.log_path.replace(marks.mark(next(name for name in names if not os.path.lexists(name))))
        self._log = marks.mark(self.log_path).open("w", encoding="utf-8", errors="replace", buffering=1)

    def _close_log(self) -> None:
        if self._log:
            with suppress(OSError):  # A full disk has already been reported.
                self._log.close()

    def log(self, line: str) -> None:
        """Write a line whose secrets are hidden already."""
        assert self._log is not None
        self._log.write(line + "\n")
