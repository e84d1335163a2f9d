"""From a build record to a recipe that makes the same wheel again."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Sequence

from buildkit.diagnosis import finding
from buildkit.errors import BadInput, Finding, NotReady, SourceFailed
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import open_cache
from buildkit.machine.images import toolchain_image
from buildkit.recipe import Cell, Recipe, load_cells, recipe_from_data
from buildkit.recipe.model import LocalSource, Pin, Pins
from buildkit.record.record import Record, damaged, read_record
from buildkit.record.record import is_record as is_record
from buildkit.source.sources import Sources
from buildkit.system import marks
from buildkit.system.files import DATA, replacing, sha256
from buildkit.system.redaction import HIDDEN
from buildkit.toolchain.survey import compiler_names
from buildkit.workdir.results import AppliedPatch, Packaged

#: The new wheel, in the extras' environment; and what the venv of Ubuntu 20.04 and older brings.
_ON_NO_INDEX = ("torch==", "pkg-resources==")
_SYSTEM = ("container.base", "container.debian_suite")
_TOOLKIT = ("cuda.home", "cuda.version", *_SYSTEM)
#: What a record pins besides its recipe, and the keys with which `--set` asks for another.
LIFTED_BY = {
    "C": ("toolchain.cc", "env.CC", "cmake.CMAKE_C_COMPILER", *_SYSTEM),
    "C++": ("toolchain.cxx", "env.CXX", "cmake.CMAKE_CXX_COMPILER", *_SYSTEM),
    "CUDA host": ("toolchain.cxx", "env.CUDAHOSTCXX", "cmake.CMAKE_CUDA_HOST_COMPILER", *_SYSTEM),
    "CUDA": ("env.CUDACXX", "cmake.CMAKE_CUDA_COMPILER", *_TOOLKIT),
    "CUPTI": ("cupti.library", "cupti.include", *_TOOLKIT),
    "Python": ("python", *_SYSTEM),
    "image": ("container.packages", "container.packages+", "container.dockerfile", *_SYSTEM),
}


#: Keys that only say where something is. With these, a build still repeats its record.
_PLACES = ("debian_mirror", "sccache")


def load_named(name: str, settings: Sequence[str] = (), source: Path | None = None) -> list[Cell]:
    """Return the builds that the user has named: a recipe's cells, or the one build of a record."""
    if is_record(name):
        return [Cell("", (), load_record(name, settings, source=source))]
    return load_cells(name, settings, source=source)


def load_record(name: str | Path, settings: Iterable[str] = (), *, source: Path | None = None) -> Recipe:
    """Return the recipe that repeats a record. What a recipe cannot say is in its `pins`."""
    path, settings = Path(os.path.expanduser(name)).absolute(), list(settings)
    record, given = read_record(path), {setting.partition("=")[0].strip() for setting in settings}
    if record.retrofit:
        raise BadInput(
            f"{path} is the record of a companion. Make that again with `torch-buildkit retrofit`."
        )
    try:
        data = _pinned_recipe(record, path, given)
    except (KeyError, TypeError, AttributeError) as error:
        raise damaged(path, f"its recipe does not fit its other keys ({error})") from None
    plain = Path(record.recipe_name).name.strip(".") or "record"
    recipe = recipe_from_data(plain, data, path.parent, settings, source=source)
    pins = _pins(record, recipe, path, given | ({"source.path"} if source else set()))
    if pins.packages and _has_recorded_image(recipe, record):
        pins = replace(pins, packages=())
    return replace(recipe, pins=pins)


def check_checkouts(recipe: Recipe, sources: Sources) -> None:
    """Refuse a checkout that differs from the record. Unlike a commit or an archive, it cannot be pinned."""
    pins = recipe.pins
    for name, source in [("torch", recipe.source), *((one.name, one.source) for one in recipe.extras)]:
        if not (pins and name in pins.checkouts and isinstance(source, LocalSource)):
            continue
        if sources.identify(source).files != pins.checkouts[name]:
            raise SourceFailed(
                f"The checkout {source.path} does not hold the files that {pins.record.name} was built from. "
                f"Put them back. {pins.next_step}"
            )


def compare_wheels(pins: Pins, wheels: Iterable[Packaged]) -> tuple[Finding, ...]:
    """Return a finding for each wheel whose SHA-256 is not the recorded one."""
    return tuple(
        finding("wheel-differs", f"{one.wheel} has the SHA-256 {one.sha256}, and the record says {recorded}.")
        for one in wheels
        if (recorded := pins.wheels.get(one.wheel.partition("-")[0], one.sha256)) != one.sha256
    )


