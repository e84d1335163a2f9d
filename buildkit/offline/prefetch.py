"""Filling the cache with all that a recipe's build would fetch, for a machine that has no network."""

from __future__ import annotations

import json
import re
import tempfile
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Callable, Iterable, Sequence

from filelock import FileLock
from packaging.requirements import Requirement
from packaging.version import Version

from buildkit.doctor.containers import check_engine
from buildkit.doctor.host import check_platform
from buildkit.doctor.report import Report
from buildkit.engine.environment import PIP
from buildkit.errors import BadInput, NotReady, SourceFailed
from buildkit.events import SILENT, Reporter
from buildkit.host.driver import this_platform
from buildkit.host.machine import Machine
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import Folders, open_cache
from buildkit.machine.images import Images, clean_image, native_image, toolchain_image
from buildkit.offline.toolwheel import save_tool
from buildkit.packaging.portable import TOOLS
from buildkit.recipe import Recipe
from buildkit.recipe.declared import follow
from buildkit.recipe.forms import TRUE
from buildkit.recipe.refusals import known_problems
from buildkit.source.dependencies import added_by, declared_by
from buildkit.source.sources import Sources
from buildkit.system import marks
from buildkit.system.pip import run_pip
from buildkit.system.redaction import hide
from buildkit.toolchain.pythons import python_to_provide
from buildkit.toolchain.survey import OTHER_PYTHONS
from buildkit.verify.smoke import MANYLINUX_PIP
from buildkit.wheel.wheelhouse import Destination, Wheelhouse, dependencies_of, spelt

#: By the release of Linux for Tegra.
JETSON_GLIBC = {"32": "2.27", "34": "2.31", "35": "2.31", "36": "2.35"}
#: For a machine of which nothing is known. Official PyTorch needs as much.
USUAL_GLIBC = "2.28"
#: The oldest Python that runs this tool, and the packaging tools.
TOOL_PYTHON = "3.8"
_ASK_IMAGE = """import ctypes.util, json, os, shutil, sys
python, glibc = "{}.{}.{}".format(*sys.version_info), os.confstr("CS_GNU_LIBC_VERSION").split()[1]
cudnn = (ctypes.util.find_library("cudnn") or "").rpartition(".")[2]
print(json.dumps([python, glibc, cudnn, [name for name in sys.argv[1:] if shutil.which(name)]]))"""


@dataclass(frozen=True)
class Order:
    """What the user says of the other machine."""

    container: bool = False
    python_version: str | None = None
    glibc: str | None = None
    #: The version of a Python there, for which this tool is saved too.
    tool: str | None = None
    reporter: Reporter = SILENT


@dataclass(frozen=True)
class Cargo:
    """What has to be carried: these `folders` of the cache. `pip` and `tool` are wheels in them."""

    cache: Path
    folders: tuple[str, ...]
    targets: tuple[Destination, ...]
    pip: Path | None = None
    tool: Path | None = None


@dataclass(frozen=True)
class _Place:
    """What is known of where the build will run."""

    target: Destination
    tools_python: str = TOOL_PYTHON
    cudnn_majors: Sequence[str] = ()
    machine: Machine = field(default_factory=Machine)


def prefetch(recipes: Sequence[Recipe], order: Order) -> Cargo:
    """Fetch all that these recipes need. What the cache holds is kept, so the same call continues."""
    for recipe in recipes:  # Bad input is refused before the first download.
        if problems := known_problems(recipe, container=order.container):
            raise BadInput(f"{recipe.name} is known not to build, so nothing was fetched.", problems)
        if not order.container:
            _assume(recipe, order)
    cache = open_cache()
    with FileLock(cache.root / "fetch.lock"):
        folders = Folders(marks.own(cache.fetching, fresh=True))
        folders.temp.mkdir()
        folders.logs = cache.root
        with (cache.root / "fetch.log").open("w", 1, "utf-8", "replace") as log:
            fetcher = _Fetcher(order, folders, log.write)
            targets = tuple(dict.fromkeys(map(fetcher.recipe, recipes)))
            pip, tool = fetcher.tool(targets[0], order.tool) if order.tool else (None, None)
        marks.remove(cache.fetching)
    wanted = [cache.downloads, cache.wheels, *([cache.pythons, cache.images] if order.container else [])]
    filled = [folder.name for folder in wanted if {path.name for path in folder.glob("[!.]*")} - {"pip"}]
    return Cargo(cache.root, tuple(filled), targets, pip, tool)


