"""`recipes`: list them, or show one resolved."""

from __future__ import annotations

from buildkit.cli.options import as_yaml, cells_from, help_for
from buildkit.cli.output import command, format_table
from buildkit.recipe import load_recipe, recipe_names
from buildkit.system.redaction import HIDDEN

HELP = help_for("recipe", "set", "json")


def recipes(recipe: str | None = None, set: list[str] | None = None, json: bool = False) -> None:
    """List the recipes, or show one in full.

    It is shown with `extends`, --set and templates resolved.

    Example: torch-buildkit recipes debian-cuda12
    """
    with command(json) as console:
        if recipe is not None or set:
            first = cells_from(recipe, set)[0]
            shown = load_recipe(str(recipe), set or ()) if first.name else first.recipe  # With its matrix.
            resolved = console.document["recipe"] = shown.resolved
            text = as_yaml(resolved)
            gap = f"# Each {HIDDEN} stands for a secret. Put it back before you use this as a recipe.\n"
            console.say(gap + text if HIDDEN in text else text)
            return
        rows = [{"name": name, "description": load_recipe(name).description} for name in recipe_names()]
        console.document["recipes"] = rows
        console.say(format_table([(row["name"], row["description"]) for row in rows]))
