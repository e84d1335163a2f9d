"""The `explain` command, as a user runs it."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MISSED = ROOT / "tests/data/logs/configure-cupti-missed.log"


def explain(*words, data=b""):
    argv = [sys.executable, "-m", "buildkit", "explain", *map(str, words)]
    result = subprocess.run(argv, cwd=ROOT, input=data, capture_output=True)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_text_gives_the_cause_the_line_and_the_fix():
    code, out, _ = explain(MISSED, "--platform", "jetson")
    assert code == 0 and out.startswith("cupti-not-found-at-configure\n  line 153: -- Could not find CUPTI")
    assert "cuda-cupti-dev-12-4" in out


def test_json_from_a_gzipped_pipe():
    code, out, _ = explain("--log", "-", "--json", data=gzip.compress(MISSED.read_bytes()))
    (item,) = json.loads(out)["findings"]
    assert code == 0 and set(item) == {"cause", "certain", "line", "evidence", "fix"}
    assert (item["cause"], item["certain"], item["line"]) == ("cupti-not-found-at-configure", True, 153)


def test_a_healthy_log_says_so():
    code, out, _ = explain(MISSED.with_name("configure-cupti-found.log"))
    assert code == 0 and out.startswith("No known problem")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--log FILE"),
        ([MISSED, MISSED], "one log"),
        (["absent.log"], "Cannot read absent.log"),
        ([ROOT], "Name a log or trace file"),
        ([MISSED, "--platform", "amiga"], "jetson"),
    ],
)
def test_bad_input_exits_2_with_json(words, message):
    code, out, err = explain(*words, "--json")
    assert code == 2 and message in err and "Traceback" not in err
    assert json.loads(out)["findings"] == []


def test_the_search_library_is_imported_only_when_it_is_used():
    code = "import sys, buildkit.cli.build, buildkit.cli.verify; sys.exit('ahocorasick_rs' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
