"""The installed command, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from fake_wheels import KINETO, elf, members, pack

from buildkit.cli import COMMANDS
from buildkit.cli.program import parse
from buildkit.system.files import DATA

SHIPPED = [
    "buildkit",
    "recipes",
    "patches",
    "Dockerfile.jetson",
    "Dockerfile.x86",
    "pyproject.toml",
    "README.md",
]


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(params=["wheel", "git"])
def installed(request, project, tmp_path):
    """Makes the project use a copy of the tool that pip installed, and returns that copy's folder."""
    origin = request.param
    clone, venv = tmp_path / "clone", tmp_path / "venv"
    clone.mkdir()
    run("cp", "-r", *SHIPPED, DATA / ".gitignore", clone, cwd=DATA)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, clone)
        [wanted] = tmp_path.glob("torch_buildkit-*.whl")
    else:
        for words in ("init", "add .", "-c user.name=Test -c user.email=test@example.org commit -m Copy"):
            run("git", *words.split(), cwd=clone)
        wanted = f"git+{clone.as_uri()}"
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", venv, wanted)
    shutil.rmtree(clone)

    # Without `site`, the checkout's own editable install is out of sight.
    project.env["PYTHONPATH"] = f"{venv}:{sysconfig.get_path('purelib')}"
    project.tool = [sys.executable, "-S", venv / "bin/torch-buildkit"]
    return venv


def test_an_installed_copy_builds(project, tmp_path, installed):
    for recipe, file in (("jetson-agx-jp4", "Dockerfile.jetson"), ("debian-cuda12", "Dockerfile.x86")):
        flags = ["build", "--recipe", recipe, "--container", "--dry-run"]
        plan = run(*project.tool, *flags, cwd=tmp_path, env=project.env)
        assert f"{installed}/buildkit/data/{file}" in plan and ".patch" in plan
    assert [row["verdict"] for row in project.run(until="verify")["results"]] == ["unproven"]


@pytest.mark.wheels
def test_an_installed_copy_retrofits(project, tmp_path, installed):
    target = tmp_path / "torch-2.6.0-cp311-cp311-linux_x86_64.whl"
    pack(target, members(elf(KINETO)))
    run(*project.tool, "retrofit", target, cwd=tmp_path, env=project.env)
    [companion] = tmp_path.glob("dist/torch_cupti_retrofit-*-linux_x86_64.whl")
    with zipfile.ZipFile(companion) as archive:
        assert {".pth", ".py", ".so"} <= {Path(name).suffix for name in archive.namelist()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_explains_each_flag(command, capsys):
    with pytest.raises(SystemExit):
        parse([command, "--help"])
    text = capsys.readouterr().out
    assert "Example" in text and "Print one JSON" in text


def test_invoke_finds_the_commands_in_a_checkout():
    assert "jetson-agx " in run(sys.executable, "-m", "invoke", "recipes", cwd=DATA)
