"""Logs as people save them, input that is no log, and properties of the reader."""

import gzip
import io
import random
import textwrap
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from buildkit.diagnosis import diagnose, explain
from buildkit.diagnosis.scanning import WINDOW
from buildkit.errors import BadInput

DATA = Path(__file__).parents[1] / "data"
TEXTS = [*sorted(DATA.glob("reports/*.log")), *sorted(DATA.glob("logs/*.log"))]
SAMPLES = [path for path in TEXTS if not path.read_bytes().startswith(b"{")]
SPOILT = ("q09", "q12", "s07", "u03", "u14")
MISS = "-- Could not find CUPTI library, using CPU-only Kineto build"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in text.splitlines()).encode()


def cut_at(width):
    return lambda text: "".join(
        line[start : start + width] + "\r\n"
        for line in text.splitlines()
        for start in range(0, len(line), width)
    ).encode()


SAME_LINES = {
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "cp1252": lambda text: text.encode("cp1252", "replace"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "colour": lambda text: text.replace(" ", "\x1b[m\x1b[K \x1b[01;31m").encode(),
    "actions": each_line("2024-05-01T10:20:30.1234567Z {}"),
    "docker": each_line("#12 345.6 {}"),
    "compose": each_line("builder-1  | {}"),
    "quoted": each_line("> {}"),
}
WRAPPED = {
    "at 80": cut_at(80),
    "at 120": cut_at(120),
    "by words, in docker": lambda text: each_line("#9 1.234   {}")(
        "\n".join(textwrap.fill(line, 76) for line in text.splitlines())
    ),
}


def causes(data):
    return [(item.cause, item.certain) for item in explain(io.BytesIO(data))]


@pytest.mark.parametrize(("turn", "form"), list(enumerate(SAME_LINES)))
def test_saved_forms_give_the_same_causes_and_lines(turn, form):
    for path in SAMPLES[turn % 4 :: 4]:
        found = explain(io.BytesIO(SAME_LINES[form](path.read_text(encoding="utf-8"))))
        expected = explain(path)
        assert [(f.cause, f.line, f.fix) for f in found] == [(f.cause, f.line, f.fix) for f in expected], path


@pytest.mark.parametrize("form", WRAPPED)
def test_wrapped_forms_give_the_same_first_cause(form):
    """The exceptions are known only by the form of a line, which a break inside it spoils."""
    for path in SAMPLES:
        first = causes(WRAPPED[form](path.read_text("utf-8")))[:1]
        unnamed = path.stem in SPOILT and first in ([], [("unknown-failure", True)])
        assert unnamed or first == causes(path.read_bytes())[:1], path


def wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.log", SAMPLES[-1].read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (wheel(), "torch-buildkit verify"),
        (gzip.compress(MISS.encode())[:-12], "cut or corrupt"),
        (b"\x1f\x8b" + b"not gzip at all", "cut or corrupt"),
        (random.Random(1).getrandbits(80_000).to_bytes(10_000, "big"), "not text"),
    ],
    ids=["wheel", "cut gzip", "false gzip", "noise"],
)
def test_what_is_no_log_is_refused(data, message):
    with pytest.raises(BadInput, match=message):
        explain(io.BytesIO(data))


@pytest.mark.parametrize("filler", [b"[1/9] Building CXX object a.cpp.o\n", b"one endless line "])
def test_memory_is_flat(tmp_path, filler):
    path = tmp_path / "big.log"
    path.write_bytes(filler * 600_000 + MISS.encode())
    diagnose(MISS)
    tracemalloc.start()
    (item,) = explain(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert item.line == filler.count(b"\n") * 600_000 + 1 and "CUPTI" in item.evidence
    assert peak < 5_000_000


@settings(seeded, max_examples=25)
@given(
    st.integers(-150, 20), st.integers(1, 2), st.integers(4, len(MISS) - 1), st.sampled_from([7, 90, 5000])
)
def test_a_wrapped_message_is_found_wherever_a_window_ends(shift, windows, wrap, width):
    size = windows * WINDOW + shift
    before = (("x" * width + "\n") * (size // width))[: size - 1] + "\n"
    (item,) = diagnose(f"{before}{MISS[:wrap]}\n{MISS[wrap:]}\n{before}")
    assert (item.cause, item.line) == ("cupti-not-found-at-configure", before.count("\n") + 1)


PIECES = [b"\xff\xfe", b"\x1f\x8b", b"\x1b[", b"\r", b"\n", b'{"ph":', b"Killed", MISS.encode(), b" " * 500]


def test_memory_is_flat_in_a_trace_on_one_line(tmp_path):
    launch = '{"cat":"Runtime","name":"cudaLaunchKernel","args":{"correlation":%d,"x":"%s"}},'
    path = tmp_path / "big.json"
    path.write_text('{"traceEvents":[' + "".join(launch % (n, "x" * 2000) for n in range(1, 10_001)) + "{}]}")
    diagnose('[{"ph": "X"}]')
    tracemalloc.start()
    evidence = explain(path)[0].evidence
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "10,000 launches" in evidence and peak < 15_000_000


@seeded
@given(st.lists(st.one_of(st.binary(max_size=40), st.sampled_from(PIECES)), max_size=12).map(b"".join))
def test_any_bytes_give_printable_findings_or_bad_input(data):
    try:
        found = explain(io.BytesIO(data))
    except BadInput as error:
        assert "Cannot read" in str(error) or "cut short" in str(error)
    else:
        assert all(item.evidence.isprintable() and item.evidence and item.fix for item in found)
