"""Try a new companion beside its target, on the host: on the GPU if there is one, and else on the CPU."""

from __future__ import annotations

import shutil
import zipfile
from pathlib import Path

from buildkit.engine.job import Job
from buildkit.errors import NotReady
from buildkit.pytorch.stages import verify
from buildkit.retrofit.target import Target
from buildkit.verify import Result
from buildkit.verify.check import Check
from buildkit.verify.targets import Wheel
from buildkit.verify.verdict import not_run
from buildkit.wheel.retrofitted import with_companion
from buildkit.workdir.results import Packaged


def try_companion(job: Job, target: Target) -> Result:
    """Nothing is installed in the target. That it cannot run here is no fault of the companion."""
    scratch = verify.new_scratch(job)
    site = scratch / "site"
    with zipfile.ZipFile(job.out / job.result("package", Packaged).wheel) as wheel:
        wheel.extractall(site)
    facts = with_companion(target.original.facts, [site], target.original.fingerprint)
    pythons = (f"python{target.situation.python}", job.recipe.python)
    python = next(filter(None, map(shutil.which, pythons)), "python3")

    def check(folder: Path, beside: Path | None, *, run: bool = True) -> Result:
        folder.mkdir(exist_ok=True)
        reporter = job.request.reporter
        with Check(
            static=not run, always_run=run, reporter=reporter, scratch=folder, extra_site=beside
        ) as one:
            return one.wheel(Wheel(target.wheel), facts, python) if target.wheel else one.install(target.env)

    try:
        result = check(scratch, site)
        if result.trace or job.driver.gpus:
            return result
        alone = check(scratch / "alone", None)
        if alone.trace:
            return result
        why = f"the target does not run here even without it; see {alone.log}"
    except NotReady as error:
        job.log(str(error))
        why = str(error).splitlines()[0].rstrip(".")
    return not_run(check(scratch, site, run=False), f"the companion was not tried: {why}")


def why_again(job: Job) -> str | None:
    return verify.why_again(job) or (None if job.result("verify", Result).trace else "it was not tried yet")
