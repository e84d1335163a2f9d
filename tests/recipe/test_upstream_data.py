"""The shipped data for extras, native compilers and clean images."""

import pytest

from buildkit.errors import BadInput
from buildkit.recipe import load_recipe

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
