"""Throughput and peak memory of `explain`: python benchmarks/explain.py [MEGABYTES] [OTHER_CHECKOUT]

Each input repeats a seed, and ends in the one line that decides it. The whole command is timed in
CPU seconds, start-up included, and another checkout is timed on the same inputs. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "tests/data"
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


def run(checkout, path):
    """The first cause, the CPU seconds and the peak memory in MiB."""
    argv = [sys.executable, "-m", "buildkit", "explain", "--json", str(path)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, cwd=checkout) as child:
        findings = json.load(child.stdout)["findings"]
        usage = os.wait4(child.pid, 0)[2]
    return findings[0]["cause"] if findings else None, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(name, megabytes, other, seed, start="", end=OOM, expected="compiler-oom"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        with path.open("w", encoding="utf-8") as file:
            file.write(start)
            file.writelines(seed for _ in range(megabytes * 10**6 // len(seed) + 1))
            file.write(end)
        size = path.stat().st_size / 1e6
        cause, seconds, memory = run(ROOT, path)
        ratio = f"{seconds / run(other, path)[1]:6.2f} times the other's time" if other else ""
    assert cause == expected, cause
    print(
        f"{name:20}{size:6.0f} MB{seconds:7.2f} s{size / seconds:6.0f} MB/s{memory:5.0f} MiB{ratio}",
        flush=True,
    )


def trace_events(name):
    """The events of a real trace as Kineto laid them out, without the descriptions of processes."""
    text = (DATA / "traces" / name).read_text()
    return text[text.index("{", text.index('"traceEvents"')) : text.index('{\n    "name": "process_name"')]


def main(megabytes="1000", other=None):
    size = int(megabytes)
    measure("short lines", size, other, compile_output(verbose=False))
    measure("command lines", size, other, compile_output(verbose=True))
    measure("one line", size, other, compile_output(verbose=True).replace("\n", " "))
    start = '{"traceEvents": ['
    measure(
        "trace, no kernels", size, other, trace_events("no-cupti.json"), start, "{}]}", "built-without-cupti"
    )
    lost = '{"cat": "cuda_runtime", "name": "cudaLaunchKernel", "args": {"correlation": 9999}}]}'
    measure(
        "trace with kernels", size, other, trace_events("kernels-traced.json"), start, lost, "kernels-missing"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
