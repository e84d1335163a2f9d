"""How many units compile at once. Those that need much memory go first, with fewer jobs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from buildkit.host.resources import Resources
from buildkit.system.files import write_text
from buildkit.workdir.units import read_units

#: The largest flash attention unit takes 4.7 GiB, whatever the recipe.
FLASH_GB = 5.0
FLASH = re.compile(r"/flash[-_]att\w*/.*\.cu\.o")
#: These need the recipe's `memory_per_job_gb`. All other units need half of it.
_LARGE = re.compile(
    r"\.cu\.o|/generated/|/ATen/(Register|Operators)|/native/(quantized/)?cpu/|/torch_python\.dir/"
)
_TARGET = "buildkit-pool"


@dataclass(frozen=True)
class Pool:
    """Object files that one run of ninja compiles. With none named, it builds all that is left."""

    jobs: int
    units: tuple[str, ...] = ()

    def command(self, build: Path) -> list[str]:
        """Return the command for them. The units go in a file, as they are too many for a command line."""
        names = " ".join(re.sub(r"([$ :])", r"$\1", name) for name in self.units)
        write_text(build / f"{_TARGET}.ninja", f"include build.ninja\nbuild {_TARGET}: phony {names}\n")
        return ["cmake", "--build", build.name, "--target", _TARGET, "--", "-f", f"{_TARGET}.ninja"]


def plan_pools(build: Path, resources: Resources, memory_per_job_gb: float) -> list[Pool]:
    """Return the runs in their order. Where memory allows a job on every core, that is a single run."""
    rest = Pool(resources.jobs(memory_per_job_gb / 2))
    needs = ((FLASH, max(FLASH_GB, memory_per_job_gb)), (_LARGE, memory_per_job_gb))
    limits = [(pattern, resources.jobs(gb)) for pattern, gb in needs if resources.jobs(gb) < rest.jobs]
    names = [name.replace("\\", "/") for name in read_units(build)] if limits else []
    pools = [Pool(jobs, tuple(filter(pattern.search, names))) for pattern, jobs in limits]
    return [*(pool for pool in pools if pool.units), rest]
