"""What the tool asks of an engine. test_real.py runs a real one."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
from mini import make_program

from buildkit.doctor.containers import check_engine
from buildkit.doctor.report import Report
from buildkit.errors import NotReady
from buildkit.host.jetson import Jetson
from buildkit.machine.container import Container
from buildkit.machine.engine import find_engine
from buildkit.machine.images import Images, toolchain_image
from buildkit.pytorch.stages import check, verify
from buildkit.recipe import load_recipe
from buildkit.workdir.workspace import Workspace

ENGINE = """
import json, sys
from pathlib import Path
words = sys.argv[1:]
env = Path(words[words.index("--env-file") + 1]).read_text() if "--env-file" in words else ""
with open(__file__ + ".calls", "a") as calls:
    print(json.dumps([words, env]), file=calls)
print("abc123" if words[0] == "ps" else Path(__file__ + ".says").read_text())
"""


@pytest.fixture
def docker(tmp_path, monkeypatch):
    (tmp_path / "engine").write_text(ENGINE)
    (tmp_path / "engine.says").write_text("[name=seccomp]")
    program = make_program(tmp_path / "docker", f'exec {sys.executable} {tmp_path}/engine "$@"')
    monkeypatch.setenv("TORCH_BUILDKIT_ENGINE", str(program))
    monkeypatch.setenv("TORCH_BUILDKIT_CACHE", str(tmp_path / "cache"))
    workspace = Workspace(tmp_path / "my work")
    with workspace.open():
        yield (
            workspace,
            lambda: [json.loads(line) for line in (tmp_path / "engine.calls").read_text().splitlines()],
        )


def test_a_command_runs_as_the_user_on_mounts_with_its_words_intact(docker):
    workspace, calls = docker
    container = Container(find_engine(), "image", workspace)
    container.run(["echo", "a b; $c"], cwd=workspace.source, env={"TOKEN": "s3cret $x"})
    words, env = calls()[-1]
    options = list(zip(words, words[1:]))
    assert ("--user", f"{os.getuid()}:{os.getgid()}") in options
    assert ("--volume", f"{workspace.root}:/buildkit/work") in options
    assert ("--volume", f"{workspace.cache.ccache}:/buildkit/cache/ccache") in options
    assert ("--workdir", "/buildkit/work/src") in options
    assert words[-2:] == ["image", "a b; $c"]
    assert "TOKEN=s3cret $x\n" in env and "s3cret" not in " ".join(words)


def test_rootless_docker_maps_the_user_by_itself(docker, tmp_path):
    (tmp_path / "engine.says").write_text("[name=seccomp name=rootless]")
    assert find_engine().user == ""


def test_an_interruption_removes_this_work_folders_containers(docker):
    workspace, calls = docker

    def interrupt(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Container(find_engine(), "image", workspace).run(["ninja"], on_line=interrupt)
    listing, killing, removing = (words for words, _ in calls()[-3:])
    assert listing[-1].endswith(f"={workspace.id}")
    assert (killing, removing) == (["kill", "abc123"], ["rm", "--force", "abc123"])


def test_the_image_changes_only_with_what_is_in_it():
    def tag(*changes):
        return toolchain_image(load_recipe("debian-cuda12", changes)).tag

    assert tag() == tag("cuda.architectures=8.6", "env.USE_X=1")
    assert tag() != tag("container.packages+=gdb")


@pytest.mark.parametrize("driver", ["vfs", "overlay2"])
def test_storage_that_copies_images_is_pointed_out(docker, tmp_path, driver):
    (tmp_path / "engine.says").write_text(f"[name=seccomp]\n{driver}\n/var/lib/docker")
    report = Report()
    check_engine(report, load_recipe("debian-cuda12"))
    assert find_engine().store == "/var/lib/docker"
    assert [found.cause for found in report.advice] == ["slow-container-storage"] * (driver == "vfs")


def test_a_docker_without_a_daemon_is_no_engine_though_it_exits_0(docker, tmp_path):
    (tmp_path / "engine.says").write_text("[]\n\n")
    with pytest.raises(NotReady) as refusal:
        find_engine()
    assert "does not answer" in refusal.value.findings[0].evidence


def test_a_jetsons_smoke_test_gets_the_gpu_and_root_and_gives_its_files_back(docker, tmp_path, monkeypatch):
    workspace, calls = docker
    for module in ("container", "gpu"):
        monkeypatch.setattr(
            f"buildkit.machine.{module}.find_jetson", lambda: Jetson("Xavier", "32.7.1", "7.2")
        )
    library, link = tmp_path / "libcudnn.so.8.2.1", tmp_path / "libcudnn.so.8"
    library.touch()
    link.symlink_to(library.name)
    container = Container(find_engine(), "image", workspace, (str(library), str(link)))
    container.run(["ninja"])
    container.with_gpu(workspace.root / "smoke").run(["python3"])
    (build, build_env), (smoke, smoke_env), (chown, _) = calls()[-3:]
    assert "--user" in build and f"{link}:{link}:ro" in build and "NVIDIA_VISIBLE_DEVICES=void" in build_env
    assert ("--runtime", "nvidia") in zip(smoke, smoke[1:]) and "NVIDIA_VISIBLE_DEVICES=all" in smoke_env
    assert "--user" not in smoke and f"{link}:{link}:ro" not in smoke and f"{library}:{library}:ro" in smoke
    assert (
        chown[-3:] == ["-hR", f"{os.getuid()}:{os.getgid()}", "/buildkit/work/smoke"]
        and "--user" not in chown
    )


def test_a_container_gets_the_index_of_pips_own_files_with_no_pip_to_ask(docker, tmp_path, monkeypatch):
    container = Container(find_engine(), "image", docker[0])
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    (tmp_path / "pip").mkdir()
    (tmp_path / "pip/pip.conf").write_text(
        "[install]\nindex_url = https://ours.example/simple\n"
        "[global]\nindex-url = https://other.example\nextra-index-url =\n  https://a.example\n  https://b.example"
    )
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    env = container.pip_env()
    assert env["PIP_INDEX_URL"] == "https://ours.example/simple"
    assert env["PIP_EXTRA_INDEX_URL"] == "https://a.example https://b.example"


def test_a_secret_reaches_a_container_through_no_file_and_no_command_line(docker, tmp_path):
    workspace, calls = docker
    script = f'echo "$LICENCE" > {tmp_path}/given; exec {sys.executable} {tmp_path}/engine "$@"'
    make_program(tmp_path / "docker", script)
    Container(find_engine(), "image", workspace).with_secrets({"LICENCE": "open sesame"}).run(["true"])
    words, env = calls()[-1]
    assert ("--env", "LICENCE") in zip(words, words[1:]) and "sesame" not in str([words, env])
    assert (tmp_path / "given").read_text() == "open sesame\n"


@pytest.mark.parametrize("portable", [True, False])
def test_where_the_gpu_cannot_enter_a_portable_wheel_is_tried_on_the_host(docker, monkeypatch, portable):
    workspace, notes = docker[0], []
    python = make_program(workspace.root.parent / "bin/python3.99", "")
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    monkeypatch.setattr(verify, "survey_driver", lambda *_: SimpleNamespace(gpus=()))
    monkeypatch.setattr(verify, "this_platform", lambda: ("linux", "x86_64"))
    installer = SimpleNamespace(
        recipe=load_recipe("debian-cuda11", [f"wheel.portable={portable}", "cuda.architectures=9.0"]),
        python=SimpleNamespace(path="/usr/bin/python3", version="3.99.1"),
        commands=SimpleNamespace(note=notes.append),
    )
    container = Container(find_engine(), "image", workspace)
    stage = verify.TryWheels([], workspace.root, container, SimpleNamespace(gpus=["a GPU"]), installer, False)
    machine, used = stage._place(workspace.temp)
    assert (machine.image, used) == ((None, str(python)) if portable else ("image", "/usr/bin/python3"))
    assert ("on the host" if portable else "torch-buildkit verify") in notes[0]


def test_without_the_native_compilers_image_a_build_goes_on_emulated(docker, monkeypatch):
    def ensure(images, spec, workspace):
        if "native" in spec.purpose:
            raise NotReady("No mirror has it.")
        return spec.tag

    notes, recipe = [], load_recipe("debian-arm64-cuda11")
    monkeypatch.setattr(check, "_ensure", ensure)
    monkeypatch.setattr(check, "this_platform", lambda: ("linux", "x86_64"))
    images = Images(find_engine(), recipe, docker[0], SimpleNamespace(note=notes.append), print)
    machine, _, native = check._machines(recipe, None, images, docker[0])
    assert (machine.image, native.used) == (toolchain_image(recipe).tag, ()) and "stay emulated" in notes[0]
