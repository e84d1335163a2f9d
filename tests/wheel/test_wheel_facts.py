"""Static verdicts, with the signals that mislead, and wheels that must be refused."""

import io
import struct
import zipfile
import zlib
from contextlib import suppress

import pytest
from fake_wheels import CALLS_CUPTI, HOLDS_CUPTI, KINETO, MACHO, NAME, elf, members, pack, pe, shared, unpack
from hypothesis import given, settings
from hypothesis import strategies as st

from buildkit.errors import BadInput
from buildkit.verify import verify_install, verify_wheel
from buildkit.wheel import archive
from buildkit.wheel.facts import read_wheel

ON_X86 = "nvidia-cuda-cupti-cu12 (==12.4.127) ; platform_system == 'Linux' and platform_machine == 'x86_64'"
DLL = "cupti64_2025.1.1.dll"
WINDOWS = {"library": pe(CALLS_CUPTI, ["c10.dll"], [DLL]), "core": "torch_cpu.dll"}
RENAMED = "libcupti-8066a282.so.12"
CUPTI = "torch/lib/libcupti.so.12"
SITE = "lib/python3.11/site-packages"
#: Each: the wheel, then its verdict, CUPTI, who provides that, and its findings.
CASES = {
    "dependency": (members(requires=["bad !", ON_X86]), "unproven shared dependency"),
    "marker of another machine": (members(shared(machine=183), requires=[ON_X86]), "unproven shared system"),
    "extra of the toolkit": (
        members(requires=["cuda-toolkit[cufft,cupti]==12.4"]),
        "unproven shared dependency",
    ),
    "optional only": (members(requires=["nvidia-cuda-cupti; extra == 'x'"]), "unproven shared system"),
    "another CUDA's CUPTI": (members(requires=["nvidia-cuda-cupti-cu11"]), "unproven shared system"),
    "bundled and renamed": (
        members(
            elf(CALLS_CUPTI, [RENAMED], "${ORIGIN}/../../torch.libs"), more={f"torch.libs/{RENAMED}": elf()}
        ),
        "unproven shared bundled",
    ),
    "bundled out of reach": (
        members(more={"torch/lib/libcupti.so.12": elf()}),
        "unproven shared bundled libcupti-not-found",
    ),
    "another version bundled": (members(more={"torch/lib/libcupti.so.11": ""}), "unproven shared system"),
    "static": (members(elf(HOLDS_CUPTI)), "unproven static bundled"),
    "windows": (members(**WINDOWS, more={f"torch/lib/{DLL}": pe()}), "unproven shared bundled"),
    "windows without its DLL": (members(**WINDOWS), "unproven shared system windows-dll-missing"),
    "declared, never called": (
        members(elf(KINETO), requires=[ON_X86]),
        "broken none none built-without-cupti",
    ),
    "linked, never called": (
        members(elf(KINETO, ["libcupti.so.12"])),
        "broken none none built-without-cupti",
    ),
    "only Kineto's names": (
        members(elf(b"kinetoAvailable\0N9libkineto12ActivityTypeE\0-DEDGE_PROFILER_USE_KINETO\0")),
        "broken none none kineto-not-built",
    ),
    "before Kineto": (
        members(elf(), core="libcaffe2.so", version="1.0.0"),
        "broken none none torch-too-old kineto-not-built",
    ),
    "macos": (
        members(MACHO + KINETO, core="libtorch_cpu.dylib", cuda=None),
        "broken none none cpu-only-build",
    ),
    "under purelib": (
        {f"torch-2.6.0.data/purelib/{name}": data for name, data in members().items()},
        "unproven shared system",
    ),
}


def summary(result):
    return " ".join([result.verdict, result.cupti, result.provided_by, *(f.cause for f in result.findings)])


@pytest.mark.parametrize("case", CASES)
def test_static_verdict(tmp_path, case):
    content, expected = CASES[case]
    assert summary(verify_wheel(pack(tmp_path / NAME, content), static=True)) == expected


@pytest.mark.parametrize(("library", "name"), [("hip", "ROCm"), ("xpu", "XPU")])
def test_other_accelerators_are_named(tmp_path, library, name):
    content = members(elf(KINETO), cuda=None, more={f"torch/lib/libtorch_{library}.so": ""})
    result = verify_wheel(pack(tmp_path / NAME, content))
    assert (result.verdict, result.accelerator, result.findings) == ("unproven", name.lower(), ())
    assert name in result.reason


@pytest.mark.parametrize("inflater", [archive.zlib, zlib], ids=["default", "zlib"])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_members_come_out_whole(monkeypatch, inflater, method):
    monkeypatch.setattr(archive, "zlib", inflater)
    content = {str(size): (b"0123456789" * 400_000)[:size] for size in (0, 1, 1 << 20, (3 << 20) + 1)}
    opened = archive.Archive(pack(io.BytesIO(), content, method))
    assert {name: b"".join(opened.chunks(name)) for name in content} == content


def wheel_bytes(content=None, method=zipfile.ZIP_DEFLATED):
    return pack(io.BytesIO(), content or members(), method).getvalue()


def claiming(size):
    """A wheel whose directory gives this size for its library."""
    data = bytearray(wheel_bytes())
    struct.pack_into("<I", data, data.rindex(b"torch/lib/libtorch_cpu.so") - 22, size)
    return data


