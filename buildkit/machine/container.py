"""A machine on which each command gets a new container of one image, over mounted folders."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from glob import glob
from pathlib import Path, PurePosixPath
from typing import Iterator, Mapping, Sequence

from buildkit.host.jetson import find_jetson
from buildkit.host.machine import Machine
from buildkit.host.resources import Resources
from buildkit.machine.engine import LABEL, Engine
from buildkit.machine.folders import Folders
from buildkit.machine.gpu import gpu_options
from buildkit.recipe import Recipe
from buildkit.system import process
from buildkit.system.download import local_path
from buildkit.system.pip import pip_settings
from buildkit.system.process import Completed, OnLine

#: The same in every container, so that compile commands and their cache entries are too.
WORK, CACHE = PurePosixPath("/buildkit/work"), PurePosixPath("/buildkit/cache")
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_PIP_PLACES = ("index-url", "extra-index-url", "find-links")
_PIP_VALUES = (*_PIP_PLACES, "no-index", "trusted-host", "proxy", "timeout", "default-timeout")


def mounts(folders: Folders) -> dict[Path, PurePosixPath]:
    cache = folders.cache
    shared = (cache.ccache, cache.sccache, cache.wheels, cache.pythons)
    return {folders.root: WORK, **{folder: CACHE / folder.name for folder in shared}}


def inside(folders: Folders, host_path: Path) -> str:
    """A mounted file's name in the container."""
    for folder, target in mounts(folders).items():
        if folder == host_path or folder in host_path.parents:
            return str(target.joinpath(*host_path.relative_to(folder).parts))
    raise ValueError(f"{host_path} is not mounted")


def open_container(engine: Engine, image: str, recipe: Recipe, folders: Folders | None) -> Container:
    """A container of the recipe's own machine type, with what the recipe borrows from the host."""
    patterns = recipe.container.host_paths if recipe.container else ()
    return Container(
        engine, image, folders, tuple(path for pattern in patterns for path in sorted(glob(pattern)))
    )


