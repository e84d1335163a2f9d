"""The version tables."""

import pytest

from buildkit.recipe import limits, load_recipe
from buildkit.recipe.demands import of_release
from buildkit.recipe.lineup import Lineup


@pytest.mark.parametrize(
    ("torch", "cuda", "reason"),
    [
        ("1.7.1", "10.2", "has no Kineto"),
        ("1.9.0", "10.2", None),
        ("1.9.1", "11.4", "needs CUDA <11.4"),
        ("2.1.2", "11.7", "!=11.7"),
        ("1.10.2", "11.5", "needs CUDA <11.5"),
        ("2.4.1", "11.4", None),
        ("2.2.0", "12.4", "needs CUDA <12.4"),
        ("2.4.0", "12.6", None),
        ("2.9.0a0", "11.8", "needs CUDA >=12"),
        ("2.6.0", "11.5", None),
        ("2.16.0", "12.4", "needs CUDA >=12.6"),
    ],
)
def test_pytorch_against_cuda(torch, cuda, reason):
    faults = Lineup(torch, of_release(torch), "linux", {"CUDA": cuda}).faults()
    assert [reason in evidence for evidence in faults.values()] == ([True] if reason else [])


def test_a_row_holds_up_to_the_next():
    ranges = [limits.capability_range(cuda) for cuda in ("9.2", "11.7", "11.8")]
    assert ranges == [None, ("3.5", "8.7"), ("3.5", "9.0")]
    assert [limits.newest_host_compiler(cuda) for cuda in ("9.2", "10.2", "11.8", "12.5")] == [
        None,
        8,
        11,
        13,
    ]
    assert [limits.cupti_api_versions(cuda) for cuda in ("11.7", "12.9")] == [(), (27, 28)]


@pytest.mark.parametrize("name", ["debian-arm64-cuda11", "jetson-agx", "jetson-agx-jp4", "jetson-orin"])
def test_no_arm_recipe_lets_an_old_gcc_read_a_precompiled_header(name):
    assert load_recipe(name).env.get("USE_PRECOMPILED_HEADERS", "0") == "0"
