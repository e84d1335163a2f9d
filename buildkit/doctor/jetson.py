"""Is this the recipe for this Jetson?"""

from __future__ import annotations

from buildkit.doctor.report import Report
from buildkit.host.jetson import Jetson
from buildkit.recipe import Recipe, load_recipe, recipe_names


def check_board(report: Report, recipe: Recipe, board: Jetson) -> None:
    report.seen["board"] = f"{board.model}, L4T {board.l4t}"
    release = board.l4t.partition(".")[0]
    if not recipe.l4t or (recipe.l4t == release and _serves(recipe, board)):
        return
    right = next((other for other in map(load_recipe, recipe_names()) if other.l4t == release), None)
    if right:
        fix = f"Use --recipe {right.name}"
        fix += "." if _serves(right, board) else f" --set cuda.architectures={board.capability}."
    else:
        fix = f"No recipe is for L4T {release}; extend the nearest one (docs/recipes.md)."
    report.problem(
        "wrong-recipe",
        f"{recipe.name} is for L4T {recipe.l4t} and GPUs of {', '.join(recipe.cuda.architectures)}; "
        f"this is {board.model} ({board.capability or 'unknown'}) with L4T {board.l4t}.",
        f"{fix} To build for another board here, add --set platform.l4t=any.",
    )


def _serves(recipe: Recipe, board: Jetson) -> bool:
    built = [architecture.partition("+")[0] for architecture in recipe.cuda.architectures]
    return not built or board.capability in (None, *built)
