"""What lets x86-64 programs stand in for Arm's. tests/real/test_native_real.py runs the real programs."""

import os
import subprocess

import pytest

from buildkit.standalone.native_cudafe import LITERAL, restore, shorten, value
from buildkit.standalone.native_generators import PURE
from buildkit.standalone.native_trial import meaning, try_all
from buildkit.toolchain.native import SECOND

CONSTANTS = [
    b"1.18973149535723176508575932662800702e+4932L",
    b"6.47517511943802511092443895822764655e-4966L",
    b"3.1415926535897932384626433832795029L",
    b"3.14159265358979323846l",
    b"3.14159265358979323L",
    b"0x1.8p-70L",
    b".5L",
    b"0.0L",
    b"1e3L",
]


def test_each_constant_goes_in_short_and_distinct_and_comes_back_whole():
    source = b", ".join([*CONSTANTS, b"12345678901234567890123L", b"a1.5L", b"1.23456789012345678901"])
    shortened, originals = shorten(source)
    values = [value(literal) for literal in LITERAL.findall(shortened)]
    assert len(set(values)) == len(CONSTANTS) and all(len(one.as_tuple().digits) <= 18 for one in values)
    assert restore(shortened.replace(b"e+4932", b"E4932"), originals) == source


@pytest.mark.parametrize(
    ("arm", "x86", "same"),
    [
        (b"(1.175494351e-38F)", b"(1.1754944E-38F)", True),
        (b"(1.175494351e-38F)", b"(1.1754946E-38F)", False),
        (b"(3.141592653589793238462643383279503L)", b"(3.1415926535897932384626433832795029L)", True),
        (b"(3.141592653589793238462643383279503L)", b"(3.1415926535897932385L)", False),
    ],
)
def test_the_trial_compares_constants_by_value(arm, x86, same):
    assert (meaning("a.cudafe1.cpp", arm) == meaning("a.cudafe1.cpp", x86)) == same


@pytest.mark.parametrize(
    ("flag", "problem"), [("", ""), ("-fno-inline", "its output differs from that of the image's own")]
)
def test_a_cxx_compiler_beside_nvccs_has_a_trial_of_its_own(tmp_path, monkeypatch, flag, problem):
    first = os.path.realpath(subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip())
    scripts = {
        "driver": f'g++ -B {tmp_path}/ "$@"',
        "cc1plus": f'{first} "$@"',
        "twin": f'{first} "$@" {flag}',
    }
    for name, command in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    request = {
        "own": {"cc1plus": first, SECOND: str(tmp_path / "cc1plus")},
        "twins": {"cc1plus": first, SECOND: str(tmp_path / "twin")},
        "cc": "gcc",
        "cxx": "g++",
        "second_cxx": str(tmp_path / "driver"),
        "nvcc": "true",
        "gpu": "sm_72",
    }
    assert try_all(request) == {"cc1plus": "", SECOND: problem}


@pytest.mark.parametrize(
    ("command", "native"),
    [
        ("-m torchgen.gen --source-path aten", True),
        ("/tools/bin/auditwheel repair --exclude libcuda.so.1 torch.whl", True),
        ("/tools/bin/auditwheel repair --plat manylinux_2_31_aarch64 torch.whl", False),
        ("/tools/bin/auditwheel repair --help", False),
        ("setup.py bdist_wheel", False),
    ],
)
def test_only_what_ignores_the_machine_goes_to_the_native_python(command, native):
    assert bool(PURE.match(f" {command} ".replace(" ", "\0").encode())) == native
