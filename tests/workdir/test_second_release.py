"""What f2a7c34 wrote. A retrofit's folder and record are in data; a build's come from that very code."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from mini import TOOL, ask_wheel, read_record, reasons

from buildkit.errors import BadInput
from buildkit.record.replay import load_record
from buildkit.system.files import DATA, sha256

RETROFIT = Path(__file__).parents[1] / "data/f2a7c34/retrofit"


def test_an_upgrade_compiles_nothing_and_the_record_gives_its_wheel(project):
    packed = subprocess.run(["git", "archive", "f2a7c34"], cwd=DATA, capture_output=True)
    if packed.returncode:
        pytest.skip("needs the repository's history")
    released = project.root / "released"
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(released, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    project.patch(42)
    project.tool = [sys.executable, "-c", "from buildkit.cli import main; main()"]
    old = project.run(PYTHONPATH=str(released))
    assert "features" not in read_record(old)
    record = shutil.copy(old["record"], project.root)
    objects, wheel = project.objects(), sha256(Path(old["wheel"]))

    project.tool, project.forked = TOOL, True
    result = project.run()
    assert (project.objects(), sha256(Path(result["wheel"]))) == (objects, wheel)
    assert "by hand" not in result["said"] and not (project.work / "set-aside").exists()
    assert set(list(reasons(project.run()).values())[1:]) == {"done already"}
    again = project.run(recipe=record)
    assert again["same_as_record"] and ask_wheel(again) == "42" and project.objects() == objects


def test_a_retrofits_work_folder_opens_in_status_and_clean(project):
    shutil.copytree(RETROFIT, project.work, ignore=shutil.ignore_patterns("*.build.json"))
    (project.work / "companion").mkdir()
    (project.work / "companion/CMakeLists.txt").write_text("# Kineto, built by its own CMake files\n")

    def tool(*words):
        argv = [*TOOL, *words, "--workdir", project.work, "--json"]
        return json.loads(subprocess.check_output(argv, env=project.env))

    [build] = tool("status")["builds"]
    assert (build["state"], build["stage"]) == ("done", "verify")
    tool("clean", "--yes")
    assert not project.work.exists()
    with pytest.raises(BadInput, match="torch-buildkit retrofit"):
        load_record(RETROFIT / "companion.build.json")
