"""The Jetson, x86 and Windows recipes, as far as they can be tried without those machines."""

import os

import pytest
from mini import make_program
from packaging.requirements import Requirement

from buildkit.doctor import Report
from buildkit.doctor.jetson import check_board
from buildkit.errors import BadInput, NotReady
from buildkit.host.jetson import find_jetson
from buildkit.machine.container import open_container
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Folders
from buildkit.machine.msvc import VSWHERE, msvc_environment
from buildkit.pytorch.preview import preview
from buildkit.recipe import load_recipe
from buildkit.recipe.limits import known_problems
from buildkit.source.patches import select_patches

XNNPACK = "xnnpack-unused-kernels"
#: Each recipe with the Python and gcc of its platform, and what it must come to.
PLATFORMS = [
    ("jetson-agx", [], "3.8.10", "9.4.0", "2.1.2", [XNNPACK]),
    ("jetson-agx-jp4", [], "3.6.9", "7.5.0", "1.10.2", ["neon-needs-gcc-8"]),
    ("jetson-agx-jp4", ["torch=1.9.0"], "3.6.9", "7.5.0", "1.9.0", ["neon-needs-gcc-8-before-1.10"]),
    ("jetson-agx-jp4", ["torch=1.13.1"], "3.8.0", "7.5.0", "1.13.1", ["neon-needs-gcc-8"]),
    ("jetson-orin", [], "3.10.12", "11.4.0", "2.6.0", [XNNPACK]),
    ("jetson-orin", ["torch=2.9.1"], "3.10.12", "11.4.0", "2.9.1", [XNNPACK]),
    ("linux-x86-cuda11", [], "3.10.12", "11.4.0", "2.6.0", [XNNPACK]),
    ("linux-x86-cuda11", ["cuda.version=11.0"], "3.8.10", "9.4.0", "2.1.2", [XNNPACK]),
    ("linux-x86-cuda11", ["cuda.version=11.5"], "3.8.10", "9.4.0", "2.1.2", [XNNPACK]),
    ("linux-x86-cuda11", ["cuda.version=11.6"], "3.8.10", "9.4.0", "2.0.1", [XNNPACK]),
    ("windows-cuda11", [], "3.11.9", None, "2.6.0", ["windows-cupti", XNNPACK]),
    ("windows-cuda11", ["torch=2.7.0"], "3.11.9", None, "2.7.0", [XNNPACK]),
    ("debian-cuda12", [], "3.13.5", "13.3.0", "2.6.0", ["debian-origin-rpath", "clang-beside-gcc"]),
]


@pytest.mark.parametrize(("name", "changes", "python", "gcc", "torch", "patches"), PLATFORMS)
def test_each_recipe_fits_its_platform(tmp_path, name, changes, python, gcc, torch, patches):
    recipe = load_recipe(name, changes)
    assert not known_problems(recipe, {"Python": python, **({"gcc": gcc} if gcc else {})})
    assert (recipe.torch, [patch.path.stem for patch in select_patches(recipe)]) == (torch, patches)
    plan = preview(recipe, Folders(tmp_path), container=recipe.container is not None)
    assert [plan["environment"][key] for key in ("USE_CUDA", "USE_KINETO", "USE_CUPTI_SO")] == ["1"] * 3


@pytest.mark.parametrize(
    ("cxx", "for_nvcc", "openmp"), [("g++-12", "g++-12", "NOTFOUND"), ("clang++-17", "g++-13", "libomp.so.5")]
)
def test_clang_brings_its_openmp_and_leaves_nvcc_to_gcc(tmp_path, cxx, for_nvcc, openmp):
    recipe = load_recipe("debian-cuda12", [f"toolchain.cxx={cxx}"])
    environment = preview(recipe, Folders(tmp_path), container=True)["environment"]
    assert (environment["CXX"], environment["CUDAHOSTCXX"]) == (cxx, for_nvcc)
    assert recipe.cmake["OpenMP_libomp_LIBRARY"].endswith(openmp)


def allows(recipe, name, version):
    return next(r for r in map(Requirement, recipe.build.requirements) if r.name == name).specifier.contains(
        version
    )


def test_another_version_is_one_setting():
    old, new = (load_recipe("jetson-orin", [f"torch={version}"]) for version in ("2.1.2", "2.7.1"))
    assert (old.source.tag, old.source.commit[:8], new.source.commit[:8]) == (
        "v2.1.2",
        "a8e7c98c",
        "e2d141db",
    )
    assert [allows(recipe, "numpy", "2.0") for recipe in (old, new)] == [False, True]
    assert [allows(recipe, "setuptools", "72") for recipe in (old, new)] == [False, True]
    assert not allows(new, "cmake", "4.0")
    with pytest.raises(BadInput, match=r"--set source\.commit="):
        load_recipe("jetson-orin", ["torch=2.99.0"])


@pytest.mark.parametrize("torch", ["1.9.0", "1.10.2"])
def test_jetpack_4_gets_a_setuptools_that_its_setup_py_runs_with(torch):
    recipe = load_recipe("jetson-agx-jp4", [f"torch={torch}"])
    assert [
        version for version in ("39.0.1", "59.5.0", "59.6.0") if allows(recipe, "setuptools", version)
    ] == ["59.5.0"]


@pytest.mark.parametrize("name", ["jetson-agx", "jetson-agx-jp4", "jetson-orin"])
def test_a_jetson_keeps_distributed_and_a_quantized_engine(name):
    env = load_recipe(name).env
    kept = ("USE_DISTRIBUTED", "USE_GLOO", "USE_PYTORCH_QNNPACK", "BUILD_IGNORE_SVE_UNAVAILABLE")
    assert [env[key] for key in kept] == ["1"] * 4
    assert env["USE_NCCL"] == "0"


