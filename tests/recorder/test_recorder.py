"""The recorder without PyTorch: its real collector, a fake CUPTI, and operators that are made up."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from fake_cupti import FakeGpu

from buildkit.recorder import cupti, driver, locate, takeover
from buildkit.recorder.clock import translator
from buildkit.recorder.join import join
from buildkit.recorder.records import Description
from buildkit.recorder.session import Session
from buildkit.system.files import PACKAGE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the libraries are compiled with gcc")
CALL, KERNEL = "cudaLaunchKernel", "kernel"


class Torch:
    """All that the recorder asks of torch."""

    __path__ = ("/nowhere",)
    version = SimpleNamespace(cuda="11.4")
    cuda = SimpleNamespace(synchronize=lambda device: None)
    _C = SimpleNamespace(_demangle=bytes.decode)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("companion")
    (folder / "cupti/chosen").mkdir(parents=True)
    for source, library in (
        (PACKAGE / "recorder/native/collector.c", "libcollector.so"),
        (Path(__file__).parents[1] / "support/fake_cupti.c", "cupti/chosen/libcupti.so"),
    ):
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", folder / library], check=True)
    return folder


@pytest.fixture
def gpu(package, monkeypatch):
    fake = package / "cupti/chosen/libcupti.so"
    monkeypatch.setattr(driver, "LIBRARY", str(fake))
    monkeypatch.setattr(cupti, "__file__", str(package / "cupti.py"))
    monkeypatch.setattr(locate, "_candidates", lambda *_: [fake])
    gpu = FakeGpu(fake, fake)
    for name, value in {"api": 18, "refusal": 0, "major": 8, "minor": 6}.items():
        gpu.variable(name).value = value
    return gpu


def begin(torch=None):
    profiler = SimpleNamespace(torch=torch or Torch(), release=(2, 6), has_kineto=True, has_cupti=False)
    session = Session(profiler, with_cpu=True, with_gpu=True)
    session.start()
    return session


def record(gpu, work):
    session = begin()
    work()
    session.finish()
    assert gpu.is_idle()
    return session


def test_records_get_the_names_and_details_that_kineto_gives(gpu):
    session = record(
        gpu, lambda: (gpu.call(number=17), gpu.copy(), gpu.memset(), gpu.kernel(b"add", stream=9))
    )
    assert not session.problems
    assert [what.name for *_, what in session.records] == [
        *("cudaMemcpyAsync", "Memcpy HtoD (Pageable -> Device)", "cudaMemsetAsync", "Memset (Device)"),
        *("cudaLaunchKernel", "add"),
    ]
    assert json.loads(f"{{{session.records[-1][3].details}}}") == {
        **{"device": 0, "context": 1, "stream": 9, "registers per thread": 32, "shared memory": 1024},
        **{"blocks per SM": 4, "warps per SM": 16, "grid": [16, 2, 1], "block": [128, 1, 1]},
        "est. achieved occupancy %": 25,
    }


@pytest.mark.parametrize("megabytes", [1, 2])
def test_beyond_the_limit_each_record_is_kept_or_counted(gpu, monkeypatch, capsys, megabytes):
    monkeypatch.setenv("TORCH_CUPTI_RETROFIT_MB", str(megabytes))
    session, call = begin(), gpu.call()
    for _ in range(19999):
        gpu.kernel(b"add", call)
    session.finish()
    assert len(session.records) * cupti.ROW_BYTES < megabytes << 20
    assert f"incomplete: {20000 - len(session.records)} records were dropped" in capsys.readouterr().err
    assert session.recorder._state.used == 0


@pytest.mark.parametrize(
    ("work", "told"),
    [
        (lambda gpu: gpu.kernel(call=(1, 0, 0)), "1 records were dropped because they had no time"),
        (lambda gpu: gpu.kernel(grid=(0, 0, 0)), "1 records have a layout that is not known"),
        (lambda gpu: gpu.kernel(device=2), "1 records have a layout that is not known"),
        (lambda gpu: gpu.call(), "kernels were launched, but no kernel was recorded"),
    ],
)
def test_a_loss_is_told(gpu, work, told):
    [problem] = record(gpu, lambda: work(gpu)).problems
    assert problem.startswith(f"The GPU trace is incomplete: {told}")


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({"refusal": 35}, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35). Run the program as root"),
        ({"refusal": 39}, "SUBSCRIBERS_NOT_SUPPORTED (39). Nsight or another profiler holds CUPTI"),
        ({"api": 140000}, "a layout that is not known). Install the CUPTI of CUDA 12.4"),
        ({"api": 130000, "major": 7, "minor": 2}, "sudo apt-get install cuda-cupti-11-4"),
    ],
)
def test_a_refusal_names_its_step(gpu, variables, told):
    for name, value in variables.items():
        gpu.variable(name).value = value
    [problem] = record(gpu, gpu.kernel).problems
    assert problem.startswith("GPU kernel tracing stays off") and told in problem


def test_a_jetson_without_rights_is_refused_before_cupti_can_crash(gpu, tmp_path, monkeypatch):
    (tmp_path / "prof-dev").touch()
    monkeypatch.setattr(cupti, "JETSON_PROFILING_NODES", [str(tmp_path / "prof-*")])
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "prof-dev is closed to this user" in record(gpu, gpu.kernel).problems[0]


def test_an_old_cupti_does_not_start_after_a_graph_was_captured(gpu, monkeypatch):
    monkeypatch.setattr(Torch.cuda, "CUDAGraph", type("CUDAGraph", (), {}), raising=False)
    torch = Torch()
    begin(torch).finish()
    torch.graph = Torch.cuda.CUDAGraph()
    assert "before you capture a graph" in record(gpu, gpu.kernel).problems[0]
    started_in_time = begin(torch)
    started_in_time.finish()
    gpu.variable("api").value = 22
    assert started_in_time.problems == record(gpu, gpu.kernel).problems == []


def test_a_bad_limit_is_named(gpu, monkeypatch):
    monkeypatch.setenv("TORCH_CUPTI_RETROFIT_MB", "1 GB")
    assert "TORCH_CUPTI_RETROFIT_MB is '1 GB'" in record(gpu, gpu.kernel).problems[0]


def test_a_second_profile_and_a_forked_one_leave_the_first_alone(gpu, monkeypatch):
    torch = Torch()
    first, second = begin(torch), begin(torch)
    second.finish()
    with monkeypatch.context() as child:
        child.setattr(os, "getpid", lambda: 0)
        first.finish()
        forked = begin(torch)
    gpu.kernel()
    first.finish()
    assert "another thread" in second.problems[0] and "forked" in forked.problems[0]
    assert len(first.records) == 2 and not first.problems


@pytest.mark.parametrize(
    ("api", "driver_version", "capability", "why"),
    [
        (12, 10020, (7, 2), None),
        (14, 11040, (8, 7), None),
        (18, 13000, (9, 0), None),
        (26, 12080, (12, 0), None),
        (130001, 13000, (11, 0), None),
        (14, 12040, (8, 9), "does not know GPUs"),
        (22, 13000, (10, 0), "does not know GPUs"),
        (130001, 13000, (7, 0), "does not know GPUs"),
        (28, 11080, (8, 0), "too new for the driver"),
        (11, 10020, (7, 0), "layout that is not known"),
    ],
)
def test_which_cupti_fits(api, driver_version, capability, why):
    found = locate.why_unfit(api, driver_version, [capability])
    assert why in found if why else found is None


@pytest.mark.parametrize(
    ("jetson", "order"),
    [
        (False, ["cupti/chosen", "torch/lib", "nvidia/cuda_cupti/lib", "kit/extras/CUPTI/lib64", "cupti/11"]),
        (True, ["cupti/chosen", "torch/lib", "kit/extras/CUPTI/lib64"]),
    ],
)
def test_where_cupti_is_sought(tmp_path, monkeypatch, jetson, order):
    root = tmp_path / "odd [name]"
    for folder in {*order, "nvidia/cuda_cupti/lib", "cupti/11"}:
        (root / folder).mkdir(parents=True)
        (root / folder / "libcupti.so.11.8").touch()
    monkeypatch.setattr(locate, "__file__", str(root / "locate.py"))
    monkeypatch.setattr(sys, "path", [str(root)])
    monkeypatch.setenv("CUDA_HOME", str(root / "kit"))
    found = [Path(path).parent for path in locate._candidates(str(root / "torch"), "11.4", jetson)]
    assert list(dict.fromkeys(path for path in found if root in path.parents)) == [
        root / each for each in order
    ]


def test_a_cupti_of_an_older_cuda_comes_last_unless_it_was_chosen(gpu, monkeypatch, tmp_path):
    [chosen], older, newer = locate._candidates(), tmp_path / "older.so", tmp_path / "newer.so"
    for copy, api in ((older, 18), (newer, 22)):
        copy.write_bytes(chosen.read_bytes())
        FakeGpu(copy, copy).variable("api").value = api
    monkeypatch.setattr(Torch.version, "cuda", "12.1")
    for found, taken in (([older], older), ([older, newer], newer), ([chosen, newer], chosen)):
        monkeypatch.setattr(locate, "_candidates", lambda *_, found=found: found)
        assert locate.load_cupti(Torch(), 12040, [(8, 0)])[0] == str(taken)


def test_ticks_become_the_time_of_the_clock_that_pytorch_reads():
    first, last = [(100, 10**18), (100, 5000)], [(400, 10**18 + 100), (400, 5100)]
    assert translator(first, last, 5050)(250) == 5050
    assert translator(first, last, 10**18 + 10)(250) == 10**18 + 50


def operator(number, thread, start, end, forward_thread=0):
    """An event of a build that does not state the system's thread. Times are microseconds."""
    values = {"correlation_id": number, "start_us": start, "duration_us": end - start, "is_async": False}
    values.update(
        start_thread_id=thread, end_thread_id=thread, fwd_thread_id=forward_thread, device_resource_id=0
    )
    return SimpleNamespace(**{name: lambda value=value: value for name, value in values.items()})


