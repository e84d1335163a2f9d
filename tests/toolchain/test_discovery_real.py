"""CUPTI as pip and conda really install it. test_real.py has Debian's."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.recipe import load_recipe
from buildkit.toolchain import survey as facts
from buildkit.toolchain.cupti import find_cupti

pytestmark = [pytest.mark.wheels, pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 packages")]
EVERY = ["11.7", "11.8", *(f"12.{minor}" for minor in (0, 1, 2, 3, 4, 5, 6, 8, 9)), "13.0"]


def discover(monkeypatch, cuda, **env):
    monkeypatch.setattr(facts, "ROOTS", tuple(root for root in facts.ROOTS if root.startswith("{")))
    recipe = load_recipe("debian-cuda12", [f"python={sys.executable}", f"cuda.version={cuda}"])
    return find_cupti(recipe, facts.survey_toolchain(recipe, Machine({"PATH": os.devnull, **env})), None)


@pytest.mark.parametrize("cuda", EVERY if os.environ.get("TORCH_BUILDKIT_ALL_WHEELS") else ["11.8", "13.0"])
def test_pip(monkeypatch, tmp_path, cuda):
    site, major = tmp_path / "site-packages", cuda.partition(".")[0]
    wanted = "nvidia-cuda-cupti" + ("" if major == "13" else f"-cu{major}") + f"=={cuda}.*"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wanted], check=True
    )
    cupti = discover(monkeypatch, cuda, PYTHONPATH=str(site))
    assert cupti.soname == f"libcupti.so.{cuda if major == '11' else major}"
    assert cupti.library.startswith(str(site)) and cupti.include.startswith(str(site))
    with pytest.raises(NotReady) as refusal:
        discover(monkeypatch, "11.4", PYTHONPATH=str(site))
    assert f"Rejected {cupti.library}" in refusal.value.findings[0].evidence


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_conda(monkeypatch, tmp_path):
    prefix = tmp_path / "conda"
    create = ["micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
    subprocess.run([*create, "cuda-cupti-dev=12.4"], check=True)
    cupti = discover(monkeypatch, "12.4", CONDA_PREFIX=str(prefix))
    assert (cupti.api, cupti.include) == (22, f"{prefix}/targets/x86_64-linux/include")
