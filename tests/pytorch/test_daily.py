"""A matrix, `status`, `shell` and `clean`, on builds of the miniature."""

import json
import os
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml
from mini import wait_for
from mini_fork import Forked

from buildkit.system import marks, process
from buildkit.system.files import remove_partials, replacing
from buildkit.workdir.workspace import Workspace


@pytest.fixture
def tool(project):
    """Run a command to its end. It never sees this machine's container engine."""
    project.env["TORCH_BUILDKIT_ENGINE"] = "no-engine"

    def call(*words, code=0):
        (project.root / "mini.yaml").write_text(yaml.safe_dump(project.recipe))
        project.settings()
        child = Forked(words, project.root, project.env)
        printed, said = child.communicate()
        assert child.returncode == code and "Traceback" not in said, said
        return (
            {**json.loads(printed), "said": said}
            if "--json" in words
            else SimpleNamespace(stdout=printed, stderr=said)
        )

    return call


@pytest.fixture
def hold(project):
    """Start a build that waits in a stage. It is stopped even if the test fails."""
    builds = []

    def start(stage, *flags):
        held = project.root / "held"
        project.hook(
            stage, f'rm "$MINI_HOOKS/{stage}"; echo $$ > {held}.new; mv {held}.new {held}; exec sleep 600'
        )
        builds.append(build := project.start(*flags))
        wait_for(lambda: held.exists() or build.poll() is not None)
        assert held.exists(), build.communicate()
        return build, psutil.Process(int(held.read_text()))

    yield start
    for build in builds:
        if build.poll() is None:
            build.send_signal(signal.SIGINT)
            build.communicate()


