"""Chrome traces: what they hold, and why one has no kernels."""

import gzip
import io
import json
from pathlib import Path

import pytest

from buildkit.diagnosis import diagnose, examine, explain
from buildkit.diagnosis.trace import Activity, read_trace
from buildkit.errors import BadInput
from buildkit.recorder import INCOMPLETE, PACKAGE, STAYS_OFF

TRACED = Path(__file__).parents[1] / "data/traces/kernels-traced.json"
NO_CUPTI = TRACED.with_name("no-cupti.json")


def event(category, name, **arguments):
    return {"ph": "X", "cat": category, "name": name, "ts": 5, "dur": 2, "args": arguments}


def test_real_traces():
    trace = read_trace(TRACED)
    assert [kernel.operator for kernel in trace.kernels] == ["aten::add"] * 10
    assert trace.kernels[0].duration == 2.304 and trace.cpu_operators == 10
    assert explain(TRACED) == []

    trace = read_trace(NO_CUPTI)
    assert (trace.kernels, trace.cpu_operators) == ((), 10)
    first = explain(NO_CUPTI)[0]
    assert (first.cause, first.certain) == ("built-without-cupti", False) and "verify" in first.fix


def test_old_spellings_and_links_by_correlation(tmp_path):
    events = [
        event("Operator", "aten::mm", **{"External id": 7}),
        event("Operator", "unnumbered"),
        event("Runtime", "cudaLaunchKernel", correlation=3, **{"external id": 7}),
        event("Kernel", "gemm", correlation=3),
        event("Kernel", "orphan"),
        event("Memcpy", "HtoD", **{"external id": 7}),
    ]
    path = tmp_path / "trace.json.gz"
    path.write_bytes(gzip.compress(json.dumps(events).encode()))
    trace = read_trace(path)
    assert trace.kernels == (Activity("gemm", 5, 2, "aten::mm"), Activity("orphan", 5, 2, None))
    assert trace.copies == (Activity("HtoD", 5, 2, "aten::mm"),)
    assert explain(path) == []


@pytest.mark.parametrize(
    ("dropped", "first"),
    [
        ({"kernel"}, "records-out-of-range"),
        ({"kernel", "cuda_runtime"}, "no-gpu-work"),
    ],
)
def test_what_is_left_chooses_the_candidates(dropped, first):
    document = json.loads(TRACED.read_text())
    document["traceEvents"] = [item for item in document["traceEvents"] if item.get("cat") not in dropped]
    assert diagnose(json.dumps(document, separators=(",", ":")))[0].cause == first


def pair(number, start=1000, duration=2.5, call="cudaLaunchKernel"):
    kernel = {**event("kernel", "gemm", correlation=number), "ts": start, "dur": duration}
    return [event("cuda_runtime", call, correlation=number), kernel]


