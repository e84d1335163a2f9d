"""Combinations that cannot build: each is refused, and neither its control nor the advised plan is."""

import re
import shlex

import pytest

from buildkit.recipe import load_recipe, recipe_names
from buildkit.recipe.refusals import known_problems

X86, VISION = "linux-x86-cuda11", "extras=torchvision"
GCC = "toolchain.cc=gcc-{0} toolchain.cxx=g++-{0}".format
CUDNN = "cuda.cudnn=[nvidia-cudnn-{}]".format
BUILDER, CMAKE, TOOLKIT = "extension builder", "CMake files", "compiles for"


def at(torch, cuda, gpus, *more):
    return " ".join([f"torch={torch} cuda.version={cuda} cuda.architectures={gpus}", *more])


#: A recipe, its settings, words of the evidence, and the settings that make it a control.
DOOMED = [
    (X86, at("2.6.0", "12.8", "12.0", VISION), BUILDER, "torch=2.7.1"),
    ("jetson-agx", at("2.0.1", "11.4", "8.7", VISION), BUILDER, "torch=2.1.2"),
    ("jetson-agx", at("1.12.0", "11.4", "7.2,8.7", VISION), BUILDER, "torch=2.1.2"),
    (X86, at("1.13.1", "11.8", "8.9", VISION), BUILDER, "cuda.architectures=8.6+PTX"),
    (X86, at("1.13.1", "11.8", "8.9+PTX", VISION), BUILDER, "torch=2.0.1"),
    (X86, at("2.8.0", "13.0", "11.0", VISION), BUILDER, "torch=2.9.1"),
    (X86, at("2.9.1", "12.8", "10.1", VISION), BUILDER, "torch=2.8.0"),
    (X86, at("2.9.1", "12.8", "10.1", "extras=torchaudio"), BUILDER, "torch=2.8.0"),
    (X86, at("2.7.1", "12.9", "12.1", VISION), BUILDER, "torch=2.8.0"),
    *(
        (X86, at(torch, "13.0", "9.0"), "<13", "torch=2.9.1")
        for torch in ("2.4.1", "2.5.1", "2.6.0", "2.7.1")
    ),
    (X86, at("2.8.0", "13.0", "9.0"), "<13", "cuda.version=12.8"),
    *((X86, f"torch=2.1.2 cuda.version=11.{minor}", ">=11.4", "torch=2.0.1") for minor in range(3)),
    (X86, "torch=2.1.2 cuda.version=11.3", ">=11.4", "cuda.version=11.4"),
    (X86, "torch=2.2.2 cuda.version=11.2", ">=11.4", "cuda.version=11.8"),
    (X86, "torch=2.4.1 cuda.version=11.0", ">=11.4", "cuda.version=11.8"),
    (X86, f"torch=2.2.2 {CUDNN('cu11==9.1.0.70')}", "needs cuDNN", CUDNN("cu11==8.7.0.84")),
    (X86, f"torch=2.1.2 {CUDNN('cu11')}", "needs cuDNN", "torch=2.4.1"),
    (X86, f"torch=2.6.0 {CUDNN('cu11==8.2.*')}", "needs cuDNN", "env.USE_CUDNN=0"),
    (X86, at("2.11.0", "12.8", "9.0", GCC(14), VISION), "takes gcc <14", GCC(13)),
    (X86, at("2.11.0", "12.9", "9.0", GCC(14), VISION), "takes gcc <14", "torch=2.12.1"),
    (X86, f"torch=1.12.1 cuda.version=11.4 {GCC(11)} {VISION}", "takes gcc <10", "torch=1.13.1"),
    (X86, at("2.9.1", "13.0", "10.1"), TOOLKIT, "cuda.architectures=11.0"),
    (X86, at("2.8.0", "12.9", "11.0"), TOOLKIT, "cuda.architectures=10.3"),
    (X86, at("2.6.0", "11.8", "8.5"), TOOLKIT, "cuda.architectures=8.6"),
    (X86, at("2.6.0", "11.8", "9.0a"), TOOLKIT, "cuda.version=12.4"),
    (X86, at("2.5.1", "12.8", "12.0"), CMAKE, "torch=2.7.1"),
    ("linux-x86-cuda13", "cuda.architectures=7.0", TOOLKIT, "cuda.version=12.6"),
    ("linux-x86-cuda12", f"torch=2.12.0 {GCC(10)}", "needs gcc >=11.3", GCC(11)),
    ("linux-x86-cuda13", GCC(16), "up to gcc 15", "cuda.version=13.4"),
    ("jetson-orin", "torch=2.15.0", "needs Python >=3.11", "torch=2.14.1"),
    ("windows-cuda11", "torch=2.5.1", "under MSVC", "torch=2.6.0"),
    ("windows-cuda11", "cuda.version=11.5", ">=11.6 on Windows", "cuda.version=11.6"),
    ("jetson-agx-jp4", "torch=1.8.1", "ignores USE_CUPTI_SO", "torch=1.9.0"),
    ("debian-cuda11", "torch=2.7.0 extras=[] cuda.architectures=9.0", "package of 2.6.0", "torch=2.6.0"),
]


