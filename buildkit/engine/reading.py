"""Finds the files outside a work folder that a command may read, such as the scripts that it runs."""

from __future__ import annotations

import os
import re
import shutil
from itertools import islice
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from buildkit.source.listing import walk

#: What may be a path in a script. Text in quotes may also hold spaces.
_WORD = re.compile(r"""[^\s"'`=;,|&<>(){}\[\]]+""")
_QUOTED = re.compile(r"""(?=["']([^"'\n]+)["'])""")
_WRITTEN_TO = re.compile(r""">>?\s*("[^"]*"|'[^']*'|\S+)""")
LONGEST_SCRIPT = 1 << 20
#: A folder with more in it is taken for a system's or a toolkit's, whose headers the compiler reports.
LARGEST_FOLDER = 2000
_NO_FILES = [Path(name) for name in ("/dev", "/proc", "/sys")]


def named_files(
    words: Iterable[str], values: Iterable[str], cwd: Path, search_path: str, ours: Sequence[Path]
) -> list[Path]:
    """Return the files that a command's words or its variables' values name, and those that these name.

    A word may also name a folder or a program on `search_path`. A script may name a file beside it by
    that file's name alone. Nothing under `ours` counts.
    """

    def outside(path: Path) -> bool:
        return not any(folder == path or folder in path.parents for folder in (*ours, *_NO_FILES))

    waiting = [path for value in values for path in _paths(value, cwd) if os.path.isfile(path)]
    for word in words:
        waiting += _paths(word, cwd)
        programs = (
            shutil.which(name, path=search_path) for name in _WORD.findall(word) if os.sep not in name
        )
        waiting += (Path(program).absolute() for program in programs if program)
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path in found or not outside(path) or not os.access(path, os.R_OK):
            continue
        if path.is_file():
            found.add(path)
            waiting += _named_in(path, cwd)
        elif path.parts[2:] and path.name != "tmp" and not any(path in folder.parents for folder in ours):
            found.update(_files_under(path))
    return sorted(found)


def _paths(text: str, cwd: Path) -> Iterator[Path]:
    read = _WRITTEN_TO.sub(" ", text)
    for word in {text, *_QUOTED.findall(read), *_WORD.findall(read)}:
        path = os.path.normpath(cwd / os.path.expanduser(word.replace("\0", "")))
        if os.path.exists(path):
            yield Path(path)


def _named_in(script: Path, cwd: Path) -> list[Path]:
    """Return what a script names. The system's own programs, and files that are no text, name nothing."""
    if script.stat().st_size > LONGEST_SCRIPT or script.parts[1] in ("bin", "etc", "lib", "sbin", "usr"):
        return []
    text = os.fsdecode(script.read_bytes())
    if "\0" in text:
        return []
    read = _WRITTEN_TO.sub(" ", text)
    names = set(re.findall(r"[\w.+-]+", read))
    for module in re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s*(?:import|from) .*", read))):
        names.update([module, f"{module}.py"])
    beside = [path for path in script.parent.glob("*") if path.name in names]
    return [*_paths(text, cwd), *beside]


def _files_under(folder: Path) -> list[Path]:
    try:
        names = list(islice(walk(folder, anywhere=("__pycache__", ".git")), LARGEST_FOLDER + 1))
    except PermissionError:
        return []
    paths = [] if names[LARGEST_FOLDER:] else [folder / name for name in names]
    return [path for path in paths if path.is_file() and os.access(path, os.R_OK)]
