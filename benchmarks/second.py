"""The second build: python benchmarks/second.py WORK CHECKOUT UNIT [BUILD FLAGS...]

WORK is a work folder, and CHECKOUT a git checkout of PyTorch, which gets a commit. UNIT is a .cpp file in it
that belongs to libtorch_cpu. For example:

    python benchmarks/second.py ~/work ~/pytorch aten/src/ATen/native/Pow.cpp \\
        debian-cuda11 --container --set cuda.architectures=9.0

It builds the checkout, which takes hours unless WORK has that build. It then times three runs to the verified
wheels: with nothing changed, after a commit that changes UNIT, and for another GPU architecture. For each it
counts what ninja compiled and linked, in PyTorch and in the extras. Keep the machine idle.
"""

import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from buildkit.workdir.ninja import LOG, read_log
from buildkit.workdir.units import COMPILED
from buildkit.workdir.workspace import Workspace

OTHER_ARCHITECTURE = "8.6"
work, checkout, unit, flags = Workspace(Path(sys.argv[1])), Path(sys.argv[2]), sys.argv[3], sys.argv[4:]


def steps() -> set[tuple[str, str, int]]:
    """Return each step in ninja's logs: the project, the output and its date."""
    logs = {log: log.relative_to(work.root).parts[1] for log in work.root.glob(f"extras/*/src/build/*/{LOG}")}
    logs[work.build / LOG] = "torch"
    return {
        (name, output, run.date) for log, name in logs.items() for output, run in read_log(log.parent).items()
    }


def kind(output: str) -> str:
    if output.endswith(COMPILED):
        return "CUDA units" if ".cu." in output else "other units"
    return "links" if ".so" in Path(output).suffixes else "other steps"


def build(title: str, *more: str) -> None:
    work.load()
    before, seconds, started = (
        steps(),
        {name: one.seconds for name, one in work.stamps.items()},
        time.monotonic(),
    )
    command = [sys.executable, "-m", "buildkit", "build", *flags, *more, "--source", str(checkout)]
    command += ["--workdir", str(work.root), "--out", f"{work.root}-wheels"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    print(f"{title}: {time.monotonic() - started:.1f} s")
    work.load()
    for name, stamp in work.stamps.items():
        if spent := stamp.seconds - seconds.get(name, 0):
            print(f"  {name}: {spent:.1f} s")
    for (project, what), count in sorted(
        Counter((step[0], kind(step[1])) for step in steps() - before).items()
    ):
        print(f"  {project}, {what}: {count}")


build("first build")
build("nothing changed")
with (checkout / unit).open("a") as file:
    file.write(f"int second_build_{int(time.time())} = 1;\n")
author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
subprocess.run(
    ["git", *author, "commit", "--quiet", "--message", "Change a unit", unit], cwd=checkout, check=True
)
build(f"a commit that changes {unit}")
build(f"sm_{OTHER_ARCHITECTURE.replace('.', '')}", "--set", f"cuda.architectures={OTHER_ARCHITECTURE}")
