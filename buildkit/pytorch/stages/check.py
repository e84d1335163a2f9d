"""Stage `check`: clear what a killed run left, and turn a request into a job on a sound machine."""

from __future__ import annotations

from dataclasses import replace

from buildkit.doctor import examine_host, examine_machine
from buildkit.engine.job import Job, Request
from buildkit.errors import NotReady
from buildkit.host.driver import survey_driver, this_platform
from buildkit.host.machine import Machine
from buildkit.machine.cluster import find_cluster
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.host import open_host
from buildkit.machine.images import Images, clean_image, native_image, toolchain_image
from buildkit.pytorch.plan import LAUNCHERS, make_plan
from buildkit.recipe import Recipe
from buildkit.source.sources import Sources
from buildkit.source.tree import Tree
from buildkit.system.files import read_exactly, read_if_there, remove_partials, remove_tree, write_text
from buildkit.toolchain.native import COSTS, NativePrograms, with_native_programs
from buildkit.toolchain.pythons import python_to_provide
from buildkit.toolchain.resolve import Needs, Toolchain, resolve_toolchain
from buildkit.workdir.leftovers import stop_leftovers
from buildkit.workdir.units import compiled_units
from buildkit.workdir.workspace import IN_CONTAINER, Workspace


def check(recipe: Recipe, request: Request, workspace: Workspace, needs: Needs) -> Job:
    reporter = request.reporter

    def log(line: str) -> None:
        workspace.log(line)
        reporter.output(line)

    workspace.start_log("check")
    _clear_leftovers(workspace, request)
    driver = survey_driver()
    report = examine_host(recipe, workspace, request.container, needs, driver, offline=request.offline)
    images = None
    if request.container and not report.problems:
        images = Images(find_engine(), recipe, workspace, reporter, log, request.offline)
        image = open_container(images.engine, images.ensure(toolchain_image(recipe)), recipe, None)
        if python := python_to_provide(recipe, image):
            python.ensure(reporter, log, request.offline)
    survey = examine_machine(report, recipe, request.container, needs)
    for topic, text in report.seen.items():
        if topic != "GPU" or driver.gpus:
            reporter.note(f"    {topic}: {text}")
        workspace.log(f"{topic}: {text}")
    if report.problems or not survey:
        raise NotReady(report.summary(f"build {recipe.name}"), report.problems)
    for advice in report.advice:
        if advice.cause != "no-cuda-device":
            reporter.note(f"    note: {advice.evidence} {advice.fix}")
    toolchain = _keep_launcher(resolve_toolchain(recipe, survey, needs), workspace, request)
    machine, clean, native = _machines(recipe, toolchain, images, needs)
    plan = make_plan(recipe, toolchain, workspace, machine.path)
    for path, script in plan.launchers.items():
        write_text(path, script)
        path.chmod(0o755)
    return Job(
        recipe=recipe,
        request=request,
        workspace=workspace,
        sources=Sources(recipe, workspace, machine, reporter, log, request.offline, request.out),
        tree=Tree(workspace.root),
        machine=machine,
        clean_machine=clean,
        driver=driver,
        toolchain=toolchain,
        plan=plan,
        cluster=find_cluster(recipe.build.sccache),
        native=native,
        packages=machine.packages(),
        image_id=machine.image_id(),
        dockerfile=read_exactly(toolchain_image(recipe).dockerfile) if images else None,
        jobs=request.jobs,
    )


def _machines(
    recipe: Recipe, toolchain: Toolchain, images: Images | None, needs: Needs
) -> tuple[Machine, Machine, NativePrograms]:
    """Where to build, where to try the wheel, and which programs of an emulated container run natively."""
    if not images:
        host = open_host(recipe)
        return host, host, NativePrograms()
    own = open_container(images.engine, toolchain_image(recipe).tag, recipe, images.folders)
    own.network = "none" if images.offline and not recipe.build.sccache else own.network
    clean = replace(own, image=images.ensure(clean_image(recipe))) if recipe.wheel.portable else own
    spec = native_image(recipe)
    if not (spec and needs.nvcc and this_platform()[1] == spec.machine != recipe.machine):
        return own, clean, NativePrograms()
    gpu = recipe.cuda.architectures[0]
    machine, native = with_native_programs(own, images.ensure(spec), toolchain, recipe.machine, gpu)
    images.reporter.note(f"    native: {', '.join(native.used) or 'nothing'}")
    for name, why in native.emulated.items():
        images.reporter.note(
            f"    note: {name} stays emulated, because {why}. So {COSTS[name]} takes about ten times as long."
        )
    return machine, clean, native


def _keep_launcher(toolchain: Toolchain, workspace: Workspace, request: Request) -> Toolchain:
    """A ccache that has appeared would change every command, and so cost all of the compiled work."""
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
    remove_tree(workspace.temp)
    workspace.temp.mkdir()
    if request.container:
        (workspace.temp / IN_CONTAINER).touch()
