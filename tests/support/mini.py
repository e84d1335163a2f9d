"""A miniature PyTorch, a stand-in CUDA toolkit, and the real command run on them."""

import json
import os
import platform
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import cmake
import yaml
from mini_fork import Forked

SUPPORT = Path(__file__).parent
#: A build passes on PATH, but no variable of a test's. So those are in a file on PATH.
SETTINGS = "if command -v mini-settings > /dev/null; then . mini-settings; fi"
#: The `cmake` beside the interpreter would start Python for each call.
PROGRAMS = [cmake.CMAKE_BIN_DIR, os.path.dirname(sys.executable)]
TOOL = [sys.executable, "-m", "buildkit"]
CUPTI_SOURCE = "int cuptiGetVersion(unsigned *version) { *version = API; return 0; }"
DRIVER_SOURCE = """
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetName(char *name, int size, int device) { name[0] = 'G'; return 0; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { *major = 9; *minor = 0; return 0; }
"""


def make_cupti(lib, include=None, *, name="libcupti.so", soname="libcupti.so.12", api=22, header_api=None):
    """A really compiled library that answers for its version, and its headers."""
    lib.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-DAPI={api}", f"-Wl,-soname,{soname}", "-xc", "-"]
    subprocess.run([*command, "-o", lib / soname], input=CUPTI_SOURCE.encode(), check=True)
    if name != soname:
        (lib / name).symlink_to(soname)
    if include:
        include.mkdir(parents=True, exist_ok=True)
        (include / "cupti.h").write_text("int cuptiGetVersion(unsigned *version);\n")
        (include / "cupti_version.h").write_text(f"#define CUPTI_API_VERSION {header_api or api}\n")
    return lib / name


def make_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def make_toolkit(home, version="12.4.131"):
    release = version.rpartition(".")[0]
    hook = f'{SETTINGS}; if [ -f "$MINI_HOOKS/check" ]; then . "$MINI_HOOKS/check"; fi'
    make_program(home / "bin/nvcc", f"{hook}\necho 'Cuda compilation tools, release {release}, V{version}'")
    return home


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.STDOUT).strip()


def commit(folder, **files):
    folder.mkdir(exist_ok=True)
    git(folder, "init")
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def step_clock(folder, seconds):
    """Make a work folder look as it would after the clock had stepped by this much."""
    step = seconds * 10**9
    for log in folder.rglob(".ninja_log"):
        rows = [line.split("\t") for line in log.read_text().splitlines()]
        rows = [[*row[:2], str(int(row[2]) - step), *row[3:]] if row[4:] else row for row in rows]
        log.write_text("".join("\t".join(row) + "\n" for row in rows))
    for log in folder.rglob(".ninja_deps"):
        data, at = bytearray(log.read_bytes()), 16
        while at + 16 <= len(data):
            size, output, date = struct.unpack_from("=IIq", data, at)
            if size >> 31:  # The others are names.
                struct.pack_into("=IIq", data, at, size, output, date - step)
            at += 4 + size % 2**31
        log.write_bytes(data)
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            os.utime(path, ns=(path.stat().st_mtime_ns - step,) * 2)


def wait_for(condition, seconds=120):
    for _ in range(seconds * 50):
        if condition():
            return
        time.sleep(0.02)
    raise AssertionError("it never happened")


