"""Can this machine build a recipe, and trace? It is also the `check` stage."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Callable

from buildkit.container import Container, Engine, image_tag
from buildkit.doctor.host import check_engine, check_host, check_platform
from buildkit.doctor.report import Report
from buildkit.doctor.toolchain import check_architectures, check_toolchain
from buildkit.doctor.tracing import check_tracing
from buildkit.errors import NotReady
from buildkit.host.facts import Driver, survey_driver, survey_toolchain
from buildkit.host.toolchain import Toolchain
from buildkit.plan import clean_environment
from buildkit.process import Machine
from buildkit.recipe import Recipe
from buildkit.workspace import Workspace

__all__ = ["Examination", "Report", "examine", "examine_tracing"]


@dataclass(frozen=True)
class Examination:
    report: Report
    driver: Driver
    engine: Engine | None
    toolchain: Toolchain | None


def examine_tracing() -> Report:
    report = Report()
    check_tracing(report, None, survey_driver())
    return report


def examine(
    recipe: Recipe, workspace: Workspace, container: bool, make_image: Callable[[Engine], None] | None = None
) -> Examination:
    """Gather every problem. A missing image is made only through `make_image`, and only on a sound host."""
    report, driver = Report(), survey_driver()
    runs_here = check_platform(report, recipe, container)
    check_host(report, recipe, workspace, container)
    check_architectures(report, recipe)
    engine = check_engine(report, recipe) if container else None
    machine: Machine | None = None if container else Machine(clean_environment(os.environ))
    if engine and recipe.container:
        tag = image_tag(recipe, recipe.container)
        if make_image and not report.problems and not engine.has_image(tag):
            make_image(engine)
        machine = Container(engine, tag) if engine.has_image(tag) else None
        report.seen["image"] = tag if machine else "not made yet; `build` makes it, then checks its toolchain"
    toolchain = None
    if machine and runs_here:
        try:
            toolchain = check_toolchain(report, recipe, survey_toolchain(recipe, machine))
        except NotReady as error:
            fix = "Name Python 3.6 or newer with --set python=PATH."
            fix += (
                f" If the message is {engine.name}'s, make `{engine.name} run` work first." if engine else ""
            )
            report.problem("python-does-not-run", str(error), fix)
    check_tracing(report, recipe, driver)
    return Examination(report, driver, engine, toolchain)
