"""A build that exits 0 delivers what was asked for, and its record says what ran."""

import os
import pwd
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from mini import (
    Project,
    ask_wheel,
    causes,
    make_program,
    read_record,
    reasons,
    step_clock,
    wait_for,
)

from buildkit.errors import NotReady
from buildkit.system.files import cache_home, sha256


def test_prepare_commands_and_patches_always_start_from_the_source(project):
    for value in ("99", "77", "41"):
        project.recipe["build"]["prepare"] = [["sed", "-i", f"s/41/{value}/", "first.c"]] * (value != "41")
        assert ask_wheel(project.run()) == value

    step_clock(project.work, -86400)
    project.patch(42)
    result = project.run()
    assert "clock has stepped back" in result["said"] and ask_wheel(result) == "42"
    assert read_record(result)["patches"][0]["sha256"] == sha256(project.root / "fix.patch")

    project.patch(43, "arm.patch", "Platform: Windows\n\n")
    project.recipe["patches"] = ["fix.patch", "arm.patch"]
    step_clock(project.work, -60)
    result = project.run()
    assert "skipped arm.patch: it is for windows" in result["said"] and ask_wheel(result) == "42"
    assert read_record(result)["skipped_patches"] == ["arm.patch"]
    assert "Building" not in (project.work / "logs/compile.log").read_text()
    assert "41" in (project.source / "first.c").read_text()


def test_compiled_work_belongs_to_the_content_of_the_toolchain(project):
    def compiler(answer):
        path = make_program(project.root / "bin/other-cc", f'exec gcc -DANSWER={answer} "$@"')
        os.utime(path, (0, 0))  # A package keeps its files' dates.

    (project.source / "first.c").write_text("int answer(void) { return ANSWER; }\n")
    project.recipe["env"] = {"CC": "other-cc"}
    missing = project.finish(project.start("--set", "env.CUDAHOSTCXX=no-such++", command="doctor"), code=3)
    assert all(name in str(missing["findings"]) for name in ("other-cc", "no-such++"))
    compiler(1)
    first = read_record(project.run())
    assert first["compilers"]["C"]["path"] == str(project.root / "bin/other-cc")

    compiler(2)
    result = project.run()
    assert "discarding 2 compiled units, because the C compiler changed" in result["said"]
    assert ask_wheel(result) == "2" and read_record(result)["compilers"]["C"] != first["compilers"]["C"]

    before, target = project.objects(), project.cuda / "targets/any"
    (target / "include/cupti.h").write_text(
        "#define cuptiGetVersion(version) cuptiGetVersion(version); ++*version\n"
    )
    for path in target.rglob("*"):
        os.utime(path, (0, 0))
    result = project.run()
    assert "discarding 1 compiled units, because CUPTI changed" in result["said"]
    assert ask_wheel(result, "core.cupti_version()") == "23"
    assert read_record(result)["cupti"]["sha256"] != first["cupti"]["sha256"]
    assert project.objects()["first.c.o"] == before["first.c.o"]

    assert "because CPATH changed" in project.run("--set", "env.CPATH=/opt", until="configure")["said"]


def test_what_is_deleted_from_a_work_folder_is_made_again(project):
    project.patch(42)
    wheel = Path(project.run()["wheel"])
    expected, before = sha256(wheel), project.objects()
    for script in (
        "rm handover.cmake src/torch/lib/libtorch_cpu.so",
        "rm src/build/cmake_install.cmake",
        "rm -r src/build/build.ninja src/torch/profiler.py venv/bin",
        """rm -r buildkit-run.json logs; sed -i 's/"runs": [0-9]*/"runs": null/' buildkit-state.json""",
        "rm buildkit-*.json tree.json",
    ):
        subprocess.run(script, shell=True, cwd=project.work, check=True)
        wheel.unlink()
        project.run()
        assert (sha256(wheel), project.objects()["first.c.o"]) == (expected, before["first.c.o"]), script


def test_the_cost_of_a_new_launcher_or_another_recipe_is_said_first(project):
    hidden = project.root / "no-ccache"
    hidden.mkdir()
    for folder in reversed(project.env["PATH"].split(os.pathsep)):
        for program in Path(folder).glob("*") if "ccache" not in folder else ():
            (hidden / program.name).unlink(missing_ok=True)
            (hidden / program.name).symlink_to(program)
    (hidden / "ccache").unlink(missing_ok=True)
    project.env["PATH"] = str(hidden)
    project.run(until="compile")
    before = project.objects()
    make_program(hidden / "ccache", '[ "$1" = --version ] && exec echo ccache version 4.9\nexec "$@"')
    assert "stays so until --fresh" in project.run(until="compile")["said"]

    project.recipe["env"] = {"CFLAGS": "-DOTHER"}  # As another recipe with this one's file name might.
    said = project.run(until="configure")["said"]
    assert "2 of the 2 compiled units will be compiled again, because CFLAGS changed" in said
    assert project.objects() == before
    assert "discarding 2 compiled units, because of --fresh" in project.run("--fresh", until="fetch")["said"]


