"""Logs to causes: real reports, the forms that each tool prints, and healthy lines."""

import csv
import re
from pathlib import Path

import pytest
import yaml

from buildkit.diagnosis import Situation, diagnose, explain, finding, match_line
from buildkit.diagnosis.causes import catalogue
from buildkit.diagnosis.census import Census
from buildkit.diagnosis.rules import rulebook
from buildkit.diagnosis.situation import PLATFORMS
from buildkit.system.files import PACKAGE

DATA = Path(__file__).parents[1] / "data"
REPORTS = list(csv.DictReader((DATA / "reports/expected.tsv").read_text().splitlines(), delimiter="\t"))
EXCERPTS = yaml.safe_load((DATA / "reports/excerpts.yaml").read_text(encoding="utf-8"))
#: What the reporters of the undecided logs found in the end.
TURNED_OUT = {
    "r03": "library-shadowing",
    "b02": "compiler-oom",
    "b10": "static-cupti-breaks-exceptions",
    "n01": "compiler-crash",
    "n16": "cuda-activity-not-requested",
    "n23": "openblas-wrong-cpu",
}
#: The candidates that follow a certain cause.
ALSO = {"n11": ["host-compiler-too-old?"]}
#: What the first finding must say, and what it must not.
REMEDIES = {
    "n01": ("aten/src/ATen/CPUType.cpp.o", None),
    "n03": ("Save all of the output", None),
    "n04": ("USE_NCCL=0", None),
    "n05": ("Could not run a simple program built with your compiler", None),
    "n08": ("older than 12.4", None),
    "n11": ("constant-pad-nd.c.obj", None),
    "n13": ("libomp140", "CUPTI"),
    "n14": ("with_stack", None),
    "n16": ("ProfilerActivity.CUDA", None),
    "n18": ("torch-buildkit verify", "--recipe"),
    "n20": ("Install cuDSS", None),
    "n21": ("--runtime nvidia", None),
    "n23": ("OPENBLAS_CORETYPE=ARMV8", None),
    "n25": ("libnvToolsExt.so.1", "PyTorch 2.5"),
    "n26": ("pip install torch==2.7.1+cu118 --index-url https://download.pytorch.org/whl/cu118", None),
    "p01": ("FFmpeg 6 removed it", None),
    "p02": ("1.6 to 2.2 with cuDNN 8", None),
    "p04": ("TORCH_CUDA_ARCH_LIST=8.6+PTX", "LIST=8.7"),
    "p06": ("-Wno-maybe-uninitialized", None),
    "p10": ("Install the cuDNN that is made for this machine", None),
    "p12": ("--no-build-isolation", "torch-buildkit build"),
    "p13": ("2 of 3 kernels have no time", None),
    "p15": ("--upgrade torch-tb-profiler", None),
    "p16": ("before the first capture", None),
    "p17": ("on_trace_ready", None),
    "p18": ("before any CUDA work", None),
    "p19": ("same thread", None),
    "q01": ("libopenblas-dev", None),
    "q05": ("save or copy no model", None),
    "q07": ("Save all of the output", None),
    "q09": ("cuDNN", None),
    "q12": ("belongs to NCCL", None),
    "q18": ("record_shapes", None),
    "q19": ("libopenblas-dev", None),
    "s07": ("_GLIBCXX_USE_CXX11_ABI", None),
    "s12": ("TRITON_PTXAS_PATH", None),
    "s14": ("num_workers=0", None),
    "x01": ("18 of 19 launches", None),
    "x02": ("48211 records", None),
    "x05": ("window is empty", None),
    "x06": ("torch==2.7.1+cu118", None),
    "x07": ("gloo", None),
    "x08": ("aot_eager", None),
}
NOT_INITIALIZED = "function cbapi->getCuptiStatus() failed with error CUPTI_ERROR_NOT_INITIALIZED (15)\n"
DERIVED = (
    "x86_64",
    "aarch64",
    "failed",
    "error-given",
    "wheel-traces",
    "two-cudas",
    "no-question",
    "driver-fits",
    "driver-older",
)
TABLE = "Self CPU time total: 1.000ms"
ONLY_CPU = "{<ProfilerActivity.CPU: 0>}\n"


def names(findings):
    return [item.cause + ("" if item.certain else "?") for item in findings]


@pytest.mark.parametrize("row", REPORTS, ids=lambda row: row["id"])
def test_report(row):
    path = DATA / "reports" / f"{row['id']}.log"
    found = explain(path)
    if row["cause"] == "undecided":
        assert len(found) > 1 and TURNED_OUT[row["id"]] + "?" in names(found)
        assert all(not item.certain and item.fix.startswith("To decide:") for item in found)
    elif row["cause"].endswith("?"):
        assert names(found)[0] == row["cause"]
        assert all(item.cause == "unknown-failure" for item in found if item.certain)
    else:
        assert names(found) == [row["cause"], *ALSO.get(row["id"], [])]
    assert ("submodule" in "".join(item.fix for item in found)) == (row["cause"] == "missing-submodule")
    if not found[0].line:
        return
    line = " ".join(path.read_text(encoding="utf-8").split("\n")[found[0].line - 1].split())
    assert found[0].evidence.strip(". ") in line or found[0].evidence.startswith(line)


