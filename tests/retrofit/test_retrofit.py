"""What `retrofit` decides and writes. tests/recorder tries the result."""

import importlib.util
import json
import shlex
import subprocess
import sys
import zipfile

import pytest
from fake_wheels import CALLS_CUPTI, KINETO, MACHO, elf, members, pack, pe, unpack

from buildkit import retrofit as library
from buildkit.cli.retrofit import retrofit
from buildkit.verify import verify

LINUX, JETSON, WINDOWS = elf(KINETO), elf(KINETO, machine=183), pe(b"no profiler")
CUPTI = b"\0cuptiActivityRegisterCallbacks\0"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in this process, and return its exit code and its JSON or its text."""
    monkeypatch.chdir(tmp_path)

    def run(as_json=True, **flags):
        code = 0
        try:
            retrofit(json=as_json, **flags)
        except SystemExit as ended:
            code = ended.code
        text = capsys.readouterr().out
        return code, json.loads(text) if as_json else text

    return run


@pytest.fixture
def no_downloads(monkeypatch):
    def compile_collector(platform, scratch, reporter):
        return unpack(scratch, {"collector": "native"}) / "collector"

    monkeypatch.setattr(library, "compile_collector", compile_collector)
    monkeypatch.setattr(library, "from_pip", lambda *_: {})


def torch_wheel(folder, core, **options):
    name = "torch_cpu.dll" if core is WINDOWS else "libtorch_cpu.so"
    return str(pack(folder / "torch-2.6.0-py3-none-any.whl", members(core, core=name, **options)))


@pytest.mark.parametrize(
    ("core", "version", "tag", "copies"),
    [
        (LINUX, "2.6.0+debian", "linux_x86_64", 3),
        (elf(b"no profiler"), "2.12.0", "linux_x86_64", 3),
        (WINDOWS, "1.8.1+cu111", "win_amd64", 3),
        (JETSON, "2.0.0+nv23.05", "linux_aarch64", 0),
    ],
    ids=["no CUPTI", "no Kineto", "Windows", "Jetson"],
)
def test_a_dry_run_plans_for_any_cuda_build(run, tmp_path, core, version, tag, copies):
    code, said = run(wheel=torch_wheel(tmp_path, core, version=version), dry_run=True)
    assert (code, said["plan"]["wheel"]) == (0, f"torch_cupti_retrofit-3.0-py3-none-{tag}.whl")
    assert len(said["plan"]["cupti"]) == copies and not (tmp_path / "dist").exists()


@pytest.mark.parametrize(
    ("core", "options", "why"),
    [
        (LINUX, {"cuda": None}, "not a CUDA build"),
        (LINUX, {"version": "1.7.1"}, "knows PyTorch 1.8 to 2.12"),
        (LINUX, {"version": "2.13.0"}, "knows PyTorch 1.8 to 2.12"),
        (elf(KINETO, machine=21), {}, "ppc64le"),
        (MACHO + KINETO, {"cuda": None}, "macos"),
    ],
    ids=["CPU", "too old", "too new", "POWER", "Mac"],
)
def test_a_refusal_says_why(run, tmp_path, core, options, why):
    code, said = run(wheel=torch_wheel(tmp_path, core, **options))
    assert code == 7 and why in said["findings"][0]["evidence"]


def test_a_build_with_cupti_needs_nothing_unless_forced(run, tmp_path, no_downloads):
    wheel = torch_wheel(tmp_path, elf(CALLS_CUPTI, ["libcupti.so.12"]))
    assert run(wheel=wheel) == (0, {"schema": 1, "wheel": None, "results": [], "needed": False})
    with zipfile.ZipFile(run(wheel=wheel, force=True)[1]["wheel"]) as companion:
        assert json.loads(companion.read("torch_cupti_retrofit/retrofit.json"))["force"]


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"platform": "macos_arm64"}, "Give --platform linux_x86_64"),
        ({"platform": ""}, "Give --platform linux_x86_64"),
        ({"platform": "jetson", "env": "."}, "Give one target"),
        ({"wheel": "gone.whl"}, "There is no file gone.whl"),
        ({"platform": "jetson", "cupti": "gone"}, "no CUPTI for linux_aarch64 at gone"),
        ({"platform": "jetson", "cupti": "kit"}, "no CUPTI for linux_aarch64 at kit"),
        ({"platform": "linux", "cupti": "kit/libcudart.so"}, "no CUPTI for linux_x86_64"),
        ({"platform": "linux", "cupti": "kit/notes.txt"}, "no CUPTI for linux_x86_64"),
    ],
)
def test_bad_input(run, tmp_path, flags, told):
    unpack(tmp_path / "kit", {"libcupti.so.12": elf(CUPTI), "libcudart.so": elf(), "notes.txt": "words"})
    code, said = run(**flags)
    assert code == 2 and told in said["error"]["message"]


def test_a_toolkit_gives_the_cupti_of_the_target(run, tmp_path, no_downloads):
    wanted = elf(CUPTI, machine=183)
    libraries = {"lib64/libcupti.so.10.2": elf(CUPTI), "targets/aarch64-linux/lib/libcupti.so.10.2": wanted}
    code, said = run(platform="jetson", cupti=str(unpack(tmp_path / "kit", libraries)), require_gpu=True)
    with zipfile.ZipFile(said["wheel"]) as companion:
        assert (code, companion.read("torch_cupti_retrofit/cupti/chosen/libcupti.so")) == (8, wanted)


def test_the_printed_command_installs_it_and_uninstalling_undoes_that(run, tmp_path, no_downloads):
    env = tmp_path / "my env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    unpack(next(env.glob("lib/*/site-packages")), members(elf(b"no profiler")))
    before = set(env.rglob("*"))
    code, text = run(as_json=False, env=str(env))
    python, _, _, *words = shlex.split(text.splitlines()[-1])
    assert code == 0 and "unproven" in text and set(env.rglob("*")) == before
    pip = [python, "-B", importlib.util.find_spec("pip").submodule_search_locations[0]]
    subprocess.run([*pip, *words, "--no-index", "--no-compile"], check=True, capture_output=True)
    [result] = verify(env=env, static=True)
    assert (result.verdict, result.retrofit) == ("unproven", "active")
    loaded = "import sys; print(*sorted(name for name in sys.modules if 'retrofit' in name))"
    assert (
        subprocess.check_output([python, "-c", loaded]) == b"torch_cupti_retrofit torch_cupti_retrofit.hook\n"
    )
    subprocess.run([*pip, "uninstall", "--yes", "torch-cupti-retrofit"], check=True, capture_output=True)
    assert set(env.rglob("*")) == before


@pytest.mark.parametrize(
    ("manifest", "state"),
    [
        ({"format": 2, "platform": "linux_aarch64"}, "stale"),
        ({"format": 1, "torch": "2.6.0"}, "active"),
        ({"format": 1, "torch": "2.5.1"}, "stale"),
        ([], None),
    ],
)
def test_verify_knows_a_companion_that_is_for_something_else(tmp_path, manifest, state):
    unpack(tmp_path, {**members(LINUX), "torch_cupti_retrofit/retrofit.json": json.dumps(manifest)})
    [result] = verify(env=tmp_path, static=True)
    assert (result.retrofit, result.verdict == "broken") == (state, state != "active")


def test_without_an_index_it_says_what_to_do(run, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    code, said = run(platform="jetson")
    assert code == 3 and "pip cannot fetch ziglang" in said["error"]["message"]


@pytest.mark.wheels
def test_each_platform_gets_nvidias_cuptis_and_the_same_bytes_each_time(tmp_path):
    for tag in ("linux_x86_64", "linux_aarch64", "win_amd64"):
        first, second = (library.retrofit(platform=tag, out=tmp_path / name).wheel for name in "ab")
        assert first.read_bytes() == second.read_bytes()
        with zipfile.ZipFile(first) as companion:
            carried = [name.split("/")[2] for name in companion.namelist() if "/cupti/" in name]
        assert carried == ["11", "11", "12", "12", "13", "13"]  # Each with its licence.
