"""Runs a build's commands: on its machine, with its environment, into its log."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from string import Template
from typing import Any, Callable, Iterable, Mapping, Sequence

from buildkit.diagnosis import explain
from buildkit.engine.reading import named_files
from buildkit.errors import BadInput, BuildFailed, BuildkitError
from buildkit.events import Reporter
from buildkit.host.machine import Machine
from buildkit.source.listing import Hashes
from buildkit.system.process import Completed, OnLine
from buildkit.system.redaction import hide, shown_command
from buildkit.workdir.workspace import Workspace


@dataclass(frozen=True)
class Commands:
    workspace: Workspace
    machine: Machine
    reporter: Reporter
    #: The variables of each command, on top of the machine's own.
    env: Mapping[str, str]
    #: The interpreter of the build's virtual environment.
    python: str
    #: The variables that decide what the commands make. The others, such as job counts, only change how fast.
    settings: Mapping[str, str]
    hashes: Hashes
    #: The output folder, whose files are no input.
    out: Path
    #: Counts how many compile jobs fit now.
    job_count: Callable[[], int]

    def environment(self) -> dict[str, str]:
        jobs = dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(self.job_count()))
        return {**self.env, **jobs}

    def with_jobs(self, jobs: int) -> Commands:
        return replace(self, job_count=lambda: jobs)

    def variables(self) -> dict[str, str]:
        """Return the environment as an input of a stage."""
        return {**self.machine.steering(), **self.settings}

    def files(self, *commands: Sequence[str], values: Iterable[str] = ()) -> dict[str, str | None]:
        """Return the content of the host's files that these commands, these values or the settings name."""
        if self.machine.image:  # A container does not see them.
            return {}
        workspace, values = self.workspace, [*self.settings.values(), *values]
        ours = [workspace.root, workspace.cache.root, self.out]
        words = [Template(word).safe_substitute(self.settings) for word in chain(*commands)]
        words += self.settings.get("PYTHONPATH", "").split(os.pathsep)
        found = named_files(words, values, workspace.source, self.env["PATH"], ours)
        return {str(file): self.hashes.of(file) for file in found}

    def with_env(self, **more: str) -> Commands:
        return replace(self, env={**self.env, **more})

    def with_secrets(self, secrets: Mapping[str, str]) -> Commands:
        return replace(self, machine=self.machine.with_secrets(secrets))

    def host_path(self, cwd: Path, name: str) -> str | None:
        """Return the host's path of a file in the work folder, from its name for a command in `cwd`."""
        host, inside = self.workspace.root.as_posix(), self._root
        path = os.path.normpath(os.path.join(inside + cwd.as_posix()[len(host) :], name)).replace(os.sep, "/")
        return host + path[len(inside) :] if path.startswith(f"{inside}/") else None

    @cached_property
    def _root(self) -> str:
        return self.machine.path(self.workspace.root).replace(os.sep, "/")

    def note(self, text: str) -> None:
        self.reporter.note(f"    {text}")

    def log(self, line: str) -> None:
        line = hide(line)
        self.workspace.log(line)
        self.reporter.output(line)

    def resolve(self, argv: Sequence[str]) -> list[str]:
        """Put the build's own interpreter for a `python` in first place."""
        return [self.python if argv[0] == "python" else argv[0], *argv[1:]]

    def attempt(
        self,
        argv: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        on_line: OnLine | None = None,
        capture_stdout: bool = False,
    ) -> Completed:
        """Run a command, in the source unless told otherwise."""

        def each(line: str) -> None:
            self.log(line)
            if on_line:
                on_line(line)

        self.log(f"$ {shown_command(argv)}")
        return self.machine.run(
            self.resolve(argv),
            cwd=cwd or self.workspace.source,
            env={**self.environment(), **(env or {})},
            on_line=each,
            capture_stdout=capture_stdout,
        )

    def run(self, argv: Sequence[str], error: type[BuildkitError] = BuildFailed, **options: Any) -> Completed:
        """Run a command as `attempt` does, and raise if it fails."""
        result = self.attempt(argv, **options)
        if result.code:
            raise self.failure(argv, result, error)
        return result

    def failure(
        self, argv: Sequence[str], result: Completed, error: type[BuildkitError] = BuildFailed
    ) -> BuildkitError:
        """Return the error for a failed command, with the causes that the log shows."""
        log = self.workspace.log_path
        try:
            findings = explain(log)
        except BadInput:  # The failure matters more than a log that cannot be read.
            findings = []
        message = f"`{shown_command(argv)[:200]}` ended with code {result.code}:\n{result.tail()}\n"
        message += f"The whole log is {log}. Once the cause is put right, the same command continues."
        return error(message, findings)
