"""The pip that comes with the tool, and its settings."""

from __future__ import annotations

import ast
import os
import sys
from pathlib import Path
from typing import Sequence

from buildkit.errors import BadInput
from buildkit.system import process
from buildkit.system.redaction import remember, shown_command

_PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


def pip_settings() -> dict[str, str]:
    """Ask pip what `pip install` would use here. The names are like `index-url`."""
    env = {**os.environ, "PIP_USER": "0", "PIP_QUIET": "0", "PYTHONIOENCODING": "utf-8"}
    listed = process.run([*_PIP, "config", "list"], env=env, capture_stdout=True)
    if listed.code:
        said = listed.output or listed.stdout.partition("\n")[0]  # The rest quotes the file, logins and all.
        raise BadInput(f"pip's settings cannot be read: {said}\n`pip config list` says where.")
    rows = [line.partition("=")[::2] for line in listed.stdout.splitlines()]
    settings = {
        key[len(section) :]: ast.literal_eval(value).replace("\n", " ").strip()
        for section in ("global.", "install.", ":env:.")
        for key, value in rows
        if key.startswith(section) and value != "''"
    }
    remember(settings)
    return settings


def run_pip(words: Sequence[str], scratch: Path, log: process.OnLine) -> process.Completed:
    """Run one of pip's commands, with the indexes that `pip install` would use."""
    places = {name: value for name, value in pip_settings().items() if name.endswith(("index-url", "-links"))}
    env = {f"PIP_{name.upper().replace('-', '_')}": value for name, value in places.items()}
    env.update(PIP_USER="0", PIP_NO_INPUT="1", PIP_PROGRESS_BAR="off", TMPDIR=str(scratch))
    log(f"$ pip {shown_command(words)}")
    return process.run([*_PIP, *words], cwd=scratch, env={**os.environ, **env}, on_line=log)
