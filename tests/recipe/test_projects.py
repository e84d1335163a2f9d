"""`extras` and `projects`, and a recipe made again from its resolved data."""

import json

import pytest

from buildkit.errors import BadInput
from buildkit.recipe import load_recipe, recipe_from_data, recipe_names
from buildkit.recipe.model import ArchiveSource, Extra, GitSource, LocalSource

A = "a" * 40
RECIPE = f"""\
format: 1
extends: _base
torch: 2.6.0
source: {{kind: git, url: torch.git, branch: main}}
cuda: {{version: 12.4, architectures: 8.0}}
vars:
  vision: {{2.6.0: 0.21.0, 2.5.0: 0.20.0}}
  pins: {{0.21.0: {A}}}
projects:
  torchvision:
    version: "{{{{ vars.vision[torch] }}}}"
    source:
      kind: git
      url: vision.git
      tag: "v{{{{ projects.torchvision.version }}}}"
      commit: "{{{{ vars.pins[projects.torchvision.version] | default('') }}}}"
    env: {{FORCE_CUDA: 1}}
    requirements: [pillow]
  torchaudio:
    version: "{{{{ torch }}}}"
    source: {{kind: local, path: audio}}
"""


def test_a_listed_extra_has_its_data(load, save):
    patch = save("", "fix.patch")
    text = RECIPE.replace("    env:", "    patches: [fix.patch]\n    env:")
    source = GitSource("vision.git", A, "v0.21.0")
    assert load(text, "extras=torchvision").extras == (
        Extra("torchvision", "0.21.0", source, (patch,), {"FORCE_CUDA": "1"}, ("pillow",)),
    )


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("extras: [torchvision, torchaudio]", []),
        ("extras: torchvision, torchaudio", []),
        ("extras: torchvision\nextras+: torchaudio", []),
        ("extras: torchvision", ["extras+=torchaudio", "extras+=torchvision"]),
    ],
)
def test_extras_as_a_list_or_as_text(load, text, changes):
    assert [extra.name for extra in load(RECIPE + text, *changes).extras] == ["torchvision", "torchaudio"]


def test_a_project_that_is_not_listed_need_not_fit(load):
    recipe = load(RECIPE, "torch=2.4.0", "projects.torchaudio.patches+=none.patch")
    assert (recipe.extras, list(recipe.resolved["projects"])) == ((), ["torchaudio"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("torch=2.4.0", "lists torchvision, but the recipe has no version of it for PyTorch 2.4.0"),
        ("projects=", "no version of it"),
        ("projects.torchvision.source=", "no source of it .* Set projects.torchvision.source"),
        ("projects.torchvision.source.url={{ vars.urls[torch] }}", "no source of it for PyTorch 2.6.0"),
        ("torch=2.5.0", "no pin. Add --set projects.torchvision.source.commit=ID"),
        ("extras=torchtext", "torchvision or torchaudio"),
        ("projects.vision.version=1", "Did you mean 'torchvision'"),
    ],
)
def test_a_listed_extra_must_fit(load, change, message):
    with pytest.raises(BadInput, match=message):
        load(RECIPE + "extras: torchvision\n", change)


@pytest.mark.parametrize("text", [RECIPE, RECIPE.replace(" | default('')", "")])
@pytest.mark.parametrize(
    ("changes", "source"),
    [
        (["url=fork.git"], GitSource("fork.git", "", "v0.21.0")),
        (["branch=main"], GitSource("vision.git", "", "", "main")),
        (["kind=archive", "url=a.tgz", "sha256=" + "c" * 64], ArchiveSource("a.tgz", "c" * 64)),
    ],
)
def test_a_fork_of_an_extra(load, text, changes, source):
    changes = ["extras=torchvision", *(f"projects.torchvision.source.{change}" for change in changes)]
    assert load(text, *changes).extras[0].source == source
    assert not getattr(load(text, *changes, "torch=2.5.0").extras[0].source, "commit", "")


def recorded(recipe):
    return json.loads(json.dumps(recipe.resolved))


@pytest.mark.parametrize("name", recipe_names())
def test_a_record_gives_the_same_recipe(name, tmp_path):
    recipe = load_recipe(name, ["cuda.architectures=7.5"])
    assert recipe_from_data(name, recorded(recipe), tmp_path) == recipe


def test_a_record_is_not_rendered_again_but_settings_are(load, tmp_path):
    data = recorded(load(RECIPE, "env.A={{ '{{ torch }}' }}", "extras=torchaudio"))
    changes = ["env.B={{ env.A }}!", "extras+=torchvision"]
    recipe = recipe_from_data("mine", data, tmp_path / "elsewhere", changes)
    assert (recipe.env["A"], recipe.env["B"]) == ("{{ torch }}", "{{ torch }}!")
    assert [extra.source for extra in recipe.extras] == [
        LocalSource(tmp_path / "audio"),
        GitSource("vision.git", A, "v0.21.0"),
    ]
    assert recipe_from_data("mine", data, tmp_path, source=tmp_path).source == LocalSource(tmp_path)


def test_a_records_files_are_beside_it_or_shipped(save):
    shipped = load_recipe("debian-cuda12")
    own = save("", shipped.patches[0].name)
    recipe = recipe_from_data("a", recorded(shipped), own.parent)
    assert recipe.patches == (own, *shipped.patches[1:])
    with pytest.raises(BadInput, match=r"gone\.patch, which is neither in"):
        recipe_from_data("a", {**recorded(shipped), "patches": ["gone.patch"]}, own.parent)


def test_a_hidden_secret_must_be_given_again(load, tmp_path):
    data = recorded(load(RECIPE, "env.HF_TOKEN=****", "build.prepare=[[curl, 'Bearer ****']]"))
    with pytest.raises(BadInput, match=r"--set env\.HF_TOKEN=VALUE --set build\.prepare=VALUE"):
        recipe_from_data("a", data, tmp_path)
    recipe = recipe_from_data("a", data, tmp_path, ["env.HF_TOKEN=secret", "build.prepare=[[echo, '****']]"])
    assert (recipe.env["HF_TOKEN"], recipe.build.prepare) == ("secret", (("echo", "****"),))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "not a recipe"),
        ({"format": 2}, "Upgrade"),
        ({"format": 1, "extends": "_base"}, "not resolved"),
        ({"format": 1, "cuda": [1]}, "mapping"),
        ({"format": 1}, "is not set"),
        (json.loads("[" * 100 + "]" * 100), "levels"),
    ],
)
def test_data_that_is_no_resolved_recipe(data, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        recipe_from_data("a", data, tmp_path)
