"""The installed command, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from buildkit.cli import COMMANDS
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


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_builds(project, tmp_path, origin):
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
    for recipe, file in (("jetson-agx-jp4", "Dockerfile.jetson"), ("debian-cuda12", "Dockerfile.x86")):
        flags = ["build", "--recipe", recipe, "--container", "--dry-run"]
        plan = run(*project.tool, *flags, cwd=tmp_path, env=project.env)
        assert f"{venv}/buildkit/data/{file}" in plan and ".patch" in plan
    result = project.run(until="verify" if origin == "wheel" else "package")
    assert result["wheel"] and all(row["verdict"] == "unproven" for row in result["results"])
    assert (venv / "buildkit/recorder/native/collector.c").is_file()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_explains_each_flag(command):
    text = run(sys.executable, "-m", "buildkit", command, "--help")
    assert "Example" in text and "Print one JSON" in text


def test_invoke_finds_the_commands_in_a_checkout():
    assert "jetson-agx " in run(sys.executable, "-m", "invoke", "recipes", cwd=DATA)
