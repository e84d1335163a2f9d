"""`cuda.architectures: native`: this machine's GPUs, as far as the recipe's toolkit knows them."""

from __future__ import annotations

import re
from typing import Any, Callable

from packaging.version import Version

from buildkit.host.driver import Driver, this_platform
from buildkit.recipe.forms import split_words
from buildkit.recipe.limits import capability_range
from buildkit.recipe.model import NativeOrigin, definition
from buildkit.recipe.place import Place

ARCHITECTURES = ("cuda", "architectures")


class NativeArchitectures:
    """The last step in rendering `cuda.architectures`. `origin` then says what `native` came to."""

    def __init__(self, root: Place, driver: Callable[[], Driver]) -> None:
        self._root, self._driver = root, driver
        self.origin: NativeOrigin | None = None

    def __call__(self, value: Any) -> Any:
        words = split_words(value or "")
        if "native" not in words:
            return value
        native = self._native()
        return list(
            dict.fromkeys(name for word in words for name in (native if word == "native" else [word]))
        )

    def _native(self) -> list[str]:
        here = (self._read("platform", "os"), self._read("platform", "machine")) == this_platform()
        found = sorted({capability for _, capability in self._driver().gpus}, key=Version) if here else []
        self.origin = "gpu" if found else "default"
        wanted = found or list(self._read("cuda", "default_architectures"))
        known = capability_range(self._read("cuda", "version"))
        if known is None:
            return wanted
        newest = known[1]
        kept = [name for name in wanted if Version(re.split("[^0-9.]", name)[0]) <= Version(newest)]
        return kept if kept == wanted else [*(name for name in kept if name != newest), f"{newest}+PTX"]

    def _read(self, *address: str) -> Any:
        return definition(*address).read(self._root.at(*address))
