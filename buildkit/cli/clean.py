"""`clean`: what takes space, and its removal."""

from __future__ import annotations

from tqdm import tqdm

from buildkit.cleaning.items import Item, cache_items, engine_items, in_default_folders, work_items
from buildkit.cli.options import help_for
from buildkit.cli.output import command, format_table
from buildkit.cli.status import named_builds
from buildkit.errors import BadInput, NotReady
from buildkit.machine.engine import find_engine
from buildkit.machine.store import count_unnamed

HELP = help_for(
    *("verbose", "json"),
    recipe="This recipe's work folder, or those of its matrix.",
    set="With --recipe: only these cells of its matrix. Repeats.",
    workdir="This work folder, or those of the matrix under it.",
    cache="The downloads, wheels, compiler caches and all else that builds share.",
    images="The images that the tool made, and containers that killed builds left.",
    yes="Remove what the other flags name.",
)
KEYS = ("kind", "name", "bytes", "removed", "note")
HOW_TO_NAME = "--recipe, --workdir, --cache or --images"


def clean(
    recipe: str | None = None,
    set: list[str] | None = None,
    workdir: str | None = None,
    cache: bool = False,
    images: bool = False,
    yes: bool = False,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """List what takes space, or remove some of it.

    Nothing is removed without --yes, and then only what the tool made and no running build uses.

    Examples:
      torch-buildkit clean
      torch-buildkit clean debian-cuda11 --images --yes
    """
    with command(json, verbose, items=[]) as console:
        folders = recipe is not None or workdir is not None or bool(set)
        everything = not (folders or cache or images)
        if yes and everything:
            raise BadInput(f"Name what to remove with {HOW_TO_NAME}. Without --yes, `clean` lists it all.")
        builds = named_builds(recipe, set, workdir) if folders or everything else []
        items = [*work_items(in_default_folders(builds) if recipe and not (workdir or set) else builds)]
        items += cache_items() if cache or everything else ()
        try:
            if images or everything:
                items += engine_items(engine := find_engine())
                if unnamed := count_unnamed(engine):
                    console.note(f"{unnamed} images with no name stay. `{engine.name} images` lists them.")
        except NotReady:
            console.note("Neither Podman nor Docker answers, so no image is listed.")
        try:
            for item in items if yes else ():
                item.remove()
        finally:
            console.document["items"] = [{key: getattr(item, key) for key in KEYS} for item in items]
            console.say(_format(items, yes) if items else "There is nothing to remove.")
        kept = sum(item.ours and not item.removed for item in items)
        if yes and kept:
            raise NotReady(f"{kept} of {len(items)} could not be removed. The list says why.")
        if items and not yes:
            console.say(f"\nNothing was removed. Add {f'{HOW_TO_NAME}, and ' if everything else ''}--yes.")


def _format(items: list[Item], yes: bool) -> str:
    table = []
    for item in items:
        result = "removed" if item.removed else "kept" if yes else ""
        table.append((_size(item.bytes), item.kind, item.name, ": ".join(filter(None, [result, item.note]))))
    shared = ", less the layers that images share" if sum(item.kind == "image" for item in items) > 1 else ""
    total = sum(item.bytes for item in items if item.removed or not yes)
    return f"{format_table(table)}\n{_size(total)}  {'freed' if yes else 'in all'}{shared}"


def _size(count: int) -> str:
    return f"{tqdm.format_sizeof(count, 'B') if count >= 1000 else f'{count}B':>7}"
