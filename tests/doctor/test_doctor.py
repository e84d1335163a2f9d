"""`doctor`, and the sizing of jobs."""

import platform
import re
import sys
import venv

import pytest
import yaml
from fake_wheels import KINETO, elf, members, unpack
from mini import causes, make_program

from buildkit.doctor import Report
from buildkit.doctor.toolchain import check_toolchain
from buildkit.doctor.tracing import check_pytorch, check_tracing
from buildkit.host.driver import Driver
from buildkit.host.machine import Machine
from buildkit.host.resources import GB, Resources, measure
from buildkit.recipe import limits, load_recipe, recipe_names
from buildkit.toolchain import survey
from buildkit.toolchain.libraries import prerequisites
from buildkit.toolchain.resolve import versions_found
from buildkit.toolchain.survey import Program


def doctor(project, *flags, code=3, **env):
    return project.finish(project.start(*flags, command="doctor", **env), code)


def test_a_sound_machine_is_ready_and_nothing_is_made(project):
    result = doctor(project, code=0)
    assert result["ready"] and "API 22" in result["seen"]["CUPTI"]
    assert "no-cuda-device" in [advice["cause"] for advice in result["advice"]]
    assert not project.work.exists()


def test_all_problems_come_at_once_and_check_finds_the_same(project):
    gcc = make_program(project.root / "g++", "echo 'g++ (X 1.0) 14.2.0'; echo 'Free Software Foundation'")
    ranges = {"python": "<3", "cmake": ">=99"}
    project.recipe["toolchain"].update(cxx=str(gcc), programs=["no-such-tool"], limits=ranges)
    project.recipe["toolchain"]["known_limits"] = True
    project.recipe["cuda"]["architectures"] = ["3.5", "9.0"]
    project.recipe["build"]["disk_gb"] = 10**9
    project.recipe["cupti"] = {"include": str(project.root)}
    project.work = project.root / "my work"
    result = doctor(project)
    assert set(causes(result)) == {
        "unusable-path",
        "disk-full",
        "unsupported-gpu-arch",
        "missing-program",
        "unsupported-python",
        "unsupported-cmake",
        "cupti-not-installed",
        "unsupported-host-compiler",
        *(["known-not-to-build"] if sys.version_info < (3, 9) else []),  # PyTorch 2.6 needs Python 3.9.
    }
    assert all(finding["fix"] for finding in result["findings"])
    assert causes(project.run(code=3)) == causes(result)


def test_another_platform_is_told_at_once_what_to_do(project):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    [finding] = doctor(project, "--set", f"platform.machine={other}")["findings"]
    assert finding["cause"] == "wrong-platform" and "--container" in finding["fix"]


def test_a_missing_engine_or_python(project):
    project.recipe["container"] = {"dockerfile": "Dockerfile.x86", "base": "localhost/none"}
    assert causes(doctor(project, "--container", TORCH_BUILDKIT_ENGINE="no-such-engine")) == [
        "no-container-engine"
    ]
    broken = make_program(project.root / "podman", "echo no subuid ranges; exit 125")
    assert (
        "no subuid" in doctor(project, "--container", TORCH_BUILDKIT_ENGINE=broken)["findings"][0]["evidence"]
    )
    both = doctor(project, "--set", "python=python2.1", "--set", "toolchain.programs+=no-such-tool")
    assert causes(both) == ["python-does-not-run", "missing-program"]


@pytest.mark.parametrize(
    ("driver", "files", "expected"),
    [
        (Driver(13000, 0, (("H100", "9.0"),)), {}, []),
        (Driver(13000, 0, (("B200", "10.0"),)), {}, []),
        (Driver(13000, 0, (("V100", "7.0"),)), {}, ["wheel-lacks-gpu-arch"]),
        (Driver(11040, 0, (("A100", "8.0"),)), {}, ["driver-too-old"]),
        (Driver(13000, 100, ()), {}, ["no-cuda-device"]),
        (Driver(12060, 0, (("Orin", "8.7"),)), {"etc/nv_tegra_release": "# R36"}, ["profiling-permission"]),
        (
            Driver(12060, 0, (("RTX", "8.6"),)),
            {"proc/version": "5.15-microsoft-WSL2"},
            ["profiling-permission"],
        ),
    ],
)
def test_tracing(tmp_path, monkeypatch, driver, files, expected):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    lay_out(tmp_path, files)
    report = Report()
    check_tracing(report, load_recipe("debian-cuda12"), driver, tmp_path)
    assert [advice.cause for advice in report.advice] == expected


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b\n",
            "sys/fs/cgroup/a/b/memory.max": "max\n",
            "sys/fs/cgroup/a/b/cpu.max": "max 100000\n",
            "sys/fs/cgroup/a/memory.max": "4096\n",
            "sys/fs/cgroup/a/cpu.max": "50000 100000\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "4096\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        },
    ],
)
def test_cgroup_limits_bind(tmp_path, files):
    lay_out(tmp_path, files)
    resources = measure(tmp_path)
    assert (resources.cores, resources.memory) == (1, 4096)


