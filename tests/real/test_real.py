"""The real tier: PyTorch 2.6.0, CUDA 12.4 and CUPTI from Debian, in a real container. `pytest -m real`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from cluster import Cluster
from mini import reasons, wait_for

from buildkit.machine.engine import LABEL, find_engine
from buildkit.recipe import load_recipe
from buildkit.recipe.model import REQUIRED_ON
from buildkit.source.patches import apply_patch, select_patches
from buildkit.system.files import cache_home
from buildkit.workdir.workspace import Workspace

pytestmark = pytest.mark.real
UPSTREAM_SHA256 = "099a9601bc40d67656e75735c44abedb0fbe92d08817852ab7472eebb7e6ddff"  # Debian's .orig.tar.xz
QUICK = ["--set", "cuda.architectures=9.0", "--set", "build.optimize=false"]
KINETO_ONLY = ["--set", "build.compile=[cmake, --build, build, --target, kineto]", "--until", "compile"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("real") / "work é"


def start(work, *flags, command="build"):
    argv = [sys.executable, "-m", "buildkit", command, "--recipe", "debian-cuda12", "--container", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*argv, "--workdir", work, *QUICK, *flags], text=True, **pipes)


def finish(process, code=0):
    printed, said = process.communicate()
    assert process.returncode == code, said
    return {**json.loads(printed), "said": said}


def containers(work):
    return (
        find_engine().run("ps", "--quiet", "--filter", f"label={LABEL}={Workspace(work).id}").output.split()
    )


def test_the_gate_stops_real_pytorch_and_the_next_run_compiles_kineto_with_cupti(work):
    build = work / "src/build"
    lost = finish(start(work, "--set", "cupti.handover=false"), code=5)
    assert lost["findings"][0]["evidence"] == "-- Could not find CUPTI library, using CPU-only Kineto build"
    assert not [path for path in build.rglob("*.o") if path.relative_to(build).parts[0] != "CMakeFiles"]
    assert not containers(work)

    recovered = finish(start(work, *KINETO_ONLY))
    assert "gate passed: -- Found CUPTI" in recovered["said"]
    assert reasons(recovered)["fetch"] == "done already"
    library = build / "lib/libkineto.a"
    symbols = subprocess.check_output(
        ["nm", "--undefined-only", library], text=True, stderr=subprocess.DEVNULL
    )
    assert "cuptiActivityRegisterCallbacks" in symbols.split()
    assert library.stat().st_uid == os.getuid()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_a_stopped_build(work, how):
    finish(start(work, "--until", "patch"))
    held = work / "src/held"
    held.unlink(missing_ok=True)
    process = start(work, "--set", "build.prepare=[[sh, -c, touch held; sleep 600]]")
    wait_for(held.exists)
    process.send_signal(how)
    process.communicate()
    if how == signal.SIGKILL:
        assert containers(work)
        assert "of an earlier run" in finish(start(work, "--until", "check"))["said"]
    assert not containers(work)


def test_the_windows_patch_lets_real_cmake_logic_find_cupti(work, tmp_path):
    """Kineto's part of upstream 2.6.0's Dependencies.cmake, run with MSVC set."""
    finish(start(work, "--until", "fetch"))
    upstream = cache_home() / "downloads" / UPSTREAM_SHA256
    files = ["*/cmake/Dependencies.cmake", "*/caffe2/CMakeLists.txt"]
    subprocess.run(
        ["tar", "-xf", upstream, "--strip-components=1", "--wildcards", *files], cwd=tmp_path, check=True
    )
    for name in ("cuda/extras/CUPTI/lib64/cupti.lib", "cuda/extras/CUPTI/include/cupti.h"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()

    def configure(name):
        text = (tmp_path / "cmake/Dependencies.cmake").read_text()
        kineto = text[text.index("# ---[ Kineto") : text.index("# Include google/FlatBuffers")]
        (tmp_path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.18)\nproject(Torch NONE)\nadd_library(kineto INTERFACE)\n"
            'set(MSVC ON)\nset(CMAKE_FIND_LIBRARY_PREFIXES "")\n'
            f"set(CMAKE_FIND_LIBRARY_SUFFIXES .lib)\n{kineto}"
        )
        settings = [*(f"-D{flag}=1" for flag in REQUIRED_ON), f"-DCUDA_TOOLKIT_ROOT_DIR={tmp_path}/cuda"]
        cmake = [sys.executable, "-m", "cmake", "-S.", f"-B{name}", *settings]
        return subprocess.check_output(cmake, cwd=tmp_path, text=True).splitlines()

    before = configure("before")
    assert "-- Configured Kineto (CPU)" in before and "-- Found CUPTI" not in before
    for patch in select_patches(load_recipe("windows-cuda11")):
        apply_patch(patch, tmp_path, tmp_path)
    assert {"-- Found CUPTI", "-- Configured Kineto"} <= set(configure("after"))


@pytest.mark.skipif(
    os.getuid() != 0 or not shutil.which("bwrap"), reason="a worker needs root and bubblewrap"
)
def test_real_units_compile_on_a_worker_and_survive_its_death(work, tmp_path, monkeypatch):
    """Two small Kineto units, and two small CUDA units."""
    folder = "debian/kineto/libkineto/CMakeFiles/kineto_api.dir/src"
    cuda = "caffe2/CMakeFiles/torch_cuda.dir/__/aten/src/ATen"
    first = [f"{folder}/ThreadUtil.cpp.o", f"{cuda}/cuda/Sleep.cu.o"]
    second = [f"{folder}/libkineto_api.cpp.o", f"{cuda}/cuda/detail/IndexUtils.cu.o"]
    monkeypatch.setenv("SCCACHE_RECACHE", "1")

    def compile_units(units):
        flags = ["--set", f"build.sccache={cluster.settings}", "--until", "compile"]
        return start(work, *flags, "--set", f"build.compile=[ninja, -C, build, {', '.join(units)}]")

    with Cluster(tmp_path) as cluster:
        cluster.start_scheduler()
        worker = cluster.start_worker()
        said = finish(compile_units(first))["said"]
        assert re.search(r"cluster: 1 workers.*; [2-9] on workers, and 0 fell back", said, re.DOTALL), said

        process = compile_units(second)
        wait_for(lambda: process.poll() is not None or psutil.Process(worker.pid).children())
        worker.kill()
        said = finish(process)["said"]
        assert re.search(r"and [1-9]\d* fell back", said), said
    assert all((work / "src/build" / unit).stat().st_size for unit in first + second)
