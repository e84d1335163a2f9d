"""The ten lines that open a dry run."""

import subprocess
import sys

import yaml

from buildkit.host.resources import GB, Resources
from buildkit.pytorch.summary import core_minutes, summarise
from buildkit.recipe import load_recipe


def default(*settings):
    return load_recipe("debian-cuda11", ["cuda.architectures=9.0", *settings])


def test_a_dry_run_opens_with_ten_lines_and_stays_yaml():
    command = [
        sys.executable,
        "-m",
        "buildkit",
        "build",
        "jetson-agx",
        "--dry-run",
        "--workdir",
        "two\nlines",
    ]
    text = subprocess.check_output(command, text=True)
    lines = text.partition("\n\n")[0].splitlines()
    assert len(lines) == 10 and all(line.startswith("# ") for line in lines)
    assert "torch 2.1.2+" in lines[0] and yaml.safe_load(text)["recipe"] == "jetson-agx"


def test_the_features_follow_the_settings():
    def shown(*settings):
        return summarise(default(*settings), "work", None, Resources(2, 16 * GB, 0))

    whole, less = shown(), shown("env.USE_DISTRIBUTED=0", "cuda.architectures=7.5")
    assert whole["with"] == (
        "CUPTI, cuDNN, NCCL, Gloo, flash attention, memory-efficient attention, oneDNN, MAGMA, triton"
    )
    assert (whole["without"], less["without"]) == ("XNNPACK", "NCCL, Gloo, flash attention, XNNPACK")


def test_the_cost_follows_the_settings():
    cheaper = ["env.USE_FLASH_ATTENTION=0", "build.optimize=false", "extras=[]"]
    dearer = ["cuda.architectures=8.0;9.0", "toolchain.cxx=g++-11"]
    costs = [[core_minutes(default(setting)) for setting in settings] for settings in (cheaper, dearer)]
    assert max(costs[0]) < core_minutes(default()) < min(costs[1])
