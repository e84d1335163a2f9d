"""A fork or a branch is built as the version that its source declares."""

from __future__ import annotations

import re
from dataclasses import replace

from packaging.version import Version

from buildkit.recipe.model import Recipe


def follow(recipe: Recipe, version_file: str) -> Recipe:
    """Return the recipe at the version in the source's version.txt, unless the user has named one."""
    found = re.match(r"\W*((\d{1,9}\.\d{1,9}\.\d{1,9})((a|b|rc)\d{1,9})?)", version_file)
    if not recipe.with_version or not found:
        return replace(recipe, with_version=None)
    # Upstream leaves `a0` in the file at a release, and does not always raise the last number for a patch.
    if Version(found[2]).release == (*Version(recipe.torch).release[:2], 0):
        return recipe.with_version(recipe.torch)
    return recipe.with_version(found[2] if found[2] in (recipe.torch, *recipe.releases) else found[1])
