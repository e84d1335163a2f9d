"""`shell` and `clean` with a real Podman, in its own store. The image borrows the host's programs."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile

import pytest
from mini import wait_for

from buildkit.machine.container import Container
from buildkit.machine.engine import find_engine
from buildkit.machine.images import PREFIX
from buildkit.workdir.workspace import Workspace

pytestmark = [pytest.mark.real, pytest.mark.skipif(not shutil.which("podman"), reason="needs Podman")]
BASE = f"{PREFIX}-base:empty-x86_64"


@pytest.fixture
def podman(project, tmp_path_factory):
    store = tmp_path_factory.mktemp("s")
    run = tempfile.TemporaryDirectory(dir="/tmp")  # Podman refuses a runroot of over 50 characters.
    settings = store / "storage.conf"
    settings.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{store}/g"\nrunroot = "{run.name}"\n')
    project.env.update(CONTAINERS_STORAGE_CONF=str(settings), TORCH_BUILDKIT_ENGINE="podman")

    def call(*words, check=True):
        ended = subprocess.run(
            ["podman", *words], env=project.env, capture_output=True, text=True, check=check
        )
        return ended.stdout.split()

    assert call("info", "--format", "{{.Store.GraphRoot}}") == [f"{store}/g"]
    (store / "tmp").mkdir()
    with tarfile.open(store / "root.tar", "w") as root:
        root.add(store / "tmp", "tmp")
    for name in (BASE, "localhost/users-own:1"):
        call(
            "import",
            "--change",
            f"ENV=PATH={project.env['PATH']}",
            "--message",
            name,
            store / "root.tar",
            name,
        )
    yield call
    call("rm", "--all", "--force", "--time=0")
    run.cleanup()


def test_a_container_build_is_entered_and_cleaned(project, podman):
    def tool(*words, code=0):
        ended = subprocess.run(
            [*project.tool, *words],
            cwd=project.root,
            env=project.env,
            input="",
            capture_output=True,
            text=True,
        )
        assert ended.returncode == code, ended.stderr
        return ended.stdout

    def items(*words, code=0):
        return {row["name"]: row for row in json.loads(tool("clean", "--json", *words, code=code))["items"]}

    (project.root / "Dockerfile").write_text(
        "ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nARG PACKAGES\nENV ROLE=toolchain\n"
    )
    borrowed = ["/usr", "/bin", "/lib*", "/etc/alternatives", sys.prefix, sys.base_prefix, str(project.cuda)]
    project.recipe["container"] = {
        "base": BASE,
        "dockerfile": "Dockerfile",
        "host_paths": sorted({*borrowed}),
    }
    project.recipe["build"]["prepare"] = [["false"]]
    assert "--container" in project.run("--container", code=4)["shell"]
    shell = ["shell", "mini.yaml", "--workdir", "work", "--command"]
    assert tool(*shell, "echo $PWD $ROLE $USE_KINETO; exit 9", code=9) == "/buildkit/work/src toolchain 1\n"

    # A step of the tool's own Dockerfile fails, and so does one of the user's, on the same base.
    tool("build", "mini.yaml", "--container", "--set", "container.dockerfile=Dockerfile.x86", code=3)
    (project.hooks / "Dockerfile").write_text(f"FROM {BASE}\nENV MINE=1\nRUN false\n")
    nameless = ["images", "--quiet", "--filter", "dangling=true"]
    assert not podman(*nameless)
    podman("build", project.hooks, check=False)
    [users] = podman(*nameless)

    inside = project.start("--command", "touch ../tmp/inside; sleep 600", command="shell")
    wait_for(lambda: (project.work / "tmp/inside").exists() or inside.poll() is not None)
    assert not any(row["removed"] for row in items("--images", "--yes", code=3).values())
    assert all(row["note"] for row in items("--images").values())
    inside.kill()
    inside.wait()
    for pipe in (inside.stdout, inside.stderr):  # Its container still holds them.
        pipe.close()
    removed = items("--images", "--yes")
    assert [row["kind"] for row in removed.values()][:2] == ["container", "image"] and BASE in removed
    assert not podman("ps", "--all", "--quiet") and not items("--images")
    left = podman("images", "--format", "{{.Repository}} {{.ID}}")
    assert left[::2] == ["<none>", "localhost/users-own"] and users in left
    assert os.path.isdir(project.work / "src")


def test_pips_login_is_mounted_for_pip_alone_and_never_copied(project, podman, monkeypatch):
    (project.root / "netrc").write_text("machine index login me password hush")
    for name, value in {**project.env, "NETRC": str(project.root / "netrc")}.items():
        monkeypatch.setenv(name, value)
    with (workspace := Workspace(project.work)).open():
        borrowed = tuple(filter(os.path.exists, ("/usr", "/bin", "/lib", "/lib64")))
        container = Container(find_engine(), BASE, workspace, borrowed)
        env, reading = container.pip_env(), ["/bin/cat", "/buildkit/netrc"]
        assert "hush" in container.run(reading, env=env).output and container.run(reading).code
    assert not [path for path in project.work.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]
