"""Throughput and peak memory of `explain`: python benchmarks/explain.py [MEGABYTES] [SEED_LOG]

Each input repeats a seed, and ends in the one line that decides it. The whole command is timed in
CPU seconds, start-up included. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "tests/data"
OOM = "c++: fatal error: Killed signal terminated program cc1plus\n"


def compile_output(verbose):
    """Ninja's progress and gcc's warnings; if verbose, with the flags of a real configure on every step."""
    lines = (DATA / "logs/configure-cupti-found.log").read_text().splitlines()
    flags = next(line for line in lines if "CXX flags" in line).split(":", 1)[1]
    text = ""
    for step in range(1000):
        source = f"/src/aten/src/ATen/native/cuda/Operator{step}.cpp"
        action = f"/usr/bin/c++ {flags} -c" if verbose else "Building CXX object"
        text += f"[{step}/1000] {action} {source}.o\n"
        if step % 5 == 0:
            text += f"{source}:{step}:9: warning: unused variable 'error' [-Wunused-variable]\n"
            text += f"  {step} |   cudaError_t error = cudaGetLastError();\n      |               ^~~~~\n"
    return text


def measure(name, megabytes, seed, start="", end=OOM, expected="compiler-oom"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with path.open("w", encoding="utf-8") as file:
            file.write(start)
            file.writelines(seed for _ in range(megabytes * 10**6 // len(seed) + 1))
            file.write(end)
        size = path.stat().st_size / 1e6
        argv = [sys.executable, "-m", "buildkit", "explain", "--json", str(path)]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as child:
            cause = json.load(child.stdout)["findings"][0]["cause"]
            usage = os.wait4(child.pid, 0)[2]
    assert cause == expected, cause
    seconds = usage.ru_utime + usage.ru_stime
    print(
        f"{name:18}{size:6.0f} MB{seconds:7.2f} s{size / seconds:6.0f} MB/s{usage.ru_maxrss / 1024:5.0f} MiB"
    )


def main(megabytes="1000", seed_log=None):
    size = int(megabytes)
    if seed_log:
        measure("given log", size, Path(seed_log).read_text(encoding="utf-8", errors="replace") + "\n")
        return
    measure("short lines", size, compile_output(verbose=False))
    measure("command lines", size, compile_output(verbose=True))
    events = json.loads((DATA / "traces/no-cupti.json").read_text())["traceEvents"]
    seed = "".join(json.dumps(event) + ",\n" for event in events)
    measure("trace, no kernels", size, seed, '{"traceEvents": [', "{}]}", "built-without-cupti")


if __name__ == "__main__":
    main(*sys.argv[1:])
