"""`fetch` from servers on loopback, then `build --offline` once they have stopped."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest
from fake_index import index_files, only_from, wheel
from fake_server import serve
from mini import SUPPORT, Project, causes, read_record, reasons
from offline import carry_over, depend_on
from packaging.requirements import Requirement

from buildkit.errors import NotReady, SourceFailed
from buildkit.host.machine import Machine
from buildkit.machine.folders import Folders
from buildkit.machine.network import OFFLINE
from buildkit.recipe import load_recipe
from buildkit.source.dependencies import added_by, declared_by
from buildkit.source.packages import open_packages
from buildkit.system.download import local_path

VERSION = "{}.{}".format(*sys.version_info)
PIP = wheel("pip", "21.3.1", python=">=3.6")
PACKAGES = [PIP, wheel("builder", "1.0", "helper"), wheel("helper", "1.0"), wheel("runner", "1.0")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, forked=True)


def fetch(project, server, *flags, code=0):
    return project.finish(project.start(*flags, command="fetch", **only_from(server)), code)


def saved(project):
    return sorted(path.name for path in (project.root / "cache/wheels").glob("*.whl"))


def as_archive(project, server):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(project.source, "mini")
    server.files["/mini.tgz"] = packed.getvalue()
    digest = sha256(packed.getvalue()).hexdigest()
    project.recipe["source"] = {"kind": "archive", "url": f"{server.url}/mini.tgz", "sha256": digest}


def test_the_printed_commands_build_on_a_machine_with_no_network(project):
    depend_on(project, "runner")
    shutil.copytree(SUPPORT / "minivision", project.root / "vision")
    vision = {"version": "0.21.0", "source": {"kind": "local", "path": "vision"}, "requirements": ["seeing"]}
    project.recipe.update(projects={"torchvision": vision}, extras=["torchvision"])
    with serve(index_files(*PACKAGES, wheel("linked", "1.0"), wheel("seeing", "1.0"))) as server:
        project.recipe["build"]["requirements"] = [
            "builder",
            f"linked @ {server.url}/linked-1.0-py3-none-any.whl",
        ]
        as_archive(project, server)
        fetched = fetch(project, server, "--python-version", VERSION, "--set", "local_version=my.own")
    assert fetched["carry"] == ["mini.yaml with the files that it extends", str(project.root / "vision")]
    project.env.update(PIP_INDEX_URL=server.url, PIP_FIND_LINKS=f"{server.url}/links.html")
    result = carry_over(project, fetched)
    assert "+my.own-" in result["wheel"] and result["results"][0]["verdict"] == "unproven"
    record = json.loads(Path(result["record"]).read_text())
    assert {"builder==1.0", "helper==1.0", "linked==1.0"} <= set(record["requirements"])
    assert "seeing==1.0" in record["extras"][0]["requirements"]


def test_offline_url_requirement(project):
    """The index has a newer release, and another file of the URL's own name."""
    name, linked, _ = wheel("linked", "1.0", "helper")
    with serve(
        {**index_files(*PACKAGES, wheel("linked", "1.0"), wheel("linked", "2.0")), f"/own/{name}": linked}
    ) as server:
        wanted = f"linked[a] @ {server.url}/own/{name} ; python_version > '3'"
        project.recipe["matrix"] = {"build.requirements": [["linked==1.0"], ["linked"], [wanted]]}
        fetch(project, server, "--python-version", VERSION)
    folders = Folders(project.work)
    folders.cache.wheels = project.root / "cache/wheels"
    packages = open_packages(OFFLINE, load_recipe("linux-x86-cuda11"), folders, Machine(), VERSION)
    found = Requirement(packages.locate(wanted))
    assert (local_path(found.url).read_bytes(), found.extras) == (linked, {"a"})
    assert "helper-1.0-py3-none-any.whl" in saved(project)
    with pytest.raises(NotReady, match="--offline forbids"):
        packages.locate(wanted.replace("/own/", "/other/"))


def test_each_missing_thing_is_named_before_the_compile_with_the_command_that_fetches_it(project):
    depend_on(project, "runner")
    project.recipe["build"]["requirements"] = ["builder"]
    with serve(index_files(*PACKAGES)) as server:
        as_archive(project, server)
        project.env.update(only_from(server))

        def missing():
            before = len(server.requests)
            result = project.run("--offline", "--set", "env.NOTE=two words", code=3)
            assert causes(result) == ["not-fetched"] and len(server.requests) == before
            assert list(reasons(result))[-1] == "fetch"
            return result["findings"][0]

        found = missing()
        assert "mini.tgz" in found["evidence"]
        _, *words = shlex.split(found["fix"].splitlines()[-1])
        assert words[:5] == ["fetch", "--recipe", "mini.yaml", "--set", "env.NOTE=two words"]
        for name in ("helper", "runner"):
            subprocess.run([*project.tool, *words], cwd=project.root, env=project.env, check=True)
            (project.root / f"cache/wheels/{name}-1.0-py3-none-any.whl").write_text("cut short")
            assert f"no wheel of {name} " in missing()["evidence"]


