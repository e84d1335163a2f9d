"""Builds PyTorch and its extras: which stages there are, and what each hands to the later ones."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Iterator, Sequence

from buildkit.engine.buildfolder import BuildFolder
from buildkit.engine.clock import bring_back_future_dates
from buildkit.engine.commands import Commands
from buildkit.engine.environment import Installer
from buildkit.engine.products import Products
from buildkit.engine.request import Request
from buildkit.engine.runner import Runner, running
from buildkit.errors import BadInput, BuildFailed, BuildkitError, Interrupted, NotReady
from buildkit.host.jetson import find_jetson
from buildkit.machine.folders import default_workdir
from buildkit.offline.advice import naming_fetch
from buildkit.packaging.delivery import Delivery, check_out
from buildkit.packaging.portable import Packer
from buildkit.pytorch.outcome import Outcome
from buildkit.pytorch.recording import RecordMaker
from buildkit.pytorch.source_limits import as_declared, check_source
from buildkit.pytorch.stages.check import Site, check
from buildkit.pytorch.stages.compile import Compile, Compiler
from buildkit.pytorch.stages.configure import Configure, toolchain_content
from buildkit.pytorch.stages.extra import BuildExtra
from buildkit.pytorch.stages.fetch import Fetch, given_date, source_date
from buildkit.pytorch.stages.package import PackageTorch
from buildkit.pytorch.stages.patch import ApplyPatches
from buildkit.pytorch.stages.verify import TryWheels
from buildkit.recipe import Recipe
from buildkit.recipe.model import LocalSource
from buildkit.record.record import Record, write_record
from buildkit.record.replay import check_checkouts, compare_wheels
from buildkit.record.report import render_report
from buildkit.source.local import check_checkout
from buildkit.source.packages import open_packages
from buildkit.source.patches import read_patches
from buildkit.source.sources import Sources
from buildkit.source.tree import SourceRewritten, Tree
from buildkit.system import marks, process
from buildkit.system.files import user_path, write_text
from buildkit.system.jsondata import to_data
from buildkit.verify.root import command_on_board
from buildkit.workdir.results import Packaged
from buildkit.workdir.units import compiled_units
from buildkit.workdir.workspace import Workspace

__all__ = ["Outcome", "build", "stage_names"]

#: Where a build from a record puts its wheels, if the output folder is the record's own.
AGAIN = "again"


def stage_names(recipe: Recipe) -> list[str]:
    extras = [extra.name for extra in recipe.extras]
    return ["check", "fetch", "patch", "configure", "compile", "package", *extras, "verify"]


def build(recipe: Recipe, request: Request, cell: str = "") -> Outcome:
    """Take a recipe to a verified wheel, or as far as the stage `request.until`."""
    workspace = Workspace(request.workdir or default_workdir(recipe.name))
    request = _checked(recipe, request, workspace)
    facts = {"recipe": recipe.name, "cell": cell, "container": request.container}
    published = running(workspace, request.reporter, **facts)
    with workspace.open(), process.marking(workspace.id), published as runner:
        request = replace(request, reporter=runner.reporter)
        request.reporter.stage("check", f"{recipe.name} in {workspace.root}")
        with naming_fetch(recipe, request):
            recipe = as_declared(recipe, request, workspace)
            site = check(recipe, request, workspace)
            with _reported(recipe, workspace):
                outcome = _run_until(recipe, request, site, runner)
        failed = outcome.differences or (outcome.verification and outcome.verification.verdict == "broken")
        workspace.publish(state="failed" if failed else "done" if outcome.verification else "stopped")
        return outcome


def _run_until(recipe: Recipe, request: Request, site: Site, runner: Runner) -> Outcome:
    """Run the stages up to the one that was asked for.

    setup.py may write over files of the source. If that happens outside the compile, the stages run once more
    from the source as it came: what is written the same way twice is the build's own doing.
    """
    seen: set[str] = set()
    while True:
        try:
            return next(one for one in _stages(recipe, request, site, runner) if one.reached == request.until)
        except SourceRewritten as error:
            if runner.workspace.run.stage == "compile" or seen.issuperset(error.names):
                raise
            seen.update(error.names)
            request = replace(request, fresh=False)


def _stages(recipe: Recipe, request: Request, site: Site, runner: Runner) -> Iterator[Outcome]:
    """Run the stages one at a time, and yield the outcome so far after each."""
    workspace, toolchain, image = runner.workspace, site.toolchain, site.image
    outcome = Outcome(workspace.root, "check", report=workspace.report, python=recipe.python)
    commands, tree = site.commands(recipe, workspace, request), Tree(workspace.root)
    sources = Sources(
        recipe, workspace, site.machine, runner.reporter, commands.log, request.network, request.out
    )
    check_checkouts(recipe, sources)
    if bring_back_future_dates(workspace.root):
        commands.note("the clock has stepped back; files from the future were given today's date")
    products = Products(BuildFolder(tree, commands))
    products.recover()
    products.folder.undo_foreign_changes()
    if request.fresh:
        with products.folder.changing():
            _discard_compiled_work(commands)
    yield outcome

    packages = open_packages(request.network, recipe, workspace, site.machine, toolchain.python.version)
    installer = Installer(commands, recipe, toolchain.python, packages)
    fetched = runner.run(Fetch(recipe, sources, tree, installer, toolchain.tools_python))
    yield replace(outcome, reached="fetch")

    date = source_date(recipe, fetched)
    installer = replace(installer, commands=commands.with_env(SOURCE_DATE_EPOCH=str(date)))
    commands = installer.commands.with_secrets(site.secrets)  # Only the recipe's own commands get these.
    compiler = Compiler(commands, recipe.build, site.cluster, request.jobs)
    patched = runner.run(ApplyPatches(recipe, sources, products.folder, commands))
    check_source(recipe, toolchain, tree.folder, request.container)
    yield replace(outcome, reached="patch")

    runner.run(Configure(recipe, toolchain, image, site.plan.handover, products, commands))
    yield replace(outcome, reached="configure")

    compiled = runner.run(Compile(products, compiler, image.id, site.native.used))
    yield replace(outcome, reached="compile")

    delivery = Delivery(request.out, commands, list(recipe.pins.wheels.values()) if recipe.pins else ())
    packer = Packer(recipe, installer, toolchain.tools_python, image.packages, delivery, date)
    maker = RecordMaker(recipe, site, delivery)
    wheels = [runner.run(PackageTorch(recipe, toolchain.cupti, products, compiler, packer))]
    record = maker.torch(fetched, patched, compiled, wheels[0])
    yield _deliver(replace(outcome, reached="package"), record, wheels, maker)

    content = toolchain_content(toolchain, image.packages)
    for extra in recipe.extras:
        stage = BuildExtra(
            extra, recipe, wheels[0], sources, content, site.plan.launchers, image.id, compiler, packer
        )
        built = runner.run(stage)
        wheels.append(built.package)
        project = maker.project(
            extra.name, built.package, extra.source, built.source, built.patches, built.requirements
        )
        record = replace(record, extras=(*record.extras, project))
        yield _deliver(replace(outcome, reached=extra.name), record, wheels, maker)

    result = runner.run(
        TryWheels(wheels, request.out, site.clean_machine, site.driver, installer, request.require_gpu)
    )
    if recipe.l4t and not find_jetson() and result.verdict == "unproven":
        python = f"python{toolchain.python.version.rpartition('.')[0]}"
        outcome = replace(outcome, proof=command_on_board([wheel.wheel for wheel in wheels], python))
    outcome = replace(outcome, reached="verify", verification=result)
    yield _deliver(outcome, record.verified(to_data(result)), wheels, maker)


def _deliver(outcome: Outcome, record: Record, wheels: Sequence[Packaged], maker: RecordMaker) -> Outcome:
    """Write the record of the wheels so far, and return the outcome with them."""
    delivery, commands = maker.delivery, maker.delivery.commands
    for wheel in filter(delivery.changed, wheels):
        raise BuildFailed(
            f"{delivery.folder / wheel.wheel} was removed or replaced during this run, perhaps by another "
            "build. Give each build its own --out or `local_version`; the same command packages it again."
        )
    stamps = commands.workspace.stamps.items()
    times = {name: {"seconds": round(stamp.seconds, 1), "runs": stamp.runs} for name, stamp in stamps}
    torch, *extras = (delivery.folder / wheel.wheel for wheel in wheels)
    path = write_record(replace(record, stages=times), delivery)
    outcome = replace(outcome, wheel=torch, extras=tuple(extras), record=path)
    if not (pins := maker.recipe.pins):
        return outcome
    differences = compare_wheels(pins, wheels)
    if not outcome.verification and wheels[-1].wheel.partition("-")[0] in pins.wheels:
        verb = "differs from" if compare_wheels(pins, wheels[-1:]) else "has the SHA-256 of"
        commands.note(f"{wheels[-1].wheel} {verb} the recorded wheel")
    return replace(outcome, same_as_record=not differences, differences=differences if pins.repeats else ())


def _checked(recipe: Recipe, request: Request, workspace: Workspace) -> Request:
    """Complete the request, and refuse now what would otherwise fail hours later."""
    names, out = stage_names(recipe), user_path(request.out).resolve()
    if request.until and request.until not in names:
        raise BadInput(f"There is no stage '{request.until}'. Give --until one of: {', '.join(names)}.")
    if recipe.pins and recipe.pins.record.parent.resolve() == out:
        out /= AGAIN
    check_out(out, workspace.root)
    for source in (recipe.source, *(extra.source for extra in recipe.extras)):
        if isinstance(source, LocalSource):
            check_checkout(source.path, workspace, pytorch=source is recipe.source)
    read_patches([*recipe.patches, *(path for one in recipe.extras for path in one.patches)], recipe)
    given_date(recipe)
    container = recipe.in_container(request.container)
    return replace(request, out=out, container=container, until=request.until or names[-1])


@contextmanager
def _reported(recipe: Recipe, workspace: Workspace) -> Iterator[None]:
    """Leave a report, however the block ends."""
    error: BuildkitError | None = None
    try:
        yield
    except BaseException as raised:
        stopped = (
            Interrupted("Interrupted.") if isinstance(raised, KeyboardInterrupt) else NotReady(str(raised))
        )
        error = raised if isinstance(raised, BuildkitError) else stopped
        raise
    finally:
        with suppress(*([OSError] if error else [])):  # The error itself matters more.
            write_text(workspace.report, render_report(recipe, workspace, error))


def _discard_compiled_work(commands: Commands) -> None:
    workspace = commands.workspace
    commands.note(f"discarding {len(compiled_units(workspace.build))} compiled units, because of --fresh")
    for name, stamp in workspace.stamps.items():
        stamp.unfinished = stamp.unfinished or (None if name == "fetch" else "--fresh")
    workspace.save()
    for folder in (workspace.build, *workspace.root.glob("extras/*/src/build")):
        marks.remove(folder)
