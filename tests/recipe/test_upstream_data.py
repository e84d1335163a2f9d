"""The shipped data for extras, native compilers and clean images."""

import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from buildkit.errors import BadInput
from buildkit.recipe import load_recipe, recipe_from_data

BOTH = "extras=[torchvision, torchaudio]"


@pytest.mark.parametrize(
    ("name", "vision", "audio"),
    [
        ("jetson-agx-jp4", "0.11.3", "0.10.2"),
        ("jetson-agx", "0.16.2", "2.1.2"),
        ("jetson-orin", "0.21.0", "2.6.0"),
        ("linux-x86-cuda11", "0.21.0", "2.6.0"),
        ("windows-cuda11", "0.21.0", "2.6.0"),
    ],
)
def test_extras_follow_pytorch_and_download_nothing_while_they_compile(name, vision, audio):
    torchvision, torchaudio = load_recipe(name, [BOTH]).extras
    assert (torchvision.version, torchaudio.version) == (vision, audio)
    assert torchvision.source.url.endswith(f"/v{vision}.tar.gz") and torchaudio.source.tag == f"v{audio}"
    assert (torchaudio.env["BUILD_SOX"], torchaudio.env["USE_FFMPEG"]) == ("0", "0")


def test_each_release_from_1_9_has_a_torchvision_of_its_own():
    tables = load_recipe("jetson-orin").resolved["vars"]
    releases = [torch for torch in tables["commits"] if torch[:4] != "1.8."]
    assert list(tables["torchvision"]) == releases
    hashes = [sha256 for _, sha256 in tables["torchvision"].values() if sha256]
    assert len(set(hashes)) == len(hashes)
    for torch, (version, _) in tables["torchvision"].items():
        major, minor, _ = map(int, torch.split("."))
        assert version.startswith(f"0.{min(29, minor + (1 if major == 1 else 15))}.")


def test_an_extra_with_no_pin_is_refused_only_when_it_is_listed():
    assert load_recipe("jetson-agx", ["torch=2.0.1"]).extras == ()
    with pytest.raises(BadInput, match=r"torchaudio.* 2\.0\.1"):
        load_recipe("jetson-agx", ["torch=2.0.1", BOTH])


def test_the_cuda_decoder_is_left_out_where_it_does_not_compile():
    recipes = [
        load_recipe("jetson-orin", [f"torch={torch}", "extras=torchaudio"]) for torch in ("2.5.1", "2.6.0")
    ]
    assert [recipe.extras[0].env.get("BUILD_CUDA_CTC_DECODER") for recipe in recipes] == ["0", None]


@pytest.mark.parametrize("name", ["jetson-agx", "linux-x86-cuda11"])
def test_only_torchvision_changes_the_image(name):
    plain, audio, both = (
        load_recipe(name, more).container.packages for more in ([], ["extras=torchaudio"], [BOTH])
    )
    assert plain == audio and plain[-1] == "python3-venv"
    assert both == (*plain, "libjpeg-dev", "libpng-dev")


@pytest.mark.parametrize(
    ("name", "changes", "ubuntu", "gcc", "unpack", "suite"),
    [
        ("jetson-agx", [], "20.04", 9, ("cuda-nvcc-11-4",), "focal r35.4"),
        ("jetson-orin", [], "22.04", 11, ("cuda-nvcc-12-6", "cuda-nvvm-12-6"), "jammy r36.4"),
        (
            "jetson-orin",
            ["cuda.version=12.2"],
            "22.04",
            11,
            ("cuda-nvcc-12-2", "cuda-nvvm-12-2"),
            "jammy r36.2",
        ),
    ],
)
def test_native_compilers_are_those_of_the_jetpack(name, changes, ubuntu, gcc, unpack, suite):
    native = load_recipe(name, changes).container.native
    assert native.base.endswith(f"ubuntu:{ubuntu}") and f"g++-{gcc}-aarch64-linux-gnu" in native.packages
    assert native.unpack == unpack
    assert [source.endswith(f"/x86_64/{suite} main") for source in native.apt_sources] == [True]


@pytest.mark.parametrize(
    ("changes", "clean"),
    [
        ([], "docker.io/library/ubuntu:22.04"),
        (["cuda.version=11.4"], "docker.io/library/ubuntu:20.04"),
        (["container.base=nvidia/cuda:11.8.0-devel-ubuntu18.04"], "docker.io/library/ubuntu:18.04"),
        (["container.base=localhost/ours"], ""),
        (["container.base=", "container.debian_suite=bookworm"], ""),
    ],
)
def test_the_clean_image_is_the_release_of_the_base(changes, clean):
    assert load_recipe("linux-x86-cuda11", changes).container.clean_base == clean


