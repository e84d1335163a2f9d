"""Marks what the tool makes, and deletes only that, never through a link.

A folder that the tool writes to holds a file named MARK. Its first line is the folder's own name, so that a
user's copy under another name is not taken for ours. Each other line names a file that the tool made there,
or is `*` if all of the folder is the tool's.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
import sys
from pathlib import Path
from typing import Any, Callable, Collection, Iterator

from buildkit.errors import BadInput

MARK, ALL = ".buildkit-made", "*"
#: The half-written copy or the lock of a file, which are ours if the file is.
_COMPANION = re.compile(r"\.(.+?)(\.[0-9a-f]{8,16})?\.(partial|lock)")


def own(folder: Path, fresh: bool = False) -> Path:
    """Make a folder that is wholly the tool's, or keep the one that it made. `fresh` empties it."""
    if fresh and is_owned(folder):
        _delete(folder)
    if not is_owned(folder):
        if os.path.isdir(folder) and set(os.listdir(folder)) - {MARK}:
            raise _not_ours(folder)
        _add(share(folder), ALL)
    return folder


def share(folder: Path) -> Path:
    """Make a folder in which the tool's things may lie beside the user's."""
    if folder.is_symlink() or folder.is_file():
        raise _not_ours(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _add(folder)
    return folder


def mark(path: Path) -> Path:
    """Note a file that the tool is about to make. One that is there already gets no mark."""
    if not os.path.lexists(path) and not is_owned(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        _add(path.parent, path.name)
    return path


def adopt(root: Path, proven: Collection[Path]) -> None:
    """Start the marks of a work folder or a cache, with what the caller has shown to be the tool's.

    Such a root bears no name, so a sweep of a folder around it passes it by.
    """
    for path in proven:
        for above in list(path.relative_to(root).parents)[:-1]:
            _add(root / above)
        if path.is_dir():
            _add(path, ALL)
        elif path.parent != root:
            _add(path.parent, path.name)
    _add(root, *(path.name for path in proven if path.parent == root and path.is_file()), first="/")


def is_owned(folder: Path) -> bool:
    return ALL in _lines(folder) and not folder.is_symlink()


def remove(path: Path) -> None:
    """Delete a file or a folder of the tool's, if it is there. Anything else is refused."""
    if not os.path.lexists(path):
        return
    real = Path(os.path.realpath(path.parent), path.name)
    inside = any(is_owned(above) and above.resolve() in real.parents for above in path.parents)
    if not (inside or is_owned(path) or (_is_marked_file(path) and not path.parent.is_symlink())):
        raise _not_ours(path)
    _delete(path)


def survey(folder: Path, proven: Collection[Path] = ()) -> Iterator[tuple[Path, bool]]:
    """Yield what a folder holds, and whether it is marked or `proven`. Shared folders in it are entered."""
    if folder in proven or (is_owned(folder) and _is_entered(folder, ())):
        yield folder, True
        return
    for path in sorted(folder.iterdir()):
        if _is_entered(path, proven):
            yield from survey(path, proven)
        elif path.name not in (MARK, "lost+found"):
            yield path, path in proven or _is_marked_file(path)


def sweep(folder: Path, proven: Collection[Path] = ()) -> list[Path]:
    """Delete all that is the tool's in a folder, and each folder that this empties. Returns what is left."""
    found = list(survey(folder, proven))
    # Files go last, as the state among them says that this is still a work folder.
    for path in sorted((path for path, ours in found if ours), key=Path.is_file):
        _delete(path)
    _tidy(folder, proven)
    return [path for path, ours in found if not ours]


def _tidy(folder: Path, proven: Collection[Path]) -> None:
    """Take the marks from a swept folder, and remove it if it is empty."""
    if folder.is_dir():
        for inner in folder.iterdir():
            if _is_entered(inner, proven):
                _tidy(inner, proven)
        was_used = _lines(folder) or any(folder in path.parents for path in proven)
        (folder / MARK).unlink(missing_ok=True)
        if was_used and not (os.listdir(folder) or os.path.ismount(folder)):
            folder.rmdir()


def _is_entered(path: Path, proven: Collection[Path]) -> bool:
    marked = f"/{path.name}" in _lines(path) or any(path in one.parents for one in proven)
    return marked and not path.is_symlink()


def _add(folder: Path, *names: str, first: str = "") -> None:
    known = _lines(folder)
    new = [name for name in names if name not in known] if known else [first or f"/{folder.name}", *names]
    if new:
        with (folder / MARK).open("ab") as file:
            file.write(os.fsencode("".join(f"{name}\n" for name in new)))


def _lines(folder: Path) -> list[str]:
    try:
        return os.fsdecode((folder / MARK).read_bytes()).split("\n")
    except OSError:
        return []


def _is_marked_file(path: Path) -> bool:
    companion = _COMPANION.fullmatch(path.name)
    return (
        path.is_file()
        and not path.is_symlink()
        and (companion[1] if companion else path.name) in _lines(path.parent)
    )


def _not_ours(path: Path) -> BadInput:
    why = "is a link" if path.is_symlink() else "was not made by this tool, or lies behind a link"
    return BadInput(
        f"{path} {why}, so the tool leaves it alone. Move it away, and run the same command again."
    )


def _delete(path: Path) -> None:
    """Delete a file, a link or a folder. A mark goes last, so that what a kill leaves is still ours."""

    def retry(action: Callable[[str], Any], name: str, _: object) -> None:
        if not os.path.islink(name):  # git leaves read-only files, which Windows will not delete.
            os.chmod(name, stat.S_IRWXU)
        action(name)

    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for inner in path.iterdir() if is_owned(path) else ():
        if inner.name != MARK:
            _delete(inner)
    shutil.rmtree(path, **{"onexc" if sys.version_info >= (3, 12) else "onerror": retry})  # type: ignore[arg-type]
