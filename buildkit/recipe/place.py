"""One place in a merged recipe: its value, and where that was written."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from buildkit.errors import BadInput
from buildkit.recipe.document import Address, Written, lookup
from buildkit.recipe.render import Renderer
from buildkit.system.redaction import HIDDEN, replace_values

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


@dataclass(frozen=True)
class Place:
    renderer: Renderer
    #: The recipe's file, which a message names when the value was written nowhere.
    recipe: str
    address: Address = ()

    def at(self, *parts: str) -> Place:
        return replace(self, address=(*self.address, *parts))

    @property
    def key(self) -> str:
        """As `--set` spells it. An item has the key of its list."""
        return ".".join(part for part in self.address if not part.isdigit())

    @property
    def written(self) -> Any:
        return lookup(self.renderer.data, self.address)

    @property
    def value(self) -> Any:
        return self.renderer.value(self.address)

    @property
    def text(self) -> str:
        return str(self.value or "").strip()

    def items(self) -> list[Place]:
        return [self.at(str(index)) for index in range(len(self.written or ()))]

    def path(self) -> Path:
        """The value as a path, from the folder of the file that holds it."""
        name = os.path.expanduser(self.text)
        path = Path(self.written.origin.folder, name)
        if name.startswith("~") and not os.path.exists(path):
            home = name.partition("/")[0]
            self.refuse(f"starts with {home}, and this machine knows no such home. Write the whole path")
        return path

    def refuse(self, problem: str) -> NoReturn:
        """Raise an error about this value. If it holds a secret, what `problem` quotes is hidden."""
        if secrets := self.renderer.secrets(self.address):
            problem = replace_values(_QUOTED.sub(HIDDEN, problem, 1), (one[:200] for one in secrets))
        written = self.written[-1] if self.written and isinstance(self.written, list) else self.written
        where = written.origin.name if isinstance(written, Written) else self.recipe
        raise BadInput(f"{where}: {self.key} {problem}.")

    def missing(self) -> NoReturn:
        self.refuse(f"is not set. Add it to the recipe, or pass --set {self.key}=VALUE")
