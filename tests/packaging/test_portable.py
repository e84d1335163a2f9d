"""Portable wheels and extras, on the miniature, with the real auditwheel from pip's index."""

import json
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from fake_wheels import pack
from mini import SUPPORT, reasons

from buildkit.packaging.portable import _newest_platform
from buildkit.wheel.binary import read_linkage
from buildkit.wheel.nvidia import is_driver, pip_library

VERSION = "2.6.0+cu124.cupti"


def library(folder, soname, real=None):
    folder.mkdir(parents=True, exist_ok=True)
    name = soname[3:].partition(".")[0]
    command = [
        "gcc",
        "-shared",
        "-fPIC",
        f"-Wl,-soname,{soname}",
        "-xc",
        "-",
        "-o",
        folder / (real or soname),
    ]
    subprocess.run(command, input=f"int {name}(void) {{ return 1; }}".encode(), check=True)
    if real:
        (folder / soname).symlink_to(real)
    return folder / soname


def link_against(project, *libraries):
    """The installed library keeps the way to them, as PyTorch's does."""
    names = " ".join(map(str, libraries))
    with (project.source / "CMakeLists.txt").open("a") as file:
        file.write(f"target_link_libraries(torch_cpu PRIVATE -Wl,--no-as-needed {names})\n")
        file.write("set_target_properties(torch_cpu PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)\n")


def nvidia_wheel(folder, name, version, files):
    info = f"{name.replace('-', '_')}-{version}"
    return pack(
        folder / f"{info}-py3-none-any.whl",
        {
            **files,
            f"{info}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}.dist-info/RECORD": "",
        },
    )


def add_torchvision(project):
    shutil.copytree(SUPPORT / "minivision", project.root / "vision")
    source = {"kind": "local", "path": "vision"}
    project.recipe["projects"] = {"torchvision": {"version": "0.21.0", "source": source}}
    project.recipe["extras"] = ["torchvision"]


def requirements(wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/METADATA")]
        return re.findall("Requires-Dist: (.*)", archive.read(name).decode())


def test_an_extra_compiles_no_pytorch_pins_it_and_resumes(project):
    project.run()
    add_torchvision(project)
    project.hook("vision", 'rm "$MINI_HOOKS/vision"; echo "ops.cpp:1:1: error: no"; exit 1')
    failed = project.run(until="torchvision", code=6)
    assert list(reasons(failed).values())[1:] == ["done already"] * 5 + ["starting"]
    assert "ops.cpp:1:1" in failed["findings"][0]["evidence"]

    result = project.run(until="verify")
    [wheel] = map(Path, result["extras"])
    assert wheel.name.startswith("torchvision-0.21.0+cu124.cupti-")
    assert requirements(wheel) == [f"torch=={VERSION}"]
    assert [extra["name"] for extra in result["results"][0]["extras"]] == ["torchvision"]
    [recorded] = json.loads(Path(result["record"]).read_text())["extras"]
    assert (recorded["wheel"]["name"], recorded["source"]["id"]) == (
        wheel.name,
        f"path:{project.root}/vision",
    )

    (project.root / "vision/ops.cpp").write_text('extern "C" int last_box(void) { return 1; }\n')
    again = project.run(until="verify", code=7)
    assert reasons(again)["package"] == "done already"
    assert reasons(again)["torchvision"] == "files of the checkout changed"
    assert again["findings"][0]["cause"] == "extra-failed"


@pytest.mark.wheels
def test_portable_wheels_run_without_the_build_machines_libraries(project):
    system, index = project.root / "system", project.root / "index"
    cublas = library(system, "libcublas.so.12", "libcublas.so.12.4.5.8")
    cuda = library(project.root / "driver", "libcuda.so.1")
    link_against(project, library(system, "libhelper.so.1", "libhelper.so.1.2"), cublas, cuda)
    index.mkdir()
    files = {"nvidia/cublas/lib/libcublas.so.12": cublas.read_bytes()}
    nvidia_wheel(index, "nvidia-cublas-cu12", "12.4.5.8", files)
    add_torchvision(project)
    project.recipe["wheel"] = {"portable": True, "cuda": "pip"}
    project.env.update(PIP_FIND_LINKS=str(index), LD_LIBRARY_PATH=str(cuda.parent))
    project.recipe["projects"]["torchvision"]["requirements"] = [
        f"nvidia-cublas-cu12 @ {next(index.iterdir()).as_uri()}"
    ]
    result = project.run(until="torchvision")

    torch, vision = Path(result["wheel"]), Path(result["extras"][0])
    assert all(re.search(rf"manylinux_2_\d+_{platform.machine()}", wheel.name) for wheel in (torch, vision))
    assert requirements(torch) == ["nvidia-cublas-cu12>=12.4.5.8"]
    record = json.loads(Path(result["record"]).read_text())
    assert "libcuda.so.1" in record["system_libraries"]
    assert [Path(one["path"]).name for one in record["bundled"]] == ["libhelper.so.1.2", "libcupti.so.12"]
    assert record["extras"][0]["bundled"] == []

    site = project.root / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--target", site, torch, vision]
    subprocess.run(install, env=project.env, check=True)
    for path in (site / "torch/lib/libtorch_cpu.so", site / "torchvision/_C.so"):
        with path.open("rb") as file:
            assert all(entry.startswith("$ORIGIN") for entry in read_linkage(file).rpath)
    for folder in (system, project.cuda, project.work):
        shutil.rmtree(folder)
    script = "from torchvision.ops import *; print(torch.core.cublas(), torch.core.helper(), core.last_box())"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=site, env=project.env) == b"1 1 2\n"


