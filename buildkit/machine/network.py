"""The network as a build sees it. Whatever would fetch something asks this first, and offline it refuses."""

from __future__ import annotations

from typing import ClassVar, Mapping

from buildkit.diagnosis import finding
from buildkit.errors import NotReady


class Network:
    """Lets a build fetch what the cache lacks."""

    reachable = True
    #: What keeps other programs to the same rule.
    env: ClassVar[Mapping[str, str]] = {}

    def require(self, thing: str, evidence: str) -> None:
        """Ask to fetch a `thing`, such as "An image". `evidence` says where it was looked for."""


class NoNetwork(Network):
    """Stands for --offline."""

    reachable = False
    env: ClassVar[Mapping[str, str]] = {"PIP_NO_INDEX": "1", "GIT_ALLOW_PROTOCOL": "file"}

    def require(self, thing: str, evidence: str) -> None:
        raise NotReady(
            f"{thing} is missing, and --offline forbids fetching it.", [finding("not-fetched", evidence)]
        )


ONLINE, OFFLINE = Network(), NoNetwork()
