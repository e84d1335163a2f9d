"""`clean`: what takes space, and its removal."""

from __future__ import annotations

from tqdm import tqdm

from buildkit.cli.options import help_for
from buildkit.cli.output import command, format_table
from buildkit.cli.status import named_builds
from buildkit.errors import BadInput, NotReady
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import default_workdir
from buildkit.workdir.clean import Item, cache_items, engine_items, work_items
from buildkit.workdir.status import BuildStatus

HELP = help_for(
    *("verbose", "json"),
    recipe="This recipe's work folder, or those of its matrix.",
    set="With --recipe: only these cells of its matrix. Repeats.",
    workdir="This work folder, or those of the matrix under it.",
    cache="The downloads, wheels, compiler caches and all else that builds share.",
    images="The images that the tool made, and containers that killed builds left.",
    yes="Remove what the other flags name.",
)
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
    rows: list[dict[str, object]] = []
    with command(json, verbose, items=rows) as console:
        folders = recipe is not None or workdir is not None or bool(set)
        everything = not (folders or cache or images)
        if yes and everything:
            raise BadInput(f"Name what to remove with {HOW_TO_NAME}. Without --yes, `clean` lists it all.")
        items = [*work_items(_builds(recipe, set, workdir))] if folders or everything else []
        items += cache_items() if cache or everything else ()
        try:
            items += engine_items(find_engine()) if images or everything else ()
        except NotReady:
            console.note("Neither Podman nor Docker answers, so no image is listed.")
        try:
            for item in items:
                removed, note = _remove(item) if yes else (False, item.kept)
                rows.append(
                    {
                        "kind": item.kind,
                        "name": item.name,
                        "bytes": item.bytes,
                        "removed": removed,
                        "note": note,
                    }
                )
        finally:
            console.say(_format(items, rows, yes) if items else "There is nothing to remove.")
        kept = sum(not row["removed"] for row in rows)
        if yes and kept:
            raise NotReady(f"{kept} of {len(rows)} could not be removed. The list says why.")
        if items and not yes:
            console.say(f"\nNothing was removed. Add {f'{HOW_TO_NAME}, and ' if everything else ''}--yes.")


def _builds(recipe: str | None, settings: list[str] | None, workdir: str | None) -> list[BuildStatus]:
    """A recipe names its default folders only: not one that --workdir chose, nor a retrofit's."""
    builds = named_builds(recipe, settings, workdir)
    if recipe is None or workdir or settings:
        return builds
    own = {build: default_workdir(build.run.recipe).resolve() for build in builds}
    return [build for build in builds if f"{build.workdir}-".startswith(f"{own[build]}-")]


def _remove(item: Item) -> tuple[bool, str | None]:
    try:
        return (False, item.kept) if item.kept else (True, item.remove())
    except (NotReady, OSError) as error:
        return False, str(error)


def _format(items: list[Item], rows: list[dict[str, object]], yes: bool) -> str:
    table = []
    for item, row in zip(items, rows):
        result = "removed" if row["removed"] else "kept" if yes else ""
        table.append(
            (
                _size(item.bytes),
                item.kind,
                item.name,
                ": ".join(map(str, filter(None, [result, row["note"]]))),
            )
        )
    shared = ", less the layers that images share" if sum(item.kind == "image" for item in items) > 1 else ""
    total = sum(item.bytes for item, row in zip(items, rows) if row["removed"] or not yes)
    return f"{format_table(table)}\n{_size(total)}  {'freed' if yes else 'in all'}{shared}"


def _size(count: int) -> str:
    return f"{tqdm.format_sizeof(count, 'B') if count >= 1000 else f'{count}B':>7}"
