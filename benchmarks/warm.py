"""The compiler cache across work folders and Pythons: python benchmarks/warm.py EMPTY_FOLDER [PYTHON_PREFIX]

A seeded random sample of real units is compiled with an empty cache, then in a new work folder, then in a
third for the Python under PYTHON_PREFIX, which is mounted into the container. Times are ninja's, for the
units alone, so keep the machine idle.
"""

import os
import sys
from pathlib import Path

from real import build, only, sample, units

from buildkit.measurements import unit_seconds

folder = Path(sys.argv[1]).resolve()
os.environ["TORCH_BUILDKIT_CACHE"] = str(folder / "cache")
names = list(units(build(folder / "cold", "configure")))
# Python's own bindings, in torch_python, must be compiled again for each Python.
library = [name for name in names if "/torch_python.dir/" not in name and name.endswith(".o")]
print(f"{len(library)} of {len(names)} units are outside torch_python")
chosen = sample([name for name in library if name.endswith(".cpp.o")], 8)
chosen += sample([name for name in library if name.endswith(".cu.o")], 2)
runs = {"cold": [], "warm": []}
for prefix in sys.argv[2:]:
    runs["other-python"] = [
        f"python={prefix}/bin/python3",
        f"container.host_paths=[{prefix}]",
        "build.requirements=[numpy, pyyaml, setuptools<74, typing-extensions, packaging, wheel<0.46]",
    ]
totals = {}
for name, settings in runs.items():
    workspace = build(folder / name, "compile", only(chosen), *settings)
    totals[name] = sum(unit_seconds(workspace.build)[unit] for unit in chosen)
    cache, ratio = workspace.stamps["compile"].output["cache"], totals["cold"] / totals[name]
    print(
        f"{name}: {totals[name]:.1f} s for {len(chosen)} units, {ratio:.0f} times as fast; {cache}",
        flush=True,
    )