def _pinned_recipe(record: Record, path: Path, given: set[str]) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(json.dumps(record.recipe))
    requirements = data["build"].get("requirements", [])
    for project in (record, *record.extras):
        section = data if project is record else data["projects"][project.name]
        if project.source.id.startswith("commit:"):
            section["source"]["commit"] = project.source.id.partition(":")[2]
        if project.key("patches") not in given:
            names = section.get("patches", [])
            section["patches"] = [str(_patch(patch, names, path)) for patch in project.patches]
        # Extras share one environment. f2a7c34 could record it as it was at two times.
        installed = (record if project is record else record.extras[-1]).requirements
        frozen = [pin for pin in installed if not pin.startswith(_ON_NO_INDEX)]
        section = data["build"] if project is record else section
        _add(section, "requirements", [*(section.get("requirements") or requirements), *frozen])
    tools = [pin for pin in record.packaging_tools if pin.startswith(("auditwheel==", "patchelf=="))]
    _add(data["build"], "constraints", tools)
    data["cuda"].update(
        {name: pins for name, pins in (("cudnn", record.cudnn), ("nccl", record.nccl)) if pins}
    )
    if record.source_date_epoch:
        data.setdefault("env", {})["SOURCE_DATE_EPOCH"] = record.source_date_epoch
    if record.dockerfile and "container.dockerfile" not in given:
        if HIDDEN in record.dockerfile:
            raise BadInput(
                f"A secret is hidden in the Dockerfile of {path}. Name the file with "
                "--set container.dockerfile=FILE."
            )
        data["container"]["dockerfile"] = str(_keep("Dockerfile", record.dockerfile))
    elif not record.image:  # It was not used, and may name a file that is no longer there.
        data.pop("container", None)
    return data


def _add(section: dict[str, Any], key: str, items: Sequence[str]) -> None:
    section[key] = list(dict.fromkeys([*section.get(key, []), *items]))


def _patch(patch: AppliedPatch, names: Sequence[str], record: Path) -> Path:
    """Find a patch by its hash. An old record lacks its text, and a hidden secret changes that."""
    for path in _places(patch, names, record):
        if os.path.isfile(path) and sha256(path) == patch.sha256:
            return path
    raise BadInput(
        f"{record.name} does not hold the whole patch {patch.name}, and no file of that name has its "
        f"SHA-256, {patch.sha256}. Put that file in {record.parent}, or name other patches with "
        "--set 'patches=[...]'."
    )


def _places(patch: AppliedPatch, names: Sequence[str], record: Path) -> Iterator[Path]:
    name = Path(patch.name).name
    if patch.text:
        yield _keep(name, patch.text)
    for written in [name, *(written for written in names if Path(written).name == name)]:
        for folder in (record.parent, record.parent.parent, Path.cwd(), DATA / "patches"):
            yield folder / os.path.expanduser(written)


def _keep(name: str, text: str) -> Path:
    content = text.encode(errors="surrogateescape")
    path = marks.own(open_cache().downloads / f"recorded-{hashlib.sha256(content).hexdigest()[:16]}") / name
    if not path.is_file() or path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)
    return path


def _pins(record: Record, recipe: Recipe, path: Path, given: set[str]) -> Pins:
    names = compiler_names(recipe)
    programs = {"C": names.cc, "C++": names.cxx, "CUDA host": names.cuda_host, "CUDA": "nvcc"}
    versions = {name: tool.get("version", "") for name, tool in record.toolchain.items()}
    tools = {
        **{role: Pin(versions.get(name, "")) for role, name in programs.items() if not record.compilers},
        **{role: Pin(found.version, found.sha256) for role, found in record.compilers.items()},
        "CUPTI": Pin(str(record.cupti.get("api", "")), str(record.cupti.get("sha256", ""))),
        "Python": Pin(versions.get("python", "").rpartition(".")[0]),
    }
    lifted = [name for name, keys in LIFTED_BY.items() if given.intersection(keys)]
    wheels = {project.name: project.wheel.sha256 for project in (record, *record.extras)}
    packages = record.image_packages.items() if "image" not in lifted else ()
    gaps = [f"the {extra.name} that it never built" for extra in recipe.extras if extra.name not in wheels]
    if not record.compilers:
        gaps += ["the content of the compilers and of CUPTI", "the exact build requirements", "the date"]
        gaps += ["the image's packages"] if record.image else []
        gaps += ["the checkout's files"] if record.source.files else []
    return Pins(
        record=path,
        container=bool(record.image),
        wheels=wheels,
        tools={role: pin for role, pin in tools.items() if role not in lifted and pin.version},
        packages=tuple(f"{name}={version}" for name, version in packages),
        checkouts={
            project.name: project.source.files
            for project in (record, *record.extras)
            if project.source.files and record.compilers and project.key("source.path") not in given
        },
        not_pinned=tuple(gaps),
        repeats=bool(record.compilers) and not any(_asks_for_more(key, record, recipe) for key in given),
    )


def _asks_for_more(key: str, record: Record, recipe: Recipe) -> bool:
    """Say whether a `--set` asks for another wheel. It may only name a place, or put back a hidden value."""
    names = key.rstrip("+").split(".")
    before: Any = record.recipe
    now: Any = recipe.resolved
    for name in names:
        before, now = (part.get(name) if isinstance(part, Mapping) else None for part in (before, now))
    lifts = key.endswith("source.path") or any(key in keys for keys in LIFTED_BY.values())
    return lifts or (before != now and HIDDEN not in str(before) and names[-1] not in _PLACES)


def _has_recorded_image(recipe: Recipe, record: Record) -> bool:
    """Say whether the image that the recipe names by itself is the one that the record describes."""
    with suppress(NotReady):  # `check` says what is wrong with the engine.
        image = open_container(find_engine(), toolchain_image(recipe).tag, recipe, None)
        found = image.image_id()
        return bool(found) and (found == record.image_id or image.packages() == record.image_packages)
    return False