def test_a_dependency_that_only_the_wheel_shows_is_named_too(project):
    script = project.source / "setup.py"
    script.write_text(script.read_text().replace("Name: torch\\n", "Name: torch\\nRequires-Dist: hidden\\n"))
    result = project.run("--offline", until="verify", code=3)
    assert causes(result) == ["not-fetched"] and "hidden" in result["findings"][0]["evidence"]


def test_wheels_and_markers_are_those_of_the_other_machine(project):
    project.recipe.update(python="python3.6", platform={"machine": "aarch64", "l4t": "32"})
    project.recipe["build"].update(requirements=["native", "top[more]"], constraints=["held<2", "unused==1"])
    depend_on(project, "backport; python_version < '3.7'", "absent; platform_machine == 'x86_64'")
    offered = [
        PIP,
        wheel("pip", "25.0", python=">=3.8"),
        wheel("native", "1.0", "held", tag="cp36-cp36m-manylinux2014_aarch64"),
        wheel("native", "2.0", tag="cp36-cp36m-manylinux_2_28_aarch64"),
        wheel("native", "3.0", tag="cp36-cp36m-manylinux2014_x86_64"),
        wheel("top", "1.0", "arm; platform_machine == 'aarch64' and extra == 'more'", "no; extra == 'doc'"),
        wheel("arm", "1.0", "absent; python_version >= '3.7'"),
        *(wheel("held", version) for version in ("1.0", "2.0")),
        wheel("backport", "1.0"),
    ]
    with serve(index_files(*offered)) as server:
        result = fetch(project, server)
    assert result["targets"] == [{"os": "linux", "machine": "aarch64", "python": "3.6", "glibc": "2.27"}]
    names = [" ".join(name.split("-")[:2]) for name in saved(project)]
    assert names == ["arm 1.0", "backport 1.0", "held 1.0", "native 1.0", "pip 21.3.1", "top 1.0"]


def test_a_later_demand_brings_an_older_release_with_its_own_dependencies(project):
    project.recipe["build"]["requirements"] = ["shared", "strict"]
    offered = [wheel("shared", "2.0"), wheel("shared", "1.0", "helper"), wheel("strict", "1.0", "shared<2")]
    with serve(index_files(*PACKAGES, *offered)) as server:
        fetch(project, server, "--python-version", "3.10")
    assert {"shared-1.0-py3-none-any.whl", "helper-1.0-py3-none-any.whl"} <= set(saved(project))


def test_every_cell_of_a_matrix_is_fetched(project):
    project.recipe["matrix"] = {"python": ["python3.10", "python3.12"]}
    project.recipe["build"]["requirements"] = ["native"]
    offered = [wheel("native", "1.0", tag=f"{cp}-{cp}-manylinux2014_x86_64") for cp in ("cp310", "cp312")]
    project.recipe["platform"] = {"machine": "x86_64"}
    with serve(index_files(PIP, *offered)) as server:
        assert len(fetch(project, server)["targets"]) == 2
    assert saved(project) == sorted(name for name, _, _ in [PIP, *offered])


def test_commits_with_other_submodules_share_a_clone_that_serves_each_offline(project):
    settings = "'user.name=Test' 'user.email=test@example.org' 'protocol.file.allow=always'"
    project.env["GIT_CONFIG_PARAMETERS"] = settings
    (project.root / "inner").mkdir()

    def shell(script, folder):
        return subprocess.check_output(script, shell=True, cwd=folder, env=project.env, text=True)

    shell("git init -q; git config uploadpack.allowAnySHA1InWant true", project.root / "inner")
    shell("git init -q", project.source)
    for tag in ("v1", "v2", "v3"):
        shell(f"echo {tag} > state; git add state; git commit -qm {tag}", project.root / "inner")
        step = "add ../inner inner" if tag == "v1" else "update --remote"
        shell(f"git submodule -q {step}; git add -A; git commit -qm {tag}; git tag {tag}", project.source)
    project.recipe["source"] = {"kind": "git", "url": project.source.as_uri(), "tag": "v1"}
    with serve(index_files(PIP)) as server:
        for tag in ("v1", "v2"):
            fetch(project, server, "--python-version", VERSION, "--set", f"source.tag={tag}")
    for folder in (project.source, project.root / "inner"):
        shutil.rmtree(folder)
    (project.root / "cache").rename(project.root / "carried")
    project.env["TORCH_BUILDKIT_CACHE"] = str(project.root / "carried")
    for tag in ("v1", "v2"):
        project.run("--offline", "--set", f"source.tag={tag}", until="fetch")
        assert (project.work / "src/inner/state").read_text() == f"{tag}\n"
    assert causes(project.run("--offline", "--set", "source.tag=v3", code=3)) == ["not-fetched"]


