"""A long step shows its name and its time, though it prints nothing itself."""

import sys
import time

import pytest
from mini import wait_for

from buildkit.cli.output import Console
from buildkit.cli.progress import format_elapsed, format_progress, format_time_left
from buildkit.cli.status import format_build
from buildkit.workdir.status import BuildStatus
from buildkit.workdir.workspace import Run


@pytest.fixture
def console(monkeypatch):
    monkeypatch.setattr("buildkit.cli.progress.LOG_SECONDS", 0)
    console = Console(False, {})
    yield console
    console.close_bar()


def wait_to_see(capsys, text):
    seen = []
    wait_for(lambda: seen.append(capsys.readouterr().err) or text in "".join(seen), seconds=30)
    return "".join(seen)


def test_a_log_gets_the_step_then_the_stage_then_the_count(console, capsys):
    console.stage("check", "starting")
    console.step("making the toolchain image")
    assert " s so far" in wait_to_see(capsys, "    making the toolchain image: ")
    console.note("it is made")
    wait_to_see(capsys, "    check: ")
    console.time_left(9847)
    console.progress("compile", 3, 2189)
    assert "so far, about 2 h 40 min left" in wait_to_see(capsys, "    compile: 3/2189 (0.1%), ")


def test_a_terminal_gets_one_live_line(console, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    console.stage("configure", "starting")
    wait_to_see(capsys, "\r    configure [")
    console.progress("compile", 3, 2189)
    assert "\n" not in wait_to_see(capsys, "\r    compile   0.1%")


def test_the_words_for_counts_and_times():
    assert [format_progress(done, 3) for done in (0, 2, 3)] == ["0/3 (0%)", "2/3 (66.6%)", "3/3 (100%)"]
    assert [format_elapsed(seconds) for seconds in (20, 100, 3700)] == ["20 s", "1 min", "1 h 1 min"]
    texts = ["under a minute left", "about 2 min left", "about 1 h left"]
    assert [format_time_left(seconds) for seconds in (20, 100, 3590)] == texts


@pytest.mark.parametrize("updated", [1e18, -1e18, 1e300, float("inf"), float("nan")])
def test_status_odd_date(tmp_path, updated):
    shown = format_build(BuildStatus(tmp_path, Run("mini", updated=updated), False))
    assert shown.startswith("mini: stopped") and "since" not in shown


def test_status_names_the_cell_and_the_step_with_its_time(tmp_path):
    run = Run("ours", "8.7-2.1.2", "running", step="making the toolchain image", since=time.time() - 3700)
    first = format_build(BuildStatus(tmp_path, run, True)).splitlines()[0]
    assert first.startswith("ours, cell 8.7-2.1.2: running, at check, making the toolchain image, 1 h ")
