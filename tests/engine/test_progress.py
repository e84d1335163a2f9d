"""The time left rests on what units cost."""

import pytest

from buildkit.engine.progress import TYPICAL, Forecast, expected_seconds

CUDA = [f"caffe2/CMakeFiles/torch_cuda.dir/cuda/k{number}.cu.o" for number in range(100)]
CPU = [f"caffe2/CMakeFiles/torch_cpu.dir/native/f{number}.cpp.o" for number in range(1000)]
SMALL = [f"deps/CMakeFiles/qnnpack.dir/src/s{number}.c.o" for number in range(1000)]


def folder(path, names, timed=None):
    (path / "build.ninja").write_text("".join(f"build {name}: COMPILER x\n" for name in names))
    (path / ".ninja_log").write_text("".join(f"0\t{s * 1000}\t0\t{n}\t0\n" for n, s in (timed or {}).items()))
    for name in timed or ():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).touch()
    return path


def begun(build, jobs):
    forecast = Forecast(build, jobs)
    forecast.finished("[1/1101] Building C object first.c.o")
    return forecast


@pytest.mark.parametrize(
    "unit", ["Building C object a.c.o", "Building C object a.c.obj", "cc -o a.c.o -c a.c"]
)
def test_the_steps_that_renew_ninjas_own_files_give_no_time(tmp_path, unit):
    """PyTorch's build counts these four first, and only then its thousands of units."""
    forecast = Forecast(folder(tmp_path, CUDA), jobs=1)
    forecast.finished("[1/4] Generating ATen headers")
    assert forecast.seconds_left(3) is None
    forecast.finished(f"[1/101] {unit}")
    assert forecast.seconds_left(100) == 100 * TYPICAL["cuda"]


def test_most_of_the_count_is_little_of_the_time(tmp_path):
    forecast = begun(folder(tmp_path, [*SMALL, *CUDA]), jobs=2)
    at_first = forecast.seconds_left(1100)
    for number, name in enumerate(SMALL):
        forecast.finished(f"[{number}/1100] Building C object {name}")
    assert 0.9 * at_first < forecast.seconds_left(100) == 100 * TYPICAL["cuda"] / 2
    assert forecast.seconds_left(0) == 0


def test_a_slow_machine_shows_in_kinds_that_it_has_not_begun():
    slow = dict.fromkeys(CPU, 5 * TYPICAL["torch"])
    assert expected_seconds(CUDA, slow)[CUDA[0]] == pytest.approx(5 * TYPICAL["cuda"], rel=0.25)


def test_a_unit_is_known_by_its_whole_command_too(tmp_path):
    flash = "caffe2/CMakeFiles/torch_cuda.dir/cuda/flash_attn/kernels/a.cu.o"
    forecast = begun(folder(tmp_path, [flash, CPU[0]]), jobs=1)
    assert forecast.seconds_left(2) == TYPICAL["flash"] + TYPICAL["torch"]
    forecast.finished(f"[1/2] nvcc -MT {flash} -c a.cu -o {flash}")
    assert forecast.seconds_left(1) == TYPICAL["torch"]


def test_hits_in_the_compiler_cache_for_small_files_say_little_of_the_rest():
    assert expected_seconds(CUDA, dict.fromkeys(SMALL, 0.01))[CUDA[0]] > 0.8 * TYPICAL["cuda"]


def test_a_resumed_build_counts_only_what_is_left_and_a_rebuild_what_it_took(tmp_path):
    done = dict.fromkeys(CUDA[:90], 30)
    assert begun(folder(tmp_path, CUDA, done), jobs=1).seconds_left(10) == 300
    assert begun(folder(tmp_path, CUDA, dict.fromkeys(CUDA, 7)), jobs=1).seconds_left(10) == 70
