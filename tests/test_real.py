"""The real tier: PyTorch 2.6.0, CUDA 12.4 and CUPTI from Debian, in a real container. `pytest -m real`."""

import json
import os
import signal
import subprocess
import sys

import pytest
from mini import reasons, wait_for

from buildkit.container import LABEL, find_engine
from buildkit.workspace import Workspace

pytestmark = pytest.mark.real
QUICK = ["--set", "cuda.architectures=9.0", "--set", "build.optimize=false"]
KINETO_ONLY = ["--set", "build.compile=[cmake, --build, build, --target, kineto]", "--until", "compile"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("real") / "work é"


def start(work, *flags):
    command = [
        sys.executable,
        "-m",
        "buildkit",
        "build",
        "--recipe",
        "debian-cuda12",
        "--container",
        "--json",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, "--workdir", work, *QUICK, *flags], text=True, **pipes)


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
