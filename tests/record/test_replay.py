"""A record makes its wheel again, or names what differs. The bill of materials says what is in the wheel."""

import json
import sys
from pathlib import Path

import pytest
from fake_index import index_files, only_from, wheel
from fake_server import serve
from mini import causes, commit, git, make_program, read_record

from buildkit.errors import BadInput
from buildkit.machine.folders import Folders
from buildkit.machine.images import toolchain_image
from buildkit.pytorch.preview import preview
from buildkit.recipe import load_recipe
from buildkit.recipe.model import GitSource
from buildkit.record.replay import is_record, load_record
from buildkit.record.sbom import make_sbom
from buildkit.system.files import sha256
from buildkit.system.redaction import hide_all
from buildkit.workdir.results import AppliedPatch, Bundled, Origin, Packaged


def test_a_record_gives_the_same_wheel_after_all_else_has_moved_on(project, tmp_path):
    first = commit(project.source)
    git(project.source, "branch", "ours")
    project.recipe["source"] = {"kind": "git", "url": project.source.as_uri(), "branch": "ours"}
    project.patch(42, header="Reason: https://bugs.example/show?id=7, caf\xe9\n\n")
    project.recipe["build"]["requirements"] = ["stamp"]
    stamp = "import stamp; open('torch/stamp.py', 'w').write(stamp.version)"
    project.recipe["build"]["prepare"] = [["python", "-c", stamp]]
    with serve(index_files(wheel("stamp", "1"))) as server:
        project.env.update(only_from(server))
        original = project.run(SOURCE_DATE_EPOCH="1700000000")

        server.files.update(index_files(wheel("stamp", "1"), wheel("stamp", "2")))
        git(project.source, "branch", "--force", "ours", commit(project.source, **{"torch/new.py": ""}))
        (project.root / "fix.patch").unlink()
        project.work, project.env["TORCH_BUILDKIT_CACHE"] = tmp_path / "empty", str(tmp_path / "cold")
        again = project.run("--out", "again", recipe=original["record"])
    for made in ("wheel", "sbom"):
        assert again[made] != original[made] and sha256(Path(again[made])) == sha256(Path(original[made]))
    assert "has the SHA-256 of the recorded wheel" in again["said"]
    assert read_record(again)["sbom"] == Path(again["sbom"]).name
    parts = {part["bom-ref"]: part for part in json.loads(Path(again["sbom"]).read_text())["components"]}
    assert parts["source"]["version"] == first
    cupti = sha256(project.cuda / "targets/any/lib/libcupti.so")
    assert parts["bundled:torch/lib/libcupti.so.12"]["hashes"][0]["content"] == cupti


def test_what_differs_from_the_record_is_named_and_can_be_asked_for(project):
    record = project.run()["record"]
    (project.source / "first.c").write_text("int answer(void) { return 42; }\n")
    assert "does not hold the files" in project.run(recipe=record, code=4)["error"]["message"]
    project.run("--source", "checkout", recipe=record, until="check")

    make_program(project.root / "bin/gcc", 'PATH=${PATH#*:} exec gcc "$@"')
    (project.cuda / "targets/any/include/cupti_more.h").touch()
    refused = project.finish(project.start(command="doctor", recipe=record), code=3)
    assert causes(refused) == ["differs-from-record"] * 2
    compiler, cupti = (finding["evidence"] for finding in refused["findings"])
    assert f"The C compiler {project.root}/bin/gcc" in compiler and "libcupti.so" in cupti
    lifted = project.run("--set", "toolchain.cc=gcc", recipe=record, code=3)
    assert [finding["evidence"] for finding in lifted["findings"]] == [cupti]

    steps = refused["findings"][0]["fix"].splitlines()[1:]
    assert steps[0].split() == ["torch-buildkit", "recipes", "--recipe", record, ">", "again.yaml"]
    (project.root / "again.yaml").write_text(json.dumps(project.recipes(record)))
    project.run(recipe="again.yaml", until="check")


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """Loads the record of a portable build with extras in a container. The engine only answers questions."""
    answers = f"info) echo overlay;; image) cat {tmp_path}/id;; run) cat {tmp_path}/packages;;"
    engine = make_program(tmp_path / "docker", f"case $1 in {answers} esac")
    monkeypatch.setenv("TORCH_BUILDKIT_ENGINE", str(engine))
    project = {"wheel": {"sha256": "0"}, "source": {"id": "sha256:0"}}
    record = {
        **project,
        "format": 1,
        "recipe_name": "ours",
        "recipe": load_recipe("debian-cuda11", ["cuda.architectures=9.0"]).resolved,
        "requirements": ["numpy==1.26.4", "pkg-resources==0.0.0"],
        "cudnn": ["nvidia-cudnn-cu11==9.1.0.70"],
        "packaging_tools": ["auditwheel==6.2.0", "packaging==25.0", "patchelf==0.17.2.2"],
        "source_date_epoch": 1700000000,
        "image": "tag",
        "image_id": "sha256:abc",
        "image_packages": {"libsleef3": "3.8-2", "passwd": "1:4.13"},
        "dockerfile": "FROM ${BASE_IMAGE}\r\nRUN true\r\n",
        "compilers": {"C": {"version": "11.3.0", "sha256": "c"}},
        "extras": [{**project, "name": "torchvision", "requirements": ["pillow==11.0.0", "torch==2.6.0+x"]}],
    }

    def load(*settings, **changes):
        (tmp_path / "w.build.json").write_text(json.dumps(hide_all({**record, **changes})))
        return load_record(tmp_path / "w.build.json", settings)

    return load