@pytest.mark.parametrize("name", REMEDIES)
def test_remedy(name):
    first, (wanted, unwanted) = explain(DATA / "reports" / f"{name}.log")[0], REMEDIES[name]
    assert wanted in first.evidence + first.fix and not (unwanted and unwanted in first.fix)


@pytest.mark.parametrize("case", EXCERPTS, ids=lambda case: case["report"].split("/", 3)[3])
def test_excerpt(case):
    assert names(diagnose(case["text"]))[:1] == ([case["first"]] if case["first"] else [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("configure-cupti-found.log", []),
        ("configure-cupti-missed.log", [("cupti-not-found-at-configure", 153)]),
        ("configure-stale-cache.log", [("stale-cmake-cache", 65)]),
        ("configure-skipped.log", [("stale-cmake-cache?", 8)]),
        ("CMakeCache-cupti-missed.txt", [("cupti-not-found-at-configure", 733), ("stale-cmake-cache", 804)]),
    ],
)
def test_configure_log(name, expected):
    found = explain(DATA / "logs" / name)
    assert list(zip(names(found), (item.line for item in found))) == expected


LINES = {
    "cupti-not-found-at-configure": [
        "-- Could not find CUPTI library, skipping Kineto build",
        "-- Could not find CUPTI library, using CPU-only Kineto build",
        "--   CUDA_cupti_LIBRARY = CUPTI_LIBRARY_PATH-NOTFOUND",
        "INFO CUPTI unavailable or disabled - not building GPU profilers",
        "-- No GPU backend available - building CPU-only profilers",
        "-- Building CPU-only profilers",
        "-- Configured Kineto (CPU)",
        "  KINETO_BACKEND=cuda but CUPTI was not found.  Install it",
        "-- CUPTI not found",
        "a.cpp(9): fatal error C1083: Cannot open include file: 'cupti.h': No such file or directory",
    ],
    "stale-cmake-cache?": ["-- Using CPU-only version of Kineto"],
    "cuda-not-detected": [
        "CUDA_TOOLKIT_ROOT_DIR not found or specified",
        "-- Could NOT find CUDA (missing: CUDA_TOOLKIT_ROOT_DIR CUDA_NVCC_EXECUTABLE)",
        "  PyTorch: CUDA cannot be found.  Depending on whether you are building",
        "  Not compiling with CUDA.  Suppress this warning with -DUSE_CUDA=OFF.",
        "--   USE_CUDA              : OFF",
    ],
    "kineto-not-built": ["--   USE_KINETO            : OFF", "--   USE_KINETO            : 0"],
    "static-cupti-breaks-exceptions": [
        "  Detected that statically linking against CUPTI causes exceptions to stop",
        "Detected that statically linking against CUPTI causes exceptions to stop working.",
    ],
    "compiler-oom": [
        "g++: internal compiler error: Killed (program cc1plus)",
        "clang++: error: unable to execute command: Killed",
        "collect2: fatal error: ld terminated with signal 9 [Killed]",
        "cc1plus: out of memory allocating 65536 bytes after a total of 3145728 bytes",
        "virtual memory exhausted: Cannot allocate memory",
        "FAILED: [code=137] caffe2/a.cu.o",
    ],
    "compiler-oom?": ["Killed"],
    "disk-full": ["OSError: [Errno 28] No space left on device"],
    "relocation-overflow": [
        "ld.lld: error: a.o:(.text+0x7): relocation R_X86_64_PC32 out of range: 2147483700 is not in",
        "a.o(.text+0x3): error: relocation overflow: reference to local symbol 4",
    ],
    "unsupported-host-compiler": [
        "host_config.h(153): fatal error C1189: #error:  -- unsupported Microsoft Visual Studio version!"
    ],
    "cmake4-policy": ["  Compatibility with CMake < 3.5 has been removed from CMake."],
    "numpy2-incompatible": ["A module that was compiled using NumPy 1.x cannot be run in"],
    "cpu-only-build": ["AssertionError: Torch not compiled with CUDA enabled"],
    "wheel-lacks-gpu-arch": ["CUDA error: no kernel image is available for execution on the device"],
    "torch-too-old": ["TypeError: __init__() got an unexpected keyword argument 'use_cuda'"],
    "built-without-cupti": [
        "RuntimeError: No activities specified for Kineto profiler",
        "AssertionError: Legacy CUDA profiling requires use_cpu=True",
    ],
    "built-without-cupti?": [ONLY_CPU],
    "cupti-unsupported-device": ["failed with error CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED (43)"],
}


