"""Which recipe is for this Jetson, and does it need a build at all?"""

from __future__ import annotations

from packaging.version import Version

from buildkit.diagnosis import Situation
from buildkit.diagnosis.adviser import advise
from buildkit.doctor.report import Report
from buildkit.host.jetson import Jetson
from buildkit.recipe import Recipe, limits, load_recipe


def check_board(report: Report, recipe: Recipe | None, board: Jetson) -> None:
    release, jetpack = board.l4t.partition(".")[0], _jetpack(board)
    report.seen["board"] = f"{board.model}, L4T {board.l4t}"
    flags = _flags(board, jetpack) if jetpack else None
    if recipe is None:
        report.seen["recipe"] = flags or f"none is for L4T {release}"
        return
    if not recipe.l4t:
        return
    here = Situation(platform="jetson", machine="aarch64", l4t=release, capability=board.capability)
    if official := advise(["official-wheel"], here.completed(), every_route=False):
        report.advise("official-wheel-traces", "This board needs no build to trace kernels.", official)
    # A board may have been given a newer toolkit than its JetPack's, but its driver runs no newer image.
    usual = load_recipe(jetpack["recipe"]).cuda.version if jetpack else None
    too_new = jetpack and recipe.cuda.version == usual and Version(usual) > Version(jetpack["cuda"])
    if recipe.l4t != release or too_new or not _serves(recipe, board):
        fix = f"Use {flags}." if flags else f"No recipe is for L4T {release}; extend the nearest one."
        report.problem(
            "wrong-recipe",
            f"{recipe.name} is for L4T {recipe.l4t} with CUDA {recipe.cuda.version} and GPUs of "
            f"{', '.join(recipe.cuda.architectures)}; "
            f"this is {board.model} ({board.capability or 'unknown'}) with L4T {board.l4t}.",
            f"{fix} To build for another board here, add --set platform.l4t=any.",
        )


def _jetpack(board: Jetson) -> dict[str, str] | None:
    known = board.l4t.partition(".")[0] in limits.table("jetpacks")
    return dict(limits.row("jetpacks", board.l4t)) if known else None


def _flags(board: Jetson, jetpack: dict[str, str]) -> str:
    recipe, flags = load_recipe(jetpack["recipe"]), f"--recipe {jetpack['recipe']}"
    if recipe.cuda.version != jetpack["cuda"]:
        flags += f" --set cuda.version={jetpack['cuda']}"
    return flags if _serves(recipe, board) else f"{flags} --set cuda.architectures={board.capability}"


def _serves(recipe: Recipe, board: Jetson) -> bool:
    return board.capability in (None, *(str(limits.capability(one)) for one in recipe.cuda.architectures))
