"""Native compilers in an Arm container, on real PyTorch. It needs an x86-64 machine with qemu's emulator."""

import json
import shutil
import subprocess
import sys

import pytest

from buildkit.host.driver import this_platform
from buildkit.machine.folders import Cache
from buildkit.toolchain.native import COSTS, SECOND

pytestmark = [pytest.mark.real, pytest.mark.skipif(this_platform()[1] != "x86_64", reason="needs x86-64")]
UNITS = [
    "c10/CMakeFiles/c10.dir/core/Device.cpp.o",
    "caffe2/CMakeFiles/torch_cuda.dir/__/aten/src/ATen/cuda/Sleep.cu.o",
]
AARCH64 = 183
PROGRAMS = set(COSTS) - {SECOND}


def run(command, work, *flags, **env):
    argv = [
        sys.executable,
        "-m",
        "buildkit",
        command,
        "debian-arm64-cuda11",
        "--container",
        "--workdir",
        work,
    ]
    done = subprocess.run(
        [*argv, "--set", "wheel.portable=false", *flags], capture_output=True, text=True, **env
    )
    assert done.returncode == 0, done.stderr
    return done


def native(done):
    [line] = [line for line in done.stderr.splitlines() if line.startswith("    native: ")]
    return set(line.partition(": ")[2].split(", "))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("arm") / "work"


def test_real_units_compile_natively_to_the_code_that_emulation_gives(work):
    only = "build.compile=" + json.dumps(["ninja", "-C", "build", *UNITS])
    assert native(run("build", work, "--set", only, "--until", "compile")) == PROGRAMS
    build = work / "src/build"
    assert [(build / unit).read_bytes()[18] for unit in UNITS] == [AARCH64] * 2
    assert "sm_72" in run("shell", work, "--command", f"cuobjdump --list-elf build/{UNITS[1]}").stdout

    commands = {
        entry["output"]: entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    again = f"cd build && {commands[UNITS[0]].replace(UNITS[0], 'again.o')}"
    strip = f"objcopy -R .comment again.o && objcopy -R .comment {UNITS[0]} native.o"  # It names the package.
    run("shell", work, "--set", "container.native_compilers=false", "--command", f"{again} && {strip}")
    assert (build / "again.o").read_bytes() == (build / "native.o").read_bytes()


def test_a_native_compiler_that_differs_stays_emulated(work, tmp_path, monkeypatch):
    """In a cache of its own, the native cc1plus is made to leave out an optimisation."""
    run("build", work, "--until", "check")
    shutil.copytree(Cache().native, tmp_path / "cache/native", symlinks=True)
    monkeypatch.setenv("TORCH_BUILDKIT_CACHE", str(tmp_path / "cache"))
    for program in Cache().native.glob("*/bin/cc1plus"):
        program.rename(program.with_name("real"))
        program.write_text('#!/buildkit/native/bin/sh\nexec /buildkit/native/bin/real "$@" -fno-inline\n')
        program.chmod(0o755)
    done = run("build", tmp_path / "work", "--until", "check")
    assert native(done) == PROGRAMS - {"cc1plus"}
    assert "cc1plus stays emulated, because its output differs" in done.stderr
