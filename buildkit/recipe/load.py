"""From a name, a file or a record, through `extends`, `matrix` and `--set`, to checked recipes."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial, reduce
from itertools import accumulate
from pathlib import Path
from typing import Any, Hashable, Iterable, Mapping

from buildkit.errors import BadInput
from buildkit.host import driver
from buildkit.recipe.declared import follow
from buildkit.recipe.document import Data, Position, Written
from buildkit.recipe.layers import data_layer, file_layers, locate, merge, read_setting, setting_layer
from buildkit.recipe.make import listed_extras, make_recipe, require
from buildkit.recipe.matrix import Combination, Matrix
from buildkit.recipe.model import Cell, LocalSource, Recipe, definition
from buildkit.recipe.native import ARCHITECTURES, NativeArchitectures
from buildkit.recipe.pins import SourceHistory
from buildkit.recipe.place import Place
from buildkit.recipe.render import Renderer
from buildkit.recipe.secrets import single_values, without_credentials
from buildkit.recipe.variables import MANAGED, REQUIRED_OFF, REQUIRED_ON
from buildkit.system.files import read_if_there
from buildkit.system.redaction import HIDDEN


def load_recipe(name: str | Path, settings: Iterable[str] = (), *, source: Path | None = None) -> Recipe:
    """Load a recipe by name or path. Each setting is `KEY=VALUE`, as for `--set`; `source` is a checkout.

    Of a matrix with several cells, this gives the first, and keeps `matrix` in `resolved`.
    """
    return _from_file(name, settings, source).recipe()


def load_cells(name: str | Path, settings: Iterable[str] = (), *, source: Path | None = None) -> list[Cell]:
    """Load each build of a recipe's matrix. Settings of an axis's key choose the cells with those values."""
    return _from_file(name, settings, source).cells()


def recipe_from_data(
    name: str,
    data: Mapping[str, Any],
    folder: Path,
    settings: Iterable[str] = (),
    *,
    source: Path | None = None,
) -> Recipe:
    """Load the `resolved` of a recipe, as a build record holds it. No text in it is a template.

    Patches and the Dockerfile are looked up in `folder`, and then among those that ship with the tool.
    """
    origin = Position(f"the recorded recipe {name}", folder.absolute(), literal=True)
    loader = _Loader(name, origin.name, [data_layer(data, origin)], settings, source)
    loader.follows_source = False
    hidden = [
        ".".join(part for part in address if not part.isdigit())
        for address, text in single_values(loader.history(loader.matrix.cells()[0])[-1])
        if isinstance(text, Written) and text.origin is origin and HIDDEN in text and address[0] != "vars"
    ]
    if hidden:
        flags = " ".join(f"--set {key}=VALUE" for key in dict.fromkeys(hidden))
        raise BadInput(f"Secrets are hidden as {HIDDEN} in {origin.name}. Give them again with {flags}.")
    return loader.recipe()


def _from_file(name: str | Path, settings: Iterable[str], source: Path | None) -> _Loader:
    path = locate(str(name), Path())
    return _Loader(path.stem, str(path), file_layers(path), settings, source)


def _check_secrets(recipe: Recipe, root: Place, shown: Data) -> None:
    if HIDDEN in shown.get("local_version", ""):
        root.at("local_version").refuse("holds a secret, which would be in the name of the wheel. Change it")
    for name in recipe.secrets:
        if name in (*recipe.env, *MANAGED, *REQUIRED_ON, *REQUIRED_OFF):
            root.at("secrets").refuse(f"lists {name}, which the recipe or the tool sets. Keep one of the two")


class _Loader:
    #: A source of the user's own decides the version, where the recipe only inherits one.
    follows_source = True

    def __init__(
        self, name: str, where: str, layers: list[Data], settings: Iterable[str], source: Path | None
    ) -> None:
        self._name, self._where, self._source = name, where, source
        self._driver = lru_cache(maxsize=None)(driver.survey_driver)
        self._files = list(accumulate([{}, *layers], merge))
        given = [read_setting(text) for text in settings]
        changes = [(key, setting_layer(key, value)) for key, value in given]
        whole = reduce(merge, (layer for _, layer in changes), self._files[-1])
        self.matrix = Matrix(whole, given, where)
        self._settings = [layer for key, layer in changes if key not in self.matrix]

    def cells(self) -> list[Cell]:
        hidden = self.matrix.hidden_axes(self._file_names)
        cells = []
        for cell in self.matrix.cells():
            name = self.matrix.name(cell)
            try:
                recipe = self._make(cell, self.matrix.label(cell, hidden))
            except BadInput as error:
                raise BadInput(f"In the cell {name}: {error}") if name else error from None
            cells.append(Cell(name, tuple(f"{choice.key}={choice.text}" for choice in cell), recipe))
        return cells

    def recipe(self) -> Recipe:
        first, *others = self.matrix.cells()
        label = self.matrix.label(first, self.matrix.hidden_axes(self._file_names))
        recipe = self._make(first, label)
        if not others:
            return recipe
        # Loaded again, the matrix adds the label itself.
        plain = recipe.local_version[: -len(label) or None]
        matrix = without_credentials({"matrix": self.matrix.as_data()})
        return replace(recipe, resolved={**recipe.resolved, "local_version": plain, **matrix})

    def history(self, cell: Combination) -> list[Data]:
        """Return the merged recipe after each file, and then after the cell's and the user's settings."""
        last = reduce(merge, [*(choice.layer for choice in cell), *self._settings], self._files[-1])
        last = {key: value for key, value in last.items() if key != "matrix"}
        if self._source:
            checkout = Position("--source", Path.cwd(), literal=True)
            last["source"] = {"kind": checkout.mark("local"), "path": checkout.mark(str(self._source))}
        return [*self._files, last]

    def _make(self, cell: Combination, label: str, version: str = "") -> Recipe:
        """Make a cell's recipe. `version` is the one that its source declares, once that is known."""
        torch = {"torch": Position("version.txt", Path(), literal=True).mark(version)} if version else {}
        *earlier, data = ({**layer, **torch} for layer in self.history(cell))
        source = SourceHistory([*earlier, data], ("source",), self._root)
        data = source.settle()
        listed, projects = listed_extras(self._root(data)), []
        for name in data.get("projects", {}):
            # One that is not listed may have no release for this PyTorch. `resolved` then leaves it out.
            with suppress(*(() if name in listed else (BadInput,))):
                data = SourceHistory([*earlier, data], ("projects", name, "source"), self._root).settle()
                if name in listed:
                    require(self._root(data), name, "source")
                projects.append((str(name), self._root(data).at("projects", name).value))
        if label:
            plain = definition("local_version").read(self._root(data).at("local_version"))
            data = {**data, "local_version": Position("matrix", Path(), literal=True).mark(plain + label)}
        root, native = self._render(data)
        resolved = {str(key): dict(projects) if key == "projects" else root.at(key).value for key in data}
        recipe = make_recipe(self._name, root, resolved, native.origin)
        shown = without_credentials(resolved, root.renderer.derived)
        _check_secrets(recipe, root, shown)
        inherited = source.moved and self.follows_source and not version
        recipe = replace(
            recipe, resolved=shown, with_version=partial(self._make, cell, label) if inherited else None
        )
        if isinstance(recipe.source, LocalSource):
            return follow(recipe, read_if_there(recipe.source.path / "version.txt"))
        return recipe

    def _render(self, data: Data) -> tuple[Place, NativeArchitectures]:
        root = Place(Renderer(data), self._where)
        native = root.renderer.finish[ARCHITECTURES] = NativeArchitectures(root, self._driver)
        return root, native

    def _root(self, data: Data) -> Place:
        return self._render(data)[0]

    def _file_names(self, cells: list[Combination]) -> list[list[Hashable]]:
        """Return, for each wheel of each cell, what its file name shows."""
        keys = [("local_version",), ("platform", "os"), ("platform", "machine"), ("build", "optimize")]
        rows = []
        for cell in cells:
            root = self._root(self.history(cell)[-1])
            try:
                local, *others = (definition(*key).read(root.at(*key)) for key in keys)
                wheels: list[tuple[str, str]] = [
                    (name, root.at("projects", name, "version").text) for name in listed_extras(root)
                ]
                wheels.append(("torch", root.at("torch").text))
                python = re.findall(r"python(3\.\d+)(?:\.exe)?$", root.at("python").text)
            except BadInput:  # It is refused when it is made, and does not stop a run of another cell.
                local, others, wheels, python = "", [cell], [("torch", "")], ["any"]
            # Capitals and leading zeros are lost in a version.
            shared = (*others, *(part.lower().lstrip("0") for part in local.split(".")))
            rows.append((wheels, shared, "".join(python)))
        # A name such as python3 may turn out to be the same version as any other.
        known = all(python for *_, python in rows)
        return [[(wheel, shared, known and python) for wheel in wheels] for wheels, shared, python in rows]
