"""`build` from recipe to verdict, on the miniature."""

import base64
import csv
import hashlib
import json
import os
import pty
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from mini import ask_wheel, causes, make_program, reasons

from buildkit.wheel.binary import read_linkage

WHEEL = "torch-2.6.0+cu124.cupti-py3-none-any.whl"
INFO = "torch-2.6.0+cu124.cupti.dist-info"


def test_a_recipe_becomes_a_wheel_a_record_and_a_verdict(project):
    result = project.run(until="verify")
    assert result["wheel"] == str(project.out / WHEEL)
    [row] = result["results"]
    assert (row["verdict"], row["cupti"], row["provided_by"]) == ("unproven", "shared", "bundled")

    record = json.loads(Path(result["record"]).read_text())
    assert record["wheel"]["sha256"] == hashlib.sha256((project.out / WHEEL).read_bytes()).hexdigest()
    assert (record["format"], record["verdict"], record["optimized"]) == (1, "unproven", True)
    assert (record["cupti"]["api"], record["toolchain"]["nvcc"]["version"]) == (22, "12.4.131")
    assert "libcupti.so.12" not in record["system_libraries"]
    assert list(record["stages"]) == ["fetch", "patch", "configure", "compile", "package", "verify"]

    again = project.run("--require-gpu", until="verify", code=8)
    assert list(reasons(again).values())[1:] == ["done already"] * 5 + ["--require-gpu asks for a new trace"]
    assert again["results"] == [row]

    project.cuda.rename(project.root / "elsewhere")
    assert ask_wheel(result, "__version__, core.cupti_version()") == "2.6.0+cu124.cupti 22"
    with zipfile.ZipFile(project.out / WHEEL) as wheel:
        rows = list(csv.reader(wheel.read(f"{INFO}/RECORD").decode().splitlines()))
        assert [name for name, _, _ in rows] == wheel.namelist()
        for name, digest, size in rows[:-1]:
            data = wheel.read(name)
            assert base64.urlsafe_b64decode(digest[7:] + "=") == hashlib.sha256(data).digest()
            assert int(size) == len(data)


def test_a_wheel_that_does_not_import_is_broken(project):
    result = project.run(
        until="verify", code=7, FAKE_IMPORT_ERROR="libcupti.so.12: cannot open shared object file"
    )
    assert causes(result)[0] == "libcupti-not-found"
    assert json.loads(Path(result["record"]).read_text())["verdict"] == "broken"


def test_cupti_can_be_a_dependency_or_the_systems(project):
    project.run("--set", "cupti.ship=dependency", "--set", "cupti.requirement=nvidia-cuda-cupti-cu12==12.4.*")
    with zipfile.ZipFile(project.out / WHEEL) as wheel:
        assert "torch/lib/libcupti.so.12" not in wheel.namelist()
        assert "Requires-Dist: nvidia-cuda-cupti-cu12==12.4.*" in wheel.read(f"{INFO}/METADATA").decode()
        rpath = read_linkage(wheel.open("torch/lib/libtorch_cpu.so")).rpath
    assert rpath == ("$ORIGIN/../../nvidia/cuda_cupti/lib", "$ORIGIN")

    result = project.run("--set", "cupti.ship=system")
    assert reasons(result)["compile"] == "done already"
    assert "libcupti.so.12" in json.loads(Path(result["record"]).read_text())["system_libraries"]


def test_a_library_without_rpath_is_given_one(project):
    result = project.run("--set", "cmake.CMAKE_SKIP_INSTALL_RPATH=ON")
    assert ask_wheel(result, "core.cupti_version()") == "22"


def test_each_change_repeats_only_the_stages_that_it_touches(project):
    project.run()
    first = project.build_folder / "CMakeFiles/first.dir/first.c.o"
    compiled = first.stat().st_mtime_ns
    assert set(list(reasons(project.run("--jobs", "1")).values())[1:]) == {"done already"}

    project.recipe["env"] = {"USE_SOMETHING": "1"}
    why = reasons(project.run())
    assert [why[stage] for stage in ("patch", "configure", "compile")] == [
        "USE_SOMETHING changed",
        "USE_SOMETHING changed",
        "patch ran again",
    ]
    assert first.stat().st_mtime_ns == compiled

    (project.out / WHEEL).unlink()
    assert "is gone" in reasons(project.run())["package"]

    make_program(project.cuda / "bin/nvcc", "echo 'release 12.4, V12.4.99'")
    assert reasons(project.run(until="configure"))["configure"].startswith("toolchain, ")