def joined(operators, launches, own=70):
    """Return each kernel's operator, and the problems. A launch is a thread, a start and an end."""
    session = Session(SimpleNamespace(release=(1, 10), has_kineto=False), with_cpu=True, with_gpu=False)
    session.thread, session.readings = own, [[(10**4, 10**4)], [(10**7, 10**7)]]
    for number, (thread, start, end) in enumerate(launches, 1):
        session.records.append((start * 1000, end * 1000, number, Description(CALL, "call", None, thread)))
        session.records.append((end * 1000, end * 1000 + 1, number, Description(KERNEL, "kernel", 0, 7)))
    events, _ = join(session, operators, 10**4)
    return {event.correlation: event.link for event in events if event.name() == KERNEL}, session.problems


def test_two_backward_threads_are_told_apart_from_each_other_and_from_a_waiting_one():
    operators = [operator(1, 1, 20, 900)]
    operators += [operator(2, 2, 100, 130, 1), operator(3, 2, 130, 300, 1), operator(4, 2, 300, 330, 1)]
    operators += [operator(5, 3, 90, 200, 1), operator(6, 3, 200, 230, 1), operator(7, 3, 230, 400, 1)]
    launches = [(80, 105, 125), (90, 205, 225), (80, 305, 325), (99, 500, 510), (70, 600, 610)]
    assert joined(operators, launches) == ({1: 2, 2: 6, 3: 4, 4: 0, 5: 1}, [])


