"""The build's environment, for toolchains that this machine does not have."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mini import SUPPORT

from buildkit.machine.folders import Folders
from buildkit.pytorch.plan import make_plan
from buildkit.recipe import load_recipe
from buildkit.toolchain.cupti import Cupti
from buildkit.toolchain.resolve import Toolchain
from buildkit.toolchain.survey import Program, Python


def plan_for(name, *settings, ccache="4.7.5", cicc="one"):
    toolchain = Toolchain(
        python=Python("/usr/bin/python3", "3.8.10", headers=True, venv=True),
        cuda_home="/cuda",
        nvcc=Program("/my cuda/nvcc", sha256=cicc),
        cupti=Cupti("/include", "/libcupti.so", "/libcupti.so", "libcupti.so.11.4", 14),
        programs={"ccache": Program("/usr/bin/ccache", f"ccache version {ccache}")},
        search_path="/usr/bin",
        compilers={"CUDA host": Program("/usr/bin/g++")},
    )
    return make_plan(load_recipe(name, settings), toolchain, Folders(Path("/work")), str)


@pytest.mark.parametrize("settings", [(), ("env.CUDAHOSTCXX=g++",)])
def test_nvccs_host_compiler_is_named_in_full(settings):
    assert plan_for("jetson-agx", *settings).env["CUDAHOSTCXX"] == "/usr/bin/g++"


@pytest.mark.parametrize(("version", "depend"), [("3.7.7", None), ("4.5.1", None), ("4.7", "1")])
def test_depend_mode_is_for_a_ccache_that_then_still_hits_on_cuda(version, depend):
    assert plan_for("jetson-agx", ccache=version).env.get("CCACHE_DEPEND") == depend


def test_a_pytorch_that_runs_nvcc_itself_gets_it_through_ccache():
    old = plan_for("jetson-agx-jp4")
    script = old.launchers[Path(old.env["CUDA_NVCC_EXECUTABLE"])]
    assert script.endswith("exec /usr/bin/ccache '/my cuda/nvcc' \"$@\"\n")
    assert "CUDA_NVCC_EXECUTABLE" not in plan_for("jetson-agx").env


def test_the_cache_knows_a_compiler_by_all_of_its_parts():
    one, other = (plan_for("jetson-agx", cicc=cicc).env["CCACHE_COMPILERCHECK"] for cicc in ("one", "other"))
    assert one != other


def build_with_handover(folder, *settings):
    for words in (
        ["-B", "build", f"-DCMAKE_PROJECT_INCLUDE={folder}/handover.cmake", *settings],
        ["--build", "build"],
    ):
        subprocess.run([sys.executable, "-m", "cmake", *words], cwd=folder, check=True)


def test_an_unoptimised_build_accepts_a_function_that_ends_in_a_failed_check(tmp_path):
    (tmp_path / "handover.cmake").write_text(plan_for("jetson-agx", "build.optimize=false").handover)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(one CXX)\n"
        "add_compile_options(-O2 -Werror=return-type)\nadd_library(one OBJECT one.cpp)\n"
    )
    (tmp_path / "one.cpp").write_text(
        "[[noreturn]] void fail();\nstruct Lock { ~Lock(); };\n"
        "int one(int a) { Lock l; if (a) return 1; else if (__builtin_expect(bool(!false), 0)) fail(); }\n"
    )
    build_with_handover(tmp_path)
    assert list(tmp_path.rglob("one.cpp.o"))


@pytest.mark.parametrize(("blas", "cblas"), [("OpenBLAS", 1), ("MKL", 0)])
def test_openblas_gives_complex_dot_products_through_cblas_and_no_other_unit_changes(tmp_path, blas, cblas):
    unit = "aten/src/ATen/native/BlasKernel.cpp"
    expects = "#include <ATen/Config.h>\nstatic_assert(AT_BLAS_USE_CBLAS_DOT() == {});\n".format
    files = {
        "handover.cmake": plan_for("jetson-agx").handover,
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(one CXX)\n"
        "add_subdirectory(caffe2)\n",
        "caffe2/CMakeLists.txt": f"include_directories(../aten/src)\nadd_library(one other.cpp ../{unit})\n"
        "target_precompile_headers(one PRIVATE <ATen/Config.h>)\n",
        "caffe2/other.cpp": expects(0),
        "aten/src/ATen/Config.h": "#pragma once\n#define AT_BLAS_USE_CBLAS_DOT() 0\n",
        unit: expects(cblas),
    }
    root = tmp_path / "my source"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    build_with_handover(root, f"-DBLAS={blas}")
    assert list(root.rglob("BlasKernel.cpp.o"))


@pytest.mark.parametrize("early", [True, False])
def test_from_2_12_the_hand_over_is_read_before_pytorch_reads_its_environment(tmp_path, early):
    """The miniature has that order. Without the toolchain file, only its submodule gets the hand-over."""
    (tmp_path / "own.cmake").write_text("set(OWN ON CACHE BOOL own)")
    plan = plan_for("jetson-orin", "torch=2.12.0", f"env.CMAKE_TOOLCHAIN_FILE={tmp_path}/own.cmake")
    assert plan.env["CMAKE_TOOLCHAIN_FILE"] == plan.env["CMAKE_PROJECT_INCLUDE"]
    assert "CMAKE_TOOLCHAIN_FILE" not in plan_for("jetson-orin", "torch=2.11.0").env
    for layer in ("minitorch", "miniskbuild"):
        shutil.copytree(SUPPORT / layer, tmp_path / "src", dirs_exist_ok=True)
    (tmp_path / "handover.cmake").write_text(plan.handover)
    env = {
        "PATH": os.environ["PATH"],
        **{name: plan.env[name] for name in ("BLAS", "BUILDKIT_TOOLCHAIN_FILE")},
    }
    for name in ("CMAKE_PROJECT_INCLUDE", *["CMAKE_TOOLCHAIN_FILE"] * early):
        env[name] = str(tmp_path / "handover.cmake")
    done = subprocess.run(
        [sys.executable, "-m", "cmake", "-GNinja", "-Ssrc", "-Bbuild"], cwd=tmp_path, env=env
    )
    assert (done.returncode == 0) == early
    if early:
        commands = (tmp_path / "build/build.ninja").read_text()
        assert "cblas_dot.h" in commands and "ggc-min-heapsize" in commands
        assert "OWN:BOOL=ON" in (tmp_path / "build/CMakeCache.txt").read_text()
