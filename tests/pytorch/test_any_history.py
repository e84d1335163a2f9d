"""After any history, a work folder gives the wheel that an empty one gives for the same inputs.

HISTORIES=50 tries more of them, and HISTORY_SEED others.
"""

import copy
import os
import shutil
import subprocess
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from mini import commit, git, step_clock

from buildkit.source.listing import content_digest, scan
from buildkit.system.files import digest, remove_tree, sha256

PATCHES = {
    "answer": '--- a/first.c\n+++ b/first.c\n@@ -1,2 +1,2 @@\n #include "value.h"\n'
    "-int answer(void) { return 41 + VALUE; }\n+int answer(void) { return 42 + VALUE; }\n",
    "adds": "--- /dev/null\n+++ b/torch/patched/new.py\n@@ -0,0 +1 @@\n+patched = True\n",
    "deletes": "--- a/torch/spare.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-spare = True\n",
}
PREPARE = [
    "sed -i 's/return 4/return 9/' first.c",
    "echo 'int more(void) { return 1; }' >> profiler.c; touch -d 2001-01-01 profiler.c",
    "echo prepared >> torch/prepared.py",
]
EDITS = [
    "cp -p value.h ../old; tr 0-8 1-9 < ../old > value.h; touch -r ../old value.h",
    "rm torch/mine.py || echo mine > torch/mine.py",
    "chmod +x torch/profiler.py",
]
DAMAGE = [
    *(f"rm -rf {name}" for name in ("buildkit-state.json", "tree.json", "handover.cmake", "venv", "src")),
    *(f"rm -rf src/{name}" for name in ("first.c", "torch", "torch/lib", "build", "build/build.ninja")),
    *(f"rm -rf src/build/{name}" for name in (".ninja_log", "CMakeCache.txt", "CMakeFiles", "second.c")),
    "echo '#define VALUE 100' > src/value.h; echo stray > src/torch/stray.py",
]
HOOK = ["sh", "hook.sh", "patch"]


def test_any_history_ends_in_the_wheel_of_a_first_run(project, tmp_path_factory):
    code = '#include "value.h"\nint answer(void) { return 41 + VALUE; }\n'
    commit(
        project.source,
        **{"first.c": code, "value.h": "#define VALUE 0\n", "torch/spare.py": "spare = True\n"},
    )
    for name, text in PATCHES.items():
        (project.root / f"{name}.patch").write_text(text)
    start, saved, spare = copy.deepcopy(project.recipe), *map(tmp_path_factory.mktemp, ("saved", "fresh"))
    wheels = {}

    def inputs():
        local = project.recipe["source"]["kind"] == "local"
        files = local and content_digest(scan(project.source, {}, [".git"]))
        return digest([project.recipe, files, git(project.source, "rev-parse", "HEAD")])

    def first_run():
        """In an empty work folder, with an empty cache."""
        if inputs() not in wheels:
            fresh = copy.copy(project)
            fresh.work = spare / inputs()
            result = fresh.run("--out", spare / "out", TORCH_BUILDKIT_CACHE=f"{fresh.work}.cache")
            wheels[inputs()] = sha256(Path(result["wheel"]))
        return wheels[inputs()]

    wheels[inputs()] = sha256(Path(project.run()["wheel"]))
    shutil.copytree(project.root, saved / "root", symlinks=True)

    class History(RuleBasedStateMachine):
        """Each starts from a finished build, and ends with a run."""

        def __init__(self):
            super().__init__()
            remove_tree(project.root)
            shutil.copytree(saved / "root", project.root, symlinks=True)
            project.recipe, self.checked = copy.deepcopy(start), True

        def change(self, script="true", folder=project.root):
            subprocess.run(script, shell=True, cwd=folder, capture_output=True)
            self.checked = False

        @rule(patches=st.lists(st.sampled_from(list(PATCHES)), unique=True))
        def patch(self, patches):
            project.recipe["patches"] = [f"{name}.patch" for name in patches]
            self.change()

        @rule(scripts=st.lists(st.sampled_from(PREPARE), max_size=3))
        def prepare(self, scripts):
            project.recipe["build"]["prepare"] = [*(["sh", "-c", script] for script in scripts), HOOK]
            self.change()

        @rule(script=st.sampled_from(EDITS), committed=st.booleans())
        def edit(self, script, committed):
            self.change(script, project.source)
            if committed:
                branch = git(project.source, "branch", "--show-current")
                commit(project.source)
                project.recipe["source"] = {"kind": "git", "url": project.source.as_uri(), "branch": branch}
            else:
                project.recipe["source"] = start["source"]

        @rule(script=st.sampled_from(DAMAGE))
        def damage(self, script):
            self.change(script, project.work)

        @rule(seconds=st.sampled_from([-86400, -3, 3600]))
        def step_the_clock(self, seconds):
            step_clock(project.work, seconds)
            self.change()

        @rule(step=st.sampled_from(["patch", "configure", "compile", "package"]), how=st.sampled_from([2, 9]))
        def interrupt(self, step, how):
            pid = project.root / "pid"
            project.hook(step, f"kill -{how} $(cat {pid}); sleep 600")
            process = project.start("--until", "package")
            pid.write_text(str(process.pid))
            said = process.communicate()[1]
            (project.hooks / step).unlink()
            assert process.returncode in (0, 130, -9), said
            self.change()

        @rule()
        def build(self):
            if not self.checked:
                self.checked = True
                assert sha256(Path(project.run()["wheel"])) == first_run()

        def teardown(self):
            self.build()

    run_state_machine_as_test(
        seed(int(os.environ.get("HISTORY_SEED", 12)))(History),
        settings=settings(
            max_examples=int(os.environ.get("HISTORIES", 4)),
            stateful_step_count=12,
            phases=[Phase.generate],  # Shrinking would take hundreds of builds.
            suppress_health_check=list(HealthCheck),
            deadline=None,
            database=None,
        ),
    )
