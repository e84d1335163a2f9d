"""The Jetson, x86 and Windows recipes, as far as they can be tried without those machines."""

import os

import pytest
from mini import make_program
from packaging.requirements import Requirement

from buildkit.doctor import Report
from buildkit.doctor.host import check_host
from buildkit.doctor.jetson import check_board
from buildkit.errors import BadInput, NotReady
from buildkit.host.jetson import find_jetson
from buildkit.machine.container import open_container
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Folders
from buildkit.machine.systems import windows
from buildkit.machine.systems.msvc import VSWHERE, msvc_environment
from buildkit.pytorch.preview import preview
from buildkit.recipe import load_recipe
from buildkit.recipe.refusals import known_problems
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
    ("linux-x86-cuda11", ["cuda.version=11.0"], "3.8.10", "9.4.0", "2.0.1", [XNNPACK]),
    ("linux-x86-cuda11", ["cuda.version=11.5"], "3.8.10", "9.4.0", "2.1.2", [XNNPACK]),
    ("linux-x86-cuda11", ["cuda.version=11.6"], "3.8.10", "9.4.0", "2.0.1", [XNNPACK]),
    ("linux-x86-cuda12", [], "3.12.3", "13.3.0", "2.11.0", [XNNPACK]),
    ("linux-x86-cuda13", [], "3.12.3", "13.3.0", "2.14.1", []),
    ("linux-x86-cuda13", ["torch=2.16.0", "cuda.version=13.4"], "3.12.3", "13.3.0", "2.16.0", []),
    ("jetson-thor", [], "3.12.3", "13.3.0", "2.11.0", [XNNPACK]),
    ("windows-cuda12", [], "3.12.9", None, "2.11.0", [XNNPACK]),
    ("windows-cuda11", [], "3.11.9", None, "2.6.0", ["windows-cupti", XNNPACK]),
    ("windows-cuda11", ["torch=2.7.0"], "3.11.9", None, "2.7.0", [XNNPACK]),
    (
        "debian-cuda12",
        [],
        "3.13.5",
        "13.3.0",
        "2.6.0",
        ["debian-origin-rpath", "clang-beside-gcc", "debian-extensions"],
    ),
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


def board(root, l4t, chip):
    release, revision = l4t.split(".", 1)
    for path, text in {
        "etc/nv_tegra_release": f"# R{release} (release), REVISION: {revision}, GCID: 1, BOARD: t186ref\n",
        "proc/device-tree/model": "Jetson\0",
        "proc/device-tree/compatible": f"nvidia,p2822-0000+p2888-0001\0nvidia,{chip}\0",
    }.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return find_jetson(root)


@pytest.mark.parametrize(
    ("l4t", "chip", "flags", "official"),
    [
        ("32.7.1", "tegra210", "jetson-agx-jp4 --set cuda.architectures=5.3", None),
        ("32.7.6", "tegra186", "jetson-agx-jp4 --set cuda.architectures=6.2", None),
        ("32.7.1", "tegra194", "jetson-agx-jp4", None),
        ("35.6.0", "tegra194", "jetson-agx", None),
        ("35.4.1", "tegra234", "jetson-agx --set cuda.architectures=8.7", None),
        ("36.3.0", "tegra234", "jetson-orin --set cuda.version=12.2", None),
        ("36.5.0", "tegra234", "jetson-orin", None),
        ("38.2.1", "tegra264", "jetson-thor", "cu130"),
        ("39.2.0", "tegra264", "jetson-thor --set cuda.version=13.2", "cu132"),
        ("39.2.0", "tegra234", "jetson-thor --set cuda.version=13.2 --set cuda.architectures=8.7", "cu132"),
    ],
)
def test_each_board_names_its_recipe(tmp_path, l4t, chip, flags, official):
    assert find_jetson(tmp_path) is None
    name, *settings = flags.split(" --set ")
    recipe, other = (
        load_recipe(name, settings),
        load_recipe("jetson-orin" if name == "jetson-agx" else "jetson-agx"),
    )
    plain, right, wrong = reports = [Report(), Report(), Report()]
    for report, one in zip(reports, (None, recipe, other)):
        check_board(report, one, board(tmp_path, l4t, chip))
    assert plain.seen == {"board": f"Jetson, L4T {l4t}", "recipe": f"--recipe {flags}"}
    assert not right.problems and not known_problems(recipe, container=True)
    assert wrong.problems[0].fix.startswith(f"Use --recipe {flags}.")
    assert [official in found.fix for found in right.advice] == ([True] if official else [])


@pytest.mark.parametrize(
    ("l4t", "fix"), [("36.3.0", "--set cuda.version=12.2"), ("34.1.1", "No recipe is for L4T 34")]
)
def test_a_jetpack_that_the_recipe_is_not_for(tmp_path, l4t, fix):
    report = Report()
    check_board(report, load_recipe("jetson-orin"), board(tmp_path, l4t, "tegra234"))
    assert fix in report.problems[0].fix


@pytest.mark.parametrize(
    ("work", "torch", "enabled", "fix"),
    [
        ("C:/tb/w", "2.6.0", "0x0", None),
        ("C:/tb/w", "2.7.0", "0x0", "LongPathsEnabled /t REG_DWORD /d 1"),
        ("C:/tb/w", "2.7.0", "0x1", None),
        ("C:/Users/someone/AppData/Local/work", "2.6.0", "0x1", "--workdir"),
    ],
)
def test_long_paths_on_windows(tmp_path, monkeypatch, work, torch, enabled, fix):
    make_program(tmp_path / "reg", f"echo '    LongPathsEnabled    REG_DWORD    {enabled}'")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [fix in found.fix for found in windows.path_problems(work, torch)] == ([True] if fix else [])


@pytest.mark.parametrize(
    ("name", "settings", "offline", "said"),
    [
        ("debian-cuda11", ["cuda.architectures=9.0"], False, "`container.commands` of debian-cuda11"),
        ("linux-x86-cuda13", ["cuda.nccl=[]"], True, "would clone NCCL"),
        ("linux-x86-cuda13", ["cuda.nccl=[]"], False, None),
        ("linux-x86-cuda13", [], True, None),
        ("jetson-thor", [], True, None),
    ],
)
def test_what_a_build_on_the_host_would_lack(tmp_path, name, settings, offline, said):
    report = Report()
    check_host(
        report,
        load_recipe(name, [*settings, "build.disk_gb=0.01"]),
        Folders(tmp_path),
        False,
        offline=offline,
    )
    assert [said in found.evidence for found in report.problems + report.advice] == ([True] if said else [])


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
        ("13.1", ["14.44.35207", "14.50.35717"], "14.44.35207"),
        ("13.2", ["14.44.35207", "14.50.35717"], "14.50.35717"),
        ("12.8", ["14.50.35717"], None),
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