def test_a_profile_may_hold_only_a_backward_pass():
    assert joined([operator(1, 2, 100, 130, 1)], [(80, 105, 125), (70, 200, 210)]) == ({1: 1, 2: 0}, [])


def test_work_of_the_warm_up_is_left_out():
    assert joined([operator(1, 1, 20, 40)], [(70, 2, 4), (70, 25, 35)]) == ({2: 1}, [])


def test_clocks_that_disagree_are_told():
    operators = [operator(number, 1, number * 100, number * 100 + 50) for number in range(1, 5)]
    _, [problem] = joined(operators, [(70, number * 100 + 30, number * 100 + 65) for number in range(1, 5)])
    assert "clocks disagree" in problem


NO_CUPTI = "-DUSE_KINETO -DLIBKINETO_NOCUPTI"


@pytest.mark.parametrize(
    ("version", "cuda", "flags", "switch", "takes_over", "warns"),
    [
        ("2.6.0+debian", "12.4", NO_CUPTI, "", True, False),
        ("2.0.0+nv23.05", "11.4", "", "", True, False),
        ("2.6.0", "12.4", NO_CUPTI, "off", False, False),
        ("2.6.0", "12.4", "-DUSE_KINETO", "", False, False),
        ("2.6.0", "12.4", "-DUSE_KINETO", "force", True, False),
        ("2.6.0+cpu", None, NO_CUPTI, "", False, False),
        ("2.14.0", "13.0", "-DUSE_KINETO -DHAS_CUPTI", "", False, False),
        ("2.14.0", "13.0", "", "", False, True),
        ("1.7.1", "10.2", "", "", False, True),
    ],
)
def test_when_it_takes_over(tmp_path, monkeypatch, capsys, version, cuda, flags, switch, takes_over, warns):
    (tmp_path / "retrofit.json").write_text('{"force": false}')
    monkeypatch.setattr(takeover, "__file__", str(tmp_path / "takeover.py"))
    monkeypatch.setenv("TORCH_CUPTI_RETROFIT", switch)
    activities = SimpleNamespace(CPU=0, CUDA=1)
    autograd = SimpleNamespace(
        kineto_available=flags.__len__, _enable_profiler=id, ProfilerActivity=activities
    )
    monkeypatch.setitem(sys.modules, "torch.autograd", autograd)
    monkeypatch.setitem(sys.modules, "torch.version", SimpleNamespace(__version__=version, cuda=cuda))
    native = SimpleNamespace(_cxx_flags=lambda: flags, _autograd=SimpleNamespace())
    takeover.take_over(SimpleNamespace(_C=native))
    assert (autograd._enable_profiler is not id) == takes_over
    assert (f"does not know PyTorch {version}" in capsys.readouterr().err) == warns


def test_it_has_the_syntax_of_python_3_6_and_no_absolute_import_of_itself():
    for path in (PACKAGE / "recorder").glob("*.py"):
        tree = ast.parse(path.read_text("utf-8"), feature_version=(3, 6))
        modules = {
            node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level
        }
        assert not any(name.startswith(("buildkit", "__future__", "dataclasses")) for name in modules), path
