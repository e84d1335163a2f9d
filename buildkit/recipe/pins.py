"""A pin (`commit` or `sha256`) belongs to the location that it was written for, and never outlives it."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Callable, Sequence

from buildkit.errors import BadInput
from buildkit.recipe.document import Address, Data, lookup, nest
from buildkit.recipe.forms import keys_of
from buildkit.recipe.layers import merge
from buildkit.recipe.model import SOURCE, SOURCES
from buildkit.recipe.place import Place
from buildkit.recipe.render import is_template
from buildkit.system.redaction import HIDDEN, without_login


class SourceHistory:
    """One source section through the layers. `history` holds the merged recipe after each of them."""

    def __init__(self, history: Sequence[Data], address: Address, root: Callable[[Data], Place]) -> None:
        self._history, self._address, self._root = history, address, root
        self._data = history[-1]
        #: After `settle`: whether a later layer than that of `torch` has named another source.
        self.moved = False

    def settle(self) -> Data:
        """Return the last layer's data, without what a later layer has outdated."""
        if not lookup(self._data, self._address):
            return self._data
        kind = SOURCE.keys["kind"].read(self._place("kind"))
        own = list(keys_of(SOURCES[kind]))
        for name in sorted(SOURCE.keys.keys() - {"kind", *own}):
            if self._layer(name) > self._layer("kind") and self._now(name):
                self._place(name).refuse(
                    f"means nothing to a source of the kind {kind}. Set {self._place('kind').key} too"
                )
        if kind == "git":
            self._settle_reference()
        pin = "commit" if kind == "git" else "sha256"
        if pin in own and self._place(pin).written is not None:
            self._settle_pin(pin, [name for name in own if name != pin])
        self.moved = self._moved(kind)
        if "url" in own:
            self._settle_path(kind)
        return self._data

    def _moved(self, kind: str) -> bool:
        names = {"git": ["branch", "tag", "commit"], "archive": ["url"], "local": ["path"]}.get(kind, [])
        if kind == "git" and not self._now("tag"):  # A fork's tag is the same release.
            names.append("url")
        return any(self._layer(name) > self._layer_at(("torch",)) and self._now(name) for name in names)

    def _settle_path(self, kind: str) -> None:
        """Let a URL that is a path start from the file that holds it, as other paths do."""
        place, url = self._place("url"), self._now("url")
        if url and ":" not in url and (url.startswith((".", "~")) or os.path.exists(place.path())):
            path = Path(os.path.abspath(place.path()))
            origin = replace(place.written.origin, literal=True)
            self._data = self._with("url", origin.mark(str(path) if kind == "git" else path.as_uri()))

    def _settle_reference(self) -> None:
        if self._now("tag") and self._now("branch"):
            if self._layer("tag") == self._layer("branch"):
                self._place("branch").refuse(f"is set together with {self._place('tag').key}. Keep one")
            self._data = self._with(min("tag", "branch", key=self._layer), None)

    def _settle_pin(self, pin: str, location: list[str]) -> None:
        value = self._now(pin)
        layer = self._layer_of_pin(pin, value)
        if not any(lookup(self._history[layer], (*self._address, name)) for name in ("url", "package")):
            return  # The pin came first, and was waiting for its location.
        meant = self._as_pinned(pin, layer)
        named = [name for name in location if self._layer(name) > layer and self._now(name)]
        # The same location, written again, changes nothing; but where there is no pin, it is the user's own.
        changed = [
            name for name in named if not value or not _same_place(self._text(meant, name), self._now(name))
        ]
        if changed and pin == "commit":
            self._data = self._with(pin, None)
        elif changed:
            self._refuse_stale(pin, changed[0])
        elif value:
            # A template moves a location too, when a later layer changes a value that it names.
            for name in location:
                now, old = self._now(name), self._text(meant, name)
                if (now or (now == "" and name == "file")) and old is not None and not _same_place(old, now):
                    self._refuse_stale(pin, name)
        elif (
            value == ""
            and pin == "commit"
            and is_template(self._place(pin).written)
            and not self._now("branch")
        ):
            self._refuse_unpinned()

    def _layer_of_pin(self, pin: str, value: str | None) -> int:
        """Find the layer that wrote the pin, or the row of a table from which a template takes it."""
        rows = [
            address for address in self._inputs(pin) if value and value in str(lookup(self._data, address))
        ]
        return max(self._layer_at(address) for address in [(*self._address, pin), *rows])

    def _as_pinned(self, pin: str, layer: int) -> Data:
        """Return the recipe as the pin's writer meant it: later layers only fill gaps and choose the pin."""
        data = reduce(merge, reversed(self._history[layer:]))
        chosen = [nest(address, lookup(self._data, address)) for address in self._inputs(pin)]
        source = lookup(self._history[layer], self._address)
        return reduce(merge, [nest(self._address, None), nest(self._address, source), *chosen], data)

    def _inputs(self, pin: str) -> set[Address]:
        """Return the values that the pin's template reads."""
        root = self._root(self._data)
        with suppress(BadInput):
            root.renderer.value((*self._address, pin))
        return root.renderer.named

    def _refuse_stale(self, pin: str, name: str) -> None:
        place = self._place(pin)
        other = ", or remove it with null" if pin == "commit" else ""
        self._place(name).refuse(
            f"has changed since {place.key} was set at {place.written.origin.name}. "
            f"Set {place.key} again where you make that change{other}"
        )

    def _refuse_unpinned(self) -> None:
        root, commit = self._root(self._data), self._place("commit")
        table = root.at("vars", "commits").written if self._address == ("source",) else None
        if isinstance(table, dict) and root.at("torch").text in table:
            return  # A known release whose commit is not known. Its tag is looked up.
        choice = f", or choose from {', '.join(table)}" if isinstance(table, dict) else ""
        version = (
            root.at("torch") if self._address == ("source",) else root.at(*self._address[:-1], "version")
        )
        version.refuse(f"has no pin. Add --set {commit.key}=ID{choice}")

    def _place(self, name: str) -> Place:
        return self._root(self._data).at(*self._address, name)

    def _layer(self, name: str) -> int:
        return self._layer_at((*self._address, name))

    def _layer_at(self, address: Address) -> int:
        """Find the layer that wrote the value that holds now, or -1."""
        written = lookup(self._data, address)
        layers = (index for index, data in enumerate(self._history) if lookup(data, address) is written)
        return -1 if written is None else next(layers)

    def _with(self, name: str, value: object) -> Data:
        return merge(self._data, nest((*self._address, name), value))

    def _now(self, name: str) -> str | None:
        return self._text(self._data, name)

    def _text(self, data: Data, name: str) -> str | None:
        """Render a value, or return None. A failure that matters is reported when the recipe is made."""
        try:
            return self._root(data).at(*self._address, name).text
        except BadInput:
            return None


def _same_place(old: str | None, now: str | None) -> bool:
    """Say whether two locations differ at most in their login, or in what a record has hidden."""
    if old is None or now is None:
        return False
    return HIDDEN in old or len({(without_login(url), url.partition("?")[2]) for url in (old, now)}) == 1
