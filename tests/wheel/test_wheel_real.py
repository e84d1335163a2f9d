"""Real wheels from pip's index, read by range requests. TORCH_BUILDKIT_ALL_WHEELS=1 takes all twenty."""

import csv
import os
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from buildkit.errors import BadInput
from buildkit.verify import verify
from buildkit.wheel.index import Index

pytestmark = pytest.mark.wheels

with (Path(__file__).parents[1] / "data" / "wheels.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
#: Static CUPTI, shared CUPTI on Arm, PE and Mach-O.
FEW = {
    ("1.9.0", "manylinux1_x86_64"),
    ("2.11.0", "manylinux_2_28_aarch64"),
    ("1.8.1", "win_amd64"),
    ("2.6.0", "macosx_11_0_arm64"),
}
#: The architectures agree with each wheel's own CUDAConfig.h.
CONTENTS = {
    ("1.9.0", "manylinux1_x86_64"): [
        "3.7 5.0 6.0 7.0",
        "pre-cxx11",
        "cudnn, nccl, magma, gloo, mkldnn, mkl, xnnpack",
        "flash_attention, mem_eff_attention",
    ],
    ("2.11.0", "manylinux_2_28_aarch64"): [
        "8.0 9.0 10.0 11.0 12.0",
        "cxx11",
        "cudnn, nccl, flash_attention, mem_eff_attention, gloo, mkldnn, xnnpack",
        "magma, mkl",
    ],
}
if not os.environ.get("TORCH_BUILDKIT_ALL_WHEELS"):
    ROWS = [row for row in ROWS if (row["version"], row["platform"]) in FEW]
INDEX = Index()


@pytest.mark.parametrize("row", ROWS, ids=[row["filename"] for row in ROWS])
def test_true_row(row):
    try:
        url = INDEX.find(
            SpecifierSet("==" + row["version"]), row["platform"], row["python"], any_python=False
        )
    except BadInput:
        if "+" not in row["version"]:
            raise
        pytest.skip("only PyTorch's own index carries local versions")
    (result,) = verify([url], static=True)
    assert result.target == row["filename"]
    assert {
        "cuda": result.cuda or "none",
        "kineto": "yes" if result.kineto else "no",
        "cupti": result.cupti,
        "cupti_library": result.cupti_library or "none",
        "provided_by": result.provided_by,
    }.items() <= row.items()
    if held := CONTENTS.get((row["version"], row["platform"])):
        assert [text for _, text in result.contents_rows()] == held
    assert result.verdict == ("broken" if row["cupti"] == "none" else "unproven")