def _assume(recipe: Recipe, order: Order) -> _Place:
    """Describe the other machine from the recipe and the flags, where there is no image to ask."""
    named = re.fullmatch(r"python(3\.\d+)(\.exe)?", PureWindowsPath(recipe.python).name)
    given = order.python_version
    python = given if not named or f"{given}.".startswith(f"{named[1]}.") else named[1]
    if not python:
        raise BadInput(
            f"{recipe.name} names its Python as {recipe.python}, which may be any version on the other "
            "machine. Give that version, as in --python-version 3.10."
        )
    if given and python != given:
        raise BadInput(
            f"{recipe.name} is for {recipe.python}, not Python {given}. To change that, give both commands "
            f"--set python=python3.{Version(given).minor}."
        )
    glibc = order.glibc or JETSON_GLIBC.get(recipe.l4t, USUAL_GLIBC)
    # The machine's own cuDNN may be of any version that exists for its CUDA.
    majors = ("9",) if Version(recipe.cuda.version).major > 12 else ("8", "9")
    uses_cudnn = recipe.env.get("USE_CUDNN", "1").lower() in TRUE
    return _Place(
        Destination(recipe.os, recipe.machine, python, glibc), cudnn_majors=majors if uses_cudnn else ()
    )


class _Fetcher:
    def __init__(self, order: Order, folders: Folders, write: Callable[[str], object]) -> None:
        self.order, self.folders, self.reporter, self._write = order, folders, order.reporter, write
        self.house = Wheelhouse(folders.cache.wheels)
        self._asked: set[tuple[Destination, str]] = set()

    def log(self, line: str) -> None:
        self._write(f"{hide(line)}\n")
        self.reporter.output(hide(line))

    def recipe(self, recipe: Recipe) -> Destination:
        """Fetch one recipe's images, sources and packages. Returns the interpreter that they are for."""
        if recipe.with_version:
            sources = Sources(recipe, self.folders, Machine(), self.reporter, self.log)
            recipe = follow(recipe, sources.read(recipe.source, "version.txt"))
        place = self._save_images(recipe) if self.order.container else _assume(recipe, self.order)
        target, build = place.target, recipe.build
        self.reporter.stage("sources", recipe.name)
        sources = Sources(recipe, self.folders, place.machine, self.reporter, self.log)
        needed = []
        for source in (recipe.source, *(extra.source for extra in recipe.extras)):
            with sources.open(source) as pristine:
                needed += declared_by(pristine.folder)
        self.reporter.stage("packages", f"for {target}")
        for_extras = [line for extra in recipe.extras for line in extra.requirements or build.requirements]
        pip = PIP if build.to_install or recipe.extras else ()
        self.packages([*pip, *build.to_install], target, build.constraints)
        for major in place.cudnn_majors or [""]:
            self.packages([*needed, *added_by(recipe, major), *for_extras], target, build.constraints)
        if Version(target.python) < Version("3.10"):
            self.packages([MANYLINUX_PIP], target)
        if recipe.wheel.portable:
            old = Version(target.python) < Version(TOOL_PYTHON)
            self.packages(
                [*PIP, *TOOLS],
                replace(target, python=place.tools_python) if old else target,
                build.constraints,
            )
        return target

    def tool(self, target: Destination, python: str) -> tuple[Path | None, Path]:
        """Save this tool with its dependencies. Returns the wheels of pip and of the tool.

        It runs outside any container: on the recipe's machine type or, to emulate that, on x86-64.
        """
        self.reporter.stage("tool", f"torch-buildkit for Python {python}")
        wheel = save_tool(self.house.folder, self.folders.temp, self.log)
        outside = replace(target, python=python)
        if self.order.container:  # The host may be older than the image.
            outside = replace(outside, glibc=self.order.glibc or min(target.glibc, USUAL_GLIBC, key=Version))
        for machine in dict.fromkeys([target.machine, *(["x86_64"] if self.order.container else [])]):
            self.packages([*PIP, *dependencies_of(wheel)], replace(outside, machine=machine))
        return self.house.best(Requirement("pip"), outside), wheel

    def packages(
        self, requirements: Iterable[str], target: Destination, constraints: Iterable[str] = ()
    ) -> None:
        """Fetch the wheels of one environment, with their dependencies."""
        missing = self.house.complete(requirements, target, constraints, partial(self._download, target))
        if missing:
            raise self._no_wheel(f"  {', '.join(missing)}", target, Requirement(missing[0]).url)

    def _download(self, target: Destination, wanted: Sequence[Requirement]) -> None:
        new = [one for one in wanted if (target, spelt(one)) not in self._asked]
        self._asked.update((target, spelt(one)) for one in new)
        page = self.folders.temp / "wheels.html"
        for url in dict.fromkeys(one.url for one in new):
            names = [spelt(one) for one in new if one.url == url]
            self.reporter.note(hide(f"    {' '.join(names)}"))
            page.write_text(self.house.page(self.house.folder.as_uri()), "utf-8")
            with tempfile.TemporaryDirectory(dir=self.folders.temp) as folder:
                words = ["download", "--no-deps", "--dest", folder, "--find-links", page.as_uri()]
                result = run_pip([*words, *target.pip_options(), *names], self.folders.temp, self.log)
                for file in Path(folder).glob("*.whl"):
                    self.house.take(file, url)
            if result.code:
                raise self._no_wheel(result.tail(4), target, url)

    def _no_wheel(self, what: str, target: Destination, url: str | None) -> SourceFailed:
        return SourceFailed(
            f"pip cannot get a wheel for {target}:\n{hide(what)}\n"
            "Check the network, the requirement and --glibc. If the package has only source, build its "
            f"wheel on such a machine and put it in {self.house.place(url)}. The same command continues."
        )

    def _save_images(self, recipe: Recipe) -> _Place:
        """Make and save a recipe's images, and ask the toolchain's what it runs."""
        self.reporter.stage("images", recipe.name)
        report = Report()
        check_platform(report, recipe, True)
        with report.collecting():
            check_engine(report, recipe)
        if report.problems:
            raise NotReady(report.summary(f"make the images of {recipe.name}"), report.problems)
        images = Images(find_engine(), recipe, self.folders, self.reporter, self.log)
        images.save(toolchain_image(recipe))
        if recipe.wheel.portable:
            images.save(clean_image(recipe))
        native = native_image(recipe)
        if native and native.machine != recipe.machine:
            try:
                if this_platform()[1] != native.machine:
                    raise NotReady("Only x86-64 makes the native compilers' image.")
                images.save(native)
            except NotReady as error:  # They only save time.
                self.reporter.note(
                    f"    note: {error}\n    To build offline on x86-64 without that image, pass "
                    "--set container.native_compilers=false."
                )
        container = open_container(images.engine, toolchain_image(recipe).tag, recipe, self.folders)
        provided = python_to_provide(recipe, container)
        if provided:
            provided.ensure(self.reporter, self.log)
        asking = [provided.path if provided else recipe.python, "-c", _ASK_IMAGE, *OTHER_PYTHONS]
        env = {name: value for name, value in recipe.env.items() if name in ("PATH", "LD_LIBRARY_PATH")}
        answer = container.run(asking, env=env, capture_stdout=True)
        if answer.code:
            raise NotReady(
                f"{recipe.python} does not run in the image:\n{answer.tail()}\n"
                "Name another with --set python=NAME."
            )
        python, glibc, cudnn, others = json.loads(answer.stdout.splitlines()[-1])
        tools_python = others[0][len("python") :] if others else TOOL_PYTHON
        return _Place(Destination(recipe.os, recipe.machine, python, glibc), tools_python, [cudnn], container)