def test_a_package_with_no_wheel_is_named_and_may_be_put_there_by_hand(project):
    project.recipe["build"]["requirements"] = ["only-source"]
    name, data, _ = wheel("only-source", "1.0")
    with serve(index_files(PIP)) as server:
        message = fetch(project, server, "--python-version", "3.10", code=4)["error"]["message"]
        assert "only-source" in message and "cache/wheels" in message
        (project.root / "cache/wheels" / name).write_bytes(data)
        fetch(project, server, "--python-version", "3.10")


@pytest.mark.wheels
@pytest.mark.parametrize(("recipe", "tag"), [("jetson-agx-jp4", "cp36m"), ("jetson-agx", "cp38")])
def test_pips_index_has_all_that_a_jetson_needs_with_the_tool_itself(project, recipe, tag):
    (project.source / "version.txt").unlink()  # So it stands for the recipe's own version.
    flags = ["--recipe", recipe, "--source", project.source, "--set", "wheel.portable=true", "--tool", "3.8"]
    subprocess.run([*project.tool, "fetch", *flags], cwd=project.root, env=project.env, check=True)
    names = " ".join(saved(project))
    for wanted in (f"numpy-\\S+-{tag}-", "psutil-", "patchelf-", "cmake-"):
        assert re.search(rf"{wanted}\S+aarch64", names)
    assert "torch_buildkit-" in names and "auditwheel-" in names and "x86_64" not in names


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--set python=python3", "--python-version 3.10"),
        ("--set python=/opt/bin/python3.8 --python-version 3.10", "--set python=python3.10"),
        ("--python-version 310", "like 3.10"),
        ("--tool 3.6", "from 3.8 on"),
        ("--glibc new", "ldd --version"),
        ("--container --python-version 3.10", "Leave out"),
    ],
)
def test_bad_input_is_refused_before_any_download(project, flags, said):
    assert said in project.finish(project.start(*flags.split(), command="fetch"), 2)["error"]["message"]
    assert not (project.root / "cache").exists()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "setup(install_requires=['a', \"b; os_name == 'nt'\"], tests_require=['c'])",
            ["a", "b; os_name == 'nt'"],
        ),
        (
            "def main():\n wanted = ['a']\n if old: wanted.append(f'{x}==1'); wanted.append('b')\n"
            " more = ['c']; wanted += more; wanted = wanted + ['d']\n setup(install_requires=wanted)",
            ["a", "b", "c", "d"],
        ),
        (
            "def needs():\n core = 'torch'\n core += '==' + os.getenv('V')\n found = ['numpy', core]\n"
            " limit = ' >= 5.3, !=8.3.*'\n name = 'fast' if has('fast') else 'pillow'\n"
            " found.append(name + limit)\n return found\nsetup(install_requires=needs())",
            ["numpy", "pillow >= 5.3, !=8.3.*"],
        ),
        ("\ufeffraise SystemExit('\\d')\r\nsetup(install_requires=('a',))\r\n", ["a"]),
    ],
)
def test_dependencies_are_read_without_running_setup_py(tmp_path, script, expected):
    (tmp_path / "setup.py").write_bytes(script.encode())
    assert sorted(declared_by(tmp_path)) == expected


def test_dependencies_of_pyproject_count_and_a_broken_file_is_named(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["a>=1", "torch"]\n')
    assert declared_by(tmp_path) == ["a>=1"]
    (tmp_path / "setup.py").write_text("setup(")
    with pytest.raises(SourceFailed, match=r"setup\.py"):
        declared_by(tmp_path)


def test_nvidias_packages_are_for_portable_x86_wheels_only():
    assert added_by(load_recipe("jetson-agx", ["wheel.portable=true"]), "8") == []
    portable = added_by(load_recipe("linux-x86-cuda11", ["wheel.portable=true"]), "8")
    assert {"nvidia-cublas-cu11", "nvidia-cuda-runtime-cu11", "nvidia-cudnn-cu11>=8,<9"} <= set(portable)
    pinned = [one for one in added_by(load_recipe("debian-cuda11"), "8") if "cudnn-cu" in one]
    assert pinned == ["nvidia-cudnn-cu11==9.1.0.70"]
    assert added_by(load_recipe("windows-cuda11")) == ["intel-openmp>=2024.2"]


def test_a_record_is_fetched_with_its_pins_and_gives_the_same_wheel_offline(project):
    project.recipe["build"]["requirements"] = ["builder"]
    with serve(index_files(*PACKAGES)) as server:
        as_archive(project, server)
        first = project.run(**only_from(server))
        pinned = [
            wheel(*pin.split("==")) for pin in read_record(first)["requirements"]
        ]  # With venv's own pip.
        server.files.update(index_files(PIP, *pinned, wheel("helper", "2.0")))
        flags = ["fetch", "--recipe", first["record"], "--python-version", VERSION, "--json"]
        printed = subprocess.check_output([*project.tool, *flags], env={**project.env, **only_from(server)})
    assert [name for name in saved(project) if "helper" in name] == ["helper-1.0-py3-none-any.whl"]
    original = Path(first["wheel"]).read_bytes()
    Path(first["wheel"]).unlink()
    assert Path(carry_over(project, json.loads(printed), "--until package")["wheel"]).read_bytes() == original
