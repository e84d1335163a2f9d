"""The next step: the main symptom in each form, the routes, and the commands that they print."""

import io
import json
import re
import shlex
import sys
from itertools import product
from pathlib import Path

import pytest
from fake_wheels import HOLDS_CUPTI, KINETO, elf, members, pack, pe, unpack

from buildkit.cli.program import main, parse
from buildkit.diagnosis import Situation, diagnose, examine, explain, finding
from buildkit.diagnosis.causes import catalogue
from buildkit.diagnosis.data import load
from buildkit.errors import Broken
from buildkit.retrofit import retrofit
from buildkit.verify import verify

DATA = Path(__file__).parents[1] / "data"
NO_CUPTI = "UserWarning: CUPTI tracing is not available, falling back to legacy CUDA profiling"
WINDOWS_WHEEL = "-m pip install torch==2.7.1+cu118 --index-url https://download.pytorch.org/whl/cu118"
INSTALL = "-m pip install --force-reinstall --no-index --find-links dist torch-cupti-retrofit"
ON_WINDOWS = ["torch-buildkit retrofit --platform win_amd64", f"python {INSTALL}"]


def commands(fix):
    """The commands of a fix are its indented lines. In a numbered route, they are indented further."""
    return re.findall(r"^ {5}(\S.*)" if "\n1. " in fix else r"^ {2}(\S.*)", fix, re.M)


