"""The manual's links lead somewhere, and its commands are right.

Every command is parsed. Those that need no network and compile nothing also run, unchanged, beside a
finished build of the miniature with a made-up GPU. For a build, only its plan is made.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_wheels import unpack
from mini import Project, make_program

from buildkit.cli import COMMANDS
from buildkit.cli.build import build
from buildkit.cli.program import parse
from buildkit.system.files import DATA

PAGES = {path: path.read_text("utf-8") for path in sorted([*DATA.glob("*.md"), *DATA.glob("docs/*.md")])}
#: The catalogue's commands have blanks that the adviser fills; diagnosis/test_adviser.py runs those.
TEXT = "\n".join(text for path, text in PAGES.items() if path.name != "causes.md").replace("\\\n", " ")
START = rf"(?:(?:torch-buildkit|invoke) (?:{'|'.join(COMMANDS)})\b|\./setup\.sh(?! test| install))"
FOUND = re.findall(rf"(?m)(?:^|`|^\$ )({START}[^`#\n>]*)", TEXT)
LINES = sorted({" ".join(line.split()) for line in FOUND if not re.search(r"\b(NAME|FILE)\b", line)})
BUILDS = [line for line in LINES if line.startswith("./setup.sh") or line.split()[1] == "build"]
#: These download, need a real build, or name things of the reader's machine.
ELSEWHERE = re.compile(r"^\S+ (fetch|shell|retrofit)| --image |--platform| /opt/")
RUNNABLE = [line for line in LINES if line not in BUILDS and not ELSEWHERE.search(line)]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page]):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        assert target.is_file(), link
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
        ]
    assert page.name == "README.md" or f"{page.name})" in PAGES[DATA / "README.md"]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """A folder with the files that the manual names."""
    project = Project(tmp_path_factory.mktemp("reader"))
    root, data = project.root, DATA / "tests/data"
    wheel = Path(project.run()["wheel"])
    project.give_gpu()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "torch"], check=True)
    shutil.unpack_archive(wheel, next(root.glob("torch/lib/*/site-packages")), "zip")
    (root / ".venv").symlink_to("torch")
    trace = (data / "traces/kernels-traced.json").read_text()
    recipe, *_ = re.findall(r"(?s)```yaml\n(.*?)```", PAGES[DATA / "docs/teams.md"])
    unpack(root, {"trace.json": trace, "log/a.pt.trace.json": trace, "ours.yaml": recipe, "sccache.toml": ""})
    shutil.copy(data / "logs/configure-cupti-missed.log", root / "build.log")
    make_program(root / "bin/python", f'exec {root}/torch/bin/python "$@"')
    make_program(root / "bin/torch-buildkit", f'exec {shlex.join(project.tool)} "$@"')
    make_program(root / "bin/invoke", f'exec {sys.executable} -m invoke --search-root {DATA} "$@"')
    for engine in ("podman", "docker"):  # So that `clean` finds none of this machine's images.
        make_program(root / "bin" / engine, "exit 1")
    project.env.update(HOME=str(root), PIP_NO_INDEX="1")
    project.env.pop("TORCH_BUILDKIT_ENGINE", None)
    return project


def words(line):
    """cli/test_setup.py shows that setup.sh ends in this build command."""
    if line.startswith("./setup.sh"):
        recipe = [] if "--recipe" in line else ["--recipe", "debian-cuda11"]
        return ["build", "--container", *recipe, *shlex.split(line)[1:]]
    return shlex.split(line)[1:]


@pytest.mark.parametrize("line", LINES)
def test_a_command_is_accepted_by_the_parser(line):
    assert parse(words(line))[0] == words(line)[0]


def test_each_build_command_has_a_plan_that_is_not_refused(reader, monkeypatch, capsys):
    monkeypatch.chdir(reader.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    for line in BUILDS:
        build(**{**parse(words(line))[1], "dry_run": True})
        assert "known_problems: []" in capsys.readouterr().out, line


def test_the_other_commands_work_as_written(reader):
    for line in RUNNABLE:
        done = subprocess.run(
            line, shell=True, cwd=reader.root, env=reader.env, capture_output=True, text=True
        )
        not_ready = done.returncode == 3 and (" doctor" in line or "--images" in line)
        assert done.returncode == 0 or not_ready, f"{line}\n{done.stdout}{done.stderr}"
        assert done.stdout and "warning" not in done.stderr, line


@pytest.mark.gpu
def test_the_first_trace_has_kernels(tmp_path):
    subprocess.run([sys.executable, DATA / "docs/first_trace.py"], cwd=tmp_path, check=True)
    said = subprocess.check_output([sys.executable, "-m", "buildkit", "explain", tmp_path / "log"], text=True)
    assert re.search(r"[1-9]\d* GPU kernels", said), said
