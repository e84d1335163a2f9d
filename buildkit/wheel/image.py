"""The file systems in a saved container image, in Docker's format or OCI's."""

from __future__ import annotations

import errno
import io
from pathlib import Path, PurePath
from typing import Any, Callable, ContextManager, Iterator

from buildkit.errors import BadInput
from buildkit.wheel.layers import Blobs, Tree, look_up, merged
from buildkit.wheel.roots import SystemRoot
from buildkit.wheel.tarstream import DAMAGED, normal

MOST_PASSES = 4
NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


class ImageRoot(SystemRoot):
    """What an image's layers leave of the files that tell of a PyTorch. `tag` tells it from others."""

    def __init__(self, tag: str, tree: Tree, variables: list[str]) -> None:
        self.tag, self._tree = tag, tree
        self._variables = dict(line.partition("=")[::2] for line in variables)

    def shown(self, path: PurePath) -> str:
        return str(path)

    def local(self, path: PurePath) -> Path:
        node = look_up(self._tree, str(self.real(path)))
        if not isinstance(node, Path):
            raise FileNotFoundError(errno.ENOENT, "No such file in the image", str(path))
        return node

    def library_path(self, variable: str) -> list[str]:
        return self._variables.get(variable, "").split(":")

    def entries(self, folder: PurePath) -> dict[str, bool]:
        node = look_up(self._tree, str(self.real(folder)))
        return {name: isinstance(each, dict) for name, each in node.items()} if isinstance(node, dict) else {}

    def _link(self, path: PurePath) -> str | None:
        node = look_up(self._tree, str(path))
        return node if isinstance(node, str) else None


def read_images(
    opener: Callable[[], ContextManager[io.BufferedReader]], scratch: Path, progress: Callable[[int], None]
) -> list[ImageRoot]:
    """Read an archive, usually once. The files that it yields last as long as `scratch`."""
    also: set[str] = set()
    for _ in range(MOST_PASSES):
        known, blobs = len(also), Blobs(scratch, also, progress)
        with opener() as file:
            blobs.read(file)
        if len(also) == known:
            break
    try:
        images = [_stacked(blobs, *image) for image in _listed(blobs)]
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput(DAMAGED) from None
    if not images:
        raise BadInput(
            "it has no manifest, so it is not a saved image. Make one with `podman save` or `docker save`; "
            "or unpack a root file system, and name it with --env."
        )
    return images


def _listed(blobs: Blobs) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each image's tag, and the names of its configuration and its layers."""
    if "/manifest.json" in blobs.documents:
        for image in blobs.documents["/manifest.json"]:
            yield (image.get("RepoTags") or [image["Config"]])[0], image.get("Config", ""), image["Layers"]
    elif "/index.json" in blobs.documents:
        yield from _indexed(blobs, blobs.documents["/index.json"], "")


def _indexed(blobs: Blobs, index: Any, outer: str) -> Iterator[tuple[str, str, list[str]]]:
    def blob(entry: Any) -> str:
        return "/blobs/" + str(entry["digest"]).replace(":", "/")

    for entry in index["manifests"]:
        machine = entry.get("platform", {}).get("architecture", "")
        # Signatures have no machine, and Docker lists machines whose images it has not pulled.
        if machine == "unknown" or (outer and blob(entry) not in blobs.documents):
            continue
        names = (entry.get("annotations", {}).get(key) for key in NAME_KEYS)
        tag = f"{outer or next(filter(None, names), entry['digest'][:19])} {machine}".strip()
        document = blobs.documents[blob(entry)]
        if "manifests" in document:
            yield from _indexed(blobs, document, tag)
        else:
            yield tag, blob(document["config"]), list(map(blob, document["layers"]))


def _stacked(blobs: Blobs, tag: str, configuration: str, layers: list[str]) -> ImageRoot:
    tree: Tree = {}
    for name in map(normal, layers):
        layer = blobs.layers[blobs.aliases.get(name, name)]
        if isinstance(layer, BadInput):
            raise layer
        tree = merged(tree, layer)
    settings = blobs.documents.get(normal(configuration), {}).get("config") or {}
    return ImageRoot(tag, tree, settings.get("Env") or [])
