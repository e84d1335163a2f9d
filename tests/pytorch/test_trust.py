"""Exit 0 means the wheel of the recipe and the source, whatever has happened, and no file is lost."""

import os
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from mini import ask_wheel, causes, commit, make_program, read_record, reasons, wait_for

from buildkit.system.files import sha256

TRIAL = "#ifdef TRIAL\nint answer(void) { return 7; }\n#else\nint answer(void) { return 41; }\n#endif\n"


def members(result):
    with zipfile.ZipFile(result["wheel"]) as wheel:
        return wheel.namelist()


def add_cmake(project, text):
    with (project.source / "CMakeLists.txt").open("a") as file:
        file.write(text + "\n")


def shell(project, script):
    process = project.start("--command", script, command="shell")
    said = process.communicate()[1]
    assert process.returncode == 0, said


def once(project, step, script):
    project.hook(step, f'rm "$MINI_HOOKS/{step}"; {script}')


def texts(folder):
    return [path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()]


def nothing_ran(result):
    return set(list(reasons(result).values())[1:]) == {"done already"}


def test_stray_shell_variable_and_declared_secrets(project):
    project.recipe["secrets"] = ["LICENCE"]
    for step in ("check", "patch", "configure", "compile", "package", "verify"):
        project.hook(step, f"env > {project.root}/{step}.env")
    given = {"MKL_THREADING": "TBB", "SELECTED_OP_LIST": "x", "CCACHE_PREFIX": "false", "no_proxy": "here"}
    result = project.run(until="verify", LICENCE="open-sesame-17", **given)
    for path in project.root.glob("*.env"):
        names = {line.partition("=")[0] for line in path.read_text().splitlines()}
        assert names & given.keys() == {"no_proxy"}, path
        assert ("LICENCE" in names) == (path.stem not in ("check", "verify")), path
    assert read_record(result)["environment"]["PATH"] == project.env["PATH"]
    assert nothing_ran(project.run(until="verify", LICENCE="another-secret", MKL_THREADING="SEQ"))


def test_prepare_script_changed(project):
    script, helper = project.root / "my scripts/prepare.sh", project.root / "my scripts/value.sh"
    make_program(script, f'. "$(dirname "$0")/value.sh"; sed -i s/41/$V/ first.c; date >> {project.root}/log')
    helper.write_text("V=1\n")
    project.recipe["env"] = {"SCRIPTS": str(script.parent)}
    project.recipe["build"]["prepare"] = [["sh", "-c", 'sh "$SCRIPTS/prepare.sh"']]
    assert ask_wheel(project.run()) == "1" and nothing_ran(project.run())
    helper.write_text("V=2\n")
    assert reasons(project.run(until="patch"))["patch"] == f"{helper} changed"
    script.write_text(script.read_text().replace("$V", "3$V"))
    assert ask_wheel(project.run()) == "32"


@pytest.mark.parametrize("killed", [False, True])
def test_header_upgrade(project, killed):
    def upgrade(value):
        (project.root / "value.h").write_text(f"#define VALUE {value}\n")
        os.utime(project.root / "value.h", (1000, 1000))

    upgrade(1)
    (project.source / "first.c").write_text(
        f'#include "{project.root}/value.h"\nint answer(void) {{ return VALUE; }}\n'
    )
    if killed:
        kill_in(project, "compile")
    else:
        project.run()
        upgrade(1)
        assert nothing_ran(project.run())
    upgrade(2)
    result = project.run()
    assert ask_wheel(result) == "2" and "discarding 1 compiled files" in result["said"]


