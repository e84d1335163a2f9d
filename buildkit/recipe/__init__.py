"""Recipes: load, merge, render and check."""

from buildkit.recipe.load import load_recipe, recipe_names
from buildkit.recipe.model import Recipe

__all__ = ["Recipe", "load_recipe", "recipe_names"]
