"""The commands of docs/teams.md, as they stand on that page."""

import base64
import hashlib
import os
import re
import shlex
import socket
import subprocess
import sys

import pytest
import yaml
from fake_index import wheel
from mini import wait_for

from buildkit.cli.program import parse
from buildkit.recipe import load_cells, load_recipe
from buildkit.system.files import DATA

PAGE = (DATA / "docs/teams.md").read_text()
RECIPE, FORK, ORIN, PIPELINE = re.findall(r"(?s)```yaml\n(.*?)```", PAGE)


def line(start):
    return re.search(rf"(?m)^{re.escape(start)}.*", PAGE)[0]


def test_the_recipe_gives_the_version_that_users_install_and_each_ci_job_one_cell(tmp_path):
    (tmp_path / "ours.yaml").write_text(RECIPE)
    versions = [cell.recipe.wheel_version for cell in load_cells(tmp_path / "ours.yaml")]
    assert len(versions) == 4 and line("pip install --extra").partition("==")[2] in versions
    [build] = yaml.safe_load(PIPELINE)["build"]["script"]
    tool = f"{shlex.quote(sys.executable)} -m buildkit"
    plan = subprocess.check_output(
        f"{build.replace('torch-buildkit', tool)} --dry-run",
        shell=True,
        cwd=tmp_path,
        env={**os.environ, "ARCH": "9.0", "PYTHON": "python3.12", "OUT": "dist"},
        text=True,
    )
    assert "ours.1.sm90" in plan and "sm86" not in plan


def test_one_fork_serves_a_jetson_and_a_server(tmp_path):
    (tmp_path / "fork.yaml").write_text(FORK)
    for base in ("jetson-orin", "debian-cuda11"):
        (tmp_path / "one.yaml").write_text(ORIN.replace("jetson-orin", base))
        recipe = load_recipe(tmp_path / "one.yaml")
        assert (recipe.source.branch, recipe.source.commit, recipe.source.tag) == ("main", "", "")
        assert recipe.secrets == ("ARTIFACT_TOKEN",)


def test_the_tool_takes_each_command():
    commands = re.findall(r"(?m)^(?:\w+=\S+ )?torch-buildkit (.*)", PAGE)
    assert len(commands) > 5 and all(parse(shlex.split(command)) for command in commands)


@pytest.mark.wheels
def test_twine_publishes_to_a_real_index_and_pip_takes_ours_over_a_newer_one(project):
    root = project.root
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/"
    env = {**project.env, "HOST": "127.0.0.1", "PORT": str(port), "UPLOAD_URL": url}
    env.update(INDEX_URL=f"{url}simple/", TWINE_USERNAME="ci", TWINE_PASSWORD="for this test")
    env["PATH"] = f"{root}/team/bin:{env['PATH']}"

    def shell(script, code=0, **more):
        done = subprocess.run(
            script, shell=True, cwd=root, env={**env, **more}, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def listening():
        assert server.poll() is None
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", port))

    project.run("--set", "local_version=ours.1.sm90")
    subprocess.run([sys.executable, "-m", "venv", root / "team"], check=True)
    for start in ('pip install "pypiserver', "mkdir", "pip install twine"):
        shell(line(start))
    hashed = base64.b64encode(hashlib.sha1(env["TWINE_PASSWORD"].encode()).digest()).decode()
    (root / "users.htpasswd").write_text(f"ci:{{SHA}}{hashed}\n")
    for name, data, _ in (wheel("torch", "2.6.0"), wheel("torch", "2.7.0")):
        (root / "usual/torch").mkdir(parents=True, exist_ok=True)
        (root / "usual" / name).write_bytes(data)
    only_ours = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": (root / "usual").as_uri()}
    with subprocess.Popen(f"exec {line('pypi-server')}", shell=True, cwd=root, env=env) as server:
        try:
            wait_for(listening)
            shell(line("twine upload"), code=1, TWINE_PASSWORD="another")
            shell(line("twine upload"))
            shell(line("twine upload"), code=1)
            shell(line("pip install --extra"), **only_ours, PIP_FIND_LINKS=str(root / "usual"))
        finally:
            server.terminate()
    assert (
        shell("python -c 'import torch.version; print(torch.version.__version__)'") == "2.6.0+ours.1.sm90\n"
    )
