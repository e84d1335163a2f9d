"""A matrix gives cells that can be told apart, and that are the same when they are built alone."""

import re

import pytest
import yaml

from buildkit.errors import BadInput
from buildkit.recipe import Cell, load_cells, load_recipe

HEAD = """\
format: 1
extends: jetson-agx
torch: 2.1.2
local_version: "cu{{ cuda.version | replace('.', '') }}"
"""
FLEET = HEAD + "matrix: {cuda.architectures: [7.2, 8.7], torch: [2.0.1, 2.1.2]}\n"


def summary(cells):
    return {cell.name: cell.recipe.wheel_version for cell in cells}


def test_cells_are_the_product_of_the_axes(save):
    cells = load_cells(save(FLEET))
    assert summary(cells) == {
        "7.2-2.0.1": "2.0.1+cu114.sm72",
        "7.2-2.1.2": "2.1.2+cu114.sm72",
        "8.7-2.0.1": "2.0.1+cu114.sm87",
        "8.7-2.1.2": "2.1.2+cu114.sm87",
    }
    assert cells[2].settings == ("cuda.architectures=8.7", "torch=2.0.1")
    assert cells[2].recipe.source == load_recipe("jetson-agx", ["torch=2.0.1"]).source
    assert "matrix" not in cells[2].recipe.resolved


def test_matrix_two_sets(save):
    path = save(HEAD + "matrix: {cuda.architectures: [6.2, 7.2, 8.7]}")
    cells = load_cells(path, [f"cuda.architectures={one}" for one in ("8.7", "6.2", "8.7")])
    assert [cell.name for cell in cells] == ["6.2", "8.7"]


def test_matrix_same_wheel_name(save):
    path = save(HEAD + "extras: [torchvision]\nmatrix: {torch: [2.1.1, 2.1.2]}")
    assert [cell.recipe.local_version for cell in load_cells(path)] == ["cu114", "cu114"]
    one = ["projects.torchvision.version=0.16.2", f"projects.torchvision.source.sha256={'a' * 64}"]
    assert [cell.recipe.local_version for cell in load_cells(path, one)] == [
        "cu114.torch211",
        "cu114.torch212",
    ]


def test_no_matrix_is_one_cell_with_no_name(save):
    assert load_cells("jetson-agx") == [Cell("", (), load_recipe("jetson-agx"))]
    assert summary(load_cells(save(FLEET), ["matrix="])) == {"": "2.1.2+cu114"}


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        (["torch=2.1.2"], ["7.2-2.1.2", "8.7-2.1.2"]),
        (["cuda.architectures=[8.7]", "torch=2.1.2", "torch=2.0.1"], ["8.7-2.0.1", "8.7-2.1.2"]),
        (["cuda.architectures=7.2;8.7+PTX", "torch=2.1.0"], ["7.2_8.7_ptx-2.1.0"]),
        (["matrix.torch="], ["7.2", "8.7"]),
        (["matrix.cuda.architectures=[5.3]", "matrix.torch+=2.1.0"], ["5.3-2.0.1", "5.3-2.1.2", "5.3-2.1.0"]),
    ],
)
def test_settings_fix_and_change_axes(save, changes, names):
    assert [cell.name for cell in load_cells(save(FLEET), changes)] == names


@pytest.mark.parametrize(
    ("matrix", "locals_"),
    [
        ({"cuda.version": ["11.4", "11.8"]}, ["cu114", "cu118"]),
        ({"python": ["python3.8", "/opt/bin/python3.10"]}, ["cu114", "cu114"]),
        ({"python": ["python3.8", "python3"]}, ["cu114.pythonpython38", "cu114.pythonpython3"]),
        ({"build.optimize": ["true", "false"]}, ["cu114", "cu114.unoptimized"]),
        ({"env.USE_CUDNN": ["0", None]}, ["cu114.usecudnn0", "cu114.usecudnnnone"]),
        ({"cuda.architectures": [["7.2", "8.7"]]}, ["cu114.sm7287"]),
    ],
)
def test_local_version_gets_what_the_file_name_lacks(save, matrix, locals_):
    cells = load_cells(save(HEAD + yaml.safe_dump({"matrix": matrix})))
    assert [cell.recipe.wheel_version for cell in cells] == [f"2.1.2+{local}" for local in locals_]