REFUSED = {
    "not a zip file": b"<html>Sign in</html>",
    "cut short or damaged": wheel_bytes()[:-30],
    "not PyTorch": wheel_bytes({"torchvision/version.py": ""}),
    "no torch_cpu library": wheel_bytes({"torch/version.py": ""}),
    "not an ELF, PE or Mach-O": wheel_bytes(members(b"version https://git-lfs")),
    "libtorch_cpu.so is corrupt": wheel_bytes(members(shared()[:200])),
    "torch_cpu.dll is corrupt": wheel_bytes(members(b"MZ" + bytes(99), core="torch_cpu.dll")),
    "checksum": wheel_bytes(method=zipfile.ZIP_STORED).replace(b"KINETO_CONFIG", b"KINETO_CONFIX"),
    "does not match its size": claiming(100),
    "like a zip bomb": claiming(3 << 30),
    "version.py is over 4 MiB": wheel_bytes(members(more={"torch/version.py": bytes(5 << 20)})),
    "unusual method": wheel_bytes(method=zipfile.ZIP_BZIP2),
    "'torch/../../x' would leave": wheel_bytes(members(more={"torch/../../x": ""})),
    "libcupti.so.12 is damaged: it does not match its size": wheel_bytes(
        members(more={CUPTI: elf(b"sound")}), zipfile.ZIP_STORED
    ).replace(b"sound", b"sOund"),
    "libcupti.so.12 is damaged: it does not match the wheel's RECORD": wheel_bytes(
        members(more={CUPTI: elf(), "torch-2.6.0.dist-info/RECORD": f"{CUPTI},sha256={'A' * 43},300\n"})
    ),
    "libcupti.so.12 is corrupt": wheel_bytes(members(more={CUPTI: elf()[:100]})),
    "'/x' would leave": wheel_bytes(members(more={"/x": ""})),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_wheel_is_refused_by_name(tmp_path, message):
    (tmp_path / NAME).write_bytes(REFUSED[message])
    with pytest.raises(BadInput, match=f"^{NAME}: .*{message}"):
        verify_wheel(tmp_path / NAME, static=True)


@pytest.mark.parametrize(
    ("limit", "message"), [("LARGEST_DIRECTORY", "list of members"), ("LARGEST_CONTENT", "inflates to over")]
)
def test_limits(monkeypatch, limit, message):
    monkeypatch.setattr(archive, limit, 200)
    with pytest.raises(BadInput, match=message):
        read_wheel(io.BytesIO(wheel_bytes()))


SOUND = wheel_bytes()


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.dictionaries(st.integers(0, len(SOUND) - 1), st.integers(0, 255), max_size=4))
def test_damaged_wheel_is_refused_or_read_right(damage):
    data = bytes(damage.get(offset, byte) for offset, byte in enumerate(SOUND))
    with suppress(BadInput):
        assert read_wheel(io.BytesIO(data)) == read_wheel(io.BytesIO(SOUND))


@pytest.mark.parametrize("target", [".", SITE, f"{SITE}/torch"])
def test_install_with_its_dependency(tmp_path, target):
    library = shared(rpath="$ORIGIN/../../nvidia/cuda_cupti/lib")
    unpack(
        tmp_path / SITE,
        members(library, requires=[ON_X86], more={"nvidia/cuda_cupti/lib/libcupti.so.12": elf()}),
    )
    result = verify_install(tmp_path / target, static=True)
    assert summary(result) == "unproven shared dependency"
    assert result.provider == str(tmp_path / SITE / "nvidia/cuda_cupti/lib/libcupti.so.12")


@pytest.mark.parametrize(
    ("requires", "on_path", "expected"),
    [
        (["nvidia-cuda-cupti"], False, "broken shared none libcupti-not-found"),
        ([], False, "unproven shared system libcupti-not-found"),
        (["nvidia-cuda-cupti"], True, "unproven shared system"),
    ],
)
def test_install_without_cupti_beside_it(tmp_path, monkeypatch, requires, on_path, expected):
    unpack(tmp_path / SITE, members(elf(CALLS_CUPTI, ["libcupti.so.99"]), requires=requires))
    toolkit = unpack(tmp_path / "toolkit", {"libcupti.so.99": elf()})
    monkeypatch.setenv("LD_LIBRARY_PATH", str(toolkit) if on_path else "")
    assert summary(verify_install(tmp_path, static=True)) == expected


@pytest.mark.parametrize("start", ["../../../..", "/usr/lib"])
def test_distribution_links_are_followed_inside_their_root(tmp_path, start):
    link = unpack(tmp_path / "usr/lib/python3/dist-packages", members()) / "torch/lib/libtorch_cpu.so"
    link.unlink()
    link.symlink_to(f"{start}/x86_64-linux-gnu/libtorch_cpu.so.9.9")
    with pytest.raises(BadInput, match="leads to no file"):
        verify_install(tmp_path, static=True)
    unpack(tmp_path, {"usr/lib/x86_64-linux-gnu/libtorch_cpu.so.9.9": elf(KINETO)})
    assert summary(verify_install(tmp_path, static=True)) == "broken none none built-without-cupti"


def test_install_with_a_damaged_cupti(tmp_path):
    result = verify_install(unpack(tmp_path, members(more={CUPTI: "cut"})), static=True)
    assert summary(result) == "unproven shared bundled libcupti-not-found"
    assert "libcupti.so.12 is damaged" in result.findings[0].evidence


def test_conda_keeps_libraries_in_its_prefix(tmp_path):
    (unpack(tmp_path / SITE, members()) / "torch/lib/libtorch_cpu.so").unlink()
    unpack(tmp_path, {"lib/libtorch_cpu.so": shared(), "lib/libcupti.so.12": elf(), "conda-meta/history": ""})
    assert summary(verify_install(tmp_path, static=True)) == "unproven shared dependency"
