"""A recipe, a work folder and a record that fc9a3cb wrote. data/fc9a3cb/make.py says how they were made."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from mini import ask_wheel, causes, read_record, reasons

from buildkit.source.listing import Pristine, scan
from buildkit.source.tree import Tree
from buildkit.workdir.adopt import adopt_work_folder
from buildkit.workdir.results import Origin

FILES = Path(__file__).parents[1] / "data/fc9a3cb/files"


@pytest.fixture
def released(project):
    """The project with the release's files in it, and nothing compiled."""
    names = {
        "@ROOT@": str(project.root),
        "@REAL_PYTHON@": os.path.realpath(sys.executable),
        "@PYTHON@": sys.executable,
        "@SCRIPTS@": os.path.dirname(sys.executable),
        "@CCACHE@": shutil.which("ccache") or "",
        "@MACHINE@": platform.machine(),
        "@PATH@": project.env["PATH"],
    }
    shutil.copytree(project.source, project.work / "src")
    for path in filter(Path.is_file, FILES.rglob("*")):
        text, target = path.read_text(), project.root / path.relative_to(FILES)
        for name, value in names.items():
            text = text.replace(name, value)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
    project.recipe = yaml.safe_load((project.root / "mini.yaml").read_text())
    return project


def test_an_upgrade_compiles_nothing_and_the_folder_goes_on_working(released):
    (released.work / "tmp").mkdir()
    for command in json.loads((released.root / "commands.json").read_text()):
        argv = [sys.executable if word == "python" else word for word in command["argv"]]
        env = {**released.env, **{name: value for name, value in command["env"].items() if value}}
        subprocess.run(argv, cwd=released.work / "src", env=env, check=True)
    before = released.objects()
    assert len(before) == 2

    result = released.run()
    assert released.objects() == before and ask_wheel(result) == "42"
    assert "compiled again" not in result["said"] and "by hand" not in result["said"]
    assert read_record(result)["stages"]["compile"]["runs"] == 2

    result = released.run("--set", "patches=[]")
    assert reasons(result)["patch"] == "patches changed"
    assert ask_wheel(result) == "41" and not (released.work / "src/added.h").exists()


@pytest.mark.parametrize("change", ["none", "another source", "no originals"])
def test_what_an_old_folder_cannot_account_for_is_not_kept(released, change):
    for name in ("build/build.ninja", "torch/generated.py"):
        (released.work / "src" / name).parent.mkdir(exist_ok=True)
        (released.work / "src" / name).touch()
    if change == "no originals":
        shutil.rmtree(released.work / "originals")
    origin = Origin("commit:0" if change == "another source" else f"path:{released.source}")
    adopt_work_folder(released.work)
    Tree(released.work).restore(Pristine(released.source, scan(released.source, {}), origin))
    assert (released.work / "src/torch/generated.py").exists() == (change == "none")
    assert "41" in (released.work / "src/first.c").read_text()
    assert not (released.work / "src/added.h").exists()


def test_an_old_record_builds_with_what_it_holds_and_says_what_it_lacks(released):
    path = released.root / "first.build.json"
    record = json.loads(path.read_text())
    shutil.rmtree(released.work)
    here = read_record(released.run())["toolchain"]
    record["toolchain"] = {name: here.get(name, {}) for name in record["toolchain"]}
    path.write_text(json.dumps(record))
    result = released.run(recipe=path)
    assert "first.build.json does not pin the content of the compilers" in result["said"]
    assert ask_wheel(result) == "42"

    record["toolchain"]["gcc"]["version"] = "4.9.2"
    path.write_text(json.dumps(record))
    assert causes(released.run(recipe=path, code=3)) == ["differs-from-record"]
    released.patch(43)
    assert "patch fix.patch" in released.run(recipe=path, code=2)["error"]["message"]