@dataclass
class Container(Machine):
    """Without `folders`, no work folder is mounted."""

    engine: Engine
    image: str = field()
    folders: Folders | None = None
    #: Paths of the host that appear under the same names.
    borrowed: tuple[str, ...] = ()
    #: Paths in the container, and the host's files that lie over them.
    overlays: Mapping[str, Path] = field(default_factory=dict)
    #: Likewise, for folders that the container writes to.
    outputs: Mapping[str, Path] = field(default_factory=dict)
    base_env: dict[str, str] = field(default_factory=dict)
    #: Set for a container that has the GPUs: the folder that it writes to.
    gpu_scratch: Path | None = None
    network: str = "host"
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: The host's certificates and logins by their paths in the container. They are mounted, never copied.
    pip_files: dict[str, Path] = field(default_factory=dict)

    def path(self, host_path: Path) -> str:
        assert self.folders
        return inside(self.folders, host_path)

    def with_secrets(self, secrets: Mapping[str, str]) -> Machine:
        return replace(self, secrets={**self.secrets, **secrets})

    def shares(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{borrowed}/") for borrowed in self.borrowed)

    def pip_env(self) -> dict[str, str]:
        """Return the host's pip settings. A command that gets them also gets the files that they name."""
        settings = pip_settings()
        values = {name: " ".join(settings[name].split()) for name in _PIP_VALUES if name in settings}
        env = {"PIP_" + name.upper().replace("-", "_"): value for name, value in values.items()}
        env.update({name: os.environ[name] for name in PROXIES if name in os.environ})
        authorities = settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE")
        for name, file in (
            ("PIP_CERT", authorities),
            ("PIP_CLIENT_CERT", settings.get("client-cert")),
            ("NETRC", os.environ.get("NETRC", "~/.netrc")),
        ):
            if file and os.path.isfile(os.path.expanduser(file)):
                env[name] = f"/buildkit/{name.lower()}"
                self.pip_files[env[name]] = Path(file).expanduser().resolve()
        return env

    @contextmanager
    def reaching(self, *files: Path) -> Iterator[list[Path]]:
        assert self.folders
        with tempfile.TemporaryDirectory(dir=self.folders.temp) as folder:
            for file in files:
                try:
                    os.link(file, Path(folder, file.name))
                except OSError:
                    shutil.copyfile(file, Path(folder, file.name))
            yield [Path(folder, file.name) for file in files]

    def showing(self, place: str, folder: Path) -> Machine:
        return replace(self, overlays={**self.overlays, place: folder})

    def resources(self) -> Resources:
        return self.engine.resources(super().resources())

    def with_gpu(self, scratch: Path) -> Machine:
        return replace(self, gpu_scratch=scratch)

    def packages(self) -> dict[str, str]:
        asking = ["dpkg-query", "--show", "--showformat=${Package} ${Version}\\n"]
        rows = map(str.split, self.run(asking, capture_stdout=True).stdout.splitlines())
        return {row[0]: row[1] for row in rows if len(row) == 2}

    def image_id(self) -> str | None:
        return self.engine.image_id(self.image)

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
        # A container's first process ignores signals, so it is killed below.
        result = None
        with self._command(argv, cwd, env or {}, ["--sig-proxy=false"]) as command:
            try:
                result = process.run(
                    command,
                    env={**os.environ, **self.secrets},
                    on_line=on_line,
                    timeout=timeout,
                    capture_stdout=capture_stdout,
                )
                return result
            finally:
                if self.folders and (result is None or result.code):
                    self.engine.remove_containers(self.folders.id)
                if self.gpu_scratch and self.engine.user and find_jetson():
                    as_root = replace(self, engine=replace(self.engine, user=""), gpu_scratch=None)
                    as_root.run(["chown", "-hR", self.engine.user, self.path(self.gpu_scratch)])

    def attach(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        env = {**env, "TERM": os.environ.get("TERM", "dumb")}
        with self._command(argv, cwd, env, ["--interactive", *(["--tty"] if terminal else [])]) as command:
            try:
                return process.attach(command, env={**os.environ, **self.secrets})
            finally:
                if self.folders:
                    self.engine.remove_containers(self.folders.id)

    @contextmanager
    def _command(
        self, argv: Sequence[str], cwd: Path | None, env: Mapping[str, str], options: Sequence[str]
    ) -> Iterator[list[str]]:
        command = [*self.engine.command, "run", "--rm", f"--network={self.network}"]
        command += ["--security-opt", "label=disable"]
        command += [*self.engine.options, *self._rights(), *options, "--entrypoint", argv[0]]
        command += ["--label", f"{LABEL}={self.folders.id}"] if self.folders else []
        command += [word for name in self.secrets for word in ("--env", name)]  # The engine has their values.
        command += ["--workdir", self.path(cwd) if cwd else "/"]
        for folder, target in mounts(self.folders).items() if self.folders else ():
            folder.mkdir(parents=True, exist_ok=True)
            command += ["--volume", f"{folder}:{target}"]
        command += [
            word for place, folder in self.outputs.items() for word in ("--volume", f"{folder}:{place}")
        ]
        # On JetPack 4, NVIDIA's runtime replaces the libraries' links itself, and cannot if they are mounts.
        borrowed = [path for path in self.borrowed if not (self.gpu_scratch and os.path.islink(path))]
        for place, file in {
            **{path: path for path in [*borrowed, *_local_indexes(env)]},
            **{place: file for place, file in self.pip_files.items() if place in env.values()},
            **self.overlays,
        }.items():
            command += ["--volume", f"{file}:{place}:ro"]
        # The user is not in the image's /etc/passwd. Where NVIDIA's runtime is the default, it stays out.
        variables = {"HOME": "/tmp", "USER": "builder", **self.base_env, **env}
        variables["NVIDIA_VISIBLE_DEVICES"] = "all" if self.gpu_scratch else "void"
        # Through a file, as a command line is visible to every user and values may be secret.
        with tempfile.TemporaryDirectory(dir=self.folders.temp if self.folders else None) as private:
            env_file = Path(private, "env")
            env_file.write_bytes(
                os.fsencode("".join(f"{name}={value}\n" for name, value in variables.items()))
            )
            yield [*command, "--env-file", str(env_file), self.image, *argv[1:]]

    def _rights(self) -> list[str]:
        if self.gpu_scratch:
            return gpu_options(self.engine)
        return ["--user", self.engine.user] if self.engine.user else []


def _local_indexes(env: Mapping[str, str]) -> Iterator[str]:
    """The host's folders that pip is sent to. An index's pages may link to files beside its own folder."""
    for name in _PIP_PLACES:
        for place in env.get("PIP_" + name.upper().replace("-", "_"), "").split():
            path = local_path(place) or Path(place)
            if path.is_absolute() and path.is_dir():
                yield str(path.parent if name != "find-links" and path.name == "simple" else path)