class Project:
    """Its CUPTI lies under targets/, where the miniature's own search misses it, as PyTorch's does."""

    def __init__(self, root, forked=False):
        self.root, self.forked = root, forked
        self.source, self.work, self.out = root / "checkout", root / "work", root / "dist"
        self.hooks, self.cuda = root / "hooks", make_toolkit(root / "cuda")
        self.build_folder = self.work / "src/build"
        self.hooks.mkdir()
        shutil.copytree(SUPPORT / "minitorch", self.source, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(SUPPORT / "fake_torch.py", self.source / "torch/_fake.py")
        make_cupti(self.cuda / "targets/any/lib", self.cuda / "targets/any/include")
        self.recipe = {
            "format": 1,
            "extends": "_base",
            "torch": "2.6.0",
            "python": sys.executable,
            "platform": {"machine": platform.machine()},
            "source": {"kind": "local", "path": "checkout"},
            "cuda": {"version": "12.4", "home": str(self.cuda), "architectures": ["9.0"]},
            "toolchain": {"known_limits": False},
            "build": {"system_site_packages": True, "disk_gb": 0.01, "prepare": [["sh", "hook.sh", "patch"]]},
        }
        self.env = {
            **os.environ,
            "PATH": os.pathsep.join([str(root / "bin"), *PROGRAMS, os.environ["PATH"]]),
            "MINI_HOOKS": str(self.hooks),
            "TORCH_BUILDKIT_CACHE": str(root / "cache"),
            "CUDA_VISIBLE_DEVICES": "",
            "PIP_CONSTRAINT": os.devnull,
        }
        self.tool = list(TOOL)
        self.settings()

    def settings(self, **env):
        """Hand the variables that steer the miniature past the build's closed environment."""
        ours = {k: v for k, v in {**self.env, **env}.items() if k.startswith(("MINI_HOOKS", "FAKE_"))}
        script = "export " + shlex.join(f"{name}={value}" for name, value in ours.items())
        make_program(self.root / "bin/.mini-settings", script).replace(self.root / "bin/mini-settings")

    def patch(self, value, name="fix.patch", header=""):
        """Make the recipe's one patch change the library's answer."""
        body = f"-int answer(void) {{ return 41; }}\n+int answer(void) {{ return {value}; }}\n"
        (self.root / name).write_text(f"{header}--- a/first.c\n+++ b/first.c\n@@ -1 +1 @@\n{body}")
        self.recipe["patches"] = [name]

    def give_gpu(self):
        """A driver with one GPU, on which the miniature makes up a trace."""
        (self.root / "driver").mkdir()
        command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", self.root / "driver/libcuda.so.1"]
        subprocess.run(command, input=DRIVER_SOURCE.encode(), check=True)
        del self.env["CUDA_VISIBLE_DEVICES"]
        self.env.update(LD_LIBRARY_PATH=str(self.root / "driver"), FAKE_TORCH="gpu")

    def recipes(self, recipe, *flags):
        argv = [*self.tool, "recipes", "--recipe", recipe, *flags]
        return yaml.safe_load(subprocess.check_output(argv, cwd=self.root, env=self.env))

    def objects(self):
        """The date of each object file."""
        return {path.name: path.stat().st_mtime_ns for path in self.build_folder.rglob("*.c.o")}

    def hook(self, step, script):
        (self.hooks / step).write_text(script + "\n")

    def start(self, *flags, command="build", recipe="mini.yaml", **env):
        (self.root / "mini.yaml").write_text(yaml.safe_dump(self.recipe))
        self.settings(**env)
        folder = [] if command == "fetch" else ["--workdir", self.work]
        argv = [*self.tool, command, "--recipe", recipe, *folder, "--json", *flags]
        if self.forked and self.tool == TOOL:
            return Forked(argv[len(TOOL) :], self.root, {**self.env, **env})
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=self.root, env={**self.env, **env}, text=True, **pipes)

    def finish(self, process, code=0):
        """The JSON document, with the progress text under `said`."""
        printed, said = process.communicate()
        assert process.returncode == code, said
        assert "Traceback" not in said or code in (6, 7)  # Those may quote the traceback of a child.
        return {**json.loads(printed), "said": said}

    def run(self, *flags, code=0, until="package", **env):
        return self.finish(self.start("--until", until, *flags, **env), code)


def reasons(result):
    """Why each stage ran, or that it was done already."""
    return dict(line[4:].split(": ", 1) for line in result["said"].splitlines() if line.startswith("==> "))


def ask_wheel(result, expression="core.answer()"):
    """Unpack a run's wheel where no toolkit is, and call into its library."""
    with tempfile.TemporaryDirectory() as site, zipfile.ZipFile(result["wheel"]) as wheel:
        wheel.extractall(site)
        script = f"from torch import __version__, core; print({expression})"
        return subprocess.check_output([sys.executable, "-S", "-c", script], cwd=site, text=True).strip()


def read_record(result):
    return json.loads(Path(result["record"]).read_text())


def causes(result):
    return [finding["cause"] for finding in result["findings"]]
