"""The containers and images in an engine's store that bear the tool's mark."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from buildkit.errors import NotReady
from buildkit.machine.engine import LABEL, Engine
from buildkit.machine.images import PREFIX

#: An image's mark is the tag that the tool gave it. A label would pass on to a user's image made from ours.
_OUR_TAG = re.compile(rf"{PREFIX}(:[0-9a-f]{{16}}|-base:[a-z-]+-(x86_64|aarch64))")
ID_LENGTH = 12


@dataclass(frozen=True)
class StoredContainer:
    id: str
    work_id: str
    running: bool


def containers(engine: Engine) -> list[StoredContainer]:
    """List the containers that builds have started."""
    ids = engine.ask("ps", "--all", "--quiet", "--filter", f"label={LABEL}")
    return [
        StoredContainer(one["Id"][:ID_LENGTH], one["Config"]["Labels"][LABEL], one["State"]["Running"])
        for one in _inspect(engine, "container", ids)
    ]


def images(engine: Engine) -> dict[str, int]:
    """Return the sizes of the tool's images by tag. The newest, which may need others, is first."""
    every = _inspect(engine, "image", engine.ask("images", "--quiet"))
    every.sort(key=lambda one: str(one["Created"]), reverse=True)
    return {tag: one["Size"] for one in every for tag in one["RepoTags"] or [] if _OUR_TAG.fullmatch(tag)}


def count_unnamed(engine: Engine) -> int:
    """Count the images with no name. Earlier releases left such after a failure, but so may anyone."""
    return len(engine.ask("images", "--quiet", "--filter", "dangling=true").split())


def _inspect(engine: Engine, kind: str, ids: str) -> list[Any]:
    """Describe containers or images. Each is asked for alone, as any of them may go meanwhile."""
    answers = (engine.ask(kind, "inspect", one) for one in dict.fromkeys(ids.split()))
    return [json.loads(answer)[0] for answer in answers if answer]


def remove(engine: Engine, *arguments: str) -> None:
    """Remove a container or an image. It is no failure if that has gone already."""
    ended = engine.run(*arguments)
    if ended.code and engine.ask("inspect", arguments[-1]):
        raise NotReady(ended.tail(1).strip())
