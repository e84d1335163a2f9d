"""Makes the companion wheel, which gives an existing CUDA build of PyTorch kernel tracing."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from buildkit.diagnosis import Situation, finding
from buildkit.errors import BadInput, Broken, NotReady
from buildkit.events import SILENT, Reporter
from buildkit.retrofit.cupti import PIP_PACKAGES, from_path, from_pip
from buildkit.retrofit.native import compile_collector
from buildkit.retrofit.platforms import PLATFORMS, platform_named
from buildkit.retrofit.target import read_target, try_companion
from buildkit.retrofit.wheel import wheel_name, write_companion
from buildkit.verify import Result
from buildkit.wheel.retrofitted import obstacle


@dataclass(frozen=True)
class Companion:
    """A companion wheel that was made, or that a dry run would make."""

    wheel: Path
    platform: str
    #: Where the copies of CUPTI in it come from.
    cupti: tuple[str, ...]
    #: What is known of the target, such as its Python.
    situation: Situation
    #: The verdict on the target with the companion beside it.
    result: Result | None = None


def retrofit(
    wheel: Path | None = None,
    env: str | None = None,
    *,
    platform: str | None = None,
    cupti: Path | None = None,
    out: Path = Path("dist"),
    force: bool = False,
    dry_run: bool = False,
    reporter: Reporter = SILENT,
) -> Companion | None:
    """Make a companion for a wheel, an install or a platform. Returns None if the target has CUPTI."""
    if sum(given is not None for given in (wheel, env, platform)) > 1:
        raise BadInput("Give one target: --wheel, --env or --platform.")
    if platform is not None:
        target, chosen = None, platform_named(platform)
        situation = Situation(platform="jetson" if "jetson" in platform.lower() else None)
    else:
        target = read_target(wheel, env, reporter)
        facts, situation = target.facts, target.situation
        if facts.cupti != "none" and not force:
            return None
        if why := obstacle(facts, force):
            found = finding("cannot-retrofit", why, situation=situation)
            raise Broken(f"PyTorch {facts.version} cannot be retrofitted.", [found])
        chosen = PLATFORMS[facts.linkage.system, facts.linkage.machine]
    files = from_path(cupti, chosen) if cupti else {}
    packages = () if cupti or situation.platform == "jetson" else tuple(PIP_PACKAGES.values())
    sources = tuple(map(str, files.values())) or packages
    made = Companion(out / wheel_name(chosen), chosen.tag, sources, situation)
    if dry_run:
        return made
    with tempfile.TemporaryDirectory(prefix="torch-buildkit-") as scratch:
        collector = compile_collector(chosen, Path(scratch), reporter)
        try:
            files.update(from_pip(chosen, reporter) if packages else {})
        except NotReady as error:
            raise NotReady(f"{error}\nOr take CUPTI from a library or a toolkit, with --cupti.") from None
        write_companion(made.wheel, chosen, {**files, collector.name: collector}, force)
        if not target:
            return made
        return replace(made, result=try_companion(made.wheel, target, Path(scratch, "site"), reporter))