@pytest.mark.parametrize(("expected", "line"), [(key, line) for key in LINES for line in LINES[key]])
def test_one_line_is_enough(expected, line):
    assert names([match_line(line)]) == [expected]
    assert diagnose(line)[0] == match_line(line)


HEALTHY = """\
-- CUDA build detected, configuring Kineto with CUPTI support.
-- Building with cupti
--   KINETO_BACKEND = cuda
TP_USE_CUDA:BOOL=OFF
--     USE_CUDNN           : OFF
INFO:2023 init.cpp:149] If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, refer to the guide
INFO:2024 CuptiActivityProfiler.cpp:337] Record counts: Out-of-range = 0, Blocklisted runtime = 4
{<ProfilerActivity.CPU: 0>, <ProfilerActivity.CUDA: 2>}
    raise AssertionError("Torch not compiled with CUDA enabled")
[12/90] Building CXX object third_party/kineto/CMakeFiles/kineto_base.dir/src/CuptiActivityApi.cpp.o
-- Performing Test HAVE_KILLED - Failed
"""


def test_healthy_lines_yield_nothing():
    assert diagnose(HEALTHY) == []
    logs = [DATA / "logs" / name for name in ("configure-cupti-found.log", "configure-skipped.log")]
    text = HEALTHY + "".join(log.read_text() for log in logs)
    assert [line for line in text.splitlines() if match_line(line)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ONLY_CPU + "Is CUDA available: True", ["built-without-cupti"]),
        (ONLY_CPU + "CXX_FLAGS= -DUSE_KINETO -DLIBKINETO_NOCUPTI -O2", ["built-without-cupti"]),
        (ONLY_CPU + ">>> torch.cuda.is_available()\nFalse", ["no-cuda-device"]),
        (ONLY_CPU + "CUDA used to build PyTorch: None\nIs CUDA available: False", ["cpu-only-build"]),
        (NOT_INITIALIZED + "The NVIDIA driver on your system is too old", ["driver-too-old"]),
        ("Out-of-range = 12, Blocklisted runtime = 0\nGPU trace is empty!", ["records-out-of-range"]),
        ("GPU trace is empty!", ["no-gpu-work?", "records-out-of-range?"]),
        ("-- Could NOT find CUDA (missing: X)\n-- Using CPU-only version of Kineto", ["cuda-not-detected"]),
        ("cmake -DUSE_CUDA=0 .\n-- Configured Kineto (CPU)\n--   USE_CUDA : 0", ["cpu-only-build"]),
        ("-- Configured Kineto (CPU)\n--   USE_CUDA : OFF\n--   USE_ROCM : ON", []),
        ("-- Could not find CUPTI library\n-- Found CUPTI\n", []),
        ("-- Found CUPTI\n-- Could not find CUPTI library\n", ["cupti-not-found-at-configure"]),
        ("-- CUPTI not found\nNo space left on device", ["disk-full", "cupti-not-found-at-configure"]),
        (NOT_INITIALIZED + "Driver Version: 470.1\ntorch 2.1.0+cu121", ["driver-too-old"]),
        (
            "UserWarning: The NVIDIA driver on your system is too old\nRuntimeError: odd",
            ["driver-too-old", "unknown-failure"],
        ),
        (
            "-- Not compiling with CUDA. Suppress\nCMake Error at a:1:\n  odd CUDA target",
            ["cuda-not-detected", "unknown-failure"],
        ),
        (
            "torch 2.1.0+cu121\n/usr/local/cuda-11.4/bin/nvcc a.cu\na.cu(3): error: odd",
            ["unknown-failure", "cuda-toolkits-mixed?"],
        ),
        ("FAILED: a.cu.o\na.cu(3): error: expected a declaration", ["unknown-failure"]),
        (
            "terminate called after throwing an instance of 'E'\nNo CUDA GPUs are available",
            ["no-cuda-device"],
        ),
    ],
)
def test_context_decides(text, expected):
    assert names(diagnose(text)) == expected


@pytest.mark.parametrize(
    ("text", "platform", "advice"),
    [
        ("CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)", None, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)\nLinux 5.10.104-tegra", None, "sudo -E"),
        ("CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)\nLinux 5.10.104-tegra", "wsl", "wsl --shutdown"),
        ("unsupported GNU version! gcc versions later than 12 are not supported!", None, "CXX=g++-12 "),
        ("libcupti.so.11.2: cannot open shared object file", None, "for CUDA 11.2"),
        ("got an unexpected keyword argument 'use_cuda'", None, "emit_nvtx"),
    ],
)
def test_fix_suits_the_platform_and_the_versions(text, platform, advice):
    assert advice in diagnose(text, platform=platform)[0].fix