def first_step(fix):
    return commands(fix.split("\n2. ")[0])


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a printed command in this process. Gives its exit code and its output."""
    monkeypatch.setenv("TORCH_BUILDKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(line, *flags):
        monkeypatch.setattr(sys, "argv", [*shlex.split(line), *flags])
        try:
            main()
            code = 0
        except SystemExit as end:
            code = end.code or 0
        return code, "".join(capsys.readouterr())

    return run


# The five users for whom the project was started


def test_windows_with_190_on_python_38():
    (found,) = explain(DATA / "reports/r12.log")
    assert first_step(found.fix) == ON_WINDOWS and "needs Python 3.9" in found.fix
    assert commands(found.fix)[2:5] == [
        "winget install --exact --id Python.Python.3.12",
        "py -3.12 -m venv torch-trace",
        rf".\torch-trace\Scripts\python {WINDOWS_WHEEL}",
    ]


def test_windows_10_with_181():
    (found,) = diagnose(
        "Windows 10, torch 1.8.1+cu111\nRequested Kineto profiling but Kineto is not available"
    )
    assert first_step(found.fix) == ON_WINDOWS


def test_xavier_with_190_on_python_36():
    (found,) = diagnose(f"Jetson AGX Xavier, PyTorch 1.9.0, Python 3.6\n{NO_CUPTI}")
    make, install, root, build = commands(found.fix)
    assert (make, install) == ("torch-buildkit retrofit --platform jetson", f"python3.6 {INSTALL}")
    assert "laptop" in found.fix and root.startswith("sudo -E")
    assert build == "torch-buildkit build --recipe jetson-agx-jp4 --set torch=1.9.0"


def test_windows_with_a_tensorboard_folder_that_has_no_gpu_view(tmp_path):
    events = [{"ph": "X", "cat": "Operator", "name": "aten::add", "ts": 1, "dur": 1}]
    unpack(
        tmp_path, {"run/DESKTOP-1A2B3C4_100.1620000000.pt.trace.json": json.dumps({"traceEvents": events})}
    )
    (found,) = explain(tmp_path)
    assert found.certain and first_step(found.fix) == ON_WINDOWS


def test_version_03():
    (found,) = diagnose("TypeError: __init__() got an unexpected keyword argument 'use_cuda'")
    assert first_step(found.fix) == [
        "python3 -m venv torch-trace",
        'torch-trace/bin/python -m pip install "torch>=1.8.1,<2.11"',
    ]


# Routes


def situations():
    yield Situation()
    for l4t, python, capability, torch in [
        ("32", "3.6", "7.2", "1.8.0"),
        ("32", "3.8", None, "1.10.0"),
        ("35", "3.8", "8.7", "2.0.0+nv23.05"),
        ("35", None, None, "2.8.0"),
        ("36", "3.10", "8.7", None),
        ("38", "3.12", None, None),
        ("39", "3.12", "8.7", "2.15.0"),
    ]:
        yield Situation("jetson", l4t=l4t, python=python, capability=capability, torch=torch)
    for (platform, machine), (torch, cuda, python) in product(
        [("linux", "aarch64"), ("linux", "x86_64"), ("windows", None)],
        [
            (None, None, None),
            ("1.9.0", "11.1", "3.8"),
            ("2.1.2", "11.7", "3.8"),
            ("2.6.0+debian", "12.4", "3.13"),
            ("2.9.1", "12.8", "3.12"),
            ("2.14.1", "13.0", "3.13"),
        ],
    ):
        yield Situation(platform, machine, torch=torch, cuda=cuda, python=python)
    for capability in ("3.5", "12.0"):
        yield Situation("wsl", capability=capability, torch="2.4.1", target=["--env", "a user's venv"])


def test_every_printed_command_is_accepted(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpack(tmp_path / "a user's venv", members(elf(KINETO), more={"torch/__init__.py": ""}))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "a user's venv"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    fixes = [finding("built-without-cupti", "", situation=each).fix for each in situations()]
    fixes += [
        finding(cause, "", platform=name).fix for cause in catalogue() for name in ("jetson", "windows")
    ]
    lines = {line for fix in fixes for line in re.findall(r"^ +(torch-buildkit .*)", fix, re.M)}
    named = [row["recipe"] for row in load("routes")["builds"]] + ["--env", "win_amd64", "linux_aarch64"]
    assert set(named) <= {word for line in lines for word in line.split()}
    for line in sorted(lines):
        assert not re.search(r"[<>{}]|\b[A-Z]{4,}\b", line)
        command = parse(shlex.split(line)[1:])[0]
        if command in ("build", "retrofit"):
            code, out = run(line, "--dry-run")
            assert code == 0, f"{line}\n{out}"


def test_a_wrong_command_would_be_noticed(run):
    assert run("torch-buildkit retrofit --platform amiga", "--dry-run")[0] != 0
    assert run("torch-buildkit build --recipe jetson-agx-jp4 --set nonsense=1", "--dry-run")[0] != 0


@pytest.mark.parametrize(
    ("facts", "wanted"),
    [
        ({"torch": "2.1.0", "cuda": "12.1", "python": "3.10"}, "torch==2.1.2+cu121 --index-url"),
        ({"torch": "1.7.1", "python": "3.6"}, "torch==1.10.2+cu113 --extra-index-url"),
        ({"torch": "2.1.0", "python": "3.11", "capability": "12.0"}, "torch==2.7.1+cu128"),
        ({"torch": "2.9.1", "python": "3.11", "driver": "11"}, "torch==2.7.1+cu118"),
        ({"torch": "2.6.0", "python": "3.13", "environment": "system"}, "-m venv torch-trace"),
        ({"torch": "2.15.0+cpu", "python": "3.11"}, "torch==2.15.0+cu132"),
        ({"torch": "2.16.0+cpu", "python": "3.14"}, "torch==2.16.0+cu132"),
        ({"torch": "2.16.0+cpu", "python": "3.10"}, "torch==2.14.1+cu130"),
        (
            {"torch": "2.5.1", "conda_prefix": "/a b"},
            """conda install --prefix '/a b' -c conda-forge "pytorch>=2.6=""",
        ),
        ({"torch": "2.8.0", "environment": "conda"}, 'conda install -c conda-forge "pytorch>=2.8=cuda*"'),
        ({"torch": "2.1.0", "python": "3.8", "conda_prefix": "/a"}, "conda create"),
        ({"python": "3.11", "environment": "conda", "interpreter": "/a/python"}, "/a/python -m pip install"),
    ],
)
def test_the_official_wheel_suits_the_python_the_gpu_and_the_driver(facts, wanted):
    fix = finding("cpu-only-build", "", situation=Situation("linux", "x86_64", **facts)).fix
    assert wanted in "\n".join(first_step(fix))


@pytest.mark.parametrize(
    ("board", "wheel"),
    [
        ("Jetson AGX Thor", "torch==2.11.0+cu130"),
        ("Jetson AGX Thor, JetPack 7.2, torch 2.16.0a0", "torch==2.16.0+cu132"),
        ("Orin, JetPack 7, torch 2.10.0a0", "torch==2.15.0+cu132"),
        ("Orin, JetPack 6.2, torch 2.8.0", None),
    ],
)
def test_jetpack_7_gets_the_official_wheel_first(board, wheel):
    (found,) = diagnose(f"{board}\nAssertionError: Legacy CUDA profiling requires use_cpu=True")
    assert wheel in first_step(found.fix)[-1] if wheel else "download.pytorch.org" not in found.fix


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_a_cpu_wheel_of_213_keeps_its_release(platform):
    situation = Situation(platform, "x86_64", torch="2.13.0+cpu", python="3.12")
    fix = finding("cpu-only-build", "", situation=situation).fix
    assert "torch==2.13.0+cu" in fix and re.findall(r"Build PyTorch (\S+)", fix) == ["2.13.0"]


