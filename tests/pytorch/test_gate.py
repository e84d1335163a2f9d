"""The gate, on real logs and on the miniature."""

import shutil
from pathlib import Path

import pytest
from mini import causes, reasons

from buildkit.errors import CuptiLost
from buildkit.pytorch.gate import Gate, cache_problem

LOGS = Path(__file__).parents[1] / "data/logs"


def judge(lines, build):
    (build / "CMakeCache.txt").write_text("USE_CUDA:BOOL=1\nLIBKINETO_NOCUPTI:STRING=OFF\n")
    (build / "build.ninja").write_text("  FLAGS = -O2 -DHAS_CUPTI\n")
    gate = Gate(build / "log")
    for line in lines:
        gate.read(line)
    return gate.close(build)


def test_a_real_healthy_log_passes(tmp_path):
    assert judge((LOGS / "configure-cupti-found.log").read_text().splitlines(), tmp_path) == "-- Found CUPTI"


@pytest.mark.parametrize(
    ("log", "evidence"),
    [
        ("configure-cupti-missed.log", "Could not find CUPTI library"),
        ("configure-stale-cache.log", "Using CPU-only version of Kineto"),
        ("configure-skipped.log", "without saying"),
    ],
)
def test_real_losses_are_stopped(tmp_path, log, evidence):
    with pytest.raises(CuptiLost) as lost:
        judge((LOGS / log).read_text().splitlines(), tmp_path)
    assert evidence in lost.value.findings[0].evidence


@pytest.mark.parametrize(
    "line",
    [
        "CUPTI not found",
        "-- Could not find CUPTI library, skipping Kineto build",
        "-- Could not find CUPTI library",
        "INFO CUPTI unavailable or disabled - not building GPU profilers",
        "-- No GPU backend available - building CPU-only profilers",
        "-- Building CPU-only profilers",
        "-- Configured Kineto (CPU)",
        "  KINETO_BACKEND=cuda but CUPTI was not found.",
        "--   CUDA_cupti_LIBRARY = CUPTI_LIBRARY_PATH-NOTFOUND",
        "--   USE_KINETO            : OFF",
        "--   USE_CUDA              : OFF",
        "  Detected that statically linking against CUPTI causes exceptions to stop",
    ],
)
def test_each_versions_failure_outweighs_a_success_line(tmp_path, line):
    with pytest.raises(CuptiLost) as lost:
        judge(["-- Found CUPTI", line], tmp_path)
    assert line.strip() in lost.value.findings[0].evidence


def test_a_real_cache_shows_its_miss(tmp_path):
    shutil.copy(LOGS / "CMakeCache-cupti-missed.txt", tmp_path / "CMakeCache.txt")
    assert "CUPTI_LIBRARY_PATH-NOTFOUND" in cache_problem(tmp_path).evidence


def test_without_the_handover_nothing_compiles_and_the_next_run_recovers(project):
    result = project.run("--set", "cupti.handover=false", code=5)
    assert "Could not find CUPTI library" in result["findings"][0]["evidence"]
    assert not list(project.build_folder.glob("CMakeFiles/*.dir/*.o"))
    assert project.run()["wheel"]


@pytest.mark.parametrize(
    ("switch", "cause"),
    [
        ("MINI_SILENT", "cupti-not-found-at-configure"),
        ("MINI_NO_DEFINE", "cupti-not-found-at-configure"),
        ("MINI_HIDE_CUDA", "cuda-not-detected"),
    ],
)
def test_silence_and_a_false_success_are_losses(project, switch, cause):
    assert causes(project.run("--set", f"cmake.{switch}=ON", code=5)) == [cause]


def test_a_cache_that_remembers_a_miss_is_cured(project):
    project.run(until="configure")
    cache = project.build_folder / "CMakeCache.txt"
    cache.write_text(cache.read_text().replace("NOCUPTI:STRING=OFF", "NOCUPTI:STRING=ON"))
    result = project.run(until="configure")
    assert "CMakeCache.txt" in reasons(result)["configure"]
    assert "NOCUPTI:STRING=OFF" in cache.read_text()
