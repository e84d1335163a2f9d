"""One pass over a saved container image, which keeps its links and the few files that tell of a PyTorch."""

from __future__ import annotations

import io
import json
import posixpath
import re
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Callable, Dict, Iterator, Union

from buildkit.errors import BadInput
from buildkit.system.files import CHUNK
from buildkit.wheel.archive import LARGEST_MEMBER, LARGEST_TEXT
from buildkit.wheel.contents import GPU_TEXT
from buildkit.wheel.scan import scan_to_gpu_code
from buildkit.wheel.tarstream import members, normal

#: A folder's names lead to folders, to the targets of links, and to the copies of files.
Tree = Dict[str, Union["Tree", str, Path]]

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
KEPT = re.compile(
    r"/(version\.py|torch-[^/]*/METADATA|torch/_C\.cp[^/]*|retrofit\.json"
    r"|(lib)?(torch(_cpu|_python|_cuda(_cu|_cpp)?)?|caffe2(_gpu)?|ATen|cupti[^/]*)\.(so[.\d]*|dll)"
    r"|pyvenv\.cfg|conda-meta/(history|pytorch-\d[^/]*)|pkgs/urls\.txt|etc/ld\.so\.cache)$"
)


class Blobs:
    """The layers and JSON documents in an archive, by name. Files are copied into `scratch`.

    A link may give a file of any name a name that matters. Such names gather in `also`, for a second pass.
    """

    def __init__(self, scratch: Path, also: set[str], progress: Callable[[int], None]) -> None:
        self.layers: dict[str, Tree | BadInput] = {}
        self.documents: dict[str, Any] = {}
        self.aliases: dict[str, str] = {}
        self._scratch, self._also, self._progress = scratch, also, progress

    def read(self, file: io.BufferedReader) -> None:
        for name, member, content in members(file):
            if member.issym() or member.islnk():
                base = posixpath.dirname(name) if member.issym() else "/"
                self.aliases[name] = posixpath.normpath(posixpath.join(base, member.linkname))
            elif content and member.size <= LARGEST_TEXT and content.peek(64).lstrip()[:1] in (b"{", b"["):
                with suppress(ValueError, RecursionError):
                    self.documents[name] = json.load(content)
            elif content:
                try:
                    self.layers[name] = self._layer(content, member)
                except BadInput as error:  # It matters only if a manifest names it.
                    self.layers[name] = error

    def _layer(self, file: io.BufferedReader, blob: tarfile.TarInfo) -> Tree:
        tree: Tree = {}
        for path, member, content in members(file):
            self._progress(blob.offset + file.tell())
            name = path.rpartition("/")[2]
            kept = KEPT.search(path[-300:]) or name in self._also
            if kept and member.linkname and (name != "version.py" or path.endswith("/torch/version.py")):
                target = posixpath.join(path if member.issym() else "/x", "..", member.linkname)
                if not KEPT.search(posixpath.normpath(target)):
                    self._also.add(posixpath.basename(target))
            node: Tree | str | Path | None = None
            if member.issym() or name.startswith(WHITEOUT):
                node = member.linkname
            elif kept and member.islnk():
                node = look_up(tree, normal(member.linkname)) or normal(member.linkname)
            elif kept and content:
                node = self._copy(name, member.size, content)
            if node is not None:
                _put(tree, path, node)
        return tree

    def _copy(self, name: str, size: int, content: IO[bytes]) -> Path:
        if size > LARGEST_MEMBER:
            raise BadInput(f"its {name} is over {LARGEST_MEMBER >> 30} GiB, which no PyTorch's is.")
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:

            def copying() -> Iterator[bytes]:
                while chunk := content.read(CHUNK):
                    copy.write(chunk)
                    yield chunk

            if "torch_cuda." in name:  # Of this, the largest, only the start is ever read.
                scan_to_gpu_code(copying, (), {GPU_TEXT})
            else:
                sum(map(len, copying()))
        return Path(copy.name)


def look_up(tree: Tree, path: str) -> Tree | str | Path | None:
    """Find a path in a tree, with no link followed."""
    node: Tree | str | Path | None = tree
    for name in filter(None, path.split("/")):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def merged(lower: Tree, upper: Tree) -> Tree:
    """Lay one layer over another. Its whiteouts hide only what is below it."""
    tree = {
        name: node for name, node in lower.items() if OPAQUE not in upper and WHITEOUT + name not in upper
    }
    for name, node in upper.items():
        if not name.startswith(WHITEOUT):
            below = tree.get(name)
            folder = below if isinstance(below, dict) else {}
            tree[name] = merged(folder, node) if isinstance(node, dict) else node
    return tree


def _put(tree: Tree, path: str, node: Tree | str | Path) -> None:
    *folders, name = path.split("/")[1:]
    for folder in folders:
        inner = tree.get(folder)
        if not isinstance(inner, dict):
            inner = tree[folder] = {}
        tree = inner
    tree[name] = node
