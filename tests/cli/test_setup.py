"""setup.sh, with stand-ins for apt and for the installed tool's build."""

import os
import shutil
import subprocess
import sys

import pytest
from mini import make_program

from buildkit.host.driver import this_platform
from buildkit.system.files import DATA


@pytest.fixture
def setup(tmp_path):
    """Returns the packages that it installs, and the command that it ends with."""
    for name in ("setup.sh", "pyproject.toml"):
        shutil.copy(DATA / name, tmp_path)
    plan = f'exec {sys.executable} -m buildkit "$@"'
    make_program(tmp_path / ".venv/bin/torch-buildkit", f'case "$*" in *--dry-run*) {plan};; esac; echo "$*"')
    shutil.copy(DATA / "pyproject.toml", tmp_path / ".venv/installed.toml")
    for name, script in {
        "apt-get": f'echo "$*" >> {tmp_path}/apt',
        "apt-cache": '[ "$2" = containers-storage ] || echo "    500 a mirror"',
        "dpkg-query": "exit 1",
        "sudo": 'exec "$@"',
        "docker": "exit 1",
        "mount": "",
        "cp": "",
    }.items():
        make_program(tmp_path / "bin" / name, script)

    def run(*flags):
        env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.defpath}", "VENV": ".venv"}
        said = subprocess.check_output(["sh", tmp_path / "setup.sh", *flags], env=env, text=True)
        return (tmp_path / "apt").read_text().split(), said.splitlines()[-1]

    return run


def test_it_builds_debian_cuda11_and_passes_over_a_package_that_the_release_lacks(setup):
    packages, command = setup("--set", "cuda.architectures=9.0")
    assert command == "build --container --recipe debian-cuda11 --set cuda.architectures=9.0"
    assert "podman" in packages and "containers-storage" not in packages


@pytest.mark.parametrize(("recipe", "machine"), [("jetson-agx", "aarch64"), ("debian-cuda12", "x86_64")])
def test_another_machines_recipe_gets_the_emulator(setup, recipe, machine):
    packages, command = setup("--recipe", recipe)
    assert command == f"build --container --recipe {recipe}"
    assert ("qemu-user-static" in packages) == (machine != this_platform()[1])


def test_where_the_static_emulator_is_gone_its_successor_is_installed(setup, tmp_path):
    make_program(tmp_path / "bin/apt-cache", '[ "$2" = qemu-user-static ] || echo "    500 a mirror"')
    packages, _ = setup("--recipe", "jetson-agx" if this_platform()[1] == "x86_64" else "debian-cuda12")
    assert "qemu-user-binfmt" in packages and "qemu-user-static" not in packages


def test_help_installs_nothing(tmp_path):
    shutil.copy(DATA / "setup.sh", tmp_path)
    said = subprocess.check_output(["sh", tmp_path / "setup.sh", "--help"], text=True)
    assert "./setup.sh install" in said and os.listdir(tmp_path) == ["setup.sh"]
