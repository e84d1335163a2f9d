"""The tool's own process, lock and path code, under a Windows Python. Wine serves: CONTRIBUTING.md."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from mini import wait_for

from buildkit.doctor.host import check_host
from buildkit.doctor.report import Report
from buildkit.errors import NotReady
from buildkit.machine.folders import default_workdir
from buildkit.machine.systems import msvc
from buildkit.pytorch.preview import preview
from buildkit.recipe import load_recipe
from buildkit.source.listing import Pristine, scan
from buildkit.source.tree import Tree
from buildkit.system import marks, process
from buildkit.system.files import write_text
from buildkit.workdir.workspace import Workspace

pytestmark = pytest.mark.skipif(platform.system() != "Windows", reason="needs a Windows Python")
SLEEP = [sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(600)"]


def test_words_and_exit_codes_pass_unchanged():
    words = ["a b", 'say "no"', "%PATH%", "x&y|z", "ends\\"]
    result = process.run([sys.executable, "-c", "import sys; print(sys.argv[1:]); sys.exit(3)", *words])
    assert (result.code, result.output) == (3, repr(words))


def test_ctrl_c_stops_grandchildren():
    pids = []

    def interrupt(line):
        pids.append(int(line))
        raise KeyboardInterrupt

    parent = [sys.executable, "-c", "import subprocess, sys; subprocess.call(sys.argv[1:])"]
    with pytest.raises(KeyboardInterrupt):
        process.run([*parent, *SLEEP], on_line=interrupt)
    wait_for(lambda: not psutil.pid_exists(pids[0]))


def test_a_timeout_stops_a_command():
    assert process.run(SLEEP, timeout=1).timed_out


def test_the_next_run_stops_what_a_killed_one_left():
    mark = str(time.time())
    with subprocess.Popen(SLEEP, env={**os.environ, process.MARK: mark}, stdout=subprocess.PIPE) as left:
        left.stdout.readline()
        stopped = process.stop_marked(mark)
        left.kill()
    assert stopped == 1


def test_one_run_holds_a_work_folder_until_it_is_killed(tmp_path):
    hold = "import sys, time; from buildkit.workdir.workspace import *\n"
    hold += "with Workspace(Path(sys.argv[1])).open():\n"
    command = [sys.executable, "-c", hold + "    print(flush=True); time.sleep(600)", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        try:
            with pytest.raises(NotReady, match="Another run"), Workspace(tmp_path).open():
                pass
        finally:
            holder.kill()
    with Workspace(tmp_path).open():
        assert (tmp_path / "logs").is_dir()


def test_read_only_files_are_copied_replaced_and_removed(tmp_path):
    original = tmp_path / "my é checkout/deep/file.txt"
    write_text(original, "one")
    original.chmod(0o444)
    workspace = Workspace(tmp_path / "work")
    Tree(workspace.root).restore(Pristine(original.parents[1], scan(original.parents[1], {}), None))
    assert (workspace.source / "deep/file.txt").read_bytes() == b"one"
    write_text(workspace.source / "deep/file.txt", "two\n")
    assert (workspace.source / "deep/file.txt").read_bytes() == b"two\n"
    (workspace.source / "deep/file.txt").chmod(0o444)
    marks.remove(workspace.source)
    assert not workspace.source.exists()


def test_the_default_folder_is_short_enough_and_cmake_gets_forward_slashes(tmp_path):
    recipe = load_recipe("windows-cuda11", ["build.disk_gb=0.01"])
    for folder, refused in ((default_workdir(recipe.name), False), (tmp_path, True)):
        report = Report()
        check_host(report, recipe, Workspace(folder), False)
        assert ("windows-path-too-long" in [found.cause for found in report.problems]) == refused
    env = preview(recipe, Workspace(Path("C:/tb/work")), False)["environment"]
    assert env["CMAKE_PROJECT_INCLUDE"] == "C:/tb/work/handover.cmake"
    assert env["PATH"].startswith("C:\\tb\\work\\venv\\Scripts;")


def test_vcvarsall_runs_through_cmd_from_a_path_with_spaces(tmp_path, monkeypatch):
    studio = tmp_path / "Program Files (x86)/Visual Studio"
    write_text(studio / "VC/Auxiliary/Build/vcvarsall.bat", "@set VCToolsVersion=%3\r\n")
    monkeypatch.setattr(
        msvc, "_toolsets", lambda _: {msvc.Version(v): studio for v in ("14.38.1", "14.41.2")}
    )
    assert msvc.msvc_environment("11.8", os.environ)["VCTOOLSVERSION"] == "14.38.1"
