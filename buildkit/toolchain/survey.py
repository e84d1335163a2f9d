"""Runs the survey script on a machine, and holds what it saw."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Mapping

from buildkit.errors import NotReady
from buildkit.host.driver import run_script
from buildkit.host.machine import Machine
from buildkit.machine.systems import system_for
from buildkit.recipe import Recipe
from buildkit.system.jsondata import from_data
from buildkit.toolchain.libraries import prerequisites

#: Where toolkits and CUPTI are installed. A leading {name} is expanded by the survey script.
ROOTS = (
    "{nvcc}",
    "/usr/local/cuda-*",
    "/usr/local/cuda",
    "/opt/cuda",
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*",
    "{prefix}",
    "{prefix}/Library",
    "/usr",
    "{site}/nvidia/cuda_cupti",
    "{site}/nvidia/cu[0-9]*",
)
LIBRARY_FOLDERS = ("extras/CUPTI/lib64", "targets/*/lib", "lib64", "lib", "lib/*-linux-gnu", "lib/x64")
HEADER_FOLDERS = ("extras/CUPTI/include", "targets/*/include", "include")
DLLS = ("{}", "../bin/{}", "../../bin/{}")
#: What nvcc runs, in NVIDIA's layout and in Debian's.
NVCC_PARTS = tuple(
    f"{folder}/{name}{suffix}"
    for folder in ("bin", "nvvm/bin", "lib/nvidia-cuda-toolkit/bin")
    for name in ("cicc", "ptxas", "cudafe++", "fatbinary")
    for suffix in ("", ".exe")
)
#: Where cuDNN states its version, which up to version 7 is in cudnn.h.
CUDNN_HEADERS = tuple(
    f"{folder}/{name}"
    for folder in (".", "include", "include/*-linux-gnu", "targets/*/include")
    for name in ("cudnn_version.h", "cudnn.h")
)
#: Newer Pythons, for tools that no longer run on the one that the wheel is for.
OTHER_PYTHONS = tuple(f"python3.{minor}" for minor in range(13, 7, -1))
_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")


@dataclass(frozen=True)
class Program:
    """`banner` is what `--version` prints. A compiler has `parts` that it runs, which `sha256` covers too."""

    path: str
    banner: str = ""
    parts: Mapping[str, str] = field(default_factory=dict)
    sha256: str = ""

    @property
    def version(self) -> str:
        """The version in the banner: nvcc's build, or else the first one outside brackets."""
        plain = re.sub(r"\(.*?\)", "", self.banner)
        found = re.search(r", V(\d[\d.]+)", plain) or re.search(r"(?<![\w.-])(\d+\.\d+(?:\.\d+)?)", plain)
        return found.group(1) if found else "0"


@dataclass(frozen=True)
class Python:
    path: str
    version: str
    headers: bool
    venv: bool
    #: Of one that the tool has provided: conda-forge's package, and its hash.
    build: str = ""
    sha256: str = ""


@dataclass(frozen=True)
class Library:
    """`answer` is the library's API version, or why it would not load."""

    path: str
    runtime: str | None
    soname: str | None
    elf_machine: int | None
    answer: str
    sha256: str


@dataclass(frozen=True)
class Header:
    folder: str
    api: int | None
    sha256: str


@dataclass(frozen=True)
class Root:
    path: str
    nvcc: Program | None
    libraries: tuple[Library, ...]
    headers: tuple[Header, ...]


@dataclass(frozen=True)
class Survey:
    """`nvcc`, `library` and `header` are those that the recipe names, where they exist."""

    search_path: str
    python: Python
    programs: Mapping[str, Program]
    roots: tuple[Root, ...]
    nvcc: Program | None
    library: Library | None
    header: Header | None
    #: The files that show each of the recipe's prerequisites to be there.
    files: Mapping[str, tuple[str, ...]]
    #: The version of cuDNN under each root or named folder that has one.
    cudnn: Mapping[str, str]
    #: Why the recipe's Python did not run. The rest was then seen with the tool's own.
    python_error: str | None = None


@dataclass(frozen=True)
class CompilerNames:
    """The compilers that will really run: `env` and `cmake` overrule `toolchain`."""

    cc: str
    cxx: str
    cuda_host: str
    nvcc: str


def compiler_names(recipe: Recipe) -> CompilerNames:
    given = {**recipe.env, **recipe.cmake}

    def named(cmake_name: str, variable: str, default: str) -> str:
        """CMake takes a command with options, as in `ccache gcc -m64`, or a path with spaces in it."""
        command = given.get(f"CMAKE_{cmake_name}") or recipe.env.get(variable) or default
        words = re.split(r" +-", command)[0].split(" ", 1)
        return words[-1] if PurePath(words[0]).stem in _LAUNCHERS else " ".join(words)

    tools = recipe.toolchain
    return CompilerNames(
        cc=named("C_COMPILER", "CC", tools.cc),
        cxx=named("CXX_COMPILER", "CXX", tools.cxx),
        cuda_host=named("CUDA_HOST_COMPILER", "CUDAHOSTCXX", tools.cxx),
        nvcc=named("CUDA_COMPILER", "CUDACXX", ""),
    )


def cudnn_folders(recipe: Recipe) -> list[str]:
    """Return the folders in which the recipe says that cuDNN is."""
    given = {**recipe.env, **recipe.cmake}
    return [given[name] for name in ("CUDNN_INCLUDE_DIR", "CUDNN_ROOT") if name in given]


def survey_toolchain(recipe: Recipe, machine: Machine, python: str | None = None) -> Survey:
    """Look at a machine. `python` is the interpreter's path, where the machine knows it by no name."""
    names = compiler_names(recipe)
    library = system_for(recipe.os).CUPTI_LIBRARY
    prefixes = {**recipe.env, **recipe.cmake}.get("CMAKE_PREFIX_PATH", "")
    request = {
        "programs": {
            **dict.fromkeys([*recipe.toolchain.programs, *OTHER_PYTHONS, "patchelf"], False),
            **dict.fromkeys([*recipe.build.tools_from_machine, "ccache"], True),
        },
        "compilers": sorted({names.cc, names.cxx, names.cuda_host}),
        "cuda": recipe.cuda.version,
        "nvcc": names.nvcc,
        "nvcc_parts": NVCC_PARTS,
        "named_roots": [recipe.cuda.home] if recipe.cuda.home else [],
        "roots": ROOTS,
        "libraries": [f"{folder}/{library}" for folder in LIBRARY_FOLDERS],
        "headers": [f"{folder}/cupti.h" for folder in HEADER_FOLDERS],
        "dlls": DLLS,
        "library": recipe.cupti.library,
        "include": recipe.cupti.include,
        "prefixes": re.findall(r"(?:\b[A-Za-z]:)?[^:;]+", prefixes),
        "files": {name: one.files for name, one in prerequisites(recipe).items()},
        "cudnn_folders": cudnn_folders(recipe),
        "cudnn_headers": CUDNN_HEADERS,
    }
    env = {name: value for name, value in recipe.env.items() if name in ("PATH", "LD_LIBRARY_PATH")}
    try:
        return from_data(Survey, run_script(machine, python or recipe.python, "survey", request, **env))
    except NotReady as error:
        if machine.image:
            raise
        seen = from_data(Survey, run_script(machine, sys.executable, "survey", request, **env))
        return replace(seen, python_error=str(error))
