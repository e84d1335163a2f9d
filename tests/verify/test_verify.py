"""The smoke test and the command, on a stand-in for torch and one for the driver."""

import ast
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from fake_wheels import HOLDS_CUPTI, KINETO, NAME, elf, gpu_code, members, pack, pe, shared, unpack

from buildkit import recorder
from buildkit.errors import BadInput, NotReady
from buildkit.host.machine import Machine
from buildkit.standalone import probe
from buildkit.verify import CheckedExtra, command_as_root, smoke, verify, verify_install, verify_wheel
from buildkit.verify.verdict import NO_CODE

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are Linux libraries"),
    pytest.mark.usefixtures("no_gpu"),
]
NATIVE, FOREIGN = (183, 62) if platform.machine() == "aarch64" else (62, 183)
CODE = {
    "torch/__init__.py": (Path(__file__).parents[1] / "support/fake_torch.py").read_text(),
    "torch/profiler.py": "import torch\nglobals().update(torch.PROFILER)\n",
}


def runnable(library=None, more=(), **options):
    return members(library or elf(HOLDS_CUPTI, machine=NATIVE), more={**CODE, **dict(more)}, **options)


@pytest.fixture
def site(tmp_path):
    return unpack(tmp_path / "a site é", runnable())


def causes(result):
    return [found.cause for found in result.findings]


def test_probe_keeps_to_python_36_and_the_standard_library():
    tree = ast.parse(Path(probe.__file__).read_text(), feature_version=(3, 6))
    assert {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)} == {"typing"}


def test_traced(gpu, site):
    result = verify_install(site)
    assert (result.verdict, result.kernels, result.gpu, result.findings) == ("traced", 10, "Fake GPU", ())
    assert result.reason.endswith("cpu+cuda, cuda, schedule")
    assert "elementwise" in Path(result.trace).read_text()


@pytest.mark.parametrize(
    ("moods", "cause", "reason"),
    [
        ("gpu no-kernels", "trace-incomplete", "0 kernels with a duration"),
        ("gpu instant", "trace-incomplete", "0 kernels with a duration"),
        ("gpu unlinked", "trace-incomplete", "links 0 of 10"),
        ("gpu no-copies", "trace-incomplete", "no copy"),
        ("gpu lost", "kernels-missing", "launches have no kernel"),
        ("gpu late", "kernel-times-invalid", "outside"),
        ("gpu cut", "trace-incomplete", "not a whole Chrome trace"),
        ("gpu not-alone", "probe-failed", "cuda: AssertionError"),
        ("gpu wrong", "probe-failed", "gave 21"),
        ("gpu crash", "probe-crashed", "at cpu+cuda with SIGKILL"),
        ("", "probe-failed", "is_available() is false"),
    ],
)
def test_broken_at_run_time(gpu, site, monkeypatch, moods, cause, reason):
    monkeypatch.setenv("FAKE_TORCH", moods)
    result = verify_install(site)
    assert (result.verdict, causes(result)) == ("broken", [cause])
    assert reason in result.reason


def test_hang_is_a_finding(site, monkeypatch):
    monkeypatch.setenv("FAKE_TORCH", "hang")
    monkeypatch.setattr(smoke, "PROBE_SECONDS", 1)
    assert causes(verify_install(site, always_run=True)) == ["probe-hung"]


@pytest.mark.parametrize(("moods", "expected"), [("gpu no-kernels", ["profiling-permission"]), ("gpu", [])])
def test_output_explains_a_failure_but_never_makes_one(gpu, site, monkeypatch, moods, expected):
    monkeypatch.setenv("FAKE_TORCH", moods)
    monkeypatch.setenv(
        "FAKE_WARNING", "function f() failed with error CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)"
    )
    assert causes(verify_install(site)) == expected


@pytest.mark.parametrize("complaint", ["cannot open shared object file", "file too short"])
def test_cupti_that_cannot_load(tmp_path, monkeypatch, complaint):
    monkeypatch.setenv("FAKE_IMPORT_ERROR", f"libcupti.so.12: {complaint}")
    result = verify_install(unpack(tmp_path / "site", runnable(shared(machine=NATIVE))), always_run=True)
    assert (result.verdict, causes(result)) == ("broken", ["libcupti-not-found"])