def advised(problem):
    return shlex.split(re.search(r"builds: (.*?)\.(\s|$)", problem.fix)[1])[1::2]


@pytest.mark.parametrize(("name", "settings", "evidence", "control"), DOOMED)
def test_a_doomed_plan_its_control_and_the_nearest_plan(name, settings, evidence, control):
    problems = known_problems(load_recipe(name, settings.split()))
    assert evidence in " ".join(problem.evidence for problem in problems)
    for change in (control.split(), advised(problems[0])):
        assert not known_problems(load_recipe(name, [*settings.split(), *change]))


@pytest.mark.parametrize(
    ("name", "settings", "found", "nearest"),
    [
        ("jetson-agx", "torch=2.5.1", {"Python": "3.9.5"}, "torch=2.4.1"),
        ("jetson-agx", f"torch=2.0.1 cuda.architectures=8.7 {VISION}", {}, "torch=2.1.0"),
        ("jetson-agx", "", {"gcc": "11.4.0", "nvcc": "11.4.48"}, GCC(10)),
        ("jetson-agx", "", {"clang": "14.0.6"}, "toolchain.cc=clang-12 toolchain.cxx=clang++-12"),
        ("jetson-agx-jp4", "torch=1.11.0", {}, "torch=1.10.2"),
        ("jetson-orin", "torch=2.3.1", {}, "torch=2.4.0"),
        ("jetson-orin", "torch=2.12.0", {"cuDNN": "8.9.4"}, "torch=2.11.0"),
        (X86, "torch=2.1.2", {"Python": "3.13.0rc1"}, "torch=2.5.0"),
        (X86, "torch=2.2.2", {"cuDNN": "9.1.0"}, CUDNN("cu11==8.7.0.84")),
        (X86, "torch=2.11.0", {}, "torch=2.8.0"),
        (X86, "torch=2.1.2 cuda.version=11.3 extras=torchaudio", {}, "torch=1.10.2"),
        (X86, "cuda.architectures=7.5,12.0", {}, "cuda.architectures=7.5,9.0+PTX"),
        ("jetson-thor", "cuda.architectures=10.1", {}, "cuda.architectures=11.0"),
    ],
)
def test_the_nearest_plan_keeps_the_gpus_and_then_the_release(name, settings, found, nearest):
    assert advised(known_problems(load_recipe(name, settings.split()), found)[0]) == nearest.split()


def test_a_refusal_also_names_the_cuda_for_this_release():
    [problem] = known_problems(load_recipe(X86, ["torch=2.16.0", "source.tag=v2.16.0"]))
    assert "go with CUDA 12.6 or 12.8" in problem.fix


@pytest.mark.parametrize("name", recipe_names())
def test_no_shipped_recipe_is_refused(name):
    recipe = load_recipe(
        name, ["extras=torchvision"] if name != "debian-cuda11" else ["cuda.architectures=9.0"]
    )
    assert not known_problems(recipe, container=True)


@pytest.mark.parametrize("minor", range(9))
def test_the_default_release_builds_with_each_cuda_11(minor):
    assert not known_problems(load_recipe(X86, [f"cuda.version=11.{minor}"]), container=True)


