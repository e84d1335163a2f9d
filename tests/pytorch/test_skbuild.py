"""A miniature with the layout of PyTorch 2.14, through the real scikit-build-core; and forks."""

import shutil
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest
from mini import SUPPORT, ask_wheel, causes, commit, git, read_record, reasons, wait_for


@pytest.fixture
def new(project):
    pytest.importorskip("scikit_build_core")
    (project.source / "setup.py").unlink()
    shutil.copytree(SUPPORT / "miniskbuild", project.source, dirs_exist_ok=True)
    project.recipe.update(
        torch="2.14.0", env={"BLAS": "OpenBLAS", "PYTHONPATH": sysconfig.get_path("purelib")}
    )
    return project


def test_it_loses_cupti_at_the_gate_resumes_after_a_kill_and_ends_in_verified_wheels(new):
    lost = new.run("--set", "cupti.handover=false", code=5)
    assert causes(lost) == ["cupti-not-found-at-configure"] and not new.objects()

    assert "gate passed" in new.run(until="configure")["said"] and not new.objects()

    new.hook("compile", f"touch {new.root}/reached; sleep 100")
    running = new.start()
    wait_for((new.root / "reached").exists)
    for process in [psutil.Process(running.pid), *psutil.Process(running.pid).children(recursive=True)]:
        process.kill()
    running.communicate()
    first = new.objects()["first.c.o"]

    new.hook("compile", f"echo once >> {new.root}/compiled")
    shutil.copytree(SUPPORT / "minivision", new.root / "vision")
    vision = {"version": "0.29.0", "source": {"kind": "local", "path": "vision"}}
    new.recipe.update(extras=["torchvision"], projects={"torchvision": vision})
    result = new.run(until="verify")
    assert "done" in reasons(result)["configure"] and new.objects()["first.c.o"] == first
    assert (new.root / "compiled").read_text() == "once\n"  # Packaging has compiled nothing again.
    assert result["results"][0]["verdict"] == "unproven" and not result["results"][0]["findings"]
    assert Path(result["extras"][0]).name.startswith("torchvision-0.29.0+cu124.cupti")
    assert (
        ask_wheel(result, "__version__, core.cupti_version(), core.cblas_dot()") == "2.14.0+cu124.cupti 22 1"
    )


def test_a_branch_gets_the_version_commands_and_patches_of_its_source(new):
    (new.source / "version.txt").write_text("2.17.0a0\n")
    commit(new.source)
    new.patch(42, header="Torch: >=2.17\n\n")
    new.recipe.update(torch="2.6.0", source={"kind": "git", "url": str(new.source), "tag": "v{{ torch }}"})
    result = new.run("--set", f"source.branch={git(new.source, 'branch', '--show-current')}")
    assert ask_wheel(result, "__version__, core.answer()") == "2.17.0a0+cu124.cupti 42"
    assert read_record(result)["recipe"]["torch"] == "2.17.0a0"


@pytest.mark.skipif(sys.version_info < (3, 9), reason="PyTorch 2.6 is refused for this Python first")
def test_a_source_that_rules_out_the_build_is_refused_before_configure(project):
    (project.source / "cmake/public").mkdir(parents=True)
    demand = 'message(FATAL_ERROR "PyTorch requires CUDA 12.9 or above.")'
    commit(project.source, **{"cmake/public/cuda.cmake": demand})
    source = {"kind": "git", "url": str(project.source), "commit": git(project.source, "rev-parse", "HEAD")}
    project.recipe.update(source=source, toolchain={"known_limits": True})
    result = project.run(code=3)
    assert any(">=12.9" in found["evidence"] for found in result["findings"])
    assert not (project.work / "logs/configure.log").exists()
