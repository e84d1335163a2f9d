"""The manual's links lead somewhere, and its commands work as they are written.

The commands meet a finished build of the miniature, with a made-up GPU. Those that would compile PyTorch
run with --dry-run. `fetch` and `shell` need the network or such a build, and only go through the parser.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_wheels import KINETO, elf, members, pack, unpack
from mini import Project, make_program

from buildkit.cli import COMMANDS
from buildkit.cli.program import parse
from buildkit.system.files import DATA

PAGES = {path: path.read_text("utf-8") for path in sorted([*DATA.glob("*.md"), *DATA.glob("docs/*.md")])}
#: The catalogue's commands have blanks that the adviser fills; diagnosis/test_adviser.py runs those.
TEXT = "\n".join(text for path, text in PAGES.items() if path.name != "causes.md").replace("\\\n", " ")
START = rf"(?:(?:torch-buildkit|invoke) (?:{'|'.join(COMMANDS)})\b|\./setup\.sh(?! test| install))"
FOUND = re.findall(rf"(?m)(?:^|`|^\$ )({START}[^`#\n>]*)", TEXT)
LINES = sorted({" ".join(line.split()) for line in FOUND if not re.search(r"\b(NAME|FILE)\b", line)})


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
    unpack(root / "lacking/lib/python3.11/site-packages", members(elf(KINETO)))
    (root / "index").mkdir()
    pack(root / "index/torch-2.6.0-py3-none-linux_aarch64.whl", members())
    trace = (data / "traces/kernels-traced.json").read_text()
    [recipe, _] = re.findall(r"(?s)```yaml\n(.*?)```", PAGES[DATA / "docs/teams.md"])
    unpack(root, {"trace.json": trace, "log/a.pt.trace.json": trace, "ours.yaml": recipe, "sccache.toml": ""})
    shutil.copy(data / "logs/configure-cupti-missed.log", root / "build.log")
    make_program(root / "bin/python", f'exec {root}/torch/bin/python "$@"')
    make_program(root / "bin/torch-buildkit", f'exec {shlex.join(project.tool)} "$@"')
    make_program(root / "bin/invoke", f'exec {sys.executable} -m invoke --search-root {DATA} "$@"')
    for engine in ("podman", "docker"):  # So that `clean` finds none of this machine's images.
        make_program(root / "bin" / engine, "exit 1")
    project.env.update(HOME=str(root), PIP_NO_INDEX="1", PIP_FIND_LINKS=str(root / "index"))
    project.env.pop("TORCH_BUILDKIT_ENGINE", None)
    return project


@pytest.mark.parametrize("line", LINES)
def test_a_command_works_as_written(reader, line):
    if line.startswith("./setup.sh"):  # cli/test_setup.py shows that it ends in this command.
        recipe = "" if "--recipe" in line else " --recipe debian-cuda11"
        line = line.replace("./setup.sh", f"torch-buildkit build --container{recipe}")
    command = line.split()[1]
    if command in ("fetch", "shell"):
        assert parse(shlex.split(line)[1:])[0] == command
        return
    if command == "retrofit":
        line = "torch-buildkit retrofit --env lacking" if line.endswith("retrofit") else line
    line = line.replace(".venv", "lacking" if command == "retrofit" else "torch")
    line += " --dry-run" if command in ("build", "retrofit") and "--dry-run" not in line else ""
    line += " --static" if "--platform" in line and command == "verify" else ""
    done = subprocess.run(line, shell=True, cwd=reader.root, env=reader.env, capture_output=True, text=True)
    not_ready = done.returncode == 3 and (command == "doctor" or "--images" in line)
    assert done.returncode == 0 or not_ready, done.stdout + done.stderr
    assert done.stdout and "warning" not in done.stderr


@pytest.mark.gpu
def test_the_first_trace_has_kernels(tmp_path):
    subprocess.run([sys.executable, DATA / "docs/first_trace.py"], cwd=tmp_path, check=True)
    said = subprocess.check_output([sys.executable, "-m", "buildkit", "explain", tmp_path / "log"], text=True)
    assert re.search(r"[1-9]\d* GPU kernels", said), said
