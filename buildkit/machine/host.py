"""The host as the machine that builds."""

from __future__ import annotations

import os
import re

from buildkit.host.machine import Machine
from buildkit.machine.msvc import msvc_environment
from buildkit.recipe import Recipe

#: What PyTorch's build, CMake or a compiler would pick up from the user's shell. Only the recipe sets these.
STRAY = re.compile(
    r"(BUILD|USE|NO|CMAKE|CUPTI|CUDNN|NVCC|TORCH|PYTORCH|LIBKINETO|KINETO|ATEN|CAFFE2|ONNX|LC)_(?!PROXY).*"
    r"|CUDA(?!_VISIBLE_DEVICES).*|(C|CXX|CPP|LD)FLAGS|CC|CXX|CPATH|(C|CPLUS)_INCLUDE_PATH|LIBRARY_PATH"
    r"|(WITH_)?BLAS|DEBUG|REL_WITH_DEB_INFO|WERROR|MAX_JOBS|MAKEFLAGS|_GLIBCXX_USE_CXX11_ABI|DESTDIR"
    r"|PYTHON(PATH|HOME)|PIP_(USER|TARGET|PREFIX)|VIRTUAL_ENV|LANGUAGE|TORCHVISION_.*|FORCE_CUDA"
)


def open_host(recipe: Recipe) -> Machine:
    env = {name: value for name, value in os.environ.items() if not STRAY.fullmatch(name)}
    return Machine(msvc_environment(recipe.cuda.version, env) if recipe.os == "windows" else env)
