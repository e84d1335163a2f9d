"""A shell, or one command, where a build's own commands run."""

from __future__ import annotations

import signal
from dataclasses import replace
from typing import NoReturn

from buildkit.engine.buildfolder import BuildFolder
from buildkit.engine.commands import Commands
from buildkit.engine.products import Products
from buildkit.engine.request import Request
from buildkit.errors import BadInput, Interrupted
from buildkit.machine.systems import system_for
from buildkit.pytorch.stages.check import check
from buildkit.pytorch.stages.fetch import source_date
from buildkit.recipe import Recipe
from buildkit.recipe.declared import follow
from buildkit.source.tree import Tree
from buildkit.system import process
from buildkit.system.files import digest, read_if_there
from buildkit.workdir.results import Origin
from buildkit.workdir.status import read_build
from buildkit.workdir.workspace import RUN, Workspace, is_work_folder


class _Visited(Workspace):
    """The logs are the last build's, and the disk may be full."""

    def start_log(self, stage: str) -> None:
        pass

    def log(self, line: str) -> None:
        pass


def open_shell(recipe: Recipe, request: Request, command: str | None) -> int:
    """Run the shell, and return its exit code. No build can start in the work folder meanwhile."""
    assert request.workdir
    workspace = _Visited(request.workdir)
    if not (is_work_folder(workspace.root) and workspace.source.is_dir()):
        raise BadInput(
            f"There is no source in {workspace.root} yet. Run `build` with these flags and --until patch."
        )
    last = read_build(workspace.root).run
    with workspace.open(), process.marking(workspace.id):
        # Or the lock would make a killed build, or one of the first release, look like a running one.
        if workspace.run.state == "running" or not (workspace.root / RUN).exists():
            workspace.keep(replace(last, state="stopped") if last.state == "running" else last)
        request = replace(request, container=request.container or last.container)
        recipe = follow(recipe, read_if_there(workspace.source / "version.txt"))
        roomy = replace(recipe, build=replace(recipe.build, disk_gb=0))
        site = check(roomy, request, workspace)
        commands = site.commands(recipe, workspace, request).with_secrets(site.secrets)
        date = source_date(recipe, workspace.result("fetch", Origin))
        products = Products(BuildFolder(Tree(workspace.root), commands))
        products.recover()
        products.folder.tree.hand_over()
        _compare_with_last_build(commands)
        return _attach(recipe, commands.with_env(SOURCE_DATE_EPOCH=str(date)), command)


def _compare_with_last_build(commands: Commands) -> None:
    stamp = commands.workspace.stamps.get("configure")
    now = {name: digest(value) for name, value in commands.settings.items()}
    then = (
        {
            name: value
            for name, value in stamp.inputs.items()
            if name in now or (name.isupper() and name.isidentifier())
        }
        if stamp
        else {}
    )
    for name in ("CUPTI", "SOURCE_DATE_EPOCH", *commands.machine.steering()):
        then.pop(name, None)
        now.pop(name, None)
    changed = [name for name in {**then, **now} if then and then.get(name) != now.get(name)]
    if changed:
        commands.note(
            f"warning: the last build had another {', '.join(changed)}. Give `shell` the same flags."
        )


def _attach(recipe: Recipe, commands: Commands, command: str | None) -> int:
    argv, variables = system_for(recipe.os).shell(command)
    env = {**commands.environment(), **variables}
    if command is None:
        env["PS1"] = r"(build) \w\$ "
        commands.note("the next build moves files that you change here to set-aside; `exit` leaves")

    def end(*_: object) -> NoReturn:
        raise Interrupted("The shell was ended from outside.")

    # Ctrl-C is the shell's own affair, but these are meant for the tool.
    numbers = {signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)}
    before = {one: signal.signal(one, end) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    try:
        return commands.machine.attach(argv, cwd=commands.workspace.source, env=env)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
