"""`cuda.architectures: native`, with a stand-in for the driver."""

import pytest

from buildkit.errors import BadInput
from buildkit.host.driver import Driver
from buildkit.recipe import load_cells, load_recipe

HEAD = """\
format: 1
extends: _base
torch: 2.6.0
source: {kind: git, url: torch.git, branch: main}
cuda: {version: 11.8, architectures: native}
env: {SEEN: "{{ cuda.architectures | join(' ') }}"}
"""


@pytest.fixture
def gpus(monkeypatch):
    """The capabilities that the driver reports. Each question uses them up."""
    answers = []
    monkeypatch.setattr("buildkit.recipe.native.this_platform", lambda: ("linux", "x86_64"))
    monkeypatch.setattr(
        "buildkit.host.driver.survey_driver",
        lambda: Driver(13000, 0, tuple(("GPU", capability) for capability in answers.pop().split())),
    )
    return answers


@pytest.mark.parametrize(
    ("found", "changes", "expected", "origin"),
    [
        ("8.6 7.5 8.6", [], "7.5 8.6", "gpu"),
        ("12.0 8.6", [], "8.6 9.0+PTX", "gpu"),
        ("9.0 10.0", [], "9.0+PTX", "gpu"),
        ("9.0 10.0", ["cuda.version=12.8"], "9.0 10.0", "gpu"),
        ("8.6", ["cuda.architectures=7.0;native;8.6"], "7.0 8.6", "gpu"),
        ("", [], "7.5 8.0+PTX", "default"),
        ("", ["cuda.version=10.2"], "7.5+PTX", "default"),
        ("", ["cuda.default_architectures=[7.0, 8.6]"], "7.0 8.6", "default"),
        (None, ["platform.machine=aarch64", "cuda.default_architectures=7.2"], "7.2", "default"),
        (None, ["platform.os=windows"], "7.5 8.0+PTX", "default"),
        (None, ["cuda.architectures=[8.0]"], "8.0", None),
    ],
)
def test_native(load, gpus, found, changes, expected, origin):
    gpus += [] if found is None else [found]
    recipe = load(HEAD, *changes)
    assert (recipe.cuda.architectures, recipe.cuda.native) == (tuple(expected.split()), origin)
    assert recipe.resolved["cuda"]["architectures"] == expected.split()
    assert recipe.env["SEEN"] == expected


@pytest.mark.parametrize("name", ["jetson-agx", "jetson-agx-jp4", "jetson-orin"])
def test_a_jetson_wheel_that_is_built_elsewhere_is_for_its_board(gpus, name):
    native = load_recipe(name, ["cuda.architectures=native"]).cuda
    assert (native.architectures, native.native) == (load_recipe(name).cuda.architectures, "default")


def test_a_matrix_asks_the_driver_once(save, gpus):
    gpus.append("10.0")
    cells = load_cells(save(HEAD), ["matrix.cuda.version=[11.8, 12.8]"])
    assert [cell.recipe.cuda.architectures for cell in cells] == [("9.0+PTX",), ("10.0",)]


@pytest.mark.parametrize(
    ("default", "message"), [("native", "like 7.2"), ("{{ cuda.architectures }}", "depends on itself")]
)
def test_the_default_cannot_be_native(load, gpus, default, message):
    gpus.append("")
    with pytest.raises(BadInput, match=message):
        load(HEAD, f"cuda.default_architectures={default}")
