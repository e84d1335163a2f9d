"""What was compiled into a PyTorch, read from its libraries. Some packages have no headers that could say."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Iterable, Iterator, Mapping, Sequence

from buildkit.wheel.scan import PTX, GpuCode, scan_to_gpu_code

Read = Callable[[str], Iterator[bytes]]

#: For each feature, texts that are compiled only with it. These are in the library of the CPU's operators.
CPU_FEATURES = {
    "gloo": (b"ProcessGroupGloo::",),
    "mkldnn": (b"MKL-DNN v",),
    "mkl": (b"MKL FFT error",),
    "xnnpack": (b"Failed to initialize XNNPACK",),
}
GPU_FEATURES = {
    "cudnn": (b"  - CuDNN ",),
    "nccl": (b"ProcessGroupNCCL.cpp",),
    "flash_attention": (b"FlashAttention only supports", b"flash_api.cpp", b"fmha_api.cpp"),
    "mem_eff_attention": (b"cutlassF: no kernel", b"kernel_forward.h"),
    "magma": (b"  - Magma ",),
}
FEATURES = (*GPU_FEATURES, *CPU_FEATURES)
#: From `torch.__config__.show()`, which came with 1.1. Without them, the absence of a text proves nothing.
CPU_TEXT, GPU_TEXT = b"PyTorch built with:", b"  - CUDA Runtime "
#: The symbol of that function, which returns a string, under each C++ ABI.
CXX11_ABI = {b"_ZN2at11show_configB5cxx11Ev": True, b"_ZN2at11show_configEv": False}
CPU_MARKS = (CPU_TEXT, *CXX11_ABI, *(mark for marks in CPU_FEATURES.values() for mark in marks))
GPU_MARKS = tuple(mark for marks in GPU_FEATURES.values() for mark in marks)
#: The libraries with the GPU's operators: split in two, as some 1.x builds are; whole; and before 1.5.
GPU_LIBRARIES = (("torch_cuda_cpp", "torch_cuda_cu"), ("torch_cuda",), ("caffe2_gpu",), ("torch",))
#: Before 1.10, the backends of torch.distributed were in this library.
BINDINGS = "torch_python"


@dataclass(frozen=True)
class Contents:
    """None stands for what cannot be told. `ptx` names those of the `architectures` that have PTX."""

    architectures: tuple[str, ...] | None = None
    ptx: tuple[str, ...] = ()
    cxx11_abi: bool | None = None
    features: Mapping[str, bool | None] = field(default_factory=dict)


def find_library(paths: Iterable[str], *stems: str) -> str | None:
    """Return the path of the first of these libraries that is there, on any system and with any version."""
    ordered = sorted(paths)
    for stem in stems:
        pattern = re.compile(rf"(?:^|[/\\])(?:lib{stem}(?:\.so[.\d]*|[.\d]*\.dylib)|{stem}\.dll)$")
        if found := next((path for path in ordered if stem in path and pattern.search(path)), None):
            return found
    return None


def read_contents(
    core: frozenset[bytes],
    libraries: Sequence[str],
    read: Read,
    *,
    version: str,
    system: str,
    accelerator: str,
) -> Contents:
    """Add what the GPU's libraries show to the marks that were found in the `core` library."""
    marks = set(core)
    code: GpuCode = ()
    layouts = ([find_library(libraries, stem) for stem in stems] for stems in GPU_LIBRARIES)
    paths = next(filter(all, layouts), []) if accelerator == "cuda" else []
    if re.match(r"1\.\d\.", version):
        paths = [*paths, find_library(libraries, BINDINGS)]
    for path in filter(None, paths):
        wanted = (*GPU_MARKS, *CPU_FEATURES["gloo"])
        held, found = scan_to_gpu_code(partial(read, path), wanted, {GPU_TEXT} - marks)
        code, marks = held or code, marks | found

    def judged(table: Mapping[str, Sequence[bytes]], whole: bool) -> dict[str, bool | None]:
        return {name: not marks.isdisjoint(table[name]) or (False if whole else None) for name in table}

    def named(capabilities: Iterable[int]) -> tuple[str, ...]:
        return tuple(f"{number // 10}.{number % 10}" for number in sorted(set(capabilities)))

    cpu_only = accelerator == "none"
    return Contents(
        architectures=named(number for _, number in code) if code or cpu_only else None,
        ptx=named(number for kind, number in code if kind == PTX),
        cxx11_abi=next((new for mark, new in CXX11_ABI.items() if mark in core and system == "linux"), None),
        features={
            **judged(GPU_FEATURES, cpu_only or GPU_TEXT in marks),
            **judged(CPU_FEATURES, CPU_TEXT in marks),
        },
    )
