"""From rendered values to a Recipe, with the rules that join several keys."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from typing import Any

from buildkit.errors import BadInput
from buildkit.recipe.document import lookup
from buildkit.recipe.forms import read_fields, spread
from buildkit.recipe.model import (
    SOURCE,
    SOURCES,
    DebianSource,
    Extra,
    ExtraName,
    GitSource,
    LocalSource,
    NativeOrigin,
    Recipe,
    Source,
    definition,
)
from buildkit.recipe.place import Place


def listed_extras(root: Place) -> list[ExtraName]:
    """The names under `extras`, each of which has a version."""
    names = list(dict.fromkeys(definition("extras").read(root.at("extras"))))
    for name in names:
        require(root, name, "version")
    return names


def require(root: Place, extra: ExtraName, key: str) -> None:
    """A template gives nothing, or fails, where its table has no row for this PyTorch."""
    place, detail = root.at("projects", extra, key), ""
    try:
        if place.value:
            return
    except BadInput as error:
        detail = f" ({str(error).rstrip('.')})"
    root.at("extras").refuse(
        f"lists {extra}, but the recipe has no {key} of it for PyTorch {root.at('torch').text}{detail}. "
        f"Set {place.key}, or take {extra} off the list"
    )


def make_recipe(name: str, root: Place, resolved: dict[str, Any], native: NativeOrigin | None) -> Recipe:
    """Paths of this machine are made absolute in `resolved`, which is then free of any folder."""
    platform = definition("platform").read(root.at("platform"))
    projects = {extra: root.at("projects", extra) for extra in listed_extras(root)}
    recipe = read_fields(
        Recipe,
        root,
        name=name,
        resolved=resolved,
        **asdict(platform),
        source=_source(root.at("source"), resolved),
        extras=tuple(
            read_fields(Extra, place, name=extra, source=_source(place.at("source"), resolved))
            for extra, place in projects.items()
        ),
    )
    _check(recipe, root)
    _show_commands_plainly(resolved)
    if recipe.build.sccache:
        resolved["build"]["sccache"] = str(recipe.build.sccache)
    cuda_from = recipe.wheel.cuda or ("pip" if recipe.machine == "x86_64" else "system")
    return replace(
        recipe, cuda=replace(recipe.cuda, native=native), wheel=replace(recipe.wheel, cuda=cuda_from)
    )


def _show_commands_plainly(resolved: dict[str, Any]) -> None:
    for step in ("configure", "compile", "wheel"):
        resolved["build"][step] = spread(resolved["build"][step])
    for section, name in (("build", "prepare"), ("container", "commands")):
        if name in resolved.get(section, ()):
            resolved[section][name] = [spread(words) for words in resolved[section][name] if any(words)]


def _source(place: Place, resolved: dict[str, Any]) -> Source:
    cls = SOURCES[SOURCE.keys["kind"].read(place.at("kind"))]
    one_file = cls is DebianSource and place.at("file").text and not place.at("version").text
    source: Source = read_fields(cls, place, **({"version": ""} if one_file else {}))
    if isinstance(source, GitSource) and not (source.commit or source.tag or source.branch):
        place.at("commit").refuse(
            f"is not set for this URL. Set it, {place.at('tag').key} or {place.at('branch').key}"
        )
    if isinstance(source, LocalSource):
        lookup(resolved, place.address)["path"] = str(source.path)
    return source


def _check(recipe: Recipe, root: Place) -> None:
    if not recipe.cuda.architectures:
        root.at("cuda", "architectures").refuse("is empty; it must be like 7.2 or 9.0+PTX, or native")
    if recipe.cupti.ship == "dependency" and recipe.os == "windows":
        root.at("cupti", "ship").refuse(
            "cannot be dependency on Windows, where torch would not find it. Use bundle"
        )
    if recipe.cupti.ship == "dependency" and not recipe.cupti.requirement:
        root.at("cupti", "requirement").missing()
    if recipe.wheel.portable and recipe.os != "linux":
        root.at("wheel", "portable").refuse("is for Linux only. Set it to false")
    if recipe.build.sccache and not os.path.isfile(recipe.build.sccache):
        root.at("build", "sccache").refuse(
            f"names {recipe.build.sccache}, which is no file. Name sccache's settings file"
        )
    image = recipe.container
    for found, place in (
        (image, root.at("container")),
        (image and image.native, root.at("container", "native")),
    ):
        if found and not (found.base or found.debian_suite):
            place.at("base").missing()
