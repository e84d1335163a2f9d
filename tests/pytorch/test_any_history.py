"""After any history, a work folder gives the wheel that an empty one gives, and no user loses a file.

HISTORIES=300 tries more of them, and HISTORY_SEED says which is the first.
"""

import copy
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from mini import Project, commit, git, step_clock

from buildkit.system.files import digest, sha256

FIRST = int(os.environ.get("HISTORY_SEED", 0))
PATCHES = {
    "answer": '--- a/first.c\n+++ b/first.c\n@@ -2,2 +2,2 @@\n #include "value.h"\n'
    "-int answer(void) { return 41 + VALUE + SYSTEM; }\n+int answer(void) { return 42 + VALUE + SYSTEM; }\n",
    "adds": "--- /dev/null\n+++ b/torch/patched/new.py\n@@ -0,0 +1 @@\n+patched = True\n",
    "deletes": "--- a/torch/spare.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-spare = True\n",
}
GENERATOR = """
add_custom_command(OUTPUT stamp COMMAND sh ../generate.sh DEPENDS generate.sh)
add_custom_target(generate ALL DEPENDS stamp)
"""
#: Each input has two or three states, so that few wheels need to be built from nothing.
INPUTS = {
    "patches": [[], ["answer"], ["adds", "deletes"]],
    "script": ["true", "echo 'int more;' >> profiler.c; touch -d 2001-01-01 profiler.c; touch torch/made.py"],
    "source": [
        "true",
        "echo '#define VALUE 1' > value.h; sed -i s/op_old/op_new/ generate.sh; touch -d 2001-01-01 value.h",
        "sed -i '1i int added;' first.c",
    ],
    "header": [0, 100],
}
DAMAGE = [
    *(
        f"rm -rf {name}"
        for name in ("buildkit-state.json", "tree.json", "build.json", "handover.cmake", "venv")
    ),
    *(
        f"rm -rf src/{name}"
        for name in ("first.c", "torch", "torch/lib", "torch/op_old.py", "build", "../src")
    ),
    *(f"rm -rf src/build/{name}" for name in (".ninja_log", ".ninja_deps", "CMakeCache.txt", "CMakeFiles")),
    *(f"rm -rf src/build/{name}" for name in ("build.ninja", "second.c", "stamp")),
]
IN_A_SHELL = [
    "cmake -DCMAKE_C_FLAGS=-Danswer=other build; ninja -C build install",
    "gcc -fPIC -DSYSTEM=5 -c first.c -o build/CMakeFiles/first.dir/first.c.o",
    "echo 'int foreign;' >> build/second.c; ninja -C build",
]
#: Where a user writes, from the work folder.
USERS_FILES = [
    "notes.txt",
    "logs/mine.txt",
    "../dist/notes.txt",
    "src/first.c",
    "src/torch/mine.py",
    "src/build/x",
]
HOSTILE = {
    **dict.fromkeys(("CFLAGS", "CPPFLAGS", "CMAKE_C_FLAGS", "LDFLAGS"), "-Danswer=other"),
    **dict.fromkeys(
        ("CC", "CPATH", "CMAKE_TOOLCHAIN_FILE", "DESTDIR", "BASH_ENV", "ENV", "PYTHONHOME"), "/none"
    ),
    **dict.fromkeys(("CACHE_KEY", "JUPYTER_PASSWORD"), "torch-2.6.0"),
    "CCACHE_PREFIX": "false",
    "USE_KINETO": "0",
}


class History:
    """Starts from a finished build. Each method that `STEPS` names is one thing that may happen."""

    def __init__(self, start, seed):
        self.start, self.random = start, random.Random(seed)
        self.project = start.restored()
        self.state, self.told = dict.fromkeys(INPUTS, 0), []
        #: The SHA-256 of each file that must survive somewhere, and the environment of each run.
        self.users, self.env = set(), {}

    def pick(self, choices):
        self.told.append(self.random.choice(choices))
        return self.told[-1]

    def change_an_input(self):
        name = self.pick(list(INPUTS))
        self.state[name] = self.pick([one for one in range(len(INPUTS[name])) if one != self.state[name]])
        self.start.arrange(self.project, self.state, committed=self.pick([False, False, True]))

    def damage(self):
        """Deleting is the user's own doing, so what it hits need not survive."""
        held = self.held()
        subprocess.run(self.pick(DAMAGE), shell=True, cwd=self.project.work, check=True)
        self.users -= held - self.held()

    def step_the_clock(self):
        step_clock(self.project.work, self.pick([-86400, -3, 3600]))

    def write_a_file(self):
        path = self.project.work / self.pick(USERS_FILES)
        if path.parent.is_dir():
            with path.open("a") as file:
                self.users.discard(sha256(path))
                file.write(f"// {self.random.random()}\n")
            self.users.add(sha256(path))

    def link_to_the_checkout(self):
        """A run may refuse the link, but never goes through it."""
        project, name = self.project, self.pick(["src", "src/torch", "src/build", "venv", "tmp"])
        link, moved = project.work / name, project.root / "moved"
        if link.is_dir():
            before = self.held(project.source)
            link.rename(moved)
            link.symlink_to(project.source)
            self.finish(self.begin(), 0, 2)
            assert self.held(project.source) == before
            if link.is_symlink():
                link.unlink()
                moved.rename(link)
            else:
                moved.rename(project.root / f"moved-{len(self.told)}")

    def open_a_shell(self):
        held = self.held()
        self.project.start("--command", self.pick(IN_A_SHELL), command="shell", **self.env).communicate()
        assert self.users & held <= self.held()

    def interrupt(self):
        project, step = self.project, self.pick(["patch", "configure", "compile", "package"])
        self.change_an_input()
        how, pid = self.pick([signal.SIGINT, signal.SIGKILL, signal.SIGKILL]), project.root / "pid"
        project.hook(step, f"kill -{how.value} $(cat {pid}); sleep 600")
        process = self.begin()
        pid.write_text(str(process.pid))
        self.finish(process, 0, 130, -9)
        (project.hooks / step).unlink()

    def build_elsewhere(self):
        """Another work folder delivers to the same --out. Its wheel and record are then the user's."""
        other = copy.copy(self.project)
        other.work = other.root / "other"
        result = other.run(**self.env)
        self.users.update(sha256(Path(result[name])) for name in ("wheel", "record"))
        shutil.rmtree(other.work)

    def turn_hostile(self):
        self.env = HOSTILE

    def begin(self):
        return self.project.start("--until", "package", **self.env)

    def finish(self, process, *codes):
        said = process.communicate()[1]
        assert process.returncode in codes and "Traceback" not in said, said

    def build(self):
        result = self.project.run(**self.env)
        assert sha256(Path(result["wheel"])) == self.start.first_wheel(self.state), result["said"]

    def held(self, folder=None):
        found = (Path(top, name) for top, _, names in os.walk(folder or self.project.root) for name in names)
        return {sha256(path) for path in found if not path.is_symlink()}


