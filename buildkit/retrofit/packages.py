"""The packages that a companion is made from. pip fetches each once, and the cache keeps it."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Sequence

from buildkit.errors import NotReady
from buildkit.events import Reporter
from buildkit.machine.folders import Cache, open_cache
from buildkit.system import marks
from buildkit.system.pip import run_pip
from buildkit.system.redaction import hide


def fetch_package(requirement: str, reporter: Reporter, platforms: Sequence[str] = ()) -> Path:
    """Return the folder in which a package is unpacked. Without `platforms`, it is for this machine."""
    folder = Cache().retrofit / "-".join([requirement.replace("==", "-"), *platforms[:1]])
    if folder.is_dir():
        return folder
    reporter.note(f"Fetching {requirement}")
    with tempfile.TemporaryDirectory(dir=marks.own(open_cache().retrofit)) as scratch:
        words = ["install", "--no-deps", "--no-compile", "--only-binary=:all:", "--target=package"]
        words += [f"--platform={platform}" for platform in platforms]
        ended = run_pip([*words, requirement], Path(scratch), reporter.output)
        if ended.code:
            step = "Check that pip reaches an index that has it, or name a folder of wheels in PIP_FIND_LINKS"
            raise NotReady(hide(f"pip cannot fetch {requirement}. {step}.\n{ended.tail(3)}"))
        try:
            Path(scratch, "package").rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another run fetched it meanwhile.
                raise
    return folder