def dates(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*") if path.name != "memory.txt"}


def test_a_matrix_goes_on_after_a_failure_and_resumes(project, tool):
    project.recipe["matrix"] = {"cuda.architectures": ["8.6", "9.0"]}
    project.hook("compile", '[ "$TORCH_CUDA_ARCH_LIST" = 9.0 ] || { echo "a.c:1:1: error: no"; exit 1; }')
    result = tool("build", "mini.yaml", "--until", "package", "--json", code=6)
    failed, built = result["cells"]
    assert (failed["name"], failed["state"], failed["stage"]) == ("8.6", "failed", "compile")
    assert failed["error"]["code"] == 6 and failed["findings"] == result["findings"] != []
    assert failed["shell"].endswith("shell --recipe mini.yaml --set cuda.architectures=8.6")
    assert built["workdir"] == str(project.root / "cache/work/mini-9.0") and "sm90" in built["wheel"]
    assert "1 of 2 cells failed: 8.6" in result["error"]["message"]
    assert [row["state"] for row in tool("status", "mini", "--json")["builds"]] == ["failed", "stopped"]
    assert "--set cuda.architectures=9.0" in tool("shell", "mini.yaml", code=2).stderr

    project.hook("compile", "")
    again = tool("build", "mini.yaml", "--until", "package")
    assert again.stderr.count("package: done already") == 1
    table = [line.split() for line in again.stdout.strip().splitlines()]
    assert [row[:3] for row in table[1:]] == [[name, "stopped", "package"] for name in ("8.6", "9.0")]
    assert sorted(map(str, project.out.glob("*.whl"))) == [row[-1] for row in table[1:]]

    one = ["mini.yaml", "--set", "cuda.architectures=9.0"]
    alone = tool("build", *one, "--json")
    assert "package: done already" in alone["said"] and alone["wheel"] == built["wheel"]
    assert [cell["state"] for cell in alone["cells"]] == ["done"] and len(alone["results"]) == 1
    tool("clean", *one, "--yes")
    assert os.listdir(project.root / "cache/work") == ["mini-8.6"]


def test_a_matrix_is_planned_and_examined_by_cell_and_stops_at_ctrl_c(project, tool, hold):
    project.recipe["matrix"] = {"toolchain.cc": ["gcc", "no-such-cc"]}
    folders = [str(project.work / name) for name in ("gcc", "no_such_cc")]
    plans = yaml.safe_load_all(tool("build", "mini.yaml", "--workdir", "work", "--dry-run").stdout)
    assert [plan["workdir"] for plan in plans] == folders and not project.work.exists()
    assert [cell["ready"] for cell in tool("doctor", "mini.yaml", "--json", code=3)["cells"]] == [True, False]

    build, _ = hold("check")
    build.send_signal(signal.SIGINT)
    cells = project.finish(build, code=130)["cells"]
    assert [(cell["state"], cell["stage"]) for cell in cells] == [("stopped", "check"), ("stopped", None)]
    assert [row["workdir"] for row in tool("status", "--workdir", "work", "--json")["builds"]] == folders[:1]


def test_a_running_build_is_shown_and_spared_and_a_killed_one_is_cleaned(project, tool, hold):
    build, sleeper = hold("compile")
    wait_for(lambda: json.loads((project.work / "buildkit-run.json").read_text())["total"])
    before = dates(project.work)
    [row] = tool("status", "--json")["builds"]
    assert (row["recipe"], row["state"], row["stage"], row["pid"]) == (
        "mini",
        "running",
        "compile",
        build.pid,
    )
    assert 0 < row["done"] < row["total"] and row["seconds_left"] >= 0 and Path(row["log"]).is_file()
    assert dates(project.work) == before
    second = project.run(code=3)
    assert second["builds"][0]["pid"] == build.pid and "mini: running, at compile" in second["said"]
    marks.own(project.root / "cache/downloads/ours")
    items = tool("clean", "--workdir", "work", "--cache", "--yes", "--json", code=3)["items"]
    assert {(item["kind"], item["removed"]) for item in items} == {("work", False), ("cache", False)}

    build.send_signal(signal.SIGKILL)
    build.communicate()
    killed = tool("status", "--json")["builds"]
    assert (killed[0]["state"], killed[0]["stage"], killed[0]["pid"]) == ("stopped", "compile", None)
    assert tool("clean", "--workdir", "work", "--json")["items"][0]["bytes"] > 10_000
    assert project.work.exists()
    tool("clean", "--workdir", "work", "--yes")
    assert not project.work.exists() and (not sleeper.is_running() or sleeper.status() == "zombie")
    assert tool("status", "--json")["builds"] == [] == list(project.root.glob("cache/builds/*.json"))


def test_the_command_that_a_failure_prints_opens_its_shell(project, tool):
    project.hook("configure", "echo 'it went wrong'; exit 1")
    result = project.run(
        "--set", "env.WORDS=a 'b' $c", "--set", "env.DB_PASS=k9", "--jobs=3", "--verbose", code=6
    )
    assert "    | it went wrong" in result["said"] and "setup.py" in result["said"].partition("    | $ ")[2]
    assert result["said"].endswith(f"  {result['shell']}\n") and "'env.DB_PASS=****'" in result["shell"]
    words = shlex.split(result["shell"].replace("****", "k9"))
    assert words[:3] == project.tool
    rows, logs = tool("status", "--json")["builds"], dates(project.work / "logs")

    script = 'pwd; command -v python; echo "$WORDS $MAX_JOBS $USE_KINETO"; exit 42'
    shell = tool(*words[3:], "--set", "build.disk_gb=9999999", "--command", script, code=42)
    assert shell.stdout.splitlines() == [
        f"{project.work}/src",
        f"{project.work}/venv/bin/python",
        "a 'b' $c 3 1",
    ]
    assert "warning" not in shell.stderr
    assert tool("status", "--json")["builds"] == rows and dates(project.work / "logs") == logs

    # As after a kill. The shell's lock keeps a build out, and must not look like one.
    run = project.work / "buildkit-run.json"
    run.write_text(run.read_text().replace('"failed"', '"running"'))
    rows, inside = tool("status", "--json")["builds"], project.root / "inside"
    shell = project.start("--command", f"touch {inside}; sleep 600", command="shell")
    wait_for(inside.exists)
    assert tool("status", "--json")["builds"] == rows and rows[0]["state"] == "stopped"
    assert "A `shell` is open" in project.run(code=3)["said"]
    shell.send_signal(signal.SIGTERM)
    assert "the last build had another" in project.finish(shell, code=130)["said"]


def test_work_folders_of_the_first_release_are_found(project, tool):
    def stamp(unfinished=None, **output):
        return {"unfinished": unfinished, "inputs": {}, "output": output, "seconds": 1, "runs": 1}

    for name, stages in {
        "a": {
            "fetch": stamp(),
            "compile": stamp("it did not finish last time"),
            "verify": stamp("compile ran"),
        },
        "b": {"fetch": stamp(), "verify": stamp(verdict="unproven")},
        "c": {"fetch": stamp(), "verify": stamp(verdict="broken")},
        "d": "damaged",
    }.items():
        (project.root / "cache/work" / name).mkdir(parents=True)
        state = project.root / "cache/work" / name / "buildkit-state.json"
        state.write_text(json.dumps({"format": 1, "stages": stages}))
    with Workspace(project.root / "cache/work/a").open():
        rows = tool("status", "--json")["builds"]
    assert [f"{row['recipe']} {row['state']} {row['stage']}" for row in rows] == [
        *("a running compile", "b done verify", "c failed verify", "d stopped check")
    ]
    assert tool("status", "a").stdout.startswith("a: stopped, at compile\n")
    assert "no recipe" in tool("status", "e", code=2).stderr


def test_only_this_work_folders_half_written_files_are_swept(project):
    writers = {}
    for mark in (Workspace(project.work).id, "another work folder"):
        with process.marking(mark):
            writer = replacing(project.out / "torch.whl")
            partial = writer.__enter__()
            partial.touch()
            writers[partial] = writer
    project.run(until="check")
    assert list(project.out.iterdir()) == [partial]
    with process.marking(mark):
        remove_partials(project.out)
    assert not partial.exists()