@pytest.mark.parametrize(
    ("settings", "evidence"),
    [
        ("torch=2.6.0 cuda.version=11.6", "needs Python"),
        ("torch=2.12.0 cuda.version=12.1", "needs cuDNN >=9"),
        ("torch=2.2.2 cuda.version=12.3", "needs cuDNN <9"),
    ],
)
def test_an_image_is_judged_by_its_name_before_it_is_pulled(settings, evidence):
    recipe = load_recipe(X86, settings.split())
    assert not known_problems(recipe)
    [problem] = known_problems(recipe, container=True)
    assert evidence in problem.evidence
    assert not known_problems(load_recipe(X86, [*settings.split(), *advised(problem)]), container=True)


@pytest.mark.parametrize("setting", [CUDNN("cu12==9.1.0.70"), "cuda.nccl=[nvidia-nccl-cu12]"])
def test_a_library_for_another_cuda(setting):
    [problem] = known_problems(load_recipe(X86, [setting]))
    assert "-cu11 in its place" in problem.fix
    assert not known_problems(load_recipe(X86, [setting.replace("cu12", "cu11")]))


def test_commands_that_run_setup_py_do_not_serve_2_14():
    [problem] = known_problems(
        load_recipe("linux-x86-cuda13", ["build.wheel=[python, setup.py, bdist_wheel]"])
    )
    assert "no longer builds through setup.py" in problem.evidence and advised(problem) == ["torch=2.13.0"]


def test_what_was_found_counts_more_than_a_name():
    assert not known_problems(load_recipe("jetson-agx-jp4", ["torch=1.11.0"]), {"Python": "3.8.0"})


def test_one_setting_lifts_every_table():
    changes, found = ["torch=2.6.0", "cuda.architectures=7.2,9.0a+PTX"], {"gcc": "13.3.0"}
    causes = [problem.cause for problem in known_problems(load_recipe("jetson-agx", changes), found)]
    assert causes == ["known-not-to-build", "unsupported-gpu-arch", "unsupported-host-compiler"]
    assert not known_problems(load_recipe("jetson-agx", [*changes, "toolchain.known_limits=false"]), found)


FORK = ["source.url=https://git.example.org/fork.git", "source.branch=ours"]
SOURCE = {
    "torch/utils/cpp_extension.py": "CUDA_GCC_VERSIONS = {\n    '13.0': ((6, 0, 0), (14, 0)),\n}\n"
    "max_excl_compiler_version = None\nsupported_arches = ['8.7',\n  '9.0', '9.0a', '12.0']\n",
    "cmake/public/cuda.cmake": 'message(FATAL_ERROR "PyTorch requires CUDA 12.9 or above.")\n'
    'message(FATAL_ERROR "PyTorch requires cuDNN 9.5 and above.")\n',
    "cmake/Modules_CUDA_fix/upstream/FindCUDA/select_compute_arch.cmake": (
        r'if(arch_name MATCHES "^([0-9]+\\.[0-9](x)")'
    ),
    "pyproject.toml": '[project]\nrequires-python = ">=3.12"\n',
}


@pytest.fixture
def source(tmp_path):
    for name, text in SOURCE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "found", "evidence"),
    [
        ("", {"Python": "3.12.3", "gcc": "13.3.0", "cuDNN": "9.5.1"}, None),
        ("cuda.version=12.8", {}, ">=12.9"),
        ("", {"cuDNN": "9.1.0"}, ">=9.5"),
        ("", {"Python": "3.11.2"}, ">=3.12"),
        ("", {"gcc": "14.2.0"}, "takes gcc <14"),
        ("cuda.architectures=10.0", {}, BUILDER),
        ("cuda.architectures=9.0a", {}, CMAKE),
    ],
)
def test_a_source_is_held_to_what_it_says_itself(source, settings, found, evidence):
    recipe = load_recipe("linux-x86-cuda13", [*FORK, *at("2.16.0", "13.0", "9.0", VISION, settings).split()])
    assert not known_problems(recipe, found)
    problems = known_problems(recipe, found, source=source)
    assert [evidence in problem.evidence for problem in problems] == ([True] if evidence else [])


def test_a_fork_may_know_an_architecture_that_its_release_does_not(source):
    (source / "cmake/public/cuda.cmake").unlink()
    (source / "pyproject.toml").unlink()
    recipe = load_recipe("jetson-agx", [*FORK, *at("2.0.1", "11.4", "8.7", VISION).split()])
    assert not known_problems(recipe) and not known_problems(recipe, source=source)
    assert known_problems(recipe, source=source / "a fork that says nothing")
