"""A user's checkout. It is only ever read: the build works on a copy that follows it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Iterator

from buildkit.errors import BadInput, SourceFailed
from buildkit.machine.folders import Folders
from buildkit.source.git import ask_checkout
from buildkit.source.listing import FOLDER, LINK, Entry, Listing, read_entry
from buildkit.source.tree import LEFT_OUT
from buildkit.system import marks
from buildkit.workdir.workspace import is_work_folder

#: What a build puts in --out.
OUTPUTS = (".whl", ".build.json", ".cdx.json", ".partial", ".buildkit.lock")


def check_checkout(checkout: Path, folders: Folders, pytorch: bool = True) -> None:
    """Refuse a checkout that lies among the tool's own files, or that should be PyTorch's and is not."""
    if folders.root in (checkout, *checkout.parents):
        raise BadInput(f"The source {checkout} is inside the work folder. Name another with --workdir.")
    if any(map(marks.is_owned, checkout.parents)):
        raise BadInput(f"The source {checkout} is in a folder that `clean` removes. Move it elsewhere.")
    if pytorch and not (checkout / "CMakeLists.txt").is_file():
        raise BadInput(f"{checkout} has no CMakeLists.txt. Give --source the top of a PyTorch checkout.")


def list_checkout(checkout: Path, known: Listing, cache: Path, out: Path) -> Listing:
    """List a checkout with its submodules, without what git ignores or this tool writes.

    `build` and `dist` are left out: their stale CMake cache is the classic way to lose CUPTI. A link that
    would lead nowhere in a copy is replaced by what it leads to.
    """
    top = os.path.realpath(checkout)
    listing: Listing = {}
    kept = tuple(f"{out / name}/" for name in ("replaced", "again"))
    streams = []  # After `build > log`, the log may lie in the checkout.
    for stream in (1, 2):
        with suppress(OSError):
            streams.append(os.fstat(stream))

    def is_ours(path: str) -> bool:
        status = os.lstat(path)
        output = path.endswith(OUTPUTS) and (Path(path).parent == out or path.startswith(kept))
        return (
            output or path.endswith(marks.MARK) or any(os.path.samestat(status, stream) for stream in streams)
        )

    def add(names: list[str], entered: tuple[str, ...]) -> None:
        for name in names:
            path = f"{top}/{name}"
            entry = None if name.partition("/")[0] in LEFT_OUT else read_entry(path, known.get(name))
            if entry and entry.content.startswith(LINK) and os.path.exists(path):
                real = os.path.realpath(path)
                inner = Path(os.path.normpath(PurePosixPath(name).parent / entry.content[1:])).as_posix()
                if inner not in within and not any(f"{one}/".startswith(f"{real}/") for one in entered):
                    entry = read_entry(path, known.get(name), follow=True)
                    if entry and entry.content == FOLDER:
                        add([f"{name}/{one}" for one in _names(real, cache)], (*entered, real))
            if entry and entry.content != FOLDER and not is_ours(path):
                listing[name] = entry

    names = list(_names(top, cache))
    within = {name for name in [*names, *_folders(names)] if name.partition("/")[0] not in LEFT_OUT}
    add(names, (top,))
    return {**dict.fromkeys(_folders(list(listing)), Entry(FOLDER)), **listing}


def _folders(names: list[str]) -> set[str]:
    folders = {name.rpartition("/")[0] for name in names} - {""}
    return folders | _folders(list(folders)) if folders else folders


def _names(folder: str, cache: Path) -> Iterator[str]:
    if is_work_folder(Path(folder)) or folder == os.path.realpath(cache):
        return
    names = _known_to_git(folder)
    if names is None:
        names = [name for name in os.listdir(folder) if name not in (".git", "__pycache__")]
    inner = [name for name in _folders(names) if is_work_folder(Path(folder, name))]
    inner.append(
        os.path.relpath(os.path.realpath(cache), folder) if cache.drive == Path(folder).drive else ".."
    )
    left_out = tuple(f"{Path(name).as_posix()}/" for name in inner)
    for name in (name for name in names if not name.startswith(left_out)):
        path = os.path.join(folder, name)
        if os.path.isdir(path) and not os.path.islink(path):
            yield from (f"{name}/{one}" for one in _names(path, cache))
        else:
            yield name


def _known_to_git(folder: str) -> list[str] | None:
    """List what git tracks in a folder or would add, or return None if that is no repository."""
    if not os.path.exists(os.path.join(folder, ".git")):
        return None
    result = ask_checkout(Path(folder), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if result.code:
        raise SourceFailed(
            f"git cannot say which files of {folder} to build:\n{result.tail(5)}\n"
            "Put that right, or build a copy that has no .git, of which every file counts."
        )
    return [name.rstrip("/") for name in result.stdout.split("\0") if name]