@pytest.mark.wheels
def test_cudnn_from_pip_reaches_cmake_and_becomes_a_dependency(project):
    cudnn = library(project.root / "made", "libcudnn.so.9")
    files = {"nvidia/cudnn/lib/libcudnn.so.9": cudnn.read_bytes(), "nvidia/cudnn/include/cudnn.h": ""}
    wheel = nvidia_wheel(project.root, "nvidia-cudnn-cu12", "9.1.0.70", files)
    project.recipe["cuda"]["cudnn"] = [f"nvidia-cudnn-cu12 @ {wheel.as_uri()}"]
    link_against(project, "$ENV{CUDNN_LIBRARY}/libcudnn.so")
    result = project.run()
    assert requirements(result["wheel"]) == ["nvidia-cudnn-cu12>=9.1.0.70,<10"]
    with zipfile.ZipFile(result["wheel"]) as archive, archive.open("torch/lib/libtorch_cpu.so") as file:
        assert "$ORIGIN/../../nvidia/cudnn/lib" in read_linkage(file).rpath[:2]
    assert (project.work / "cudnn/include/cudnn.h").exists()


@pytest.mark.parametrize(
    ("soname", "cuda", "project_name", "folder"),
    [
        ("libcudart.so.11.0", "11.8", "nvidia-cuda-runtime-cu11", "nvidia/cuda_runtime/lib"),
        ("libcublasLt.so.12", "12.4", "nvidia-cublas-cu12", "nvidia/cublas/lib"),
        ("libcublas.so.13", "13.0", "nvidia-cublas", "nvidia/cu13/lib"),
        ("libcudnn.so.9", "13.0", "nvidia-cudnn-cu13", "nvidia/cudnn/lib"),
    ],
)
def test_each_nvidia_library_has_its_package(soname, cuda, project_name, folder):
    found = pip_library(soname, cuda)
    assert (found.project, found.folder, is_driver(soname)) == (project_name, folder, False)


def test_an_older_auditwheel_is_asked_for_no_newer_platform_than_the_machine():
    offered = "- manylinux_2_35_aarch64\n- manylinux_2_31_aarch64\n- manylinux_2_17_aarch64 (aliased)"
    assert _newest_platform(offered, "glibc 2.31") == "manylinux_2_31_aarch64"