STEPS = {
    History.change_an_input: 6,
    History.damage: 4,
    History.write_a_file: 5,
    History.step_the_clock: 1,
    History.turn_hostile: 2,
    History.interrupt: 2,
    History.open_a_shell: 1.5,
    History.link_to_the_checkout: 0.7,
    History.build_elsewhere: 0.6,
    History.build: 0.7,
}


class Start:
    """A project with a finished build, and the wheel that each state of the inputs gives from nothing."""

    def __init__(self, folder):
        self.folder, self.wheels = folder, {}
        (folder / "root").mkdir()
        self.project = project = Project(folder / "root", forked=True)
        code = f'#include "{project.root}/system.h"\n#include "value.h"\n'
        files = {
            "first.c": code + "int answer(void) { return 41 + VALUE + SYSTEM; }\n",
            "value.h": "#define VALUE 0\n",
            "torch/spare.py": "spare = True\n",
            "generate.sh": "touch stamp ../torch/op_old.py\n",
            "CMakeLists.txt": (project.source / "CMakeLists.txt").read_text() + GENERATOR,
        }
        self.commit = commit(project.source, **files)
        for name, text in PATCHES.items():
            (project.root / f"{name}.patch").write_text(text)
        project.recipe["build"]["prepare"].append(["sh", str(project.root / "prepare.sh")])
        # CMake need not try the compiler, which would be half of each run.
        known = {"CMAKE_C_COMPILER_FORCED": 1, "CMAKE_C_COMPILER_ID_RUN": 1, "CMAKE_C_COMPILER_ID": "GNU"}
        known.update(CMAKE_C_COMPILER_VERSION=12, CMAKE_EXECUTABLE_FORMAT="ELF")
        project.recipe["env"] = {"SOURCE_DATE_EPOCH": 1700000000, **known}
        state = dict.fromkeys(INPUTS, 0)
        self.arrange(project, state)
        self.wheels[digest(state)] = sha256(Path(project.run()["wheel"]))
        shutil.copytree(project.root, folder / "saved", symlinks=True)

    def restored(self):
        shutil.rmtree(self.project.root)
        shutil.copytree(self.folder / "saved", self.project.root, symlinks=True)
        return copy.deepcopy(self.project)

    def arrange(self, project, state, committed=False):
        patches, script, edit, header = (INPUTS[name][state[name]] for name in INPUTS)
        project.recipe["patches"] = [f"{name}.patch" for name in patches]
        (project.root / "prepare.sh").write_text(script)
        (project.root / "system.h").write_text(f"#undef SYSTEM\n#define SYSTEM {header}\n")
        os.utime(project.root / "system.h", (1000, 1000))
        subprocess.run(
            f"git reset -q --hard {self.commit}; {edit}", shell=True, cwd=project.source, check=True
        )
        project.recipe["source"] = {"kind": "local", "path": "checkout"}
        if committed:
            head = commit(project.source)
            git(project.source, "tag", "--force", f"at-{head}")
            project.recipe["source"] = {"kind": "git", "url": project.source.as_uri(), "commit": head}

    def first_wheel(self, state):
        """With an empty work folder and an empty cache, from the inputs as they are arranged now."""
        if digest(state) not in self.wheels:
            fresh = copy.deepcopy(self.project)
            fresh.recipe["patches"] = [f"{name}.patch" for name in INPUTS["patches"][state["patches"]]]
            fresh.work, cache = self.folder / digest(state), str(self.folder / f"{digest(state)}.cache")
            result = fresh.run("--out", self.folder / "out", TORCH_BUILDKIT_CACHE=cache)
            self.wheels[digest(state)] = sha256(Path(result["wheel"]))
        return self.wheels[digest(state)]


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return Start(tmp_path_factory.mktemp("history"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + int(os.environ.get("HISTORIES", 4))))
def test_any_history_ends_in_the_wheel_of_a_first_run(start, seed):
    history = History(start, seed)
    for step in history.random.choices(list(STEPS), list(STEPS.values()), k=history.random.randint(2, 5)):
        history.told.append(step.__name__)
        step(history)
    print(history.told)
    history.build()
    assert history.users <= history.held()
