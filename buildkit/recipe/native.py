"""`cuda.architectures: native`: this machine's GPUs, as far as the recipe's toolkit knows them."""

from __future__ import annotations

from typing import Any, Callable

from packaging.version import Version

from buildkit.host.driver import Driver, this_platform
from buildkit.recipe.forms import split_words
from buildkit.recipe.limits import architectures, capability, nearest_architecture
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
        found = sorted({number for _, number in self._driver().gpus}, key=Version) if here else []
        self.origin = "gpu" if found else "default"
        wanted = found or list(self._read("cuda", "default_architectures"))
        known = architectures("architectures", self._read("cuda", "version"))
        # No architecture serves a GPU that is too old, which is then refused under its own name.
        served = [
            nearest_architecture(name, known) if known and capability(name) > capability(known[0]) else name
            for name in wanted
        ]
        return [name for name in served if f"{name}+PTX" not in served]

    def _read(self, *address: str) -> Any:
        return definition(*address).read(self._root.at(*address))
