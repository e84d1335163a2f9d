"""Where commands run. This class is the host; a container overrides what differs."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from buildkit.host.resources import Resources, measure
from buildkit.system import process
from buildkit.system.process import Completed, OnLine


class Machine:
    #: The tag of a container's image. Every work folder has the same name in a container.
    image: str | None = None

    def __init__(self, base_env: Mapping[str, str] | None = None) -> None:
        self.base_env = dict(os.environ if base_env is None else base_env)

    def path(self, host_path: Path) -> str:
        """The name by which commands on this machine know a file of the host."""
        return str(host_path)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: OnLine | None = None,
        timeout: float | None = None,
        capture_stdout: bool = False,
    ) -> Completed:
        """Like `process.run`, but `env` is added to the machine's own. `cwd` is a path of the host."""
        env = {**self.base_env, **(env or {})}
        return process.run(
            argv, cwd=cwd, env=env, on_line=on_line, timeout=timeout, capture_stdout=capture_stdout
        )

    def attach(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> int:
        """Run a command on the user's terminal."""
        return process.attach(argv, cwd=cwd, env={**self.base_env, **env})

    def steering(self) -> dict[str, str]:
        """Return the caller's variables that can change what a command makes, by choosing its programs."""
        return {name: self.base_env[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in self.base_env}

    def with_secrets(self, secrets: Mapping[str, str]) -> Machine:
        """Return this machine with variables that no file or command line may hold."""
        return Machine({**self.base_env, **secrets})

    def shares(self, path: str) -> bool:
        """Say whether a file on this machine is the host's file of that name."""
        return True

    def pip_env(self) -> dict[str, str]:
        """What a pip on this machine needs to reach the indexes that the host's pip uses."""
        return {}

    @contextmanager
    def reaching(self, *files: Path) -> Iterator[list[Path]]:
        """Yield host files that this machine can see, with the contents and the names of these."""
        yield list(files)

    def showing(self, place: str, folder: Path) -> Machine:
        """Return this machine with a folder of the host at the place that it has in containers."""
        return self

    def resources(self) -> Resources:
        return measure()

    def with_gpu(self, scratch: Path) -> Machine:
        """This machine with the host's GPUs and the right to trace them. It writes only under `scratch`."""
        return self

    def packages(self) -> dict[str, str]:
        """The version of each system package of an image. The host's are not the build's to pin."""
        return {}

    def image_id(self) -> str | None:
        return None
