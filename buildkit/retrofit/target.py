"""The PyTorch that is to be retrofitted: read it, and try a companion beside it."""

from __future__ import annotations

import shutil
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from buildkit.diagnosis import Situation
from buildkit.errors import BadInput
from buildkit.events import Reporter
from buildkit.verify import Result
from buildkit.verify.check import Check
from buildkit.verify.situation import situation_of, situation_of_install
from buildkit.verify.targets import Wheel
from buildkit.wheel.facts import WheelFacts
from buildkit.wheel.retrofitted import with_companion


@dataclass(frozen=True)
class RetrofitTarget:
    """One of `wheel` and `env` says where it is; with neither, it is the torch of the `python` on PATH."""

    wheel: Path | None
    env: str | None
    facts: WheelFacts
    situation: Situation


def read_target(wheel: Path | None, env: str | None, reporter: Reporter) -> RetrofitTarget:
    if wheel and not wheel.is_file():
        raise BadInput(f"There is no file {wheel}. Give --wheel a wheel on disk, or name only a --platform.")
    with Check(static=True, reporter=reporter) as check:
        if wheel:
            facts = check.read(Wheel(wheel.absolute()), reporter)
            return RetrofitTarget(wheel.absolute(), None, facts, situation_of(facts, wheel.name))
        install = check.find_one(env)
        facts = check.read_install(install)
        return RetrofitTarget(None, env, facts, situation_of_install(install, facts))


def try_companion(companion: Path, target: RetrofitTarget, site: Path, reporter: Reporter) -> Result:
    """Verify the target as if the companion were installed. It is unpacked in `site`, not in the target."""
    with zipfile.ZipFile(companion) as archive:
        archive.extractall(site)
    with Check(reporter=reporter, extra_site=site) as check:
        if not target.wheel:
            return check.install(target.env)
        python = shutil.which(f"python{target.situation.python}") or sys.executable
        return check.wheel(Wheel(target.wheel), with_companion(target.facts, [site]), python)
