"""Finding a toolkit and a CUPTI that belong together."""

import os
import platform
import sys

import pytest
from mini import make_cupti, make_toolkit

from buildkit.errors import NotReady
from buildkit.host.machine import Machine
from buildkit.recipe import load_recipe
from buildkit.toolchain import survey as facts
from buildkit.toolchain.cupti import find_cupti
from buildkit.toolchain.resolve import find_toolkit

SITE = "site-packages/nvidia"


@pytest.fixture
def discover(tmp_path, monkeypatch):
    """Search under the test's folder alone."""
    monkeypatch.setattr(facts, "ROOTS", (f"{tmp_path}/cuda*", *(r for r in facts.ROOTS if r.startswith("{"))))
    env = {"PATH": os.devnull, "PYTHONPATH": f"{tmp_path}/site-packages", "CONDA_PREFIX": f"{tmp_path}/conda"}
    make_toolkit(tmp_path / "cuda")

    def discover(*changes):
        recipe = load_recipe(
            "debian-cuda12", [f"python={sys.executable}", f"platform.machine={platform.machine()}", *changes]
        )
        seen = facts.survey_toolchain(recipe, Machine(env))
        try:
            return find_cupti(recipe, seen, find_toolkit(recipe, seen))
        except NotReady as error:
            return error.findings[0]

    return discover


@pytest.mark.parametrize(
    ("library", "include"),
    [
        pytest.param("cuda/extras/CUPTI/lib64/libcupti.so", "cuda/extras/CUPTI/include", id="runfile"),
        pytest.param("cuda/targets/x86_64-linux/lib/libcupti.so", "cuda/include", id="nvidia-deb"),
        pytest.param("cuda/targets/aarch64-linux/lib/libcupti.so", "cuda/extras/CUPTI/include", id="jetpack"),
        pytest.param("cuda/lib/x86_64-linux-gnu/libcupti.so", "cuda/include", id="debian"),
        pytest.param(
            "conda/targets/x86_64-linux/lib/libcupti.so", "conda/targets/x86_64-linux/include", id="conda"
        ),
        pytest.param(f"{SITE}/cuda_cupti/lib/libcupti.so.12", f"{SITE}/cuda_cupti/include", id="pip"),
        pytest.param(
            f"{SITE}/cuda_cupti/lib/libcupti.so.12", f"{SITE}/cuda_cupti/extras/CUPTI/include", id="old-pip"
        ),
        pytest.param(f"{SITE}/cu12/lib/libcupti.so.12", f"{SITE}/cu12/include", id="new-pip"),
    ],
)
def test_layouts(discover, tmp_path, library, include):
    library, include = tmp_path / library, tmp_path / include
    make_cupti(library.parent, include, name=library.name)
    cupti = discover()
    assert (cupti.library, cupti.include, cupti.soname) == (str(library), str(include), "libcupti.so.12")


def test_windows_needs_the_import_library_and_its_dll(discover, tmp_path):
    lib = tmp_path / "cuda/extras/CUPTI/lib64"
    dll = make_cupti(lib, lib.parent / "include", name="cupti64_2024.1.1.dll", soname="cupti64_2024.1.1.dll")
    (lib / "cupti.lib").write_bytes(b"!<arch>\n\0cuptiGetVersion\0cupti64_2024.1.1.dll\0")
    cupti = discover("platform.os=windows")
    assert (cupti.library, cupti.runtime, cupti.soname) == (str(lib / "cupti.lib"), str(dll), dll.name)
    dll.unlink()
    assert "its DLL, cupti64_2024.1.1.dll, is not beside it" in discover("platform.os=windows").evidence


def test_the_right_toolkit_and_its_own_cupti_come_first(discover, tmp_path):
    make_cupti(tmp_path / "cuda/lib64", tmp_path / "cuda/include", soname="libcupti.so.11.8", api=18)
    home = make_toolkit(tmp_path / "cuda-11.8", "11.8.89")
    own = make_cupti(home / "lib64", home / "include", soname="libcupti.so.11.8", api=18)
    assert discover("cuda.version=11.8").library == str(own)


def test_a_named_toolkit_is_never_swapped_for_another(discover, tmp_path):
    assert discover(f"cuda.home={tmp_path}/missing").cause == "cuda-not-detected"
    assert "has CUDA 12.4.131" in discover("cuda.version=11.4").evidence


def test_a_named_cupti_is_checked_and_never_swapped(discover, tmp_path):
    make_cupti(tmp_path / "cuda/lib64", tmp_path / "cuda/include")
    mine = make_cupti(tmp_path / "mine", tmp_path / "mine/h")
    assert discover(f"cupti.library={mine}", f"cupti.include={mine.parent}/h").library == str(mine)
    assert "is not there" in discover(f"cupti.library={mine}.gone").evidence
    old = make_cupti(tmp_path / "old", api=20)
    assert "API version 20" in discover(f"cupti.library={old}").evidence


def test_when_none_fits_each_rejection_has_its_reason(discover, tmp_path):
    def candidate(name, **options):
        return make_cupti(tmp_path / name / "lib", tmp_path / name / "include", **options)

    candidate("cuda-old", soname="libcupti.so.11.8", api=18)
    candidate("cuda-new", api=26)
    candidate("cuda-mixed", header_api=21)
    foreign = candidate("cuda-foreign")
    foreign.write_bytes(foreign.read_bytes()[:18] + b"\x15\0" + foreign.read_bytes()[20:])
    candidate("cuda-text").write_text("no library")
    candidate("cuda-headers").resolve().unlink()
    make_cupti(tmp_path / "cuda-runtime/lib")
    found = discover()
    for name, reason in {
        "old": "it is libcupti.so.11.8, and CUDA 12.4 has libcupti.so.12",
        "new": "API version 26, and CUDA 12.4 has 22",
        "mixed": "have 21",
        "foreign": "built for ppc64le",
        "text": "not a shared library",
        "headers": "headers with no shared library",
        "runtime": "no cupti.h",
    }.items():
        assert any(f"cuda-{name}/" in line and reason in line for line in found.evidence.splitlines())
    assert f"Looked under: {tmp_path}/cuda" in found.evidence
    assert "apt-get install cuda-cupti-dev-12-4" in found.fix