@pytest.mark.parametrize(
    ("situation", "words"),
    [
        (
            Situation("linux", "x86_64", torch="2.5.1", cuda="12.4"),
            "linux-x86-cuda12 --set torch=2.5.1 --set cuda.version=12.4",
        ),
        (Situation("linux", "x86_64", torch="2.16.0", cuda="13.2"), "linux-x86-cuda13 --set torch=2.16.0"),
        (Situation("windows", torch="2.8.0", cuda="12.8"), "windows-cuda12 --set torch=2.8.0"),
        (Situation("jetson", l4t="38"), "--recipe jetson-thor\n"),
        (Situation("jetson", l4t="39", capability="8.7"), "cuda.version=13.2 --set cuda.architectures=8.7"),
        (
            Situation("linux", "x86_64", torch="2.6.0+debian", environment="system"),
            "PIP_BREAK_SYSTEM_PACKAGES=1 python3 ",
        ),
    ],
)
def test_the_step_follows_the_cuda_the_board_and_the_environment(situation, words):
    assert words in finding("built-without-cupti", "", situation=situation).fix


@pytest.mark.parametrize("cause", ["built-without-cupti", "kineto-not-built"])
@pytest.mark.parametrize(
    ("situation", "flags"),
    [
        (Situation("linux", "x86_64", torch="1.8.0a0+gitunknown"), " --platform linux_x86_64"),
        (Situation("linux", "aarch64", torch="2.12.1", interpreter="python"), ""),
        (Situation("windows", torch="2.1.2", target=["--wheel", "a b.whl"]), ' --wheel "a b.whl"'),
        (Situation("jetson", torch="2.1.0a0+41361538.nv23.06", target=None), " --platform jetson"),
        (Situation("linux", "ppc64le", torch="2.1.2"), None),
        (Situation("linux", "x86_64", torch="1.7.1"), None),
        (Situation("linux", "x86_64", torch="2.13.0"), None),
    ],
)
def test_retrofit_comes_first_wherever_it_applies(cause, situation, flags):
    fix = finding(cause, "", situation=situation).fix
    assert "retrofit" not in fix if flags is None else first_step(fix)[0] == f"torch-buildkit retrofit{flags}"


@pytest.mark.parametrize(
    ("situation", "fact"),
    [(Situation(), "the system"), (Situation("linux"), "kind of machine"), (Situation("jetson"), "JetPack")],
)
def test_a_lacking_fact_is_named_with_the_way_to_get_it(situation, fact):
    fix = finding("cpu-only-build", "", situation=situation).fix
    assert fact in fix and commands(fix) == ["torch-buildkit verify"]


def test_a_linux_of_unknown_kind_gets_a_step_for_each():
    (found,) = diagnose(f"/usr/local/lib/python3.6/dist-packages/torch/autograd/profiler.py:440: {NO_CUPTI}")
    assert re.findall(r"--platform (\S+)", found.fix) == ["jetson", "linux_x86_64"]


# The main symptom

