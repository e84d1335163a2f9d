"""The wall time and the CPU time of a command, containers included: python benchmarks/cpu_cost.py COMMAND...

A container's processes are not the command's children, so this counts the whole machine. Keep it idle.
"""

import subprocess
import sys
import time

import psutil


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


started, busy = time.monotonic(), busy_seconds()
code = subprocess.call(sys.argv[1:])
print(f"wall {time.monotonic() - started:.1f} s, CPU {busy_seconds() - busy:.1f} s, exit code {code}")
