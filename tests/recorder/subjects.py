"""Real builds of PyTorch for the CPU, from conda-forge and pip: native, under Wine and under emulation."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done


@dataclass(frozen=True)
class Subject:
    torch: str
    python: str
    platform: str = "linux_x86_64"
    #: conda-forge's build, for Linux on x86-64. The other platforms get pip's wheel.
    build: str = "cpu_generic*"

    def __str__(self):
        return f"{self.torch}-py{self.python}-{self.platform}"

    def site(self, root):
        windows = self.platform == "win_amd64"
        return root / str(self) / ("Lib" if windows else f"lib/python{self.python}") / "site-packages"

    def install(self, root):
        prefix, windows = root / str(self), self.platform == "win_amd64"
        if (prefix / "installed").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        create = ["micromamba", "create", "-qy", "-r", root / "conda", "-p", prefix, "--no-pyc"]
        create += ["--override-channels", "-c", "conda-forge", f"python={self.python}"]
        if self.platform == "linux_x86_64":
            run(*create, f"pytorch={self.torch}={self.build}")
        else:
            run(*create, "--platform", "win-64" if windows else "linux-aarch64")
            if windows:
                shutil.rmtree(prefix / "lib", ignore_errors=True)  # It would hide Lib.
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target"]
            tag = "win_amd64" if windows else "manylinux2014_aarch64"
            pip += [self.site(root), "--platform", tag, "--python-version", self.python]
            newer = ("sympy==1.13.1", "mpmath", "filelock") if self.torch > "2" else ()
            run(*pip, f"torch=={self.torch}", "numpy<2", "typing_extensions", *newer)
        (prefix / "installed").touch()

    def run_python(self, root, *words, **env):
        prefix = root / str(self)
        if self.platform == "win_amd64":
            python = ["wine", prefix / "python.exe"]
            env.update(WINEPREFIX=root / "wine", WINEDEBUG="-all", WINEPATH=f"{prefix};{prefix}/Library/bin")
            env.update(KMP_AFFINITY="disabled")  # Otherwise Intel's OpenMP aborts.
        elif self.platform == "linux_aarch64":
            python = ["qemu-aarch64-static", "-L", "/usr/aarch64-linux-gnu", prefix / "bin/python"]
        else:
            python = [prefix / "bin/python"]
        env = {**os.environ, "OMP_NUM_THREADS": "1", **{name: str(value) for name, value in env.items()}}
        return run(*python, *words, env=env, stdin=subprocess.DEVNULL, timeout=900)