@pytest.mark.parametrize(
    ("name", "changes", "off"),
    [
        ("jetson-agx", [], True),
        ("jetson-agx", ["cuda.architectures=8.7"], True),
        ("jetson-agx", ["cuda.version=11.8"], True),
        ("jetson-agx", ["cuda.version=11.8", "cuda.architectures=[7.2, 8.7]"], False),
        ("jetson-orin", [], False),
        ("linux-x86-cuda11", [], False),
        ("linux-x86-cuda11", ["cuda.architectures=9.0"], False),
        ("linux-x86-cuda11", ["cuda.architectures=6.1;7.5+PTX"], True),
        ("linux-x86-cuda11", ["cuda.version=11.4", "torch=2.3.1"], True),
    ],
)
def test_flash_attention_is_off_where_it_cannot_compile_or_run(name, changes, off):
    assert load_recipe(name, changes).env.get("USE_FLASH_ATTENTION") == ("0" if off else None)


def test_old_versions_leave_out_what_no_wheel_uses():
    envs = [load_recipe("linux-x86-cuda11", [f"torch={torch}"]).env for torch in ("1.9.1", "1.10.2", "2.6.0")]
    assert [env.get("BUILD_CAFFE2_OPS") for env in envs] == ["0", "0", None]
    assert [env.get("USE_BREAKPAD") for env in envs] == [None, "0", None]


def test_windows_builds_with_mkl_from_pip_and_the_cudnn_that_is_named(tmp_path):
    recipe = load_recipe("windows-cuda11", ["env.CUDNN_ROOT=C:/cudnn"])
    env = preview(recipe, Folders(tmp_path), container=False)["environment"]
    assert (env["BLAS"], env["CUDNN_ROOT"], env["USE_CUDNN"]) == ("MKL", "C:/cudnn", "1")
    assert env["CMAKE_PREFIX_PATH"] == f"{tmp_path}/venv/Library"
    assert all(allows(recipe, name, "2024.2.2") for name in ("mkl-static", "mkl-include", "intel-openmp"))
    assert Requirement(env["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"]).specifier.contains("2024.2.2")
    assert "PYTORCH_EXTRA_INSTALL_REQUIREMENTS" not in load_recipe("windows-cuda11", ["env.BLAS=Eigen"]).env


@pytest.mark.parametrize(
    ("release", "chip", "name", "fix"),
    [
        (35, "tegra194", "jetson-agx", None),
        (32, "tegra194", "jetson-agx", "--recipe jetson-agx-jp4."),
        (36, "tegra234", "jetson-agx", "--recipe jetson-orin."),
        (35, "tegra234", "jetson-orin", "--recipe jetson-agx --set cuda.architectures=8.7."),
        (35, "tegra234", "jetson-agx", "--set cuda.architectures=8.7."),
        (38, "tegra264", "jetson-orin", "No recipe is for L4T 38"),
    ],
)
def test_the_board_names_its_recipe(tmp_path, release, chip, name, fix):
    assert find_jetson(tmp_path) is None
    for path, text in {
        "etc/nv_tegra_release": f"# R{release} (release), REVISION: 4.1, GCID: 1, BOARD: t186ref\n",
        "proc/device-tree/model": "Jetson-AGX\0",
        "proc/device-tree/compatible": f"nvidia,p2822-0000+p2888-0001\0nvidia,{chip}\0",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    report = Report()
    check_board(report, load_recipe(name), find_jetson(tmp_path))
    assert report.seen["board"] == f"Jetson-AGX, L4T {release}.4.1"
    assert [fix in problem.fix for problem in report.problems] == ([True] if fix else [])


def test_the_hosts_cuda_is_mounted_read_only(tmp_path):
    (tmp_path / "libcudnn.so.8").touch()
    recipe = load_recipe("jetson-agx-jp4", [f"container.host_paths=[{tmp_path}/libcudnn*, {tmp_path}/none*]"])
    path = tmp_path / "libcudnn.so.8"
    assert open_container(Engine("docker", ("docker",)), "image", recipe, None).borrowed == (str(path),)


@pytest.mark.parametrize(
    ("cuda", "installed", "chosen"),
    [
        ("11.8", ["14.29.30133", "14.39.33519", "14.42.34433"], "14.29.30133"),
        ("11.8", ["14.38.33130", "14.39.33519", "14.42.34433"], "14.39.33519"),
        ("12.6", ["14.29.30133", "14.38.33130", "14.42.34433"], "14.42.34433"),
        ("11.4", ["14.29.30133", "14.39.33519"], "14.29.30133"),
        ("11.8", ["14.40.33807"], None),
        ("11.8", [], None),
    ],
)
def test_the_best_toolset_that_cuda_accepts(tmp_path, cuda, installed, chosen):
    studio = tmp_path / "Visual Studio (é)"
    for folder in ("Auxiliary/Build", *(f"Tools/MSVC/{toolset}" for toolset in installed)):
        (studio / "VC" / folder).mkdir(parents=True)
    make_program(tmp_path / VSWHERE, f"echo '{studio}'")
    make_program(
        tmp_path / "cmd",
        'for word; do case $word in -vcvars_ver=*) echo "VCToolsVersion=${word#*=}";; esac; done',
    )
    environ = {"PROGRAMFILES(X86)": str(tmp_path), "PATH": f"{tmp_path}:{os.defpath}"}
    if chosen:
        assert msvc_environment(cuda, environ) == {"VCTOOLSVERSION": chosen, "DISTUTILS_USE_SDK": "1"}
        return
    with pytest.raises(NotReady) as refusal:
        msvc_environment(cuda, environ)
    [found] = refusal.value.findings
    assert found.cause == "unsupported-host-compiler" and (installed or ["none"])[0] in found.evidence
