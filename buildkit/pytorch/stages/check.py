"""Stage `check`: clear what a killed run left, and find a sound machine to build on."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Mapping

from buildkit.doctor import examine_host, examine_machine
from buildkit.engine.commands import Commands
from buildkit.engine.request import Request
from buildkit.errors import NotReady
from buildkit.host.driver import Driver, survey_driver, this_platform
from buildkit.host.machine import Machine
from buildkit.machine.cluster import Cluster, find_cluster
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.host import open_host
from buildkit.machine.images import Images, ImageSpec, clean_image, native_image, toolchain_image
from buildkit.pytorch.plan import LAUNCHERS, Plan, make_plan
from buildkit.recipe import Recipe
from buildkit.source.listing import Hashes
from buildkit.system import marks
from buildkit.system.files import read_exactly, read_if_there, remove_partials, write_text
from buildkit.system.redaction import declared, hide
from buildkit.toolchain.native import COSTS, NativePrograms, with_native_programs
from buildkit.toolchain.pythons import python_to_provide
from buildkit.toolchain.resolve import Toolchain, resolve_toolchain
from buildkit.workdir.leftovers import stop_leftovers
from buildkit.workdir.results import UsedImage
from buildkit.workdir.units import compiled_units
from buildkit.workdir.workspace import IN_CONTAINER, Workspace


@dataclass(frozen=True)
class Site:
    """Where a build happens, and what is there."""

    machine: Machine
    #: Where the wheel is tried: for a portable one from a container, an image with no toolchain.
    clean_machine: Machine
    driver: Driver
    toolchain: Toolchain
    plan: Plan
    cluster: Cluster | None
    native: NativePrograms
    image: UsedImage
    #: The values of the recipe's `secrets`.
    secrets: Mapping[str, str] = field(repr=False)

    def commands(self, recipe: Recipe, workspace: Workspace, request: Request) -> Commands:
        """Return the way to run commands here, with the plan's environment."""

        def job_count() -> int:
            remote = self.cluster.cores if self.cluster else 0
            return request.jobs or self.machine.resources().jobs(recipe.build.memory_per_job_gb) + remote

        return Commands(
            workspace,
            self.machine,
            request.reporter,
            env={**self.plan.env, **request.network.env},
            python=self.plan.python,
            settings=self.plan.settings,
            hashes=Hashes(workspace.root / "hashes.json"),
            out=request.out,
            job_count=job_count,
        )


def check(recipe: Recipe, request: Request, workspace: Workspace) -> Site:
    reporter = request.reporter

    def log(line: str) -> None:
        workspace.log(hide(line))
        reporter.output(hide(line))

    secrets = declared(recipe.secrets)
    workspace.start_log("check")
    _clear_leftovers(workspace, request)
    driver = survey_driver()
    report = examine_host(recipe, workspace, request.container, driver=driver, offline=request.offline)
    images = None
    if request.container and not report.problems:
        images = Images(find_engine(), recipe, workspace, reporter, log, request.network)
        image = open_container(
            images.engine, _ensure(images, toolchain_image(recipe), workspace), recipe, None
        )
        if python := python_to_provide(recipe, image):
            python.ensure(reporter, log, request.network)
    survey = examine_machine(report, recipe, request.container)
    for topic, text in report.seen.items():
        if topic != "GPU" or driver.gpus:
            reporter.note(f"    {topic}: {text}")
        workspace.log(hide(f"{topic}: {text}"))
    if report.problems or not survey:
        raise NotReady(report.summary(f"build {recipe.name}"), report.problems)
    for advice in report.advice:
        if advice.cause != "no-cuda-device":
            reporter.note(f"    note: {advice.evidence} {advice.fix}")
    toolchain = _keep_launcher(resolve_toolchain(recipe, survey), workspace, request)
    machine, clean, native = _machines(recipe, toolchain, images, workspace)
    plan = make_plan(recipe, toolchain, workspace, machine.path)
    for path, script in plan.launchers.items():
        marks.own(path.parent)
        write_text(path, script)
        path.chmod(0o755)
    used = UsedImage()
    if images:
        dockerfile = read_exactly(toolchain_image(recipe).dockerfile)
        used = UsedImage(machine.image, machine.image_id(), machine.packages(), dockerfile)
    return Site(
        machine, clean, driver, toolchain, plan, find_cluster(recipe.build.sccache), native, used, secrets
    )


def _ensure(images: Images, spec: ImageSpec, workspace: Workspace) -> str:
    """Return an image's tag. If it has to be made, count the time that this takes."""
    if not images.engine.image_id(spec.tag):
        started = time.monotonic()
        images.ensure(spec)
        workspace.image_seconds += time.monotonic() - started
        workspace.save()
    return spec.tag


def _machines(
    recipe: Recipe, toolchain: Toolchain, images: Images | None, workspace: Workspace
) -> tuple[Machine, Machine, NativePrograms]:
    """Return where to build, where to try the wheel, and which programs run natively under emulation."""
    if not images:
        host = open_host(recipe)
        return host, host, NativePrograms()
    own = open_container(images.engine, toolchain_image(recipe).tag, recipe, images.folders)
    own.network = own.network if images.network.reachable or recipe.build.sccache else "none"
    clean = (
        replace(own, image=_ensure(images, clean_image(recipe), workspace)) if recipe.wheel.portable else own
    )
    spec = native_image(recipe)
    if not (spec and this_platform()[1] == spec.machine != recipe.machine):
        return own, clean, NativePrograms()
    gpu = recipe.cuda.architectures[0]
    try:
        machine, native = with_native_programs(
            own, _ensure(images, spec, workspace), toolchain, recipe.machine, gpu
        )
    except NotReady as error:  # They only save time.
        images.reporter.note(f"    warning: all compilers stay emulated, and ten times slower. {error}")
        return own, clean, NativePrograms()
    images.reporter.note(f"    native: {', '.join(native.used) or 'nothing'}")
    for name, why in native.emulated.items():
        images.reporter.note(
            f"    note: {name} stays emulated, because {why}. So {COSTS[name]} takes about ten times as long."
        )
    return machine, clean, native


def _keep_launcher(toolchain: Toolchain, workspace: Workspace, request: Request) -> Toolchain:
    """Leave out a ccache that has appeared since the compile began. It would change every command."""
    cache = read_if_there(workspace.build / "CMakeCache.txt")
    if request.fresh or "ccache" not in toolchain.programs or not cache or LAUNCHERS[0] in cache:
        return toolchain
    if not compiled_units(workspace.build):
        return toolchain
    request.reporter.note("    note: this folder was compiled without ccache, and stays so until --fresh.")
    return replace(
        toolchain, programs={name: one for name, one in toolchain.programs.items() if name != "ccache"}
    )


def _clear_leftovers(workspace: Workspace, request: Request) -> None:
    if left := stop_leftovers(workspace):
        request.reporter.note(f"    stopped {left} processes or containers of an earlier run")
    remove_partials(request.out)
    marks.own(workspace.temp, fresh=True)
    if request.container:
        (workspace.temp / IN_CONTAINER).touch()
