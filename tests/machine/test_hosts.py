"""Other hosts: their mirror, keys, engine, emulator and GPU, with stand-ins for the programs."""

import hashlib
import os
import shutil
import subprocess

import pytest
from fake_server import serve
from mini import make_program

from buildkit.doctor import Report, containers, host
from buildkit.events import Reporter
from buildkit.host.jetson import Jetson
from buildkit.host.resources import GB, Resources
from buildkit.machine import gpu, mirrors
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import Folders
from buildkit.machine.images import Images, toolchain_image
from buildkit.recipe import load_recipe

MAGIC = "magic 7f454c460201010000000000000000000200{}\n".format


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Only stand-ins are on PATH. Each writes its arguments to NAME.calls."""
    (tmp_path / "bin").mkdir()
    for name in ("dpkg-deb", "tar", "rm", "cat"):
        if shutil.which(name):
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("TORCH_BUILDKIT_ENGINE", raising=False)

    def add(name, script=""):
        return make_program(tmp_path / "bin" / name, f'echo "$*" >> {tmp_path}/{name}.calls\n{script}')

    return add


@pytest.fixture
def podman(programs, monkeypatch):
    def make(version="4.3.1"):
        script = f"""case "$*" in
            *--version*) echo podman version {version};;
            *MemTotal*) echo 1 {2 * GB};;
            *indextargets*) echo http://image.example/debian/;;
            *--tag*) printf 'STEP 2/5: RUN ninja\\n[3/9] Building\\n';;
            *info*) printf 'overlay\\n/store\\n';;
        esac"""
        monkeypatch.setenv("TORCH_BUILDKIT_ENGINE", str(programs("podman", script)))
        return find_engine()

    return make


class Heard(Reporter):
    def __init__(self):
        self.said = []

    def step(self, text):
        self.said.append(text)

    def progress(self, label, done, total):
        self.said.append((done, total))


def make_image(tmp_path, engine, *settings):
    recipe, folders, heard = load_recipe("debian-cuda12", settings), Folders(tmp_path), Heard()
    folders.temp.mkdir(exist_ok=True)
    Images(engine, recipe, folders, heard, lambda line: None).ensure(toolchain_image(recipe))
    return (tmp_path / "podman.calls").read_text(), heard.said


def mmdebstrap(programs, mirror):
    """It shows the keys that it was given, and it names a default mirror."""
    script = """for word; do
        case $word in --keyring=*) cat "${word#*=}" >> "$0.keys";; *.tar) : > "$word";; esac
    done"""
    return programs("mmdebstrap", f"{script}\n# my $mirror    = '{mirror}';")


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg-deb")
def test_a_host_with_no_mirror_and_no_keys_takes_mmdebstraps_mirror_and_pinned_keys(
    tmp_path, programs, podman, monkeypatch
):
    package, file = tmp_path / "package", tmp_path / "debian-archive-keyring_2_all.deb"
    for name, text in {
        "DEBIAN/control": "Package: keys\nVersion: 1\nArchitecture: all\nDescription: keys\n",
        "usr/share/keyrings/debian-archive-keyring.gpg": "the keys",
    }.items():
        (package / name).parent.mkdir(parents=True)
        (package / name).write_text(text)
    subprocess.run(["dpkg-deb", "--build", package, file], check=True)
    monkeypatch.setattr(
        mirrors, "KEYRINGS", {"1": "0" * 64, "2": hashlib.sha256(file.read_bytes()).hexdigest()}
    )
    programs("apt-get")
    with serve({f"/pool/main/d/debian-archive-keyring/{file.name}": file.read_bytes()}) as server:
        mmdebstrap(programs, server.url)
        calls, _ = make_image(tmp_path, podman("3.4.4"))
    assert (tmp_path / "bin/mmdebstrap.keys").read_text() == "the keys"
    assert f"deb {server.url} trixie main contrib non-free" in (tmp_path / "mmdebstrap.calls").read_text()
    assert "import" in calls and "--arch" not in calls


@pytest.mark.parametrize(
    ("version", "words"), [("4.1.0", "--arch=arm64"), ("3.4.4", "library/debian:trixie")]
)
def test_only_a_new_podman_imports_another_machines_base(
    tmp_path, programs, podman, monkeypatch, version, words
):
    monkeypatch.setattr("buildkit.machine.images.this_platform", lambda: ("linux", "x86_64"))
    programs("apt-get", "echo http://apt.example/debian/")
    mmdebstrap(programs, "http://other.example")
    calls, _ = make_image(tmp_path, podman(version), "platform.machine=aarch64")
    assert words in calls and not (tmp_path / "bin/mmdebstrap.keys").exists()


def test_a_host_with_no_apt_starts_from_debians_image_and_shows_each_step(tmp_path, podman):
    calls, said = make_image(tmp_path, podman())
    assert (
        "BASE_IMAGE=docker.io/library/debian:trixie --build-arg MIRROR=http://image.example/debian " in calls
    )
    assert said[-2:] == ["making the toolchain image, step 2 of 5", (3, 9)]


def test_containers_get_no_more_than_the_engines_machine_has(podman):
    assert podman().resources(Resources(8, 32 * GB, 0)) == Resources(1, 2 * GB, 0)


@pytest.mark.parametrize(
    ("name", "entry", "installed", "fix"),
    [
        ("qemu-aarch64", "enabled\nflags: POF\n" + MAGIC("b700"), True, None),
        ("aarch64-linux", "enabled\nflags: F\n" + MAGIC("b700"), False, None),
        ("qemu-riscv64", "enabled\nflags: F\n" + MAGIC("f300"), False, "or qemu-user-binfmt"),
        ("status", "", True, "sudo sh -c 'mount -t binfmt_misc"),
        ("aarch64", "enabled\nflags: OC\n" + MAGIC("b700"), True, "/aarch64 && cat"),
        ("qemu-aarch64", "disabled\nflags: F\n" + MAGIC("b700"), True, "echo -1 >"),
    ],
)
def test_an_emulator_is_known_by_its_magic_bytes(tmp_path, monkeypatch, name, entry, installed, fix):
    for folder in ("BINFMT", "BINFMT_SETTINGS"):
        monkeypatch.setattr(containers, folder, tmp_path)
    monkeypatch.setattr(host, "this_platform", lambda: ("linux", "x86_64"))
    (tmp_path / name).write_text(entry)
    if installed:
        (tmp_path / "qemu-aarch64.conf").touch()
    report = Report()
    host.check_platform(report, load_recipe("jetson-agx"), container=True)
    assert [fix in problem.fix for problem in report.problems] == ([True] if fix else [])


@pytest.mark.parametrize(
    ("version", "files", "option", "advice"),
    [
        ("3.4.4", ["dev/nvidiactl"], "/libcuda.so.1:ro", None),
        ("4.9.3", ["dev/nvidiactl", "etc/cdi/nvidia.yaml"], "/libcuda.so.1:ro", None),
        ("5.4.2", ["dev/nvidiactl"], "/libcuda.so.1:ro", None),
        ("5.4.2", ["dev/nvidiactl", "var/run/cdi/nvidia.yaml"], "nvidia.com/gpu=all", None),
        ("4.9.3", [], "nvidia.com/gpu=all", "--feature-flag no-additional-gids-for-device-nodes"),
        ("3.4.4", [], "nvidia.com/gpu=all", "Use Docker, or run `torch-buildkit verify`"),
    ],
)
def test_a_gpu_enters_with_the_toolkit_or_without(
    tmp_path, programs, podman, monkeypatch, version, files, option, advice
):
    listed = ["libcuda.so.1 (libc6,x86-64) => /64/libcuda.so.1", "libcuda.so.1 (libc6) => /32/libcuda.so.1"]
    programs("ldconfig", "".join(f"echo '\t{line}'\n" for line in listed))
    monkeypatch.setattr(gpu, "ROOT", tmp_path)
    for name in files:
        make_program(tmp_path / name, "")
    engine, report = podman(version), Report()
    options = " ".join(gpu.gpu_options(engine))
    assert option in options and "/32/" not in options and ("nvidiactl" in options) == ("libcuda" in option)
    containers.check_engine(report, load_recipe("linux-x86-cuda12"), gpus=True)
    assert [advice in found.fix for found in report.advice] == ([True] if advice else [])


@pytest.mark.parametrize("crun", [True, False])
def test_a_jetson_keeps_its_groups_with_crun(programs, podman, monkeypatch, crun):
    for module in ("engine", "gpu"):
        monkeypatch.setattr(f"buildkit.machine.{module}.find_jetson", lambda: Jetson("Orin", "36.4", "8.7"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    if crun:
        programs("crun")
    engine = podman("4.9.3")
    assert "keep-groups" in gpu.gpu_options(engine)
    assert ("crun" in engine.command) == crun == ("install crun" not in gpu.gpu_obstacle(engine)[1])