WINDOW = [{"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "ts": 900, "dur": 1000}]
GRAPH = [*pair(50, call="cudaGraphLaunch"), *pair(50)[1:] * 9]
CAPTURE = [
    event("cuda_runtime", name, correlation=number)
    for number, name in enumerate(["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"], 10)
]


@pytest.mark.parametrize("layout", [{}, {"sort_keys": True, "indent": 2}, {"separators": (",", ":")}])
@pytest.mark.parametrize(
    ("events", "evidence"),
    [
        ([*pair(1), *GRAPH, *CAPTURE, event("cuda_runtime", "cudaLaunchHostFunc", correlation=7)], None),
        ([*pair(1, duration=1), *pair(2, duration=0)], None),
        ([*GRAPH, pair(1)[0], pair(2, call="cuLaunchKernelEx")[0]], "2 of 3 launches have no kernel."),
        ([*pair(1), *pair(2, duration=0.0)], "1 of 2 kernels have no time"),
        ([*pair(1), *pair(2, start=5000), *pair(3, start=10)], "At least 2 of 3 kernels lie outside"),
        (
            [{**event("kernel", "a"), "ts": 1000}, *[event("Runtime", "cudaLaunchKernel")] * 3],
            "2 of 3 launches",
        ),
    ],
    ids=["graphs", "whole microseconds", "lost", "no duration", "outside", "no ids"],
)
def test_only_a_trace_that_can_be_believed_is_healthy(events, evidence, layout):
    result = examine(io.BytesIO(json.dumps({"traceEvents": events + WINDOW}, **layout).encode()))
    assert ("healthy" in result.summary) == (not evidence) == (not result.findings)
    assert not evidence or result.findings[0].evidence.startswith(evidence)


def test_launches_meet_their_kernels_across_blocks():
    launches, kernels = zip(*(pair(number) for number in range(1, 5001)))
    result = examine(io.BytesIO(json.dumps([*launches, *kernels[7:], *WINDOW]).encode()))
    assert result.kernels == 4993 and result.findings[0].evidence.startswith("7 of 5,000 launches")


def test_kinetos_own_warning_in_a_trace_counts():
    document = {"traceEvents": pair(1), "WARNING": ["Dropped 12 activity records"]}
    (found,) = diagnose(json.dumps(document))
    assert found.cause == "records-dropped" and "12 records" in found.fix


@pytest.mark.parametrize(
    ("words", "cause"), [(INCOMPLETE, "companion-incomplete"), (STAYS_OFF, "companion-not-loaded")]
)
def test_the_companions_warning_counts_in_a_trace_and_in_a_log(words, cause):
    document = {PACKAGE: {"problems": [f"{words}: odd."]}, "traceEvents": [event("cpu_op", "aten::add")]}
    for text in (json.dumps(document), f"{PACKAGE}: {words}: odd."):
        assert [found.cause for found in diagnose(text)] == [cause]


def test_a_header_with_cupti_rules_the_build_out():
    found = diagnose(json.dumps({"cupti_version": 26, "traceEvents": [event("cpu_op", "aten::add")]}))
    assert found and not {"built-without-cupti", "cpu-only-build"} & {each.cause for each in found}


def test_legacy_gpu_times_are_no_kernels():
    text = json.dumps([{"name": "add", "ph": "X", "ts": 1, "dur": 1, "pid": "CUDA functions"}])
    assert diagnose(text)[0].cause == "legacy-profiler"


@pytest.mark.parametrize("parsed_whole", [0, 1 << 20])
def test_a_cut_trace_is_refused_wherever_it_ends(monkeypatch, parsed_whole):
    monkeypatch.setattr("buildkit.diagnosis.trace.PARSED_WHOLE", parsed_whole)
    text = TRACED.read_text().rstrip()
    assert diagnose(text) == diagnose(json.dumps(json.loads(text)["traceEvents"])) == []
    ends = [index + 1 for index, letter in enumerate(text[:-1]) if letter in "}]"]
    for end in [*ends[:12], *ends[12::9], *ends[-6:], 5000]:
        with pytest.raises(BadInput, match="cut short"):
            diagnose(text[:end])


@pytest.mark.parametrize(
    "text",
    ["", "{}", "[1]", '{"traceEvents": [', "[" * 100_000, '[{"ph": "X", "cat": "kernel"}]'],
    ids=lambda text: text[:20],
)
def test_read_trace_refuses_what_is_no_trace(tmp_path, text):
    (tmp_path / "trace.json").write_text(text)
    with pytest.raises(BadInput, match="not a whole Chrome trace"):
        read_trace(tmp_path / "trace.json")


@pytest.mark.parametrize("form", ["```json\n{}\n```\n", "// from the board\n{}"])
def test_a_pasted_trace_is_still_a_trace(form):
    assert diagnose(form.format(NO_CUPTI.read_text())) == explain(NO_CUPTI)


@pytest.mark.parametrize(
    ("name", "expected", "words"),
    [
        ("kernels-traced", [], "healthy: it holds 10 GPU kernels"),
        ("cpu-activity-only", ["cuda-activity-not-requested"], "ProfilerActivity.CUDA"),
        (
            "gpu-work-no-kernels",
            ["built-without-cupti", "cuda-activity-not-requested"],
            "shows work on a GPU",
        ),
        (
            "no-cupti",
            ["built-without-cupti", "cuda-activity-not-requested", "no-cuda-device", "cpu-only-build"],
            "no kernel",
        ),
        (
            "windows-backslash",
            ["trace-invalid-json", "built-without-cupti", "cuda-activity-not-requested"],
            "backslash",
        ),
    ],
)
def test_saved_trace(name, expected, words):
    result = examine(TRACED.with_name(f"{name}.json"))
    assert [found.cause for found in result.findings] == expected
    assert words in result.summary + "".join(found.evidence + found.fix for found in result.findings[:1])


def test_range_profiler_trace_is_healthy():
    result = examine(io.BytesIO(json.dumps([event("cuda_profiler_range", "gemm")]).encode()))
    assert not result.findings and "healthy" in result.summary


def test_folder_gives_each_trace_its_own_answer(tmp_path):
    for name, data in {
        "good/host_1.1.pt.trace.json.gz": gzip.compress(TRACED.read_bytes()),
        "cpu/host_2.1.pt.trace.json": TRACED.with_name("cpu-activity-only.json").read_bytes(),
        "cut/host_3.1.pt.trace.json": TRACED.read_bytes()[:5000],
        "settings.json": b'{"rate": 1}',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    result = examine(tmp_path)
    assert {found.cause: found.evidence.split("/")[0] for found in result.findings} == {
        "cuda-activity-not-requested": "cpu",
        "trace-incomplete": "cut",
    }
    assert result.kernels == 10 and result.summary.startswith("good/")


def test_folder_with_only_event_files(tmp_path):
    with pytest.raises(BadInput, match="holds no trace"):
        explain(tmp_path)
    (tmp_path / "events.out.tfevents.1.host").touch()
    assert [found.cause for found in explain(tmp_path)] == ["no-trace-written"]
