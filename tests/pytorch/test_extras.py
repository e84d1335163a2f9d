"""An extra follows all that it can read, and a second build of PyTorch costs it little."""

import shutil
import zipfile
from pathlib import Path

from fake_index import index_files, only_from, wheel
from fake_server import serve
from mini import SUPPORT, read_record, reasons

from buildkit.system.files import sha256


def add_extra(project, name="torchvision", **keys):
    shutil.copytree(SUPPORT / "minivision", project.root / name)
    (project.root / name / "torchvision").rename(project.root / name / name)
    setup = project.root / name / "setup.py"
    setup.write_text(setup.read_text().replace("torchvision", name))
    source = {"kind": "local", "path": name}
    project.recipe.setdefault("projects", {})[name] = {"version": "0.21.0", "source": source, **keys}
    project.recipe["extras"] = list(project.recipe["projects"])


def test_extra_ignores_env(project):
    add_extra(project)
    project.hook("vision", "touch torchvision/$FLAVOUR.py")
    for flavour in ("plain", "spiced"):
        project.recipe["env"] = {"FLAVOUR": flavour}
        result = project.run(until="torchvision")
    with zipfile.ZipFile(result["extras"][0]) as made:
        assert {"torchvision/plain.py", "torchvision/spiced.py"} & {*made.namelist()} == {
            "torchvision/spiced.py"
        }
    assert read_record(project.run())["extras"] == read_record(result)["extras"] != []


def test_replay_two_extras(project):
    with serve(index_files(wheel("stamp", "1"))) as server:
        project.env.update(only_from(server))
        add_extra(project, requirements=["stamp"])
        project.run(until="torchvision")
        server.files.update(index_files(wheel("stamp", "1"), wheel("stamp", "2"), wheel("other", "1")))
        add_extra(project, "torchaudio", requirements=["stamp", "other"])
        original = project.run(until="torchaudio")
        again = project.run(until="torchaudio", recipe=original["record"])
    assert [sha256(Path(one)) for one in again["extras"]] == [sha256(Path(one)) for one in original["extras"]]


def test_a_second_pytorch_installs_no_dependency_again_and_keeps_the_extras_compiled_work(project):
    setup = project.source / "setup.py"
    setup.write_text(setup.read_text().replace("Name: torch\\n", "Name: torch\\nRequires-Dist: heavy\\n"))
    (project.source / "torch/api.h").write_text("// one")
    add_extra(project)
    project.hook("vision", "echo >> build/kept; python -c 'import torch; print(\"is\", torch.core.answer())'")
    kept = project.work / "extras/torchvision/src/build/kept"
    with serve(index_files(wheel("heavy", "1"))) as server:
        project.env.update(only_from(server))
        project.run(until="verify")
        dates = {path: path.stat().st_mtime_ns for path in project.work.glob("smoke/kept/**/heavy.py")}
        dates.update({path: path.stat().st_mtime_ns for path in project.work.glob("extras/venv/**/api.h")})
        asked = len(server.requests)

        (project.source / "first.c").write_text("int answer(void) { return 40 + 1; } int more;\n")
        project.hook(
            "verify", f"cp $(find {project.work}/smoke/kept -name libtorch_cpu.so) {project.root}/tried"
        )
        result = project.run(until="verify")
        assert reasons(result)["torchvision"] == "PyTorch's wheel changed" and kept.read_text() == "\n\n"
        assert len(dates) == 2 and {path: path.stat().st_mtime_ns for path in dates} == dates
        assert len(server.requests) == asked
        with zipfile.ZipFile(result["wheel"]) as made:
            [installed] = project.work.glob("extras/venv/lib/**/libtorch_cpu.so")
            shipped = made.read("torch/lib/libtorch_cpu.so")
            assert shipped == installed.read_bytes() == (project.root / "tried").read_bytes()

    (project.source / "torch/api.h").write_text("// two")
    project.run(until="torchvision")
    assert kept.read_text() == "\n"
