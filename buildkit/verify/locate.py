"""Find the installs of PyTorch in what `--env` and `--image` name. Their libraries are not read here."""

from __future__ import annotations

import fnmatch
import io
import os
import re
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Callable, Collection, ContextManager, Iterator, Sequence, cast

from buildkit.errors import BadInput, NotReady
from buildkit.events import Reporter
from buildkit.system import process
from buildkit.verify.smoke import Interpreter
from buildkit.wheel.contents import find_library
from buildkit.wheel.facts import CORE_LIBRARIES, NotTorch
from buildkit.wheel.roots import TOP, Files, SystemRoot

HOST = Files()
ENVIRONMENT_MARKS = frozenset(("pyvenv.cfg", "conda-meta"))
INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
#: Where torch lies under a site-packages folder, an environment or a prefix.
PACKAGES = (
    "torch",
    "lib/python*/*-packages/torch",
    "lib64/python*/*-packages/torch",
    "Lib/site-packages/torch",
)


@dataclass(frozen=True)
class Install:
    """A torch package. One that a search `found`, and that the user did not name, is never run."""

    name: str
    files: Files
    package: PurePath
    found: bool = False
    command: str | None = None  # Its interpreter, if that is on this machine.
    python: Interpreter | None = None  # What the interpreter said, if it was asked.

    @property
    def prefix(self) -> PurePath | None:
        """The virtual or conda environment that it is in."""
        return _prefix(self.files, self.package.parent)

    @property
    def sys_path(self) -> list[PurePath]:
        return list(map(Path, self.python.path if self.python else ()))


def find_installs(env: str | None, describe: Callable[[str], Interpreter], *, static: bool) -> list[Install]:
    """Find the torch of an interpreter or an environment, or else every one under a folder."""
    if env is not None and not env.strip():
        raise BadInput("--env is empty. Check the variable that should hold it, or leave the flag out.")
    path = Path(os.path.abspath(os.path.expanduser(env or "")))
    if env is None or not os.path.isdir(path):
        command = _program(env, path)
        return _asked(env or command, command, None, describe)
    inside = HOST.entries(path)
    site = path.parent if path.name == "torch" and HOST.is_file(path / "version.py") else path
    packages = _distinct(HOST, [each for pattern in PACKAGES for each in HOST.glob(site, pattern)])
    if ENVIRONMENT_MARKS.isdisjoint(inside) and ("usr" in inside or ("opt" in inside and not packages)):
        return _some(env, _search(SystemRoot(path), TOP))
    interpreter = _interpreter(site) or _interpreter(_prefix(HOST, site))
    if len(packages) > 1 or "envs" in inside or not (packages or interpreter):
        searched = _search(HOST, path)
        if [each.package for each in searched] != list(map(HOST.real, packages)):
            return _some(env, searched)
    if interpreter and not (packages and static):
        return _asked(env, interpreter, next(iter(packages), None), describe)
    return _some(env, [Install(env, HOST, package, command=interpreter) for package in packages])


def find_in_image(image: str, scratch: Path, reporter: Reporter) -> dict[str, Callable[[], list[Install]]]:
    """Read a saved tar or a local image. Returns each image's name, and a call that finds its installs."""
    from buildkit.wheel.image import read_images  # A wheel's audit need not wait for tarfile.

    opener, size = _source(image)
    reporter.step(f"Reading {image}")
    try:
        roots = read_images(opener, scratch, lambda done: reporter.progress("read", min(done, size), size))
    except BadInput as error:
        raise BadInput(f"{image}: {error}") from None

    def installs(root: Files, name: str) -> list[Install]:
        return _some(name, [replace(each, name=f"{name}:{each.name}") for each in _search(root, TOP)])

    named = {f"{image}[{root.tag}]" if roots[1:] else image: root for root in roots}
    return {name: partial(installs, root, name) for name, root in named.items()}


def _source(image: str) -> tuple[Callable[[], ContextManager[io.BufferedReader]], int]:
    """Return a way to read an image as a tar file, and about how large that is."""
    path = Path(os.path.expanduser(image))
    if os.path.exists(path) and not os.path.isdir(path):
        return lambda: path.open("rb"), path.stat().st_size
    if not re.fullmatch(r"\w[\w./:@-]*", image) or re.search(r"\.(tar|tgz)(\.\w+)?$", image):
        step = "For a folder, use --env" if os.path.isdir(path) else "Check the name"
        raise BadInput(f"{image!r} is neither a file nor the name of an image. {step}.")
    named, answers = os.environ.get("TORCH_BUILDKIT_ENGINE"), []
    for engine in filter(shutil.which, [named] if named else ["podman", "docker"]):
        asking = [engine, "image", "inspect", "--format", "{{.Id}} {{.Size}}", image]
        answer = process.run(asking, timeout=60, capture_stdout=True)
        if not answer.code and (found := re.match(r"(\S+) (\d+)", answer.stdout)):
            opener = partial(process.reading, [engine, "save", found[1]])
            return cast("Callable[[], ContextManager[io.BufferedReader]]", opener), int(found[2])
        answers.append(f"\n  {engine}: {answer.tail(1).strip()}")
    if not answers:
        raise NotReady(
            f"{image} is no file, and there is no Podman or Docker to ask for it. Name a saved tar."
        )
    raise BadInput(
        f"{image} is not a local image or a file. Pull it first, or check the name.{''.join(answers)}"
    )