def test_two_builds_share_an_output_folder_inside_the_checkout(project, tmp_path):
    (tmp_path / "second").mkdir()
    other = Project(tmp_path / "second")
    other.recipe["cuda"] = project.recipe["cuda"]  # For the same wheel, whichever of them ends last.
    flags = ["--until", "package", "--out", project.source / "wheels"]
    for one, partner in ((project, other), (other, project)):
        wait = f"until [ -e {partner.root}/here ]; do sleep 0.01; done"
        one.hook("package", f"touch {one.root}/here; {wait}")
    results = [one.finish(process) for one, process in [(one, one.start(*flags)) for one in (project, other)]]
    with zipfile.ZipFile(results[0]["wheel"]) as wheel:
        assert wheel.testzip() is None
    assert read_record(results[1])["wheel"]["sha256"] == sha256(Path(results[0]["wheel"]))
    for one in (project, other):
        assert set(list(reasons(one.finish(one.start(*flags))).values())[1:]) == {"done already"}


def test_only_this_runs_trace_of_this_file_counts_and_it_shows_no_secret(project, tmp_path):
    key = "-----BEGIN KEY-----\nhunter2-first-line\nhunter2-second-line\n-----END KEY-----"
    project.recipe["env"] = {"HF_TOKEN": "hunter2-'a b'", "DB_PASS": "hunter2-db", "PIN_KEY": "h2"}
    project.recipe["env"]["INDEX"] = "https://me:hunter2-url@example.org/x"
    project.recipe["vars"] = {"secrets": {"deploy": key}}
    project.recipe["cmake"] = {"UPLOAD_TOKEN": 'hunter2-"$cmake"'}
    project.recipe["build"]["prepare"] = [["echo", "{{ env.HF_TOKEN }}", "{{ vars.secrets.deploy }}"]]
    project.env["AWS_SECRET_ACCESS_KEY"] = "hunter2-shell"
    project.hook("compile", 'echo "$DB_PASS $INDEX"; grep UPLOAD CMakeCache.txt')
    project.hook("verify", 'echo "$AWS_SECRET_ACCESS_KEY"')
    project.give_gpu()
    results = [project.run("--dry-run"), project.run("--require-gpu", until="verify")]
    assert read_record(results[1])["verdict"] == "traced"
    assert read_record(results[1])["recipe"]["env"]["PIN_KEY"] == "****"

    results.append(project.run("--require-gpu", until="verify", code=7, FAKE_TORCH="gpu no-kernels"))
    assert read_record(results[2])["verdict"] == "broken"
    assert "example.org" in (project.work / "logs/compile.log").read_text()
    assert "hunter2" not in str(results)
    written = [*project.out.glob("*.json"), *project.work.glob("*.[jh]*"), *project.work.rglob("*.log")]
    assert not [path for path in written if b"hunter2" in path.read_bytes()]

    project.hook("verify", f"echo another build >> {results[1]['wheel']}")
    assert "replaced during this run" in project.run(until="verify", code=6)["error"]["message"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("ssh://git@host.example/x.git", None),
        ("git@host.example:x.git", None),
        ("https://host.example:8443/a@b/x.git", None),
        ("https://host.example/x.git?access=s3", "https://host.example/x.git?****"),
        ("https://me:p@ss@host.example/x.git", "https://****@host.example/x.git"),
    ],
)
def test_a_printed_recipe_has_the_same_source_or_a_marked_gap(project, url, shown):
    printed = project.recipes("jetson-agx", "--set", f"source.url={url}", "--set", "source.tag=v1")
    assert printed["source"]["url"] == (shown or url)


def test_a_failure_is_reported_whatever_the_log_holds_and_so_is_a_stop(project):
    project.hook("compile", r"printf 'a.c:1:1: error: bad \377\0\0\0\n'; head -c 99999 /dev/urandom; exit 1")
    assert causes(project.run(code=6))
    project.hook("compile", f"touch {project.root}/here; sleep 600")
    process = project.start()
    wait_for((project.root / "here").exists)
    process.send_signal(signal.SIGTERM)
    project.finish(process, code=130)
    assert "Interrupted" in (project.work / "report.html").read_text()


def test_an_output_folder_that_cannot_be_written_is_refused_at_once(project):
    project.out.mkdir(mode=0o555)
    if not os.geteuid():
        if not shutil.which("setpriv"):
            pytest.skip("root can write anywhere")
        project.tool = ["setpriv", "--bounding-set=-dac_override", *project.tool]
    assert "Cannot write in" in project.run(code=2)["error"]["message"]
    assert not project.work.exists()


def test_a_user_with_no_home_is_told_how_to_name_the_cache(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "TORCH_BUILDKIT_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(NotReady, match="TORCH_BUILDKIT_CACHE"):
        cache_home()