def test_foreign_cupti_is_reported_and_suspected(gpu, drivers, site, tmp_path, monkeypatch):
    foreign = shutil.copy(drivers / "libcuda.so.1", str(tmp_path / "libcupti.so.12"))
    monkeypatch.setenv("LD_PRELOAD", foreign)
    monkeypatch.setenv("FAKE_TORCH", "gpu no-kernels")
    result = verify_install(site)
    assert (result.loaded, causes(result)) == ((foreign,), ["library-shadowing", "trace-incomplete"])


def test_environment_from_another_machine_is_still_read(gpu, tmp_path):
    unpack(tmp_path / "venv/lib/python3.8/site-packages", runnable())
    python = unpack(tmp_path / "venv", {"bin/python": elf(machine=0)}) / "bin/python"
    python.chmod(0o755)
    assert verify_install(tmp_path / "venv").reason == "its Python does not run on this machine"
    with pytest.raises(BadInput, match="Cannot run"):
        verify_install(python)


def test_build_without_cupti_keeps_its_cause_on_a_gpu(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_TORCH", "gpu no-kernels")
    result = verify_install(unpack(tmp_path / "site", runnable(elf(KINETO, machine=NATIVE))))
    assert (result.verdict, result.kernels, causes(result)) == ("broken", 0, ["built-without-cupti"])


@pytest.mark.parametrize("old", [True, False])
def test_probe_falls_back_to_the_old_profiler(site, tmp_path, old):
    if old:
        (site / "torch/profiler.py").unlink()
    run = smoke.run(
        [sys.executable],
        Machine(),
        tmp_path / "run",
        {"FAKE_TORCH": "gpu no-kineto"},
        within=site,
        sites=[site],
    )
    assert (list(run.traces), run.errors) == (["cpu+cuda"], {})


def test_hidden_gpu(gpu, site, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = verify_install(site)
    assert (result.verdict, causes(result)) == ("unproven", ["no-cuda-device"])
    assert "CUDA_ERROR_NO_DEVICE (100) with CUDA_VISIBLE_DEVICES=''" in result.findings[0].evidence


def test_no_code_runs_without_a_gpu_or_under_static(site, drivers, monkeypatch):
    monkeypatch.setenv("FAKE_IMPORT_ERROR", "it ran")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert [(result.verdict, result.reason) for result in verify()] == [
        ("unproven", "there is no GPU on this machine")
    ]
    monkeypatch.setenv("LD_LIBRARY_PATH", str(drivers))
    assert [verify(static=static)[0].verdict for static in (True, False)] == ["unproven", "broken"]


@pytest.mark.parametrize(
    ("name", "library", "reason"),
    [
        (NAME, elf(HOLDS_CUPTI, machine=FOREIGN), "another platform"),
        (NAME, pe(HOLDS_CUPTI), "another platform"),
        ("torch-2.6.0-cp36-cp36m-any.whl", None, "another Python"),
        ("torch-2.6.0-py3-none-manylinux_2_99_x86_64.whl", None, "glibc"),
        ("torch (1).whl", None, "file name"),
    ],
    ids=["machine", "system", "python", "glibc", "name"],
)
def test_wheel_that_cannot_run_here(gpu, tmp_path, name, library, reason):
    wheel = pack(tmp_path / name, runnable(library))
    result = verify_wheel(wheel)
    assert (result.verdict, reason in result.reason) == ("unproven", True)
    with pytest.raises(NotReady, match=reason):
        verify_wheel(wheel, always_run=True)


def test_wheel_runs_in_a_clean_environment_on_another_machine(quick_venv, tmp_path):
    class Mounted(Machine):
        """Knows the host's folder by another name, as a container does."""

        def path(self, host_path):
            return str(tmp_path / "mount" / host_path.relative_to(host))

        def run(self, argv, **options):
            assert not any(str(host) in word for word in argv)
            return super().run(argv, **options)

    host = unpack(tmp_path / "host", {"source/torch/__init__.py": "raise ImportError('the source tree')"})
    (tmp_path / "mount").symlink_to(host)
    env = {"PYTHONPATH": str(host / "source"), "PIP_NO_INDEX": "1"}
    wheel = pack(host / NAME, runnable())
    result = verify_wheel(wheel, machine=Mounted(), scratch=host / "scratch", env=env, always_run=True)
    assert (result.verdict, result.kernels, result.findings) == ("unproven", None, ())
    assert result.reason.startswith("it imports and traces the CPU")
    assert "aten::add" in Path(result.trace).read_text()
    assert [path.name for path in (host / "scratch").glob("[!.]*")] == ["trace"]


def test_a_kept_environment_gets_only_the_wheel_again(quick_venv, tmp_path):
    options = {"venv": tmp_path / "venv", "env": {"PIP_NO_INDEX": "1"}, "always_run": True}
    assert verify_wheel(pack(tmp_path / NAME, runnable()), **options).verdict == "unproven"
    changed = runnable(requires=["absent"], more={"torch/__init__.py": "raise ImportError('the second')"})
    assert "the second" in verify_wheel(pack(tmp_path / NAME, changed), **options).reason


def test_numpy_that_dies_on_a_jetson_does_not_break_a_wheel(quick_venv, tmp_path, monkeypatch):
    describe = smoke.describe
    monkeypatch.setattr(smoke, "describe", lambda *given: replace(describe(*given), platform="linux-aarch64"))
    numpy = "import os\nif os.environ.get('OPENBLAS_CORETYPE') != 'ARMV8': os.kill(os.getpid(), 4)\n"
    content = runnable(
        elf(HOLDS_CUPTI, machine=183), {"torch/__init__.py": numpy + CODE["torch/__init__.py"]}
    )
    result = verify_wheel(pack(tmp_path / NAME, content), env={"PIP_NO_INDEX": "1"}, always_run=True)
    assert result.reason.startswith("it imports and traces the CPU")


def test_no_code_for_this_gpu(gpu, quick_venv, tmp_path, monkeypatch):
    content = runnable(more=gpu_code(72, 87))
    wheel, site = pack(tmp_path / NAME, content), unpack(tmp_path / "site", content)
    [read] = verify(wheel, static=True)
    assert read.reason == "it has no code for this machine's GPU, which is 9.0, only for 7.2, 8.7"
    assert (read.verdict, causes(read), read.findings[0].certain) == ("unproven", [NO_CODE], False)
    assert verify_install(site).verdict == "traced"  # A trace overrules the files.
    monkeypatch.setenv("FAKE_TORCH", "gpu no-code")
    run = verify_install(site)
    assert (run.verdict, causes(run), run.reason) == ("broken", [NO_CODE], read.reason)
    built = verify_wheel(
        wheel, env={"PIP_NO_INDEX": "1"}, always_run=True
    )  # A build for other GPUs is sound.
    assert (built.verdict, causes(built), bool(built.trace)) == ("unproven", [NO_CODE], True)


def companion(platform_tag=None):
    return {
        f"{recorder.PACKAGE}/{recorder.MANIFEST}": json.dumps(
            {"platform": platform_tag or f"linux_{platform.machine()}"}
        )
    }


@pytest.mark.parametrize(
    ("marks", "version", "cause"),
    [(KINETO, "2.6.0", "built-without-cupti"), (b"", "1.8.1", "kineto-not-built")],
)
def test_retrofit_is_offered_first_and_then_traced(gpu, tmp_path, marks, version, cause):
    site = unpack(tmp_path / "site", runnable(elf(marks, machine=NATIVE), version=version))
    [found] = verify_install(site, static=True).findings
    assert (found.cause, re.findall(r"(?:buildkit|pip) \w+.*", found.fix)[0]) == (
        cause,
        f"buildkit retrofit --env {site}",
    )
    stale = verify_install(unpack(site, companion("win_amd64")), static=True)
    assert (stale.verdict, stale.retrofit, "does not fit" in stale.reason) == ("broken", "stale", True)
    result = verify_install(unpack(site, companion()))
    assert (result.verdict, result.retrofit, result.kineto) == ("traced", "active", bool(marks))
    assert "10 kernels on Fake GPU through the retrofit companion" in result.reason


@pytest.mark.parametrize(
    ("warning", "mood", "cause"),
    [
        (recorder.STAYS_OFF, "no-kernels", "companion-not-loaded"),
        (recorder.INCOMPLETE, "", "companion-incomplete"),
        ("Exceeded max GPU buffer count", "", "records-dropped"),
    ],
)
def test_a_warning_of_lost_records_is_the_cause(gpu, tmp_path, monkeypatch, warning, mood, cause):
    monkeypatch.setenv("FAKE_TORCH", f"gpu {mood}")
    monkeypatch.setenv("FAKE_WARNING", f"{recorder.PACKAGE}: {warning}: for a reason")
    result = verify_install(unpack(tmp_path / "site", runnable(elf(machine=NATIVE), companion())))
    assert (result.verdict, causes(result), warning in result.reason) == ("broken", [cause], True)


def test_missing_dependency_is_no_verdict(gpu, quick_venv, tmp_path, monkeypatch):
    wheel = pack(tmp_path / NAME, runnable(requires=["absent"]))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    rows = []
    with pytest.raises(NotReady, match=r"(?s)pip cannot install.*absent"):
        verify(wheel, on_result=rows.append)
    assert [(row.verdict, row.cupti, row.reason[:10]) for row in rows] == [
        ("unproven", "static", "pip cannot")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"wheels": ["absent.whl"]}, "no such file"),
        ({"wheels": ["empty"]}, "holds no .whl"),
        ({"wheels": ["others"]}, "None of those wheels is PyTorch"),
        ({"wheels": [""]}, "is empty"),
        ({"env": ""}, "is empty"),
        ({"env": "empty"}, "has no PyTorch"),
        ({"env": "others/six.whl"}, "use --wheel"),
        ({"static": True, "always_run": True}, "only one"),
        ({"python_version": "311"}, "not a Python version"),
    ],
)
def test_bad_target(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(unpack(tmp_path, {"empty/a": "", "others/a": ""}))
    pack("others/six.whl", {"six.py": ""})
    with pytest.raises(BadInput, match=message):
        verify(**arguments)


@pytest.mark.parametrize(
    ("name", "dropped"), [("torch-2.5.0-py3-none-any.whl", "torch"), ("nightly.whl", "torch/version.py")]
)
def test_damaged_torch_in_a_folder_is_not_skipped(gpu, tmp_path, name, dropped):
    pack(tmp_path / NAME, runnable())
    pack(tmp_path / name, {"a": "", **{key: data for key, data in members().items() if dropped not in key}})
    with pytest.raises(BadInput, match=f"{name}: .* no torch/version.py"):
        verify([tmp_path], static=True)


@pytest.mark.parametrize("way", ["module", "library"])
def test_another_torch_is_never_traced_in_the_targets_place(gpu, drivers, site, tmp_path, monkeypatch, way):
    other = unpack(tmp_path / "other", {**runnable(), "sitecustomize.py": "import torch"})
    if way == "module":
        monkeypatch.setenv("PYTHONPATH", str(other))
    else:
        shutil.copy(drivers / "libcuda.so.1", other / "torch/lib/libtorch_cpu.so")
        monkeypatch.setenv("LD_PRELOAD", str(other / "torch/lib/libtorch_cpu.so"))
    result = verify_install(site)
    assert (result.verdict, result.kernels, causes(result)) == ("unproven", None, ["wrong-torch-imported"])
    assert str(other / "torch") in result.reason
    with pytest.raises(NotReady, match="in place of the target"):
        verify_install(site, always_run=True)


EXTRA_CODE = {
    "torchvision": {
        "ops.py": """
import torch
def nms(boxes, scores, threshold):
    if boxes.device == "cuda":
        torch.record("kernel", "radixSortKVInPlace", 1)
        if "no-nms-kernel" not in torch.MOODS:
            torch.record("kernel", "void vision::ops::nms_kernel_impl<float>(int)", 1)
    return torch.tensor([0, 1] if "bad-nms" in torch.MOODS else [0, 2])
"""
    },
    "torchaudio": {
        "transforms.py": "import torch\nResample = lambda a, b: lambda wave: torch.tensor(wave[:: a // b])"
    },
}


def extra(name, pin="2.6.0"):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.1\nRequires-Dist: torch (=={pin})\n"
    return {
        f"{name}/__init__.py": "__version__ = '0.1'",
        **{f"{name}/{file}": code for file, code in EXTRA_CODE[name].items()},
        f"{name}-0.1.dist-info/METADATA": metadata,
        f"{name}-0.1.dist-info/WHEEL": "Wheel-Version: 0.1\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}-0.1.dist-info/RECORD": "",
    }


def test_extras_in_a_folder_go_with_the_torch_that_they_pin(gpu, command, quick_venv, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    pack(tmp_path / NAME, runnable())
    pack(tmp_path / "torchvision-0.1-py3-none-any.whl", extra("torchvision"))
    pack(tmp_path / "torchvision-0.2-cp36-cp36m-win_amd64.whl", extra("torchvision"))
    stray = pack(tmp_path / "torchaudio-0.1-py3-none-any.whl", extra("torchaudio", pin="2.6.0+other"))
    code, output = command([str(tmp_path)], require_gpu=True, json=True)
    [row] = json.loads(output)["results"]
    kernel = "void vision::ops::nms_kernel_impl<float>(int)"
    assert (code, row["kernels"]) == (0, 10)
    assert row["extras"] == [{"name": "torchvision", "version": "0.1", "kernel": kernel}]
    with pytest.raises(BadInput, match="not built for any of these"):
        verify([tmp_path / NAME, stray], static=True)


def test_extras_run_on_the_cpu_without_a_gpu(quick_venv, tmp_path):
    extras = [pack(tmp_path / f"{name}-0.1-py3-none-any.whl", extra(name)) for name in EXTRA_CODE]
    wheel = pack(tmp_path / NAME, runnable())
    result = verify_wheel(wheel, extras=extras, env={"PIP_NO_INDEX": "1"}, always_run=True)
    assert (result.verdict, result.findings) == ("unproven", ())
    assert result.extras == (CheckedExtra("torchvision", "0.1"), CheckedExtra("torchaudio", "0.1"))


@pytest.mark.parametrize(
    ("version", "pin", "mood", "tried", "expected"),
    [
        ("2.6.0+mine", "2.6.0+mine", "", 2, []),
        ("2.6.0+mine", "2.6.0+mine", "no-nms-kernel", 2, ["trace-incomplete"]),
        ("2.6.0+mine", "2.6.0+mine", "bad-nms", 2, ["extra-failed"]),
        ("2.6.0+mine", "2.6.0", "bad-nms", 0, []),
        ("2.6.0", "2.6.0", "bad-nms", 0, []),
    ],
)
def test_installed_extras(gpu, tmp_path, monkeypatch, version, pin, mood, tried, expected):
    monkeypatch.setenv("FAKE_TORCH", f"gpu {mood}")
    content = {**runnable(version=version), **extra("torchvision", pin), **extra("torchaudio", pin)}
    result = verify_install(unpack(tmp_path / "site", content))
    assert (len(result.extras), causes(result)) == (tried, expected)
    assert result.verdict == ("broken" if expected else "traced")


def test_command_as_root_needs_nothing_of_the_users_environment(gpu, tmp_path, monkeypatch):
    """The stand-in for sudo clears the environment as sudo does. The torch is the user's own."""
    home, base = tmp_path / "root", tmp_path / "a user's base"
    script = f'#!/bin/sh\nshift\nexec env -i HOME={home} PATH=/usr/bin:/bin FAKE_TORCH=gpu "$@"\n'
    sudo = unpack(tmp_path, {"bin/sudo": script}) / "bin/sudo"
    sudo.chmod(0o755)
    unpack(base / "lib/python{}.{}/site-packages".format(*sys.version_info), runnable())
    (tmp_path / "bin/board-python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", f"{sudo.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("site.USER_BASE", str(base))
    line = command_as_root(env="board-python")
    ended = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, "traced: 10 kernels" in ended.stdout) == (0, True), ended.stderr
    assert not list(base.rglob("*.pyc")) and (home / ".cache/torch-buildkit").is_dir()
    words = shlex.split(command_as_root([Path(NAME)], python="board-python"))
    assert words[-3:] == [str(Path(NAME).absolute()), "--python", str(tmp_path / "bin/board-python")]


def test_command_gives_the_documented_row(command, tmp_path):
    wheel = pack(tmp_path / NAME, members(requires=["nvidia-cuda-cupti-cu12"]))
    code, output = command([str(wheel)], static=True, json=True)
    row = {"target": NAME, "verdict": "unproven", "cuda": "12.4", "kineto": True, "cupti": "shared"}
    row.update(cupti_library="libcupti.so.12", provided_by="dependency", kernels=None, findings=[])
    assert (code, json.loads(output)["results"][0].items() >= row.items()) == (0, True)
    assert command([str(wheel)], require_gpu=True)[0] == 8


def test_a_sound_wheels_audit_loads_nothing_slow(tmp_path):
    script = "import sys, buildkit.verify as v; v.verify(sys.argv[1], static=True); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, pack(tmp_path / NAME, members())], text=True
    )
    assert {"jinja2", "requests", "buildkit.recipe"}.isdisjoint(loaded.split())


def test_command_says_where_the_trace_is(gpu, command, site):
    code, output = command(env=[str(site)], require_gpu=True)
    assert (code, "cpu-cuda.json (open it" in output, "traced: 10 kernels" in output) == (0, True, True)