def _program(env: str | None, path: Path) -> str:
    """Links are not resolved, because a virtual environment's interpreter is a link out of it."""
    if found := next(
        filter(None, map(shutil.which, [str(path), env] if env else ["python", "python3"])), None
    ):
        return os.path.abspath(found)
    if env is None:
        raise BadInput("There is no python on PATH. Name an install with --env, or a wheel with --wheel.")
    step = "Check the path; for a wheel use --wheel, and for an image --image."
    raise BadInput(f"{env} is not an interpreter or a folder. {step}")


def _asked(
    name: str, command: str, package: PurePath | None, describe: Callable[[str], Interpreter]
) -> list[Install]:
    """Ask an interpreter about itself, and for its torch if no `package` is known."""
    try:
        python = describe(command)
    except NotReady as error:
        if not package:
            raise BadInput(str(error)) from None
        return [Install(name, HOST, package, command=command)]
    packages = _distinct(HOST, [package] if package else [Path(python.torch)] if python.torch else [])
    return _some(name, [Install(name, HOST, each, command=command, python=python) for each in packages])


def _some(name: str, installs: list[Install]) -> list[Install]:
    if not installs:
        raise NotTorch(f"{name} has no PyTorch. Name another with --env or --image, or a wheel with --wheel.")
    return installs


def _search(files: Files, start: PurePath) -> list[Install]:
    """Find every install under a folder. Each is named by its environment, or else by its site-packages."""
    packages = _distinct(files, sorted(_walk(files, start)))
    prefixes = [_prefix(files, package.parent) for package in packages]
    return [
        Install(
            files.shown(prefix if prefix and prefixes.count(prefix) == 1 else package.parent),
            files,
            package,
            found=True,
            command=_interpreter(prefix) if files is HOST else None,
        )
        for package, prefix in zip(packages, prefixes)
    ]


def _walk(files: Files, start: PurePath) -> Iterator[PurePath]:
    """Yield each torch folder. Links may lead anywhere, so only those that list environments are followed."""
    start = files.real(start)
    left, listings = [start], set()
    while left:
        folder = left.pop()
        inside = files.entries(folder)
        # Outside site-packages, a source tree or a part of another package may be called torch too.
        if "torch" in inside and (
            folder.name.endswith("-packages")
            or find_library(files.entries(folder / "torch/lib"), *CORE_LIBRARIES)
        ):
            yield folder / "torch"
        names = _worth_entering(folder, inside)
        left += [folder / name for name in names if inside[name]]
        if folder not in listings and (folder.name == "envs" or (folder == start and files is HOST)):
            listings.add(folder)
            left += [files.real(folder / name) for name in names if not inside[name]]


def _worth_entering(folder: PurePath, inside: Collection[str]) -> list[str]:
    """Leave out other packages, the kernel's folders, and the caches of uv and conda."""
    if folder.name.endswith("-packages"):
        return fnmatch.filter(inside, "torch-*.egg")
    if folder.name == "archive-v0" or (folder.name == "pkgs" and "urls.txt" in inside):
        return []
    skipped = ("proc", "sys", "dev") if folder == TOP else ("pkgs",) if "conda-meta" in inside else ()
    return [name for name in inside if name not in skipped]


def _distinct(files: Files, packages: Sequence[PurePath]) -> list[PurePath]:
    """Keep the real packages, each once. An environment may reach its own by a second name, as lib64."""
    by_place: dict[PurePath, PurePath] = {}
    for package in sorted(packages, key=lambda package: files.real(package.parent) != package.parent):
        if files.is_file(package / "version.py"):
            by_place.setdefault(files.real(package.parent), package)
    return list(by_place.values())


def _prefix(files: Files, site: PurePath) -> PurePath | None:
    above = list(site.parents)[:3] if site.name.endswith("-packages") else ()
    return next((up for up in above if ENVIRONMENT_MARKS.intersection(files.entries(up))), None)


def _interpreter(prefix: PurePath | None) -> str | None:
    held = (prefix / name for name in INTERPRETERS) if prefix else ()
    return next((str(python) for python in held if os.path.isfile(python)), None)
