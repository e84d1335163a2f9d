"""A fork or a branch gets the version that its source declares."""

import pytest

from buildkit.recipe import load_recipe
from buildkit.recipe.declared import follow
from buildkit.recipe.refusals import known_problems
from buildkit.source.patches import select_patches


@pytest.mark.parametrize(
    ("declared", "torch"),
    [
        ("2.17.0a0\n", "2.17.0a0"),
        ("\ufeff2.9.1a0\r\n", "2.9.1"),
        ("2.1.0a0", "2.1.2"),
        ("2.1.1", "2.1.1"),
        ("2.0.0a0+ours", "2.0.0"),
        ("", "2.1.2"),
    ],
)
def test_the_version_of_a_branch(declared, torch):
    recipe = follow(load_recipe("jetson-agx", ["source.branch=main"]), declared)
    assert (recipe.torch, recipe.source.branch, recipe.source.commit) == (torch, "main", "")
    assert recipe.with_version is None and recipe.resolved["torch"] == torch


@pytest.mark.parametrize(
    "settings", [[], ["source.branch=main", "torch=2.0.1"], ["source.url=https://a.example/t"]]
)
def test_a_version_that_is_named_or_that_names_the_tag_stands(settings):
    recipe = load_recipe("jetson-agx", settings)
    assert follow(recipe, "2.17.0a0").torch == recipe.torch


def test_its_limits_patches_and_commands_wait_for_that_version():
    recipe = load_recipe(
        "linux-x86-cuda11", ["source.branch=main", "cuda.version=13.0", "cuda.architectures=9.0"]
    )
    assert not known_problems(recipe)
    assert known_problems(follow(recipe, "2.8.0a0"))
    main = follow(recipe, "2.17.0a0")
    assert (
        not known_problems(main)
        and not select_patches(main)
        and main.build.wheel[:3] == ("python", "-m", "build")
    )


def test_a_checkout_is_read_at_once(tmp_path):
    (tmp_path / "version.txt").write_text("2.7.1a0\n")
    assert load_recipe("linux-x86-cuda11", source=tmp_path).wheel_version == "2.7.1+cu118.cupti"