HEADING = "Name  Self CPU %  Self CPU  CPU total %  CPU total  CPU time avg"
GPU_HEADING = f"{HEADING}  Self CUDA  Self CUDA %  CUDA total  CUDA time avg\n"
CONFIG = (
    "PyTorch built with:\n  - Build settings: CUDA_VERSION=11.4, CXX_FLAGS= -O2 {} -Wall, USE_CUDA=ON, \n"
)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (HEADING, "cuda-activity-not-requested"),
        (
            f"profile(activities=[torch.profiler.ProfilerActivity.CPU])\n{HEADING}",
            "cuda-activity-not-requested",
        ),
        (
            f"profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])\n{HEADING}",
            "built-without-cupti",
        ),
        (f"{GPU_HEADING}cudaLaunchKernel 1%\nSelf CUDA time total: 0.000us", "records-out-of-range"),
        (f"{GPU_HEADING}aten::add 9% 3.000us 9% 3.000us 3.000us 2.000us", "legacy-profiler"),
        (CONFIG.format("-DUSE_KINETO -DLIBKINETO_NOCUPTI"), "built-without-cupti"),
        (CONFIG.format(""), "kineto-not-built"),
        ("PyTorch version: 2.4.1+cpu\nCUDA used to build PyTorch: None", "cpu-only-build"),
        ("PyTorch version: 1.7.1\nIs CUDA available: True", "torch-too-old"),
        ("PyTorch version: N/A", "torch-not-installed"),
        ("TensorBoard has no GPU Summary. pytorch1.10.1+cu113, win10, python3.8.10", "built-without-cupti"),
        ("No GPU Summary on Ubuntu.\ntorch.__version__: 1.11.0+cu113", "cuda-activity-not-requested"),
        ("The profiler doesn't show kernels on Windows with PyTorch 1.8.1", "kineto-not-built"),
        ("profiling gives only CPU times. torch 2.3.1+cpu, Ubuntu 22.04", "cpu-only-build"),
        ("No GPU kernels in the profiler on my MacBook, torch 2.3.1", "cpu-only-build"),
        ("No GPU kernels in my trace. Linux aarch64, torch 2.3.1", "cpu-only-build"),
        ("No GPU kernels in my trace. Ubuntu, torch 1.7.1", "torch-too-old"),
        ("No GPU kernels in my trace. Windows 11, torch 2.7.1+cu128", "cuda-activity-not-requested"),
        ("No GPU kernels in my trace. Xavier NX, torch 2.1.0a0+41361538.nv23.06", "built-without-cupti"),
        ("No GPU kernels in my trace. Windows 11, torch 2.8.0", "cpu-only-build"),
        ("    assert self.profiler\nAssertionError", "profile-not-ready"),
        ("RuntimeError: Profiler is already enabled on this thread", "profiler-already-running"),
        ("RuntimeError: Profiler didn't finish running", "profile-not-ready"),
        (
            "RuntimeError: Calling torch.geqrf on a CPU tensor requires compiling PyTorch with LAPACK.",
            "feature-not-built",
        ),
        ("ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'", "triton-unusable"),
    ],
)
def test_symptom(text, first):
    assert diagnose(text)[0].cause == first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{GPU_HEADING}my_kernel(float*) 0.00% 0.000us 0.00% 0.000us 0.000us 3.000us", "table is healthy"),
        (f"{GPU_HEADING}ProfilerStep* 9%\naten::empty 1%\ncudaLaunchKernel 1%", "table is healthy"),
        (CONFIG.format("-DUSE_KINETO"), "has all that tracing needs"),
        (
            "PyTorch version: 2.8.0+cu128\nOS: Microsoft Windows 11\nIs CUDA available: True",
            "all that tracing needs",
        ),
    ],
)
def test_what_is_sound_is_called_so(text, words):
    result = examine(io.BytesIO(text.encode()))
    assert not result.findings and words in result.summary


def test_a_jetsons_config_is_known_by_its_gpus():
    flags = "-gencode;arch=compute_72,code=sm_72;-gencode;arch=compute_87,code=sm_87"
    (found,) = diagnose(f"  - NVCC architecture flags: {flags}\n" + CONFIG.format(""))
    assert "--recipe jetson-agx " in found.fix


# The same adviser in the other commands


@pytest.mark.parametrize(
    ("tags", "content"),
    [
        ("cp310-cp310-win_amd64", members(pe(KINETO), core="torch_cpu.dll", cuda="11.8")),
        ("cp36-cp36m-linux_aarch64", members(elf(b"", machine=183), cuda="10.2", version="1.9.0")),
    ],
    ids=["Windows", "Jetson"],
)
def test_verify_offers_a_retrofit_that_plans(tmp_path, run, tags, content):
    (result,) = verify([pack(tmp_path / f"torch-2.6.0-{tags}.whl", content)], static=True)
    line = first_step(result.findings[0].fix)[0]
    assert line.startswith("torch-buildkit retrofit ") and run(line, "--dry-run")[0] == 0


def test_verify_and_retrofit_give_a_cpu_wheel_the_same_step(tmp_path):
    wheel = pack(tmp_path / "torch-2.6.0-cp310-cp310-linux_x86_64.whl", members(elf(KINETO), cuda=None))
    (result,) = verify([wheel], static=True)
    with pytest.raises(Broken) as refusal:
        retrofit(wheel, None, out=tmp_path)
    for found in (result.findings[0], refusal.value.findings[0]):
        assert first_step(found.fix)[0].startswith("python3.10 -m pip install torch==2.6.0+cu118")


def test_verify_says_when_a_wheel_has_all_that_it_needs(tmp_path, run):
    wheel = pack(tmp_path / "torch-2.6.0-py3-none-any.whl", members(elf(HOLDS_CUPTI)))
    code, out = run("torch-buildkit verify --static", str(wheel))
    assert code == 0 and "all that tracing needs" in out


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is a Linux library")
def test_doctor_gives_the_step_for_the_pytorch_on_path(tmp_path, monkeypatch, run):
    unpack(tmp_path / "site", members(elf(KINETO), cuda=None, more={"torch/__init__.py": ""}))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    code, out = run("torch-buildkit doctor")
    assert code == 3 and "cpu-only-build" in out and "-m pip install torch==" in out