def kill_in(project, step):
    once(project, step, f"touch {project.root}/here; sleep 600")
    process = project.start("--until", "package")
    wait_for((project.root / "here").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()


@pytest.mark.parametrize(
    "script",
    [
        "cmake -DCMAKE_C_FLAGS=-DTRIAL build",
        "rm -r build; python setup.py build; echo 'int answer(void) { return 8; }' > build/second.c",
        "gcc -DTRIAL -fPIC -c first.c -o build/CMakeFiles/first.dir/first.c.o; ninja -C build install",
    ],
)
def test_shell_cmake_cache(project, script):
    (project.source / "first.c").write_text(TRIAL)
    project.run(until="configure")
    shell(project, script)
    result = project.run()
    assert ask_wheel(result, "core.answer(), core.cupti_version()") == "41 22"


def test_shell_work_lost(project):
    project.run(until="configure")
    for edit in ("first edit", "second edit"):
        shell(project, f"echo '// {edit}' > first.c; echo '{edit} of notes' > build/notes")
        project.run("--fresh", until="configure")
    kept = texts(project.work / "set-aside")
    assert {"// first edit\n", "// second edit\n", "first edit of notes\n", "second edit of notes\n"} <= {
        *kept
    }


def test_edit_during_compile(project):
    source = project.work / "src"
    once(project, "compile", f"echo 'int edited;' >> {source}/profiler.c")
    assert causes(project.run(code=4)) == ["source-changed"] and not project.out.exists()
    assert ask_wheel(project.run(), "hasattr(core, 'edited')") == "False"
    assert "int edited;" in (project.work / "set-aside/profiler.c").read_text()


def test_an_edit_that_is_undone_and_a_file_that_is_added_during_the_compile(project):
    source = project.work / "src"
    add_cmake(project, "add_custom_command(TARGET torch_cpu PRE_LINK COMMAND sh ../hook.sh link)")
    edit = f"cp -p {source}/profiler.c ../../old; echo 'int edited;' >> {source}/profiler.c"
    once(project, "compile", f"{edit}; echo mine > {source}/torch/mine.py")
    once(project, "link", f"mv ../../old {source}/profiler.c")
    result = project.run()
    assert ask_wheel(result, "hasattr(core, 'edited')") == "False" and "torch/mine.py" not in members(result)
    assert (project.work / "set-aside/torch/mine.py").read_text() == "mine\n"


def test_a_file_that_is_added_after_a_kill_does_not_ship_and_the_kill_costs_nothing(project):
    kill_in(project, "compile")
    before = project.objects()
    (project.work / "src/torch/mine.py").write_text("mine")
    assert "torch/mine.py" not in members(project.run())
    assert before.items() < project.objects().items() and "mine" in texts(project.work / "set-aside")


def test_what_setup_py_always_writes_over_the_source_is_its_own(project):
    (project.source / "torch/version.py").write_text("from an earlier build")
    assert ask_wheel(project.run(), "__version__") == "2.6.0+cu124.cupti" and nothing_ran(project.run())


GENERATORS = """
set(top "${PROJECT_SOURCE_DIR}")
file(STRINGS name.txt name)
file(WRITE ${top}/torch/configured_${name}.py "")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/made)
add_custom_command(OUTPUT ${top}/torch/declared_${name}.py made/staged_${name}.py
  COMMAND touch ${top}/torch/declared_${name}.py made/staged_${name}.py)
add_custom_command(OUTPUT stamp.h COMMAND sh ${top}/generate.sh DEPENDS name.txt)
add_custom_target(generate ALL DEPENDS stamp.h ${top}/torch/declared_${name}.py)
add_custom_command(OUTPUT constant.h COMMAND sh -c "echo // > constant.h" VERBATIM)
target_sources(first PRIVATE constant.h)
target_compile_options(first PRIVATE -include constant.h)
install(DIRECTORY ${PROJECT_BINARY_DIR}/made DESTINATION ${top}/torch)
"""


def test_stale_generated_file(project):
    add_cmake(project, GENERATORS)
    generate = "name=$(cat ../name.txt); touch stamp.h ../torch/op_$name.py made/hidden_$name.py"
    (project.source / "generate.sh").write_text(generate)
    project.hook("configure", "touch torch/always.py")
    setup = (project.source / "setup.py").read_text()
    writing = '    Path("torch/packaged_" + Path("name.txt").read_text() + ".py").touch()\n    Path("dist")'
    (project.source / "setup.py").write_text(setup.replace('    Path("dist")', writing))
    (project.source / "name.txt").write_text("old")
    first, objects = members(project.run()), project.objects()
    assert len([name for name in first if "_old" in name]) == 6
    (project.source / "name.txt").write_text("new")
    assert members(project.run()) == [name.replace("_old", "_new") for name in first]
    assert project.objects() == objects


def test_src_link_wipes_checkout(project):
    commit(project.source, **{".gitignore": "notes", "notes": "mine"})
    project.run(until="patch")
    before = sorted(project.source.rglob("*"))
    shutil.rmtree(project.work / "src")
    (project.work / "src").symlink_to(project.source)
    assert "is a link" in project.run("--fresh", code=2)["error"]["message"]
    assert sorted(project.source.rglob("*")) == before


def test_second_build_replaces_wheel(project):
    def held():
        return {sha256(path) for path in project.out.rglob("*") if path.is_file()}

    project.run()
    project.patch(42)
    project.run()
    first = held()
    assert len(first) == 3  # A work folder replaces its own.
    project.work = project.root / "other"
    project.patch(43)
    result = project.run()
    assert first < held() and ask_wheel(result) == "43" and "is now in" in result["said"]


def test_until_erases_record(project):
    project.give_gpu()
    record = read_record(project.run(until="verify"))
    assert record["verdict"] == "traced" and {"features", "cxx11_abi", "image_seconds"} < record.keys()
    assert read_record(project.run()) == record
    del project.env["LD_LIBRARY_PATH"]
    again = project.run(until="verify", FAKE_TORCH="")
    assert (again["results"][0]["verdict"], read_record(again)["verdict"]) == ("unproven", "traced")
    project.patch(42)
    assert read_record(project.run())["verdict"] is None


def test_replay_differs_exit0_and_replay_overwrites_original(project):
    value = project.root / "value"
    value.write_text("1")
    project.recipe["build"]["prepare"] = [["cp", str(value), "torch/value.py"]]
    original = project.run()
    before = [sha256(Path(original[name])) for name in ("wheel", "record")]
    assert project.run(recipe=original["record"])["same_as_record"] is True
    value.write_text("2")
    for _ in range(2):
        again = project.run(recipe=original["record"], code=6)
        assert causes(again) == ["wheel-differs"] and again["same_as_record"] is False
    assert Path(again["wheel"]).parent == project.out / "again"
    assert [sha256(Path(original[name])) for name in ("wheel", "record")] == before
    asked = project.run("--set", "env.CFLAGS=-O1", recipe=original["record"])
    assert asked["same_as_record"] is False


def test_a_commit_that_changes_one_unit_configures_and_links_nothing_more(project):
    add_cmake(project, "set_target_properties(torch_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib)")
    project.run()
    (project.source / "profiler.c").write_text((project.source / "profiler.c").read_text() + "int more;\n")
    assert reasons(project.run(until="configure"))["configure"] != "done already"  # No compiler reads it.
    project.run(until="compile")
    (project.source / "first.c").write_text("int answer(void) { return 42; }\n")
    result = project.run()
    assert reasons(result)["configure"] == "done already" and ask_wheel(result) == "42"
    assert "Linking" in (project.work / "logs/compile.log").read_text()
    assert "Linking" not in (project.work / "logs/package.log").read_text()


def test_an_edit_of_the_builds_environment_is_undone(project):
    project.run(until="fetch")
    [site] = project.work.glob("venv/lib/*/site-packages")
    subprocess.run(["touch", site / "sitecustomize.py"], check=True)
    assert "is not whole" in reasons(project.run(until="fetch"))["fetch"] and not list(site.iterdir())
