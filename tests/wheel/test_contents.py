"""GPU architectures, the C++ ABI and features, as a PyTorch's libraries show them."""

import io

import pytest
from fake_wheels import CALLS_CUPTI, NAME, elf, fatbin, gpu_code, members, pack, pe, unpack
from hypothesis import given, settings
from hypothesis import strategies as st

from buildkit.system.jsondata import from_data, to_data
from buildkit.verify import Result, verify_install, verify_wheel
from buildkit.verify.fit import lacks_code_for
from buildkit.wheel.contents import FEATURES, GPU_TEXT, Contents
from buildkit.wheel.facts import read_wheel
from buildkit.wheel.scan import CUBIN, FATBIN, PTX, scan_to_gpu_code

CORE = CALLS_CUPTI + b"PyTorch built with:\n\0Intel(R) MKL-DNN v\0not built with XNNPACK\0"
OLD_ABI, NEW_ABI = b"_ZN2at11show_configEv\0", b"_ZN2at11show_configB5cxx11Ev\0"
CUDNN, FLASH = b"  - CuDNN \0", b"FlashAttention only supports Ampere GPUs or newer.\0"
REFUSAL = b"USE_MEM_EFF_ATTENTION was not enabled for build.\0"
#: Each: the wheel, then its GPU code, its ABI, the features that it has, and how many are unknown.
CASES = {
    "linux": (
        members(elf(CORE + NEW_ABI), more=gpu_code(120, 75, "ptx120", text=CUDNN + FLASH + REFUSAL)),
        ("7.5 12.0+PTX", True, "cudnn flash_attention mkldnn", 0),
    ),
    "windows": (
        members(pe(CORE), core="torch_cpu.dll", more={"torch/lib/torch_cuda.dll": pe(GPU_TEXT + fatbin(86))}),
        ("8.6", None, "mkldnn", 0),
    ),
    "split, with the backends in the bindings": (
        members(
            elf(CORE + OLD_ABI),
            version="1.8.1+cu111",
            more={
                "torch/lib/libtorch_cuda.so": elf(),
                "torch/lib/libtorch_cuda_cpp.so": elf(GPU_TEXT + CUDNN + fatbin(35)),
                "torch/lib/libtorch_cuda_cu.so": elf(fatbin(70, 80)),
                "torch/lib/libtorch_python.so": elf(b"ProcessGroupGloo::send\0c10d/ProcessGroupNCCL.cpp\0"),
            },
        ),
        ("7.0 8.0", False, "cudnn nccl gloo mkldnn", 0),
    ),
    "strings after the code": (
        members(
            elf(CORE),
            more={"torch/lib/libtorch_cuda.so": elf(fatbin(90) * 9 + bytes(1 << 20) + GPU_TEXT + FLASH)},
        ),
        ("9.0", None, "flash_attention mkldnn", 0),
    ),
    "for the CPU": (members(elf(CORE + NEW_ABI), cuda=None), ("", True, "mkldnn", 0)),
    "nothing to go by": (members(more={"torch/lib/libtorch_cuda.so": "?"}), (None, None, "", 9)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_wheel_and_its_install_show_the_same(tmp_path, no_driver, case):
    content, expected = CASES[case]
    wheel, site = pack(tmp_path / NAME, content), unpack(tmp_path / "site", content)
    for result in verify_wheel(wheel, static=True), verify_install(site, static=True):
        has = " ".join(name for name in FEATURES if result.features[name])
        code = None if result.architectures is None else result.gpu_code
        assert (code, result.cxx11_abi, has, list(result.features.values()).count(None)) == expected
        assert from_data(Result, to_data(result)) == result


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr("buildkit.verify.check.this_platform", lambda: None)


def test_debian_keeps_the_gpu_code_outside_the_package(tmp_path, no_driver):
    package = unpack(tmp_path / "usr/lib/python3/dist-packages", members()) / "torch"
    folder = unpack(tmp_path / "usr/lib/x86_64-linux-gnu", {"libtorch_cuda.so.2.6": elf(fatbin(90))})
    (package / "lib/libtorch_cpu.so").rename(folder / "libtorch_cpu.so.2.6")
    (package / "lib/libtorch_cpu.so").symlink_to("../../../../x86_64-linux-gnu/libtorch_cpu.so.2.6")
    assert verify_install(tmp_path, static=True).architectures == ("9.0",)


def test_a_result_stored_without_the_contents_opens():
    old = {"target": NAME, "verdict": "unproven", "cuda": "11.8", "kineto": True, "cupti": "shared"}
    result = from_data(Result, old)
    assert (result.architectures, result.features["nccl"], result.contents_rows()) == (None, None, [])


def test_only_the_start_of_the_gpu_library_is_read():
    library = gpu_code(80)["torch/lib/libtorch_cuda.so"] + bytes(5 << 20)
    data = pack(io.BytesIO(), members(more={"torch/lib/libtorch_cuda.so": library}), method=0).getvalue()
    spoilt_end = data.replace(bytes(1 << 20) + b"PK", b"x" * (1 << 20) + b"PK")
    assert spoilt_end != data and read_wheel(io.BytesIO(spoilt_end)).contents.architectures == ("8.0",)


def code_of(data, size):
    chunks = lambda: (data[start : start + size] for start in range(0, len(data), size))  # noqa: E731
    return scan_to_gpu_code(chunks, (), {GPU_TEXT})[0]


@pytest.mark.parametrize("size", [1, 7, 100, 1 << 20])
def test_false_starts_and_files_with_their_own_architectures_are_passed_over(size):
    usual = fatbin(80, "ptx80")
    data = elf(FATBIN + b"\xff" * 60 + GPU_TEXT + fatbin(80, 90) + usual * 3 + fatbin(90) + fatbin(35) * 9)
    assert code_of(data, size) == ((PTX, 80), (CUBIN, 80))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.dictionaries(st.integers(280, 800), st.binary(max_size=8), max_size=5))
def test_damaged_fatbins_never_raise(damage):
    data = bytearray(elf(fatbin(80, 90) * 3))
    for offset, junk in damage.items():
        data[offset : offset + len(junk)] = junk
    assert code_of(bytes(data), 50) == code_of(bytes(data), 5000)


@pytest.mark.parametrize(
    ("held", "runs_on", "not_on"),
    [
        ("8.0", "8.0 8.6 8.9", "7.5 9.0 8.7"),
        ("8.6 12.0", "8.9 12.1", "8.0 10.0"),
        ("8.6+PTX", "8.7 9.0 12.0", "8.0"),
        ("7.2 8.7", "7.2 8.7", "7.5 8.9"),
    ],
)
def test_which_gpus_run_it(held, runs_on, not_on):
    names = [word.partition("+") for word in held.split()]
    contents = Contents(tuple(name for name, _, _ in names), tuple(name for name, ptx, _ in names if ptx))
    assert [gpu for gpu in f"{runs_on} {not_on}".split() if lacks_code_for(contents, gpu)] == not_on.split()
