"""What the patches for upstream's trees do, on files that hold only the lines around each change."""

import subprocess

import pytest

from buildkit.recipe import load_recipe
from buildkit.source.patches import apply_patch, select_patches

NEON = """\
// Most likely we will do aarch32 support with inline asm.
#if defined(__aarch64__)

neon
#endif
"""


def patched(tmp_path, recipe, files):
    source = tmp_path / "src"
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    for patch in select_patches(recipe):
        apply_patch(patch, source, tmp_path)
    return source


@pytest.mark.parametrize(("torch", "folder"), [("1.9.0", "vec256"), ("1.10.2", "vec/vec256")])
def test_neon_code_is_for_gcc_8_4_and_later(tmp_path, torch, folder):
    name = f"aten/src/ATen/cpu/{folder}/vec256_float_neon.h"
    source = patched(tmp_path, load_recipe("jetson-agx-jp4", [f"torch={torch}"]), {name: "\n" + NEON})

    def preprocessed(major, minor):
        macros = ["-undef", "-D__aarch64__", f"-D__GNUC__={major}", f"-D__GNUC_MINOR__={minor}"]
        return subprocess.check_output(["gcc", "-E", "-P", *macros, source / name], text=True).strip()

    assert [preprocessed(*gcc) for gcc in ((7, 5), (8, 3), (8, 4), (9, 0))] == ["", "", "neon", "neon"]


@pytest.mark.parametrize("targets", [["microkernels-prod", "microkernels-all"], ["microkernels-prod"]])
def test_only_the_kernels_that_pytorch_links_are_built(tmp_path, targets):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(t NONE)\n"
        "set(CONFU_DEPENDENCIES_BINARY_DIR deps)\ninclude(cmake/Dependencies.cmake)\n",
        "cmake/Dependencies.cmake": "    add_subdirectory(xnnpack\n"
        '      "${CONFU_DEPENDENCIES_BINARY_DIR}/XNNPACK")\n\n',
        "xnnpack/CMakeLists.txt": "".join(
            f"add_custom_target({name} ALL ${{CMAKE_COMMAND}} -E touch {name}.built)\n" for name in targets
        ),
    }
    source, build = patched(tmp_path, load_recipe("jetson-agx"), files), tmp_path / "build"
    subprocess.run(["cmake", "-GNinja", "-S", source, "-B", build], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    assert [path.stem for path in build.rglob("*.built")] == ["microkernels-prod"]