@pytest.mark.parametrize(
    ("text", "fact", "ruled_out"),
    [
        (NOT_INITIALIZED, "Is CUDA available: True", "no-cuda-device"),
        (NOT_INITIALIZED, "Driver Version: 535.1\ntorch 2.1.0+cu121", "driver-too-old"),
        (ONLY_CPU, "torch 2.1.0+cu121", "cpu-only-build"),
        (ONLY_CPU, "Ubuntu, torch 2.1.0+cu121", "built-without-cupti"),
        (TABLE, "ProfilerActivity.CUDA", "cuda-activity-not-requested"),
        (TABLE, "aten::cudnn_convolution", "no-gpu-work"),
        (TABLE, "pip list: torch-cupti-retrofit", "built-without-cupti"),
        ("CUDA total aten::add\n" + TABLE, "torch.profiler.profile()", "legacy-profiler"),
        ("No GPU Summary", "torch-tb-profiler 0.4.3", "viewer-too-old"),
        ("RuntimeError: Numpy is not available", "torch==2.4.0", "numpy2-incompatible"),
        ("manifest 'build.ninja' still dirty after 100 tries", "/usr/bin/cmake", "windows-path-too-long"),
    ],
)
def test_a_fact_rules_a_candidate_out(text, fact, ruled_out):
    assert ruled_out + "?" in names(diagnose(text))
    left = diagnose(f"{text}\n{fact}")
    assert left and ruled_out not in [item.cause for item in left]


OOM = "c++: fatal error: Killed signal terminated program cc1plus"


@pytest.mark.parametrize(
    ("text", "first", "never"),
    [
        (f"JetPack 5\n{OOM}", "MAX_JOBS=2", None),
        (f"MAX_JOBS=2 pip install .\n{OOM}", "MAX_JOBS=1", "MAX_JOBS=2"),
        (f"export MAX_JOBS=1 USE_FLASH_ATTENTION=0\n{OOM}", "fallocate", "export"),
        ("Orin\nnvcc fatal : Unsupported gpu architecture 'compute_87'", "LIST=8.6+PTX", "LIST=8.7"),
        ("Xavier\nnvcc fatal : Unsupported gpu architecture 'compute_87'", "LIST=7.2", "LIST=8.7"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_120'", "LIST=9.0+PTX", None),
        ("/usr/include/c++/10/type_traits(9): error: type name is not allowed", "g++-9", "g++-10"),
    ],
)
def test_the_cheapest_step_is_first_and_none_repeats_what_failed(text, first, never):
    fix = diagnose(text)[0].fix
    assert first in re.search(r"^  \S.*", fix, re.M)[0] and not (never and never in fix)


def test_a_caller_who_read_the_files_gets_no_guess_from_the_version():
    assert diagnose("torch/profiler/profiler.py: a note", situation=Situation("windows", torch="2.6.0")) == []


def test_pip_without_isolation_really_lacks_torch():
    text = "--no-build-isolation\nGetting requirements to build\nImportError: No module named torch"
    assert names(diagnose(text)) == ["torch-not-installed"]


def test_finding_takes_the_catalogue_fix_or_its_own():
    assert "--jobs 2" in finding("compiler-oom", "seen").fix
    assert "fetch --recipe jetson-agx" in finding("not-fetched", "seen", values={"recipe": "jetson-agx"}).fix
    assert finding("a-cause-of-its-own", "seen", fix="Do this.").fix == "Do this."


def test_evidence_is_short_and_holds_no_password():
    (item,) = diagnose("x" * 9000 + " https://me:secret@host/a: No space left on device " + "y" * 9000)
    assert "No space left" in item.evidence and "secret" not in item.evidence and len(item.evidence) < 420


def test_rules_and_causes_agree():
    causes, used, facts = catalogue(), set(), set()
    for book in map(rulebook, ("logs", "traces")):
        known = {*book.facts, *book.versions, *causes, *PLATFORMS, *DERIVED, *Census().counts()}
        for rule in book.rules:
            assert bool(rule.cause) != bool(rule.candidates) and bool(rule.check) == bool(rule.candidates)
            assert {*rule.when, *rule.unless} <= known
            used.update(rule.candidates or [rule.cause])
        facts |= known
    assert used <= set(causes) and {fact for cause in causes.values() for fact in cause.unless} <= facts
    for cause in causes:
        for platform in (None, *PLATFORMS):
            assert not re.search(r"(?<!\$)\{[a-z]", finding(cause, "", platform=platform).fix)


def test_every_cause_that_the_code_names_is_in_the_catalogue():
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    named = set(re.findall(r'[Ff]inding\(\s*"([a-z-]+)"', source))
    assert named and named <= set(catalogue())
