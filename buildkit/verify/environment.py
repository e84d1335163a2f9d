"""Install wheels in a virtual environment, for the smoke test."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping, Sequence

from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.system import process
from buildkit.system.redaction import hide
from buildkit.verify.smoke import MANYLINUX_PIP, Interpreter

#: Without this, NumPy 1.19.5, which pip takes for Python 3.6, dies at import on a Jetson.
CLEAN_ENV = {"aarch64": {"OPENBLAS_CORETYPE": "ARMV8"}}
#: A `user = true` in pip's settings would install outside the new environment.
PIP_IN_PLACE = {
    "PIP_USER": "0",
    "PIP_NO_INPUT": "1",
    "PIP_PROGRESS_BAR": "off",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def install_wheels(
    wheels: Sequence[Path], python: Interpreter, machine: Machine, venv: Path, env: Mapping[str, str]
) -> str:
    """Put wheels in an environment, and return its interpreter. A new one also gets their dependencies."""
    again = ["--no-deps", "--force-reinstall"] if (venv / "pyvenv.cfg").exists() else []
    if not again:
        argv = [python.command, "-I", "-m", "venv", machine.path(venv)]
        if (made := machine.run(argv, cwd=venv.parent, env=env)).code:
            step = "On Debian and Ubuntu, install python3-venv."
            raise NotReady(f"{python.command} cannot make a virtual environment. {step}\n{made.tail()}")
    inner = machine.path(venv / ("Scripts/python.exe" if python.platform.startswith("win") else "bin/python"))
    # Unpacking needs room, and the system's temp folder is often the smallest.
    env = {**env, **PIP_IN_PLACE, "TMPDIR": machine.path(venv)}

    def pip(*arguments: str) -> process.Completed:
        argv = [inner, "-I", "-m", "pip", "install", "--no-compile", *arguments]
        return machine.run(argv, cwd=venv, env=env)

    paths = [*again, *map(machine.path, wheels)]
    ended = pip(*paths)
    if ended.code and tuple(python.version) < (3, 10) and not pip(MANYLINUX_PIP).code:
        ended = pip(*paths)  # The pip that came with an old Python lacks newer manylinux tags.
    if ended.code:
        step = "Check that pip's index has its dependencies"
        if re.search("No space left|quota exceeded", ended.output):
            step = f"Free some disk space for {venv.parent}"
        elif re.search(r"\(constraint\) torch|constraints for 'torch", ended.output):
            step = "pip's constraints exclude it: set PIP_CONSTRAINT to a file that leaves it out"
        names = " with ".join(wheel.name for wheel in wheels)
        raise NotReady(hide(f"pip cannot install {names}. {step}, then try again.\n{ended.tail()}"))
    return inner
