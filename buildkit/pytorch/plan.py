"""From a recipe and a toolchain to the build's environment and CMake presets. No side effects."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

from packaging.version import Version

from buildkit.machine.folders import Folders
from buildkit.machine.systems import system_for
from buildkit.recipe import Recipe
from buildkit.recipe.limits import reaches
from buildkit.recipe.model import REQUIRED_ON
from buildkit.system.files import digest
from buildkit.toolchain.cupti import Cupti
from buildkit.toolchain.resolve import Toolchain

LAUNCHERS = tuple(f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA"))
#: How PyTorch's build is told of each library that comes from pip. {} stands for the library's folder.
_FROM_PIP = {
    "cudnn": {"CUDNN_INCLUDE_DIR": "{}/include", "CUDNN_LIBRARY": "{}/lib"},
    "nccl": {"USE_SYSTEM_NCCL": "1", "NCCL_INCLUDE_DIR": "{}/include", "NCCL_LIB_DIR": "{}/lib"},
}
_CCACHE = {
    "CCACHE_MAXSIZE": "25G",
    # Precompiled headers need the first two; headers that were generated a moment ago, the others.
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    "CCACHE_NOHASHDIR": "1",
}
#: In depend mode a miss costs no extra run of the preprocessor. An older ccache then never hits on CUDA.
CCACHE_DEPEND_FROM = Version("4.7")
#: An older PyTorch runs nvcc from scripts of its own, which know no launcher.
CUDA_LANGUAGE_FROM = Version("1.11.0a0")
#: For the compilers' heaps, where the kernel gives huge pages only on request. Needs glibc 2.35.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864"}

#: Gives a host path's name on the machine that builds.
Naming = Callable[[Path], str]


@dataclass(frozen=True)
class Plan:
    """`settings` decide what is compiled. `surroundings`, such as paths and caches, do not."""

    settings: Mapping[str, str]
    surroundings: Mapping[str, str]
    handover: str
    python: str
    #: Scripts that run a compiler through ccache, for builds that take one word for a compiler.
    launchers: Mapping[Path, str]

    @property
    def env(self) -> dict[str, str]:
        return {**self.surroundings, **self.settings}


def make_plan(recipe: Recipe, toolchain: Toolchain, folders: Folders, path: Naming) -> Plan:
    system = system_for(recipe.os)
    scripts = folders.venv / system.SCRIPTS
    tools, host = recipe.toolchain, toolchain.compilers.get("CUDA host")
    settings = {
        "CC": tools.cc,
        "CXX": tools.cxx,
        "CUDAHOSTCXX": tools.cxx,
        "CUDACXX": toolchain.nvcc.path,
        "CUDA_HOME": toolchain.cuda_home,
        "CUDA_PATH": toolchain.cuda_home,
        "TORCH_CUDA_ARCH_LIST": ";".join(recipe.cuda.architectures),
        "PYTORCH_BUILD_VERSION": recipe.torch,
        "PYTORCH_BUILD_NUMBER": "1",
        "CMAKE_PROJECT_INCLUDE": _forward(path(folders.handover)),
    }
    if not recipe.build.optimize:
        settings["CMAKE_CUDA_FLAGS_RELEASE"] = "-O0 -DNDEBUG -Xcicc -O1 -Xptxas -O0"
    for name in recipe.cuda.from_pip:
        folder = _forward(path(folders.root / name))
        settings.update({variable: value.format(folder) for variable, value in _FROM_PIP[name].items()})
    search = [path(scripts), toolchain.search_path, f"{toolchain.cuda_home}/bin"]
    surroundings = {
        "PATH": system.PATH_SEPARATOR.join(search),
        "LANG": "C.UTF-8",  # Messages are matched in English.
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",  # Python misses a change of the same size within a second.
        "NINJA_STATUS": "[%f/%t] ",
        **HUGE_PAGES,
        "GIT_CEILING_DIRECTORIES": path(folders.root),
        **dict.fromkeys(system.TEMP_VARIABLES, path(folders.temp)),
    }
    presets, launchers = {}, {}
    if recipe.build.sccache:
        # Not in the environment, where CMake's trial compiles would use it before its server runs.
        presets = dict.fromkeys(LAUNCHERS, "sccache")
    elif ccache := toolchain.programs.get("ccache"):
        surroundings.update(_ccache(toolchain, folders, path))
        settings.update(dict.fromkeys(LAUNCHERS, ccache.path))
        if host and system.RUNS_SCRIPTS:
            for name, program in (("nvcc", toolchain.nvcc), ("c++", host)):
                launchers[folders.launchers / name] = (
                    f'#!/bin/sh\nexec {shlex.join([ccache.path, program.path])} "$@"\n'
                )
            if Version(recipe.torch) < CUDA_LANGUAGE_FROM:
                settings["CUDA_NVCC_EXECUTABLE"] = path(folders.launchers / "nvcc")
    settings.update(with_folders(recipe.env, folders, path))
    if reaches(recipe.torch, "forwarding_late"):  # early.cmake says why.
        if own := settings.get("CMAKE_TOOLCHAIN_FILE"):
            settings["BUILDKIT_TOOLCHAIN_FILE"] = own
        settings["CMAKE_TOOLCHAIN_FILE"] = settings["CMAKE_PROJECT_INCLUDE"]
    if host and Path(host.path).stem == Path(settings["CUDAHOSTCXX"]).stem:
        settings["CUDAHOSTCXX"] = _forward(host.path)  # CMake would look for a bare name in the build folder.
    if recipe.build.sccache:  # Workers get preprocessed text, to which a precompiled header is of no use.
        settings["USE_PRECOMPILED_HEADERS"] = "0"
    settings.update(dict.fromkeys(REQUIRED_ON, "1"))
    presets.update(with_folders(recipe.cmake, folders, path))
    python = path(scripts / system.PYTHON)
    return Plan(settings, surroundings, _handover(recipe, toolchain.cupti, presets), python, launchers)


def with_folders(values: Mapping[str, str], folders: Folders, path: Naming) -> dict[str, str]:
    """Fill in {work}, {source} and {venv}, which no template can know."""
    known = {"work": folders.root, "source": folders.source, "venv": folders.venv}
    return {
        name: re.sub(r"(?<!\$)\{(work|source|venv)\}", lambda found: _forward(path(known[found[1]])), value)
        for name, value in values.items()
    }


def _forward(path: str) -> str:
    """Turn the backslashes of a path, which CMake takes for escapes."""
    return path.replace("\\", "/")


def _ccache(toolchain: Toolchain, folders: Folders, path: Naming) -> dict[str, str]:
    env = {
        **_CCACHE,
        "CCACHE_DIR": path(folders.cache.ccache),
        "CCACHE_STATSLOG": path(folders.ccache_log),
        # By itself ccache looks only at a compiler's driver, and not at the programs that do the work.
        "CCACHE_COMPILERCHECK": f"string:{digest(toolchain.compiler_hashes())}",
    }
    if Version(toolchain.programs["ccache"].version) >= CCACHE_DEPEND_FROM:
        env["CCACHE_DEPEND"] = "1"
    if path(folders.root) == str(folders.root):  # In a container, every work folder has one name.
        env["CCACHE_BASEDIR"] = str(folders.root)
    return env


def _handover(recipe: Recipe, cupti: Cupti, presets: Mapping[str, str]) -> str:
    """Return the file that CMake reads before PyTorch's own. No variable reaches its entries."""
    entries = {}
    if recipe.cupti.handover:
        library, include = _forward(cupti.library), _forward(cupti.include)
        entries = {
            "CUPTI_LIBRARY_PATH": library,  # Read up to PyTorch 2.9; a file, despite the name.
            "CUPTI_INCLUDE_DIR": include,
            "CUDA_cupti_LIBRARY": library,  # Read from 2.10.
            "CUDAToolkit_CUPTI_INCLUDE_DIR": include,
            "LIBKINETO_NOCUPTI": "OFF",
        }
    lines = ["# Written by torch-buildkit from the recipe.", "include_guard(GLOBAL)"]
    for name, value in {**entries, **presets}.items():
        quoted = re.sub(r'([\\"$])', r"\\\1", value)
        lines.append(f'set({name} "{quoted}" CACHE STRING "" FORCE)')
    before = ["early.cmake"] if reaches(recipe.torch, "forwarding_late") else []
    after = ["tuning.cmake", "blas.cmake", *([] if recipe.build.optimize else ["unoptimised.cmake"])]
    return _read(before) + "\n".join(lines) + "\n" + _read(after)


def _read(names: list[str]) -> str:
    return "".join(Path(__file__).with_name(name).read_text("utf-8") for name in names)
