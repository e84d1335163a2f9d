"""Features that CMake drops, and the job counts of units that need much memory."""

import subprocess
from pathlib import Path

import pytest
from mini import causes

from buildkit.engine.pools import plan_pools
from buildkit.errors import CuptiLost
from buildkit.host.resources import GB, Resources
from buildkit.pytorch.features import FeatureGate
from buildkit.recipe import load_recipe

REAL_LOG = (Path(__file__).parents[1] / "data/logs/configure-cupti-found.log").read_text().splitlines()


def judge(build, settings, lines=REAL_LOG, cache=""):
    (build / "CMakeCache.txt").write_text(cache)
    gate = FeatureGate(load_recipe("debian-cuda12", settings), build / "log")
    for line in lines:
        gate.read(line)
    try:
        gate.close(build)
    except CuptiLost as lost:
        return [(found.evidence, found.fix) for found in lost.findings]
    return []


def test_a_real_log_has_what_its_recipe_asks_for(tmp_path):
    assert judge(tmp_path, [], cache="USE_PRECOMPILED_HEADERS:BOOL=0\n") == []  # As with sccache.


@pytest.mark.parametrize(
    ("setting", "switch", "undo"),
    [
        ("env.USE_NCCL=1", "USE_NCCL", "env.USE_NCCL=0"),
        ("cmake.USE_XNNPACK=yes", "USE_XNNPACK", "cmake.USE_XNNPACK=0"),
        ("env.BLAS=MKL", "USE_MKL", "env.BLAS=Eigen"),
    ],
)
def test_a_switch_that_the_summary_shows_off_is_lost(tmp_path, setting, switch, undo):
    [(evidence, fix)] = judge(tmp_path, [setting])
    assert f"asks for {switch}," in evidence and f"--set {undo}" in fix


def test_every_loss_is_named_with_cmakes_own_reason(tmp_path):
    lines = ["-- MAGMA not found. Compiling without MAGMA support", "--   USE_LAPACK            : 0"]
    magma, lapack = judge(tmp_path, ["env.USE_MAGMA=1"], lines, "USE_MAGMA:BOOL=OFF\nUSE_OTHER:BOOL=OFF\n")
    assert magma[0].endswith("It said: MAGMA not found. Compiling without MAGMA support")
    assert "env.BLAS=Eigen" in lapack[1]


def test_a_lost_feature_stops_the_build_until_it_is_given_up(project):
    with (project.source / "CMakeLists.txt").open("a") as file:
        file.write('message(WARNING "Not compiling with MPI.")\nset(USE_MPI OFF CACHE BOOL "" FORCE)\n')
    for _ in range(2):
        assert causes(project.run("--set", "env.USE_MPI=1", code=5)) == ["feature-lost"]
    assert not project.objects()
    project.run("--set", "env.USE_MPI=0", until="configure")


FLASH, CUDA, LIGHT = "cuda/flash_attn/kernels/a.cu.o", "cuda/my file.cu.o", "c10/b.cpp.o"


@pytest.fixture
def build(tmp_path):
    edges = "".join(f"build {name.replace(' ', '$ ')}: make\n" for name in (FLASH, CUDA, LIGHT))
    (tmp_path / "build").mkdir()
    (tmp_path / "build/build.ninja").write_text(f"rule make\n  command = touch $out\n{edges}")
    return tmp_path / "build"


@pytest.mark.parametrize(
    ("cores", "gb", "runs"),
    [
        (2, 24, [(2, ())]),
        (2, 7.5, [(1, (FLASH,)), (2, ())]),
        (6, 7.5, [(1, (FLASH,)), (3, (FLASH, CUDA)), (6, ())]),
        (4, 1, [(1, ())]),
    ],
)
def test_large_units_get_fewer_jobs_and_light_ones_every_core(build, cores, gb, runs):
    pools = plan_pools(build, Resources(cores, int(gb * GB), 0), 2.5)
    assert [(pool.jobs, pool.units) for pool in pools] == runs


def test_a_pool_compiles_its_own_units_only(build):
    pool = plan_pools(build, Resources(6, 8 * GB, 0), 2.5)[1]
    *_, target, _, flag, file = pool.command(build)
    subprocess.run(
        [Path(pytest.importorskip("ninja").BIN_DIR, "ninja"), flag, file, target], cwd=build, check=True
    )
    assert {path.relative_to(build).as_posix() for path in build.rglob("*.o")} == {FLASH, CUDA}