@pytest.mark.parametrize(
    ("name", "changes", "triton", "nccl"),
    [
        ("linux-x86-cuda11", ["torch=1.13.1"], None, None),
        ("linux-x86-cuda11", ["torch=2.3.0"], "triton==2.3.0", "nvidia-nccl-cu11==2.20.5"),
        ("linux-x86-cuda11", ["torch=2.7.1"], "triton==3.3.1", "nvidia-nccl-cu11==2.21.5"),
        ("linux-x86-cuda12", [], "triton==3.6.0", "nvidia-nccl-cu12==2.28.9"),
        ("linux-x86-cuda12", ["env.USE_DISTRIBUTED=OFF"], "triton==3.6.0", None),
        ("linux-x86-cuda13", ["torch=2.16.0"], "triton~=3.9.0", "nvidia-nccl-cu13==2.32.3"),
        ("linux-x86-cuda13", ["torch=2.17.0a0", "source.branch=main"], None, "nvidia-nccl-cu13"),
        ("jetson-orin", [], None, None),
        ("jetson-thor", [], "triton==3.6.0", None),
    ],
)
def test_triton_and_nccl_follow_pytorch(name, changes, triton, nccl):
    recipe = load_recipe(name, changes)
    assert recipe.env.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "").partition(";")[0] == (triton or "")
    assert recipe.cuda.nccl == ((nccl,) if nccl else ())


@pytest.mark.parametrize(("python", "wanted"), [("3.12", True), ("3.13", False)])
def test_triton_is_not_required_for_a_python_that_it_lacks(python, wanted):
    line = load_recipe("linux-x86-cuda11", ["torch=2.5.1"]).env["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"]
    there = {"platform_system": "Linux", "platform_machine": "x86_64", "python_version": python}
    assert Requirement(line).marker.evaluate(there) == wanted


@pytest.mark.parametrize("cuda", ["12.0", "12.3", "12.6", "12.9", "13.4", "13.9"])
def test_each_image_has_cudnn(cuda):
    base = load_recipe("linux-x86-cuda12", [f"cuda.version={cuda}"]).container.base
    assert f"cuda:{cuda}." in base and "-cudnn" in base


@pytest.mark.parametrize(
    ("name", "changes", "made"),
    [
        ("linux-x86-cuda11", ["torch=2.7.0"], True),
        ("jetson-orin", ["torch=2.7.1"], True),
        ("windows-cuda11", ["torch=2.7.1"], True),
        ("linux-x86-cuda11", ["torch=2.7.0", "cuda.nccl=[]"], False),
        ("jetson-orin", ["torch=2.8.0"], False),
    ],
)
def test_2_7_finds_a_folder_for_the_nccl_that_it_would_clone_and_not_use(tmp_path, name, changes, made):
    for _, *words in load_recipe(name, changes).build.prepare:
        subprocess.run([sys.executable, *words], cwd=tmp_path, check=True)
    assert (tmp_path / "third_party/nccl").is_dir() == made


def test_nnpack_is_given_six_and_so_downloads_nothing():
    recipe = load_recipe("linux-x86-cuda11")
    assert recipe.cmake["PYTHON_SIX_SOURCE_DIR"] == "{venv}" and "six" in recipe.build.requirements
    assert "PYTHON_SIX_SOURCE_DIR" not in load_recipe("linux-x86-cuda11", ["env.USE_NNPACK=0"]).cmake


@pytest.mark.parametrize(
    ("name", "changes", "added"),
    [
        ("jetson-agx", [], "ccache-3.7.12"),
        ("jetson-agx-jp4", [], "ccache-3.7.12"),
        ("linux-x86-cuda11", ["cuda.version=11.4"], "ccache-3.7.12"),
        ("linux-x86-cuda11", [], "libmagma-dev"),
        ("linux-x86-cuda12", [], "libmagma-dev"),
        ("linux-x86-cuda13", [], None),
        ("jetson-orin", [], None),
    ],
)
def test_what_an_image_gets_beside_its_packages(name, changes, added):
    commands = load_recipe(name, changes).container.commands
    assert [added in script for _, _, script in commands] == ([True] if added else [])


@pytest.mark.parametrize(
    ("torch", "commit", "vision"), [("2.14.0", "2b3ec348", "v0.29.0.tar.gz"), ("2.16.0", "", "v0.29.2")]
)
def test_from_2_14_the_backend_changes_and_only_known_commits_are_pinned(torch, commit, vision):
    recipe = load_recipe("linux-x86-cuda13", [f"torch={torch}", BOTH])
    assert (recipe.source.tag, recipe.source.commit[:8]) == (f"v{torch}", commit)
    assert vision in repr(recipe.extras[0].source) and "scikit-build-core" in str(recipe.build.requirements)
    assert recipe.resolved["build"]["compile"] == ["cmake", "--build", "build"]
    assert recipe_from_data("again", recipe.resolved, Path()).extras == recipe.extras


def test_a_word_can_be_added_to_a_command_that_a_template_gives():
    assert load_recipe("jetson-agx", ["build.compile+=-v"]).build.compile[-2:] == ("install", "-v")
