import io
import platform
import shutil
import subprocess
from contextlib import suppress

import pytest
from fake_wheels import CALLS_CUPTI, HOLDS_CUPTI, MACHO, elf, pe
from hypothesis import given, settings
from hypothesis import strategies as st

from buildkit.wheel import scan as scanning
from buildkit.wheel.binary import CorruptBinary, Linkage, read_linkage
from buildkit.wheel.facts import CUPTI_CALL, CUPTI_ITSELF, KINETO, MARKS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
names = st.text("abclib.-_0123é", min_size=1, max_size=20)
SAMPLES = [elf(CALLS_CUPTI, ["libcupti.so.12"], "$ORIGIN", "a.so"), pe(b"", ["a.dll"], ["b.dll"])]


def scan(chunks):
    return scanning.scan(chunks, MARKS)


def read(data):
    return read_linkage(io.BytesIO(data))


def pieces(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


@pytest.mark.skipif(not shutil.which("gcc") or platform.system() != "Linux", reason="needs gcc on Linux")
@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_compiled_and_stripped_library(tmp_path, tags):
    (tmp_path / "a.c").write_text('const char *quoted = "cuptiActivityRegisterCallbacks(a, b)";')
    flags = f"-Wl,-soname,liba.so.1,-rpath,$ORIGIN:/opt/x,--no-as-needed,{tags}"
    subprocess.run(["gcc", "-s", "-shared", "-fPIC", "a.c", flags, "-lm"], cwd=tmp_path, check=True)
    linkage, marks = scan(lambda: pieces((tmp_path / "a.out").read_bytes(), 1000))
    assert (linkage.soname, linkage.rpath) == ("liba.so.1", ("$ORIGIN", "/opt/x"))
    assert (linkage.machine, linkage.needed[0], marks) == (platform.machine(), "libm.so.6", {CUPTI_CALL})


@seeded
@given(
    st.lists(names), st.lists(names), names, st.sampled_from([32, 64]), st.sampled_from("<>"), st.booleans()
)
def test_elf_round_trip(needed, rpath, soname, bits, order, strings_first):
    data = elf(b"text", needed, ":".join(rpath), soname, 183, bits, order, strings_first)
    assert read(data) == Linkage("linux", "aarch64", tuple(needed), soname, tuple(rpath))


@seeded
@given(st.lists(names), st.lists(names))
def test_pe_round_trip(needed, delayed):
    assert read(pe(b"text", needed, delayed)) == Linkage("windows", "x86_64", (*needed, *delayed))


def test_macho():
    assert read(MACHO) == Linkage("macos", "aarch64")


@pytest.mark.parametrize("sample", SAMPLES, ids=["elf", "pe"])
def test_every_cut_is_refused(sample):
    for size in range(len(sample)):
        with pytest.raises(CorruptBinary):
            read(sample[:size])


@settings(seeded, max_examples=250)
@given(st.sampled_from(SAMPLES), st.dictionaries(st.integers(0, 480), st.binary(max_size=8), max_size=6))
def test_damage_is_refused_or_read_alike_from_a_file_and_a_stream(sample, damage):
    data = bytearray(sample)
    for offset, junk in damage.items():
        data[offset : offset + len(junk)] = junk
    from_file = from_stream = None
    with suppress(CorruptBinary):
        from_file = read(data)
    with suppress(CorruptBinary):
        from_stream = scan(lambda: pieces(bytes(data), 100))[0]
    assert from_file == from_stream


def test_endless_table_is_refused():
    with pytest.raises(CorruptBinary, match="more than 4096"):
        read(pe(b"", ["a.dll"] * 5000))


@seeded
@given(st.integers(1, 200))
def test_marks_are_found_across_chunk_borders(size):
    assert scan(lambda: pieces(elf(HOLDS_CUPTI), size))[1] == {*KINETO, CUPTI_CALL, CUPTI_ITSELF}


@pytest.mark.parametrize(("strings_first", "head", "passes"), [(False, 0, 1), (True, 999, 1), (True, 0, 2)])
def test_library_is_read_once_unless_its_strings_are_far_behind(monkeypatch, strings_first, head, passes):
    monkeypatch.setattr(scanning, "KEPT_HEAD", head)
    monkeypatch.setattr(scanning, "KEPT_TAIL", 1000)
    data, opened = elf(bytes(9000) + CALLS_CUPTI, ["a.so"], strings_first=strings_first), []
    linkage, marks = scan(lambda: opened.append(1) or pieces(data, 500))
    assert (linkage.needed, CUPTI_CALL in marks, len(opened)) == (("a.so",), True, passes)
