"""Combinations of PyTorch, CUDA, gcc and Python that are known not to build."""

from __future__ import annotations

from typing import Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.doctor.report import Report
from buildkit.recipe import Recipe

#: From each PyTorch release on: what it needs.
NEEDS = {
    "1.10.0": {"Python": ">=3.6,<3.10", "CUDA": ">=10.2,<11.5", "gcc": ">=5,<12"},
    "1.11.0": {"Python": ">=3.7,<3.11", "CUDA": ">=10.2,<12", "gcc": ">=5,<12"},
    "2.0.0": {"Python": ">=3.8,<3.12", "CUDA": ">=11,<12.4", "gcc": ">=7"},
    "2.2.0": {"Python": ">=3.8,<3.13", "CUDA": ">=11", "gcc": ">=9.4"},
    # Builds from 2.2.2 on are reported to fail with CUDA 11.4 (pytorch/pytorch#143861).
    "2.2.2": {"Python": ">=3.8,<3.13", "CUDA": ">=11.5", "gcc": ">=9.4"},
    "2.5.0": {"Python": ">=3.9,<3.14", "CUDA": ">=11.5", "gcc": ">=9.4"},
    "2.9.0": {"Python": ">=3.10", "CUDA": ">=12", "gcc": ">=9.4"},
    "2.12.0": {"Python": ">=3.10", "CUDA": ">=12.1", "gcc": ">=9.4"},
}
FIRST_ON_WINDOWS = Version("2.6")
#: From here on PyTorch builds through scikit-build-core, and `setup.py bdist_wheel` fails by design.
FIRST_WITHOUT_SETUP_PY = Version("2.14")


def may_build(recipe: Recipe) -> bool:
    """Whether the recipe's own versions fit, before any toolchain has been seen."""
    return not _reasons(recipe, Version(recipe.torch), {})


def check_versions(report: Report, recipe: Recipe, found: Mapping[str, str]) -> None:
    """`found` holds the versions of Python and gcc, as far as they are known yet."""
    reasons = _reasons(recipe, Version(recipe.torch), found)
    if not reasons:
        return
    pinned = map(Version, (recipe.resolved.get("vars") or {}).get("commits", ()))
    working = sorted(release for release in pinned if not _reasons(recipe, release, found))
    older = [release for release in working if release < Version(recipe.torch)]
    nearest = older[-1:] or working[:1]
    fix = (
        f"The nearest that builds: --set torch={nearest[0]}."
        if nearest
        else "Use a toolchain in those ranges."
    )
    report.problem(
        "known-not-to-build",
        f"PyTorch {recipe.torch} {'; and '.join(reasons)}.",
        f"{fix} To try all the same: --set toolchain.known_limits=false.",
    )


def _reasons(recipe: Recipe, torch: Version, found: Mapping[str, str]) -> list[str]:
    if not recipe.toolchain.known_limits or recipe.kineto_only:
        return []
    have = {"CUDA": recipe.cuda.version, **found}
    rows = [needs for start, needs in NEEDS.items() if Version(start) <= torch]
    reasons = [
        f"needs {tool} {limit}, and this is {have[tool]}"
        for tool, limit in (rows[-1] if rows else {}).items()
        if tool in have and not SpecifierSet(limit).contains(have[tool])
    ]
    if recipe.os == "windows" and torch < FIRST_ON_WINDOWS:
        reasons.append("turns CUPTI off under MSVC, which cannot compile the CUPTI code of its Kineto")
    if torch >= FIRST_WITHOUT_SETUP_PY and "setup.py" in recipe.build.wheel:
        reasons.append("no longer builds through setup.py, which this recipe runs")
    return reasons
