"""Podman or Docker: finding one that answers, and what each needs on its command line."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from packaging.version import Version

from buildkit.diagnosis import finding
from buildkit.errors import NotReady
from buildkit.host.jetson import find_jetson
from buildkit.host.resources import Resources
from buildkit.system import process
from buildkit.system.process import Completed, OnLine

LABEL = "torch-buildkit.work"
_FACTS = {
    "podman": "{{.Store.GraphDriverName}}\n{{.Store.GraphRoot}}",
    "docker": "{{.SecurityOptions}}\n{{.Driver}}\n{{.DockerRootDir}}",
}
_SIZE = {"podman": "{{.Host.CPUs}} {{.Host.MemTotal}}", "docker": "{{.NCPU}} {{.MemTotal}}"}


@dataclass(frozen=True)
class Engine:
    name: Literal["podman", "docker"]
    command: tuple[str, ...]
    #: The folder that holds its images.
    store: str = ""
    #: Its storage driver is vfs, which copies the whole image for each container.
    copies: bool = False
    #: Options of both `build` and `run`.
    options: tuple[str, ...] = ()
    #: `UID:GID` to run as, where the container's root is not already this user.
    user: str = ""

    def run(self, *arguments: str, on_line: OnLine | None = None) -> Completed:
        return process.run([*self.command, *arguments], on_line=on_line)

    def ask(self, *arguments: str) -> str:
        """Return what a query prints, or nothing if it fails."""
        answer = process.run([*self.command, *arguments], capture_stdout=True)
        return "" if answer.code else answer.stdout.strip()

    def image_id(self, tag: str) -> str | None:
        found = self.ask("image", "inspect", "--format", "{{.Id}}", tag)
        return f"sha256:{found.rpartition(':')[2]}" if found else None

    def version(self) -> Version:
        found = re.search(r"\d+\.\d+\.\d+", _ask_once(self, "--version"))
        return Version(found[0] if found else "0")

    def resources(self, host: Resources) -> Resources:
        """Return what containers get. On a Mac that is a virtual machine, which may be small."""
        size = re.fullmatch(r"([1-9]\d*) ([1-9]\d*)", _ask_once(self, "info", "--format", _SIZE[self.name]))
        if not size:
            return host
        return replace(host, cores=min(host.cores, int(size[1])), memory=min(host.memory, int(size[2])))

    def remove_containers(self, work_id: str) -> int:
        """Stop the containers of one work folder, and no others. Returns how many there were."""
        found = self.ask("ps", "--all", "--quiet", "--filter", f"label={LABEL}={work_id}").split()
        if found:
            self.run("kill", *found)
            self.run("rm", "--force", *found)
        return len(found)


#: The engines that have answered, by their programs. Each `info` takes a third of a second.
_found: dict[str, Engine] = {}


@lru_cache(maxsize=None)
def _ask_once(engine: Engine, *arguments: str) -> str:
    return engine.ask(*arguments)


def find_engine() -> Engine:
    """Return the first engine that answers, or the one named by TORCH_BUILDKIT_ENGINE."""
    named = os.environ.get("TORCH_BUILDKIT_ENGINE")
    problems = []
    for name in [named] if named else ["podman", "docker"]:
        if not (program := shutil.which(name)):
            problems.append(f"{name} is not on PATH")
            continue
        if program in _found:
            return _found[program]
        engine = _podman(name) if Path(name).stem == "podman" else Engine("docker", (name,))
        asking = [*engine.command, "info", "--format", _FACTS[engine.name]]
        info = process.run(asking, timeout=60, capture_stdout=True)
        facts = info.stdout.strip("[]\r\n").splitlines()
        if info.code or not facts:  # With no daemon, Docker 24 to 27 print empty values and exit 0.
            problems.append(f"{name} does not answer ({info.tail(2).strip() or ' '.join(facts)})")
            continue
        # Podman and a rootless Docker map the container's root to the user by themselves.
        if not (engine.name == "podman" or "name=rootless" in info.stdout or not hasattr(os, "getuid")):
            engine = replace(engine, user=f"{os.getuid()}:{os.getgid()}")
        return _found.setdefault(program, replace(engine, store=facts[-1], copies="vfs" in facts))
    problem = finding(
        "no-container-engine",
        f"--container needs Podman or Docker: {'; '.join(problems)}.",
        fix="Run `sudo apt-get install podman containers-storage runc uidmap`, "
        "or start Docker and join the docker group.",
    )
    raise NotReady("There is no container engine.", [problem])


def _podman(program: str) -> Engine:
    command, options = [program], []
    if Path("/sys/fs/cgroup/unified").is_dir() and shutil.which("runc"):
        command += ["--runtime", "runc"]  # crun refuses to start under hybrid cgroups.
    elif find_jetson() and shutil.which("crun"):
        command += ["--runtime", "crun"]  # runc drops the groups that may open the GPU.
    if sys.platform == "linux":
        import resource

        # Podman asks for limits that it may have no right to, after lowering its own to pid_max.
        ceiling = int(Path("/proc/sys/kernel/pid_max").read_text())
        for name, kind in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            limit = min(resource.getrlimit(kind)[1], ceiling)
            options += ["--ulimit", f"{name}={limit}:{limit}"] if limit > 0 else []
    return Engine("podman", tuple(command), options=tuple(options))
