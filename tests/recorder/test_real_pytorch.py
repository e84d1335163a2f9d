"""The companion inside real PyTorch, against a fake CUPTI. It needs micromamba, Wine, qemu and node.

Name a folder in RETROFIT_TEST_SUBJECTS to keep the builds for another run.
"""

import json
import os
import shutil
import sys
import zipfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from fake_cupti import READABLE
from subjects import Subject, run

from buildkit.diagnosis.trace import read_trace
from buildkit.events import SILENT
from buildkit.recorder import release_of
from buildkit.retrofit import retrofit
from buildkit.retrofit.native import ZIG
from buildkit.retrofit.packages import fetch_package
from buildkit.retrofit.platforms import platform_named

pytestmark = pytest.mark.wheels
HERE = Path(__file__).parent
SUPPORT = HERE.parent / "support"
#: The profiler's classes changed in 1.9, 1.10, 1.12, 2.1, 2.4, 2.5 and 2.12. Those of 1.13 to 2.4 have no
#: Kineto, and nor has 1.8.1 for Windows.
SUBJECTS = [
    Subject("1.8.0", "3.6", build="cpu_*"),
    Subject("1.10.2", "3.9", build="cpu_*"),
    Subject("1.13.1", "3.9", build="cpu_*"),
    Subject("2.1.2", "3.9"),
    Subject("2.4.0", "3.11", build="cpu_generic*_1"),
    Subject("2.10.0", "3.11"),
    Subject("2.12.1", "3.11", build="cpu_*"),
    Subject("1.9.0", "3.9", "linux_aarch64"),
    *(Subject(version, "3.9", "win_amd64") for version in ("1.8.1", "1.9.0", "2.6.0")),
]
#: Holistic Trace Analysis asks for JupyterLab too, so the readers and their needs are named apart.
READERS = ("torch-tb-profiler==0.4.3", "HolisticTraceAnalysis==0.5.0", "viztracer==1.1.1")
READERS_NEED = ("pandas<3", "networkx", "plotly", "psutil", "pydot", "pyyaml", "tensorboard", "setuptools<80")
FLAGS = ("-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-O2")
STEP = [
    ["Scale", "Memcpy HtoD (Pageable -> Device)"],
    ["Scale", READABLE],
    ["ScaleBackward", "Memset (Device)"],
    ["ScaleBackward", "triton_backward"],
]


def read_json(path):
    """Demanglers differ in whether they part two `>`, and Kineto garbles some names of functions."""
    return json.loads(path.read_text("utf-8", "replace").replace("> >", ">>"), strict=False)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return Path(os.environ.get("RETROFIT_TEST_SUBJECTS") or tmp_path_factory.mktemp("subjects"))


def make_companion(root, tag):
    """Make a companion that carries the fake CUPTI. Returns it, and the fake driver."""
    platform, folder = platform_named(tag), root / tag
    driver = folder / ("nvcuda.dll" if platform.is_windows else "libcuda.so.1")
    folder.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_BUILDKIT_CACHE", str(root / "cache"))
        patch.setenv("ZIG_GLOBAL_CACHE_DIR", str(folder))
        zig = fetch_package(ZIG, SILENT) / "ziglang/zig"
        flags = FLAGS if platform.is_windows else (*FLAGS, f"-Wl,-soname,{driver.name}")
        run(zig, "cc", "-target", platform.zig_target, *flags, SUPPORT / "fake_cupti.c", "-o", driver)
        return retrofit(platform=tag, cupti=driver, out=folder).wheel, driver


@pytest.fixture(scope="module")
def companions():
    return {}


@pytest.fixture(scope="module", params=SUBJECTS, ids=str)
def ran(request, root, companions, tmp_path_factory):
    subject, folder = request.param, tmp_path_factory.mktemp("traces")
    subject.install(root)
    if subject.platform not in companions:
        companions[subject.platform] = make_companion(root, subject.platform)
    wheel, driver = companions[subject.platform]
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(subject.site(root))
    # Under Wine and emulation a worker takes as long to start as all the rest takes.
    workers = ["--workers"] if subject.platform == "linux_x86_64" else []
    words = [HERE / "inside.py", folder, driver, *workers]
    done = subject.run_python(root, *words, PYTHONPATH=SUPPORT, TORCH_CUPTI_RETROFIT="force")
    yield SimpleNamespace(folder=folder, said=done.stderr, **read_json(folder / "seen.json"))
    if "RETROFIT_TEST_SUBJECTS" not in os.environ:
        shutil.rmtree(root / str(subject))


