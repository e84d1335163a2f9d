"""What one PyTorch asks of a build: by the tables for its version, or as its own source says."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from packaging.specifiers import SpecifierSet

from buildkit.recipe import limits
from buildkit.system.files import read_if_there

#: For each tool: a file, and the words in which it states the oldest version.
_MINIMUMS = (
    ("CUDA", "cmake/public/cuda.cmake", r'FATAL_ERROR\s+"PyTorch requires CUDA (\d+(?:\.\d+)*)'),
    ("cuDNN", "cmake/public/cuda.cmake", r'FATAL_ERROR\s+"PyTorch requires cuDNN (\d+(?:\.\d+)*)'),
    ("Python", "pyproject.toml", r"""(?m)^requires-python *= *["']>= *(3\.\d+)"""),
    ("Python", "setup.py", r"(?m)^python_min_version = \((3, \d+)"),
)
_CMAKE = "cmake/Modules_CUDA_fix/upstream/FindCUDA/select_compute_arch.cmake"
_BUILDER = "torch/utils/cpp_extension.py"


@dataclass(frozen=True)
class Demands:
    """Whatever is empty is not known, and so refuses nothing."""

    #: The versions of `Python`, `CUDA`, `gcc` and `cuDNN`.
    tools: Mapping[str, SpecifierSet] = field(default_factory=dict)
    #: A regular expression for the architectures that its CMake can read.
    cmake_architectures: str = ""
    #: What its extension builder takes, which compiles the extras. The versions of gcc are by CUDA.
    extension_architectures: Sequence[str] = ()
    extension_gcc: Mapping[str, SpecifierSet] = field(default_factory=dict)


def of_release(torch: str) -> Demands:
    return Demands(
        {**limits.needs(torch), "cuDNN": SpecifierSet(limits.row("cudnn", torch) or "")},
        limits.row("cmake_architectures", torch) or "",
        limits.architectures("extension_architectures", torch),
        {cuda: SpecifierSet(gcc) for cuda, gcc in (limits.row("extension_gcc", torch) or {}).items()},
    )


def of_source(torch: str, folder: Path) -> Demands:
    """Read a source tree, and run none of it. The tables supply what it does not say."""
    release, builder = of_release(torch), read_if_there(folder / _BUILDER)
    tools = dict(release.tools)
    for tool, name, pattern in _MINIMUMS:
        for oldest in re.findall(pattern, read_if_there(folder / name))[:1]:
            tools[tool] = tools.get(tool, SpecifierSet()) & f">={oldest.replace(', ', '.')}"
    listed = re.search(r"\bsupported_arches\s*=\s*\[([^]]*)\]", builder)
    return Demands(
        tools,
        _cmake_architectures(read_if_there(folder / _CMAKE)) or release.cmake_architectures,
        re.findall(r"\d+\.\d[a-z]?", listed[1]) if listed else release.extension_architectures,
        _extension_gcc(builder) if builder else release.extension_gcc,
    )


def _cmake_architectures(text: str) -> str:
    """Translate the start of CMake's own pattern, such as ^([0-9]+\\\\.[0-9][af]?."""
    found = re.search(r'arch_name MATCHES "\^\(\[0-9\](\+?)\\\\\.\[0-9\]((?:[a-z]|\[[a-z]+\])\?|)\(', text)
    return rf"\d{found[1]}\.\d{found[2]}" if found else ""


def _extension_gcc(builder: str) -> dict[str, SpecifierSet]:
    table = re.search(r"(?ms)^CUDA_GCC_VERSIONS\b.*?^}", builder)
    rows = re.findall(r"""["'](\d+\.\d+)["']:.*\((\d+(?:, *\d+)+)\)\)""", table[0] if table else "")
    below = "<" if "max_excl_compiler_version" in builder else "<="
    return {cuda: SpecifierSet(below + re.sub(", *", ".", newest)) for cuda, newest in rows}