@pytest.mark.parametrize(("cores", "memory", "jobs"), [(8, 14, 4), (2, 64, 2), (8, 1, 1)])
def test_jobs_fit_both_memory_and_cores(cores, memory, jobs):
    assert Resources(cores, memory * GB, 0).jobs(3) == jobs


@pytest.mark.parametrize(
    ("says", "version"),
    [
        ("g++-13 (Debian 13.3.0-16) 13.3.0\nCopyright (C) 2023", "13.3.0"),
        ("g++ (Ubuntu/Linaro 7.5.0-3ubuntu1~18.04) 7.5.0", "7.5.0"),
        ("Built on Tue\nCuda compilation tools, release 11.4, V11.4.315\nBuild cuda_11.4.r11.4", "11.4.315"),
        ("Microsoft (R) C/C++ Optimizing Compiler Version 19.29.30154 for x64", "19.29.30154"),
        ("1.11.1.git.kitware.jobserver-1", "1.11.1"),
    ],
)
def test_versions_of_programs(says, version):
    assert Program("", says).version == version


def surveyed(project, monkeypatch, *settings):
    monkeypatch.setattr(survey, "ROOTS", ())
    (project.root / "mini.yaml").write_text(yaml.safe_dump(project.recipe))
    recipe = load_recipe(project.root / "mini.yaml", settings)
    return recipe, survey.survey_toolchain(recipe, Machine({"PATH": str(project.root / "bin")}))


def test_a_library_whose_loss_would_stop_the_gate_is_missed_beforehand(project, monkeypatch):
    project.recipe["env"] = {"BLAS": "OpenBLAS", "USE_CUDNN": "on", "USE_MPI": 0, "USE_MKLDNN": 1}
    project.recipe["cmake"] = {"USE_MAGMA": "ON", "CMAKE_PREFIX_PATH": f"/none;{project.root}/more"}

    def missing(*settings):
        report = Report()
        check_toolchain(report, *surveyed(project, monkeypatch, "toolchain.known_limits=true", *settings))
        lost = [found for found in report.problems if found.cause == "missing-library"]
        return {found.evidence.split()[0]: found.fix.split()[-1] for found in lost}

    assert missing() == {
        "OpenBLAS": "env.BLAS=Eigen",
        "cuDNN": "env.USE_CUDNN=0",
        "MAGMA": "cmake.USE_MAGMA=0",
    }
    for name in ("cuda/lib/libopenblas.so", "more/include/magma.h"):
        make_program(project.root / name, "")
    assert list(missing("cuda.cudnn=[nvidia-cudnn-cu12]", "env.USE_SYSTEM_LIBS=1")) == ["ideep"]


def test_the_version_of_cudnn_is_read_where_the_build_will_look(project, monkeypatch):
    header = "#define CUDNN_MAJOR {}\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n".format
    lay_out(project.root, {"cuda/include/cudnn_version.h": header(9), "old/include/cudnn.h": header(7)})
    for settings, version in (([], "9.1.0"), ([f"env.CUDNN_ROOT={project.root}/old"], "7.1.0")):
        assert versions_found(*surveyed(project, monkeypatch, *settings))["cuDNN"] == version


@pytest.mark.parametrize("name", [name for name in recipe_names() if not name.startswith("windows")])
def test_no_shipped_recipe_asks_for_what_its_image_lacks(name):
    recipe = load_recipe(name, ["cuda.architectures=8.7"])
    image = recipe.container
    in_base = [tool for part, row in limits.table("images").items() if part in image.base for tool in row]
    for library, row in prerequisites(recipe).items():
        made = library.lower() in str(image.commands) and not row.package
        assert row.package in [one.partition("/")[0] for one in image.packages] or library in in_base or made


def test_a_pytorch_without_cupti_is_offered_the_retrofit_first(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    unpack(next(tmp_path.glob("lib/*/site-packages")), members(elf(KINETO), more={"torch/__init__.py": ""}))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    report = Report()
    check_pytorch(report)
    assert "cannot trace" in report.seen["PyTorch"]
    assert re.search(r"torch-buildkit \w+|pip install", report.advice[0].fix)[0] == "torch-buildkit retrofit"
