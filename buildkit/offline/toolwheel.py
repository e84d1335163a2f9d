"""This very tool as a wheel, to install it on a machine that has no network."""

from __future__ import annotations

import shutil
from importlib import metadata
from pathlib import Path

from buildkit.errors import SourceFailed
from buildkit.system.files import DATA, PACKAGE, tool_version
from buildkit.system.marks import mark
from buildkit.system.pip import run_pip
from buildkit.system.process import OnLine
from buildkit.wheel.rewrite import from_bytes, write_wheel


def save_tool(folder: Path, scratch: Path, log: OnLine) -> Path:
    """Put this tool's wheel in a folder. An installed copy is packed again, and a checkout is built."""
    if PACKAGE not in DATA.parents:
        result = run_pip(["wheel", "--no-deps", "--wheel-dir", str(scratch), str(DATA)], scratch, log)
        if result.code:
            raise SourceFailed(f"pip cannot make a wheel of {DATA}:\n{result.tail()}\nCheck the network.")
        built = next(scratch.glob("torch_buildkit-*.whl"))
        return Path(shutil.copy(built, mark(folder / built.name)))
    installed, name = metadata.distribution("torch-buildkit"), f"torch_buildkit-{tool_version()}"
    members = [
        from_bytes(file.relative_to(PACKAGE.parent).as_posix(), file.read_bytes())
        for file in PACKAGE.rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    ]
    for file in ("METADATA", "WHEEL", "entry_points.txt"):
        members.append(from_bytes(f"{name}.dist-info/{file}", (installed.read_text(file) or "").encode()))
    wheel = folder / f"{name}-py3-none-any.whl"
    write_wheel(wheel, members)
    return wheel