@pytest.mark.parametrize(
    "matrix",
    [
        {"env.A": ["a-b", "a_b", "A.B", "ab", "../..", "é", "", "none", "x" * 99 + "1", "x" * 99 + "2"]},
        {"env.A": ["1", "1-2", "1.2"], "env.B": ["2-3", "3", "2.3"]},
        {"local_version": ["a.1", "A.01"]},
        {"build.optimize": ["true", "yes"]},
        {"local_version": ["{{ vars.a }}{{ vars.b }}"], "vars.a": ["1", "11"], "vars.b": ["1", "11"]},
        {"source.branch": ["main", "fix/1"], "build.compile": [["make"], ["make", "a b"]]},
        {"build.requirements+": ["numpy<2", "numpy>2", ""]},
    ],
)
def test_any_values_give_safe_and_different_names_and_the_same_cell_alone(save, matrix):
    path = save(HEAD + yaml.safe_dump({"matrix": matrix}))
    cells = load_cells(path)
    assert len(set(summary(cells).values())) == len(cells) > 1
    for cell in cells:
        assert re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,49}", cell.name)
        assert load_cells(path, cell.settings) == [cell]
        assert load_recipe(path, cell.settings) == cell.recipe


def test_a_recipe_with_open_axes_is_its_first_cell(save, load):
    recipe = load(FLEET)
    assert recipe.wheel_version == "2.0.1+cu114.sm72"
    assert recipe.resolved["matrix"] == {"cuda.architectures": ["7.2", "8.7"], "torch": ["2.0.1", "2.1.2"]}
    assert load(yaml.safe_dump(dict(recipe.resolved))).wheel_version == recipe.wheel_version


def test_a_path_in_an_axis_starts_at_its_file(save):
    patches = [save("", name) for name in ("a.patch", "b.patch")]
    path = save(HEAD + "matrix: {patches+: [a.patch, b.patch]}\n")
    assert [cell.recipe.patches[-1] for cell in load_cells(path)] == patches
    assert load_recipe(path, ["patches+=b.patch"]).patches[-1] == patches[1]


def test_a_faulty_cell_is_named_and_does_not_stop_a_run_of_another(save):
    path = save(HEAD + "matrix: {torch: [2.1.2, 2.99.0]}\n")
    with pytest.raises(BadInput, match=r"In the cell 2\.99\.0: .*mine.yaml:5: torch has no pin"):
        load_cells(path)
    assert summary(load_cells(path, ["torch=2.1.2"])) == {"2.1.2": "2.1.2+cu114"}


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("[torch]", "matrix must be a mapping"),
        ("{torch: 2.1.2}", "mine.yaml:5: matrix.torch must be a list"),
        ("{torch: []}", "must be a list of 1 to 64"),
        ("{cuda: {architectures: [7.2]}}", "such as cuda.architectures"),
        ("{cuda.arch: [7.2]}", "mine.yaml:5: .*Did you mean 'architectures'"),
        ("{cuda.architectures: [7.2, [7.2]]}", "a value twice"),
        ("{torch: [[2.1.2]]}", "single value"),
        ("{extends: [a]}", "cannot change `extends`"),
        ("{matrix.torch: [[a]]}", "one key of the recipe"),
        ("{env: [{A: 1}]}", "one key of the recipe"),
        (str({f"env.A{n}": [0, 1] for n in range(7)}), "128 cells"),
    ],
)
def test_a_bad_matrix(load, matrix, message):
    with pytest.raises(BadInput, match=message):
        load(f"{HEAD}matrix: {matrix}\n")
