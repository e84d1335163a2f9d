import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pip
import pytest
from fake_wheels import unpack

from buildkit.cli.verify import verify
from buildkit.host.machine import Machine

DRIVER = """
#include <stdlib.h>
int cuInit(int flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { *major = 9; *minor = 0; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuGetErrorName(int status, const char **name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
"""


@pytest.fixture(scope="session")
def drivers(tmp_path_factory):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    folder = unpack(
        tmp_path_factory.mktemp("drivers"), {"driver.c": DRIVER, "none/libcuda.so.1": "no library"}
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"], cwd=folder, check=True)
    return folder


@pytest.fixture
def no_gpu(drivers, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(drivers / "none"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def gpu(no_gpu, drivers, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(drivers))
    monkeypatch.setenv("FAKE_TORCH", "gpu")


@pytest.fixture
def quick_venv(monkeypatch):
    """New environments borrow this one's pip, since installing their own takes seconds."""
    run = Machine.run

    def borrowing(self, argv, **options):
        if list(argv[-3:-1]) != ["-m", "venv"]:
            return run(self, argv, **options)
        venv.create(argv[-1], symlinks=True)
        [site] = Path(argv[-1]).glob("lib/*/site-packages")
        (site / "pip").symlink_to(Path(pip.__file__).parent)
        return run(self, ["true"], **options)

    monkeypatch.setattr(Machine, "run", borrowing)


@pytest.fixture
def command(capsys):
    """Run the command in this process, and return its exit code and output."""

    def run(*arguments, **flags):
        try:
            verify(*arguments, **flags)
        except SystemExit as ended:
            return ended.code, capsys.readouterr().out
        return 0, capsys.readouterr().out

    return run
