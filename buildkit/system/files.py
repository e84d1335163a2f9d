"""Small file operations that every layer needs, and where the tool's own files are."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import uuid
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Iterator

from buildkit.errors import BadInput, NotReady
from buildkit.system.marks import MARK, mark
from buildkit.system.process import current_mark

PACKAGE = Path(__file__).resolve().parents[1]
STANDALONE = PACKAGE / "standalone"
#: Holds recipes/, patches/ and the Dockerfiles: inside the package once installed, beside it in a checkout.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent
CHUNK = 1 << 20


def tool_version() -> str:
    try:
        return metadata.version("torch-buildkit")
    except metadata.PackageNotFoundError:
        return "checkout"


def cache_home() -> Path:
    """Return the folder for downloads, compiler caches and default work folders."""
    if os.environ.get("TORCH_BUILDKIT_CACHE"):
        return user_path(os.environ["TORCH_BUILDKIT_CACHE"]).absolute()
    base = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    if not base and os.path.expanduser("~") == "~":
        raise NotReady("This user has no home folder. Name a folder for the cache in TORCH_BUILDKIT_CACHE.")
    return user_path(base or "~/.cache") / "torch-buildkit"


def user_path(text: str | os.PathLike[str]) -> Path:
    """Return a path as a user typed it, with `~` and `~name` expanded."""
    path = Path(os.path.expanduser(text))
    if str(path).startswith("~"):
        raise BadInput(f"There is no home folder for {path.parts[0]}. Write {path} in full, or as ./{path}.")
    return path


def read_if_there(path: Path) -> str:
    """Return a system file's text, or nothing where this system lacks it."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def read_exactly(path: Path) -> str:
    """Read text from which the same bytes can be made again."""
    return path.read_bytes().decode(errors="surrogateescape")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def digest(value: object) -> str:
    """Return a short, stable hash of JSON data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write; it takes the final name only when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if (path.parent / MARK).exists():
        mark(path)
    unique = uuid.uuid4().hex[:8]  # Two builds may share a folder.
    partial = path.with_name(f".{path.name}.{_writer()}{unique}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Delete what `replacing` left there when a run with this one's mark was killed."""
    for stale in folder.glob(f".*.{_writer()}????????.partial"):
        stale.unlink(missing_ok=True)


def _writer() -> str:
    return digest([platform.node(), current_mark()])[:8]


def write_text(path: Path, text: str) -> None:
    """Write atomically. An unchanged file keeps its time, so that nothing is rebuilt for it."""
    data = text.encode()
    if not path.is_file() or path.read_bytes() != data:
        with replacing(path) as partial:
            partial.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")
