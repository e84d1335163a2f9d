"""Interruptions and shortages. After each, nothing is left running and the same command finishes."""

import io
import json
import os
import shutil
import signal
import subprocess
import tarfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import psutil
import pytest
from fake_server import serve
from mini import causes, reasons, wait_for

STAGES = ["check", "fetch", "patch", "configure", "compile", "package", "verify"]


def hold(project, stage):
    """Start a build, and wait until it hangs in the stage. Returns it and the process that hangs."""
    held = project.root / "held"
    project.hook(
        stage, f'rm "$MINI_HOOKS/{stage}"; sleep 600 & echo $! > {held}.new; mv {held}.new {held}; wait'
    )
    process = project.start()
    wait_for(lambda: held.exists() or process.poll() is not None)
    assert held.exists(), process.communicate()
    return process, psutil.Process(int(held.read_text()))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def stop(project, process, how):
    process.send_signal(how)
    if how == signal.SIGKILL:
        process.communicate()
    else:
        assert "same command continues" in project.finish(process, code=130)["error"]["message"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage != "fetch"])
def test_a_stopped_stage_resumes(project, stage, how):
    process, sleeper = hold(project, stage)
    stop(project, process, how)
    assert alive(sleeper) == (how == signal.SIGKILL)
    assert bool(list(project.out.glob("*.whl"))) == (stage == "verify")
    first = project.build_folder / "CMakeFiles/first.dir/first.c.o"
    compiled = first.stat().st_mtime_ns if first.exists() else None

    result = project.run(until="verify" if stage == "verify" else "package")
    assert not alive(sleeper)
    why = reasons(result)
    assert all(why[earlier] == "done already" for earlier in STAGES[1 : STAGES.index(stage)])
    assert stage == "check" or why[stage] == "it did not finish last time"
    assert compiled in (None, first.stat().st_mtime_ns)
    assert sorted(path.suffix for path in project.out.iterdir()) == [".json", ".json", ".whl"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_download_resumes(project, how):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(project.source, "pytorch")
    with serve({"/s.tgz": packed.getvalue()}, faults=["stall", "cut"]) as server:
        digest = sha256(packed.getvalue()).hexdigest()
        project.recipe["source"] = {"kind": "archive", "url": f"{server.url}/s.tgz", "sha256": digest}
        process = project.start()
        wait_for(lambda: server.requests)
        stop(project, process, how)
        assert reasons(project.run(until="configure"))["fetch"] == "it did not finish last time"


def test_a_second_build_in_one_work_folder_is_refused_and_harms_nothing(project):
    process, sleeper = hold(project, "configure")
    assert "Another run is using" in project.run(code=3)["error"]["message"]
    assert alive(sleeper)
    stop(project, process, signal.SIGINT)


def test_another_source_does_not_discard_compiled_work(project):
    project.run(until="compile")
    shutil.copytree(project.source, project.root / "other")
    first = project.build_folder / "CMakeFiles/first.dir/first.c.o"
    compiled = first.stat().st_mtime_ns
    assert reasons(project.run("--source", "other", until="compile"))["fetch"] == "source changed"
    assert first.stat().st_mtime_ns == compiled


def test_a_closed_pipe_is_no_success(project):
    project.forked = False
    with project.start("--until", "configure") as process:
        process.stderr.close()
        process.stdout.read()
    assert process.returncode == 141


def test_a_folder_with_other_files_is_not_taken(project):
    (project.work / "src").mkdir(parents=True)
    (project.work / "src/thesis.tex").write_text("mine")
    assert "not this tool's" in project.run(code=2)["error"]["message"]
    assert [path.name for path in project.work.rglob("*")] == ["src", "thesis.tex"]


def test_damaged_state_costs_no_compiled_work_and_a_newer_format_is_refused(project):
    project.run(until="compile")
    first = project.build_folder / "CMakeFiles/first.dir/first.c.o"
    compiled, state = first.stat().st_mtime_ns, project.work / "buildkit-state.json"
    state.write_text('{"format": 1, "sta')
    project.run(until="compile")
    assert first.stat().st_mtime_ns == compiled
    state.write_text(json.dumps({"format": 2}))
    assert "newer" in project.run(code=2)["error"]["message"]
    assert json.loads(state.read_text()) == {"format": 2}


KILLED = "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1"


def test_after_an_out_of_memory_kill_the_build_goes_on_with_fewer_jobs(project):
    seen = project.root / "jobs"
    project.hook("compile", f'echo $MAX_JOBS >> {seen}; if [ "$MAX_JOBS" -gt 2 ]; then {KILLED}; fi')
    project.run("--jobs", "8")
    assert seen.read_text().split() == ["8", "4", "2"]


def test_a_compiler_that_crashes_is_not_taken_for_lack_of_memory(project):
    project.hook("compile", "echo 'Segmentation fault'; exit 139")
    assert "fewer jobs" not in project.run("--jobs", "2", code=6)["said"]


def test_running_out_of_memory_with_one_job_asks_for_swap(project):
    project.hook("compile", KILLED)
    assert causes(project.run("--jobs", "2", code=6))[0] == "compiler-oom"


@pytest.fixture
def memory_group():
    """A cgroup of 200 MB below this process's own."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        limit = {"memory": "memory.limit_in_bytes", "": "memory.max"}.get(controllers)
        parent = Path("/sys/fs/cgroup", controllers, name.lstrip("/"))
        if (
            limit
            and (parent / limit).exists()
            and os.access(parent, os.W_OK)
            and not psutil.swap_memory().total
        ):
            group = parent / f"buildkit-test-{os.getpid()}"
            group.mkdir()
            try:
                if (group / limit).exists():
                    (group / limit).write_text(str(200 << 20))
                    yield group
                    return
            finally:
                group.rmdir()
    pytest.skip("needs the right to make a memory cgroup, and no swap")


def test_the_kernels_own_out_of_memory_kill(project, memory_group):
    hog = 'if [ "$MAX_JOBS" -gt 1 ]; then gcc -xc -c /dev/zero -o /dev/null; fi'
    project.hook("compile", f"echo $$ > {memory_group}/cgroup.procs || exit 1; {hog}")
    assert "out of memory; continuing" in project.run("--jobs", "2")["said"]
    assert "Killed" in (project.work / "logs/compile.1.log").read_text()


@pytest.fixture
def disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=20m", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_temp_disk_does_not_stop_a_build(project, disk):
    subprocess.run(f"cat /dev/zero > {disk}/filler", shell=True)
    assert project.run(until="verify", TMPDIR=str(disk))["results"][0]["verdict"] == "unproven"
    assert os.listdir(disk) == ["filler"]


@pytest.mark.parametrize("stage", ["patch", "compile", "package"])
def test_a_full_work_disk(project, disk, stage):
    project.work, filler = disk / "work", disk / "filler"
    project.hook(stage, f'rm "$MINI_HOOKS/{stage}"; cat /dev/zero > {filler} 2> /dev/null; true')
    process = project.start("--until", "package")
    _, said = process.communicate()
    assert process.returncode in (3, 4, 6) and "No space left" in said
    assert "bug in torch-buildkit" not in said
    assert not list(project.out.glob("*.whl"))
    filler.unlink()
    assert project.run()["wheel"]