def test_a_record_pins_requirements_tools_and_the_image(recorded, tmp_path):
    recipe = recorded()
    assert recipe.build.requirements[-1] == "numpy==1.26.4" and len(recipe.build.requirements) > 1
    assert recipe.build.constraints[-2:] == ("auditwheel==6.2.0", "patchelf==0.17.2.2")
    assert recipe.cuda.cudnn == ("nvidia-cudnn-cu11==9.1.0.70",)
    assert recipe.extras[0].requirements[-2:] == ("wheel<0.46", "pillow==11.0.0")
    image = toolchain_image(recipe)
    assert (image.packages, image.suites) == (("libsleef3=3.8-2", "passwd=1:4.13"), ("bookworm", "trixie"))
    assert image.dockerfile.read_bytes() == b"FROM ${BASE_IMAGE}\r\nRUN true\r\n"
    plan = preview(recipe, Folders(tmp_path), container=False)
    assert (plan["container"]["image"], plan["environment"]["SOURCE_DATE_EPOCH"]) == (image.tag, "1700000000")
    assert "torchaudio" in str(plan["not_pinned"])
    assert toolchain_image(recorded("container.packages+=gdb")).packages[-1] == "gdb"

    for found, packages, used in (("abc", "", True), ("def", "3.8-2", True), ("def", "3.9-1", False)):
        (tmp_path / "id").write_text(found)
        (tmp_path / "packages").write_text(f"libsleef3 {packages}\npasswd 1:4.13\n")
        assert (toolchain_image(recorded()).packages == recipe.container.packages) == used


def test_a_patch_with_a_hidden_secret_is_taken_from_its_file(recorded, tmp_path):
    patch = tmp_path / "elsewhere/ours.patch"
    patch.parent.mkdir()
    patch.write_text("Reason: https://me:hunter2@host.example/\n")
    patches = [{"name": patch.name, "sha256": sha256(patch), "text": patch.read_text()}]
    with pytest.raises(BadInput, match=r"does not hold the whole patch ours\.patch"):
        recorded(patches=patches)
    assert recorded("patches=[]", patches=patches).patches == ()
    patch = patch.rename(tmp_path / patch.name)
    assert recorded(patches=patches).patches == (patch,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "newer torch-buildkit"),
        ({"source": None}, "no whole build record"),
        ({"recipe": {"build": []}}, "no whole build record"),
        ({"requirements": [7]}, "no whole build record"),
        ({"retrofit": {"format": 1}}, "torch-buildkit retrofit"),
        ({"dockerfile": "RUN curl https://host.example/x?token=1"}, "container.dockerfile=FILE"),
    ],
)
def test_a_record_that_cannot_be_used_says_why(recorded, changes, message):
    with pytest.raises(BadInput, match=message):
        recorded(**changes)


def test_a_record_is_known_however_it_was_saved(recorded, tmp_path):
    expected, saved = recorded().resolved, tmp_path / "Saved Again.JSON"
    text = (tmp_path / "w.build.json").read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        saved.write_text(text, encoding=encoding)
        assert is_record(str(saved)) and load_record(saved).resolved == expected
    saved.write_text(text[:-9])
    with pytest.raises(BadInput, match="Copy it again"):
        load_record(saved)
    saved.write_text(json.dumps({"format": 1, "python": sys.executable}))
    assert not is_record(str(saved))


def test_the_bill_of_materials_lists_libraries_submodules_patches_and_dependencies(tmp_path):
    name, data, _ = wheel("torchvision", "0.21.0+cu118", "torch==2.6.0+cu118", "SciPy; extra == 'more'")
    (tmp_path / name).write_bytes(data)
    library = Bundled(
        "torchvision.libs/libc++-0a.so.1", "b" * 64, "/usr/lib/x", "libc++1", "1:16+b1", "ubuntu"
    )
    packaged = Packaged(name, "a" * 64, len(data), ("libm.so.6",), (library,), (), 1700000000)
    source = GitSource("https://me:hunter2@host.example/our fork.git?token=x", "c" * 40)
    origin = Origin(f"commit:{source.commit}", submodules={"third_party/tokens": "d" * 40})
    sbom = make_sbom(tmp_path / name, packaged, source, origin, [AppliedPatch("a b.patch", "e" * 64)])
    top, parts = sbom["metadata"]["component"], {part["bom-ref"]: part for part in sbom["components"]}
    assert top["purl"] == "pkg:pypi/torchvision@0.21.0%2Bcu118"
    assert sbom["metadata"]["timestamp"] == "2023-11-14T22:13:20Z"
    assert top["pedigree"]["patches"][0]["diff"]["url"] == f"a%20b.patch#sha256={'e' * 64}"
    assert parts["source"]["externalReferences"][0]["url"] == "https://host.example/our%20fork.git"
    assert [(one["name"], one["version"]) for one in parts["source"]["components"]] == [
        *origin.submodules.items()
    ]
    assert parts[f"bundled:{library.member}"]["purl"] == "pkg:deb/ubuntu/libc%2B%2B1@1:16%2Bb1"
    scopes = {part["purl"]: part["scope"] for part in parts.values() if "scope" in part}
    assert scopes == {"pkg:pypi/torch": "required", "pkg:pypi/scipy": "optional"}
    assert sbom["dependencies"] == [{"ref": top["bom-ref"], "dependsOn": list(parts)}]
