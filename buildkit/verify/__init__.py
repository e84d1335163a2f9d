"""Can this PyTorch trace GPU kernels? Facts first, then the smoke test where it can run, then a verdict."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Callable, Iterable, Mapping, Sequence, Union

from buildkit.errors import BadInput
from buildkit.events import SILENT, Reporter
from buildkit.host.machine import Machine
from buildkit.standalone.probe import EXTRAS
from buildkit.verify.check import Check
from buildkit.verify.extras import project_of
from buildkit.verify.fleet import Fleet
from buildkit.verify.result import CheckedExtra, Result
from buildkit.verify.root import command_as_root
from buildkit.verify.targets import Wheel
from buildkit.wheel.index import Index

__all__ = ["CheckedExtra", "Result", "command_as_root", "verify", "verify_install", "verify_wheel"]

Paths = Union[str, "os.PathLike[str]", Iterable[Union[str, "os.PathLike[str]"]]]


def verify(
    wheels: Paths = (),
    env: Paths | None = None,
    *,
    images: Paths = (),
    static: bool = False,
    always_run: bool = False,
    python: str = sys.executable,
    platform: str | None = None,
    python_version: str | None = None,
    index_url: str | None = None,
    reporter: Reporter = SILENT,
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    """Judge wheels (files, folders, URLs, `torch==X`), installs and images; with none, the `python` on PATH.

    Unless `static` is set, this runs a wheel or a named install where there is a GPU, or with `always_run`.
    Wheels of torchvision and torchaudio are tried with the wheel of torch that they pin.
    A target that fails does not stop the others: every row reaches `on_result` before the error is raised.
    """
    if static and always_run:
        raise BadInput("--static runs nothing and --run always does. Give only one of them.")
    if python_version and not re.fullmatch(r"\d\.\d+(\.\d+)?", python_version):
        raise BadInput(f"{python_version!r} is not a Python version. Write it like 3.10.")
    words, envs, saved = map(_words, (wheels, () if env is None else env, images))
    with Check(static=static, always_run=always_run, reporter=reporter) as check:
        fleet = Fleet(check, on_result)
        fleet.add_wheels(words, python, platform, python_version, Index(index_url))
        for word in envs if words or envs or saved else [None]:
            fleet.add_env(word)
        for word in saved:
            fleet.add_image(word)
    return fleet.finish()


def _words(paths: Paths) -> list[str]:
    each = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return list(dict.fromkeys(os.fspath(path) for path in each))


def verify_wheel(
    wheel: Path,
    *,
    extras: Sequence[Path] = (),
    python: str = sys.executable,
    machine: Machine | None = None,
    scratch: Path | None = None,
    venv: Path | None = None,
    env: Mapping[str, str] | None = None,
    always_run: bool = False,
    static: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge one wheel, installed for the smoke test in a clean environment of `python` on `machine`.

    `machine` must see the wheels and `scratch`, where the traces stay. `env` carries pip's settings.
    A `venv` is kept. If it is there already, it must hold the dependencies: only the wheels are replaced.
    With `always_run`, the wheel must import and trace the CPU even with no GPU that it has code for.
    `extras` are wheels of torchvision and torchaudio, which are installed and tried with it.
    """
    target, beside = Wheel(wheel.absolute()), [Wheel(extra.absolute()) for extra in extras]
    for extra in beside:
        if project_of(extra) not in EXTRAS:
            raise BadInput(f"{extra.name} cannot be tried. An extra is a wheel of {' or '.join(EXTRAS)}.")
    with Check(
        static, always_run, reporter, machine or Machine(), scratch, env or {}, venv=venv, any_gpu=True
    ) as check:
        return check.wheel(target, check.read(target, reporter), python, beside)


def verify_install(
    env: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    always_run: bool = False,
    reporter: Reporter = SILENT,
) -> Result:
    """Judge the torch of an interpreter, an environment or a site-packages folder, as it is installed."""
    with Check(static=static, always_run=always_run, reporter=reporter) as check:
        return check.install(None if env is None else os.fspath(env))