def test_the_shell_does_not_leak_into_the_build(project):
    stray = {"USE_CUDA": "0", "BUILD_NUMBER": "7", "CMAKE_TOOLCHAIN_FILE": "/none", "CUDA_PATH": "/none"}
    project.recipe["cmake"] = {"MINI_TEXT": 'a "b" ${c} \\d; e)'}
    project.run(until="configure", **stray)
    cache = (project.build_folder / "CMakeCache.txt").read_text()
    assert "/none" not in cache and "BUILD_NUMBER" not in cache
    for line in ("USE_CUDA:UNINITIALIZED=1", "USE_KINETO:UNINITIALIZED=1", "USE_CUPTI_SO:UNINITIALIZED=1"):
        assert line in cache
    assert 'MINI_TEXT:STRING=a "b" ${c} \\d; e)\n' in cache


def test_ccache_is_used_when_present(project):
    log = project.root / "ccache.log"
    script = f'[ "$1" = --version ] && exec echo ccache version 4.9\necho "$CCACHE_DIR" >> {log}\nexec "$@"'
    make_program(project.root / "bin/ccache", script)
    project.hook(
        "compile",
        'printf "# a.c\\ndirect_cache_hit\\ncache_miss\\ndirect_cache_miss\\n" > "$CCACHE_STATSLOG"',
    )
    assert "cache: 1 hits in 2 compiles (50%)" in project.run(until="compile")["said"]
    assert set(log.read_text().split()) == {str(project.root / "cache/ccache")}


def test_a_failed_compile_names_its_cause_and_its_log(project):
    project.hook("compile", "echo \"nvcc fatal   : Unsupported gpu architecture 'compute_90'\"; exit 1")
    result = project.run(code=6)
    assert causes(result)[0] == "unsupported-gpu-arch"
    assert str(project.work / "logs/compile.log") in result["error"]["message"]
    assert "unsupported-gpu-arch" in (project.work / "report.html").read_text()


def test_another_version_of_the_source_is_not_passed_off(project):
    (project.source / "version.txt").write_text("2.5.1a0\n")
    result = project.run(code=4)
    assert "--set torch=2.5.1" in result["error"]["message"]
    assert "configure" not in reasons(result)
    project.run("--set", "torch=2.5.1", until="fetch")
    assert project.run(code=4)["error"] == result["error"]


def test_a_dry_run_shows_the_plan_and_changes_nothing(project):
    plan = project.run("--dry-run", "--set", "platform.os=windows")["plan"]
    assert plan["environment"]["USE_CUPTI_SO"] == "1"
    assert ["python", "setup.py", "build", "--cmake-only"] in plan["commands"]
    assert not any(path.exists() for path in (project.work, project.out, project.root / "cache"))


def test_a_terminal_gets_a_bar_and_a_pipe_does_not(project):
    assert "\r" not in project.run(until="configure")["said"]
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "30"], stdin=theirs, check=True)
    argv = [*project.tool, "build", "--recipe", "mini.yaml", "--workdir", "work", "--until", "compile"]
    subprocess.run(argv, cwd=project.root, env=project.env, stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "compile: " in shown and "%|" in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--jobs", "many"], "--jobs takes a whole number"),
        (["--jobs", "0"], "--jobs takes a whole number"),
        (["--until", "link"], "no stage 'link'"),
        (["--source", "hooks"], "has no CMakeLists.txt"),
        (["--source", ""], "--source is empty"),
        (["--source", "~no-such-user/pytorch"], "no home folder"),
        (["--out", "mini.yaml"], "--out"),
        (["--out", "~no-such-user"], "no home folder"),
        (["--set", "env.USE_KINETO=OFF"], "could not trace"),
    ],
)
def test_bad_flags_are_refused_before_any_work(project, flags, message):
    assert message in project.finish(project.start(*flags), code=2)["error"]["message"]
    assert not project.work.exists()


def test_a_jetsons_wheel_comes_with_the_command_that_proves_it(project):
    """The stand-in for sudo clears the environment as sudo does. With no GPU here, the command must fail."""
    proof = project.run("--set", "platform.l4t=35", until="verify")["proof"]
    kept = " ".join(f'{name}="${name}"' for name in project.env if name.startswith(("PIP_", "PYTHONPATH")))
    make_program(project.root / "bin/sudo", f'shift; exec env -i {kept} PATH=/usr/bin:/bin "$@"')
    make_program(project.root / "bin/torch-buildkit", f'exec {shlex.join(project.tool)} "$@" --run --json')
    make_program(project.root / "bin/python{}.{}".format(*sys.version_info), f'exec {sys.executable} "$@"')
    board = subprocess.run(proof, shell=True, cwd=project.out, env=project.env, capture_output=True)
    [row] = json.loads(board.stdout)["results"]
    assert (board.returncode, row["target"], row["verdict"]) == (8, WHEEL, "unproven")
    assert row["log"]
