"""The compiler cache in a new work folder: python benchmarks/warm.py COLD NEW

COLD is the work folder of a build of debian-cuda11 for sm_90 that began with an empty cache. That build is
compiled again in NEW. Times are ninja's, so keep the machine idle.
"""

import sys
from pathlib import Path

from real import Build

from buildkit.machine.folders import Folders
from buildkit.workdir.units import unit_seconds

cold = unit_seconds(Folders(Path(sys.argv[1])).build)
workspace = Build("debian-cuda11", Path(sys.argv[2]).absolute(), ("cuda.architectures=9.0",)).run("compile")
warm, stamp = unit_seconds(workspace.build), workspace.stamps["compile"]
before, after = sum(cold[unit] for unit in warm), sum(warm.values())
print(f"{len(warm)} units, {before:.0f} s cold, {after:.0f} s warm, {before / after:.0f} times")
print(f"{stamp.output['cache']}; {stamp.seconds:.0f} s with code generation and links")
