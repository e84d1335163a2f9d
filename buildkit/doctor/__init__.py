"""Can this machine build a recipe, and trace? It only judges, and changes nothing."""

from __future__ import annotations

from buildkit.doctor.containers import check_engine
from buildkit.doctor.host import check_cluster, check_host, check_memory, check_platform
from buildkit.doctor.jetson import check_board
from buildkit.doctor.recorded import check_pins
from buildkit.doctor.report import Report
from buildkit.doctor.toolchain import check_toolchain
from buildkit.doctor.tracing import check_tracing
from buildkit.errors import NotReady
from buildkit.host.driver import Driver, survey_driver, this_platform
from buildkit.host.jetson import find_jetson
from buildkit.host.machine import Machine
from buildkit.host.resources import measure
from buildkit.machine.cluster import find_cluster
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import Folders
from buildkit.machine.host import open_host
from buildkit.machine.images import toolchain_image
from buildkit.recipe import Recipe
from buildkit.recipe.refusals import known_problems
from buildkit.toolchain.pythons import python_to_provide
from buildkit.toolchain.resolve import resolve_toolchain, versions_found
from buildkit.toolchain.survey import Survey, survey_toolchain

__all__ = ["Report", "examine", "examine_host", "examine_machine", "examine_tracing"]

#: With one of these, there is no machine whose toolchain could be surveyed.
_NO_MACHINE = ("wrong-platform", "no-container", "no-container-engine")


def examine_tracing() -> Report:
    report = Report()
    if board := find_jetson():
        check_board(report, None, board)
    check_tracing(report, None, survey_driver())
    return report


def examine(recipe: Recipe, folders: Folders, container: bool) -> Report:
    """Gather every problem of a build of PyTorch."""
    container = recipe.in_container(container)
    report = examine_host(recipe, folders, container, survey_driver())
    examine_machine(report, recipe, container)
    return report


def examine_host(
    recipe: Recipe, folders: Folders, container: bool, driver: Driver, *, offline: bool = False
) -> Report:
    """Judge all that can be judged before an image is made."""
    report = Report()
    if board := find_jetson():
        check_board(report, recipe, board)
    check_platform(report, recipe, container)
    check_host(report, recipe, folders, container, offline=offline)
    if cluster := find_cluster(recipe.build.sccache):
        check_cluster(report, recipe, cluster)
    resources = measure()
    if container:
        with report.collecting():
            gpus = bool(driver.gpus) and recipe.machine == this_platform()[1]
            resources = check_engine(report, recipe, gpus=gpus).resources(resources)
    check_memory(report, recipe, resources)
    report.add(known_problems(recipe, container=container))
    check_tracing(report, recipe, driver)
    if recipe.pins and recipe.pins.not_pinned:
        evidence = f"{recipe.pins.record.name} does not pin {'; '.join(recipe.pins.not_pinned)}."
        report.advise("differs-from-record", evidence, "The wheel may differ; its new record will pin them.")
    return report


def examine_machine(report: Report, recipe: Recipe, container: bool) -> Survey | None:
    """Judge the toolchain of the host or of the image, and return what was seen, if it could be."""
    if any(problem.cause in _NO_MACHINE for problem in report.problems):
        return None
    machine = Machine()
    with report.collecting():
        machine = (
            open_container(find_engine(), toolchain_image(recipe).tag, recipe, None)
            if container
            else open_host(recipe)
        )
    if machine.image:
        made = machine.image_id()
        report.seen["image"] = (
            machine.image if made else "not made yet; `build` makes it, then checks its toolchain"
        )
        if not made:
            return None
    fix = "Name Python 3.6 or newer with --set python=PATH."
    try:
        provided = python_to_provide(recipe, machine)
        survey = provided.survey(recipe, machine) if provided else survey_toolchain(recipe, machine)
    except NotReady as error:
        report.problem(
            "python-does-not-run", str(error), f"{fix} If the message is the engine's, mend that first."
        )
        return None
    if provided and not provided.present:
        report.seen["conda-forge"] = f"the image has no {recipe.python}, so `build` fetches one"
    if not survey:
        return None
    if survey.python_error:
        report.problem("python-does-not-run", survey.python_error, fix)
    check_toolchain(report, recipe, survey)
    said = {problem.cause for problem in report.problems}  # The tools' names may have shown it already.
    seen = known_problems(recipe, versions_found(recipe, survey), container=container)
    report.add(problem for problem in seen if problem.cause not in said)
    if recipe.pins and not report.problems:
        check_pins(report, recipe.pins, resolve_toolchain(recipe, survey))
    return survey
