"""Errors are traced to the library that owns the name. The lines are made up, in each tool's form."""

import pytest

from buildkit.diagnosis import diagnose
from buildkit.diagnosis.causes import catalogue
from buildkit.diagnosis.data import load

OWN, EXTENSION = "/p/aten/src/ATen/a.cpp:1:2: ", "/p/ops/a.cpp:1:2: "
CASES = [
    (
        f"Building wheel torch-2.1.2\n{OWN}error: 'cudnnRNNForwardTraining' was not declared in this scope",
        "library-too-new",
        "PyTorch 2.1.2 needs cuDNN 8 or newer, older than 9",
    ),
    (
        '/cuda-12.4/bin/nvcc\na.cu(3): error: identifier "__nv_fp8_e4m3" is undefined',
        "cuda-toolkits-mixed?",
        "12.4 has it",
    ),
    (
        f"{EXTENSION}error: use of undeclared identifier 'CUPTI_ACTIVITY_KIND_MEMORY2'",
        "cupti-headers-too-old",
        "CUPTI",
    ),
    (
        "a.cpp(4): error C2065: 'CUPTI_ACTIVITY_KIND_MEMORY2': undeclared identifier",
        "cupti-headers-too-old",
        "CUPTI",
    ),
    (f"{OWN}error: 'CUpti_ActivityKernel9' does not name a type", "cupti-headers-too-old", "CUPTI"),
    (f"{OWN}error: 'cudnnBackendDescriptor_t' has not been declared", "library-too-old", "cuDNN 8 added"),
    (
        'a.cu(3): error: identifier "CUDNN_CONVOLUTION_FWD_PREFER_FASTEST" is undefined',
        "library-too-new",
        "cuDNN 8 removed",
    ),
    (f"{OWN}error: 'CUDNN_ODD' was not declared in this scope", "library-too-old?", "CUDNN_MAJOR"),
    (f"{OWN}fatal error: cudnn.h: No such file or directory", "development-files-missing", "cuDNN"),
    (f"{OWN}error: 'ncclCommSplit' was not declared in this scope", "library-too-old", "USE_NCCL=0"),
    (f"{OWN}error: 'nvmlProcessInfo_v1_t' does not name a type", "library-too-old", "NVML"),
    ('a.cu(3): error: class "cudaDeviceProp" has no member "clockRate"', "cuda-too-new", "CUDA 13 removed"),
    (f"{EXTENSION}fatal error: cuda_fp8.h: No such file or directory", "cuda-too-old", "CUDA 11.8 added"),
    (f"{EXTENSION}fatal error: cusparse.h: No such file or directory", "cuda-files-missing", "CUDA_HOME"),
    (
        "a.cpp(4): fatal error C1083: Cannot open include file: 'cuda_runtime.h': No such",
        "cuda-files-missing",
        "CUDA_PATH",
    ),
    (
        f"{EXTENSION}error: 'AVFrame' {{aka 'struct AVFrame'}} has no member named 'key_frame'",
        "library-too-new",
        "FFmpeg 8",
    ),
    (f"{EXTENSION}error: no member named 'codec' in 'AVStream'", "library-too-new", "FFmpeg 5"),
    (
        f"{EXTENSION}fatal error: THC/THC.h: No such file or directory",
        "library-too-new",
        "PyTorch 1.11 removed",
    ),
    (f"{EXTENSION}fatal error: 'torch/extension.h' file not found", "torch-headers-missing", "include_paths"),
    (f"{EXTENSION}error: 'odd' is not a member of 'at::cuda'", "library-too-new?", "PyTorch"),
    (f"{OWN}error: 'odd' is not a member of 'at::cuda'", "unknown-failure", "odd"),
    (
        "a.cpp:(.text+0x1): undefined reference to `c10::Error::Error(std::string)'",
        "extension-mismatch?",
        "PyTorch",
    ),
    (
        f"{EXTENSION}fatal error: Python.h: No such file or directory",
        "development-files-missing",
        "python3-dev",
    ),
    (f"{OWN}error: invalid use of incomplete type 'PyFrameObject'", "unsupported-python", "Python"),
    (f"{OWN}fatal error: pybind11/pybind11.h: No such file or directory", "missing-submodule", "pybind11"),
    (
        f"{EXTENSION}fatal error: pybind11/pybind11.h: No such file or directory",
        "development-files-missing",
        "pybind11-dev",
    ),
    ("/usr/include/pybind11/cast.h:4:1: error: odd", "library-too-old?", "its own pybind11"),
    (
        f"{OWN}error: 'optional' in namespace 'std' does not name a template type",
        "host-compiler-too-old?",
        "C++ library",
    ),
    ("/usr/bin/ld: cannot find -lodd", "development-files-missing", "development package"),
    ("/usr/bin/ld: a.o: undefined reference to `dgemm_'", "development-files-missing?", "libopenblas-dev"),
    (
        "ld: skipping incompatible /a/libcudart.so when searching for -lcudart\nld: cannot find -lcudart",
        "library-for-another-machine",
        "CUDA",
    ),
    (
        "cudnn.lib(a.dll) : fatal error LNK1112: module machine type 'x64' conflicts",
        "library-for-another-machine",
        "x64",
    ),
    (
        "CMake Error at a.cmake:1 (message):\n  Could NOT find MPI (missing: MPI_C_FOUND)",
        "development-files-missing",
        "USE_MPI=0",
    ),
    (f"{OWN}error: odd [-Werror,-Wdeprecated-copy]", "warning-as-error", "-Wno-deprecated-copy"),
    ("a.cpp(4): error C2220: the following warning is treated as an error", "warning-as-error", "/WX"),
    (
        'Building wheel torch-2.5.1\n-- CUDA version : 11.4\na.cu(3): error: "cub" has no member "Odd"',
        "cuda-too-old",
        "11.5 or newer",
    ),
]


@pytest.mark.parametrize(("text", "cause", "words"), CASES, ids=range(len(CASES)))
def test_the_owner_is_named(text, cause, words):
    found = diagnose(text)[0]
    assert found.cause + "?" * (not found.certain) == cause and words in found.evidence + found.fix
    assert ("submodule" in found.fix) == (cause == "missing-submodule")


def test_a_library_is_blamed_before_an_unsupported_compiler():
    found = diagnose(
        "Building wheel torch-2.4.1\n-- The CXX compiler identification is GNU 7.5.0\n"
        f"{OWN}error: 'ncclCommSplit' was not declared in this scope"
    )
    assert [(each.cause, each.certain) for each in found] == [
        ("library-too-old", True),
        ("host-compiler-too-old", False),
    ]


def test_every_library_leads_to_causes_of_the_catalogue():
    table = load("libraries")
    for row in table["libraries"].values():
        causes = {**table["causes"], **row.get("causes", {})}
        assert {*row.get("usually", ()), *row.get("unlinked", ())} <= set(causes)
        assert set(causes.values()) <= set(catalogue())
