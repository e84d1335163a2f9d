"""The CPU time of a cold, optimised build against PyTorch's defaults: python benchmarks/cold.py WORKDIR

An estimate: a seeded random sample of each kind of unit is compiled with each saving added in turn, and
scaled by that kind's count. Links and code generation are left out. It takes about 20 minutes of CPU.
"""

from __future__ import annotations

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from real import build, only, recipe_with, sample, units

from buildkit.container import find_engine, image_tag, open_container
from buildkit.plan import HUGE_PAGES

SIZES = {"C and C++": 14, "CUDA": 4, "tests": 8}
TIMER = (
    "import os, subprocess, sys; subprocess.run(sys.argv[1:], check=True); print('\\n', sum(os.times()[2:4]))"
)

work, usual = Path(sys.argv[1]), recipe_with()
build(work, "check")
# Both sides get the usual image, with what PyTorch's tests need on top.
image = [
    f"container.base={image_tag(usual, usual.container)}",
    "container.packages=[libgtest-dev, libgmock-dev, libbenchmark-dev]",
    "build.prepare+=[[cp, -rT, /usr/src/googletest, third_party/googletest]]",
]
theirs = units(build(work, "configure", *image, "env.BUILD_TEST=1", "env.USE_PRECOMPILED_HEADERS=0"))
workspace = build(work, "configure", *image)
ours = units(workspace)
headers = [name for name in ours if name.endswith(".gch")]
build(work, "compile", *image, only(headers))  # These wait for all generated files.
container = open_container(find_engine(), recipe_with(*image), workspace)


def seconds(command: str, tuned: bool = True) -> float:
    """`tuned` is the compilers' larger heap, on huge pages."""
    words = [word for word in shlex.split(command) if tuned or "ggc-min-heapsize" not in word]
    words[words.index("-o") + 1] = "/tmp/unit.o"
    result = container.run(
        ["python3", "-c", TIMER, *words], cwd=workspace.build, env=HUGE_PAGES if tuned else {}
    )
    assert result.code == 0, result.output
    return float(result.output.split()[-1])


def steps(name: str) -> tuple[float, ...]:
    baseline = seconds(theirs[name], tuned=False)
    if name not in ours:
        return baseline, 0, 0, 0
    heap = seconds(theirs[name])
    return baseline, baseline, heap, seconds(ours[name]) if "cmake_pch" in ours[name] else heap


shared = ours.keys() & theirs.keys()
kinds = {
    "C and C++": [name for name in shared if not name.endswith(".cu.o")],
    "CUDA": [name for name in shared if name.endswith(".cu.o")],
    "tests": list(theirs.keys() - shared),
}
print(f"{'CPU minutes':12}{'units':>7}{'sampled':>9}{'baseline':>10}{'no tests':>10}{'heap':>8}{'PCH':>8}")
rows = []
for kind, names in kinds.items():
    with ThreadPoolExecutor(2) as pool:
        times = list(pool.map(steps, sample(names, SIZES[kind])))
    rows.append([mean(column) * len(names) / 60 for column in zip(*times)])
    if kind == "C and C++":
        rows[-1][-1] += sum(seconds(ours[name]) for name in headers) / 60
    print(
        "{:12}{:7}{:9}{:10.0f}{:10.0f}{:8.0f}{:8.0f}".format(kind, len(names), len(times), *rows[-1]),
        flush=True,
    )
totals = [sum(column) for column in zip(*rows)]
print("{:28}{:10.0f}{:10.0f}{:8.0f}{:8.0f}".format("all", *totals))
print(f"{totals[0] / totals[-1]:.2f} times less CPU time than the baseline")