def test_kernels_are_under_their_operators(ran):
    graph = [["Replay", "first_of_graph"], ["Replay", "second_of_graph"]]
    assert ran.whole["kernels"] == [["Elsewhere", "elsewhere"], *graph, *STEP]
    assert ran.autograd == ran.default == STEP
    assert ran.whole["shapes"] == [[3, 5]]
    assert "torch_cupti_retrofit:" not in ran.said


def test_calls_are_children_of_their_operators(ran):
    assert Counter(map(tuple, ran.whole["calls"])) == {
        ("cudaMemcpyAsync", "Scale"): 1,
        ("cudaLaunchKernel", "Scale"): 1,
        ("cudaMemsetAsync", "ScaleBackward"): 1,
        ("cuLaunchKernel", "ScaleBackward"): 1,
        ("cudaGraphLaunch", "Replay"): 1,
        ("cudaLaunchKernel", "Elsewhere"): 1,
        ("cudaLaunchKernel", None): 1,
    }


def test_the_table_has_gpu_times(ran):
    expected = {"Scale": 200, "ScaleBackward": 200, "Replay": 200, "stranger": 100, READABLE: 100}
    assert {name: ran.whole["gpu_us"][name] for name in expected} == pytest.approx(expected, rel=0.02)
    assert "Waiting" not in ran.whole["gpu_us"]
    assert "Self CUDA" in ran.whole["table"] and "triton_backward" in ran.whole["table"]


def test_the_trace_is_whole(ran):
    linked = {kernel.name: kernel.operator for kernel in read_trace(ran.folder / "whole.json").kernels}
    assert (linked["triton_backward"], linked["elsewhere"]) == ("ScaleBackward", "Elsewhere")
    assert linked["stranger"] is None
    trace = read_json(ran.folder / "whole.json")
    events = trace["traceEvents"]
    named = {event["name"]: event for event in events}
    assert [device["name"] for device in trace["deviceProperties"]] == ["GPU", "GPU"]
    assert trace.get("note") == ("some words" if release_of(ran.version) > (1, 8) else None)
    assert (named[READABLE]["args"]["grid"], named[READABLE]["args"]["shared memory"]) == ([16, 2, 1], 1024)
    kernel, call, operator = (named[name] for name in ("triton_backward", "cuLaunchKernel", "ScaleBackward"))
    assert (kernel["pid"], kernel["tid"]) == (1, 13)
    assert (call["pid"], call["tid"]) == (operator["pid"], operator["tid"])
    assert operator["ts"] <= call["ts"] <= operator["ts"] + operator["dur"]
    arrow = [
        each for each in events if each.get("cat") == "ac2g" and each["id"] == call["args"]["correlation"]
    ]
    assert [(end["ph"], end["ts"]) for end in arrow] == [("s", call["ts"]), ("f", kernel["ts"])]
    assert named["aten::sum"]["args"]["Input Dims"][0] == [3, 5]
    assert any("inside.py" in event["name"] + event.get("args", {}).get("Call stack", "") for event in events)


def test_a_schedule_gives_a_trace_for_each_cycle(ran):
    assert ran.cycles == ([2, 4] if release_of(ran.version) == (2, 4) else [2, 2])  # 2.4 adds them up.
    assert [len(read_trace(path).kernels) for path in (ran.folder / "log").iterdir()] == [4, 4]


@pytest.fixture(scope="module")
def readers(root):
    python = root / "readers/bin/python"
    if not python.exists():
        run(sys.executable, "-m", "venv", "--without-pip", root / "readers")
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *READERS_NEED)
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *READERS)
    return python


def test_other_tools_find_the_kernels(ran, readers):
    [trace] = (ran.folder / "log").glob("cycle1*")
    [found] = json.loads(run(readers, HERE / "readers.py", trace).stdout.splitlines()[-1])
    assert found == {"tensorboard": 4, "holistic_trace_analysis": 4, "perfetto": 4}


def test_each_activity_works_alone(ran):
    assert "triton_backward" in ran.alone and "Scale" not in ran.alone
    assert len(read_trace(ran.folder / "alone.json").kernels) == 2
    assert ran.cpu == [[], True] and read_trace(ran.folder / "cpu.json").cpu_operators


def test_a_refusal_is_told_and_the_cpu_is_still_traced(ran):
    assert "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35). Run the program as root" in ran.refused["said"]
    assert ran.refused["operators"]
    [problem] = read_json(ran.folder / "refused.json")["torch_cupti_retrofit"]["problems"]
    assert problem in ran.refused["said"]


def test_nothing_runs_outside_a_profile(ran):
    assert ran.idle and ran.workers in (None, [8, True])
    assert {name.rpartition(".")[2] for name in ran.loaded_by_import} <= {"hook", "takeover", "legacy"}
