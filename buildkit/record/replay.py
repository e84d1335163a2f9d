"""From a build record to a recipe that makes the same wheel again."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Sequence

from buildkit.engine.job import Job
from buildkit.errors import BadInput, NotReady, SourceFailed
from buildkit.machine.container import open_container
from buildkit.machine.engine import find_engine
from buildkit.machine.folders import Cache
from buildkit.machine.images import toolchain_image
from buildkit.recipe import Recipe, recipe_from_data
from buildkit.recipe.model import LocalSource, Pin, Pins
from buildkit.record.record import FORMAT, SUFFIX
from buildkit.system.files import DATA, read_if_there, replacing, sha256
from buildkit.system.jsondata import from_data
from buildkit.system.redaction import HIDDEN
from buildkit.toolchain.survey import compiler_names
from buildkit.workdir.results import AppliedPatch, Origin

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


@dataclass(frozen=True)
class Recorded:
    """A file, a compiler or CUPTI."""

    sha256: str = ""
    version: str = ""
    api: int = 0


@dataclass(frozen=True)
class Project:
    """What a record says of PyTorch, and likewise of each extra."""

    wheel: Recorded
    source: Origin
    patches: tuple[AppliedPatch, ...] = ()
    requirements: tuple[str, ...] = ()
    name: str = "torch"

    def key(self, name: str) -> str:
        """As `--set` spells it."""
        return name if self.name == "torch" else f"projects.{self.name}.{name}"


@dataclass(frozen=True)
class Record(Project):
    """The first release's records end at `image`."""

    recipe_name: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    toolchain: Mapping[str, Recorded] = field(default_factory=dict)
    cupti: Recorded = Recorded()
    retrofit: object = None
    image: str | None = None
    image_id: str | None = None
    image_packages: Mapping[str, str] = field(default_factory=dict)
    dockerfile: str | None = None
    compilers: Mapping[str, Recorded] = field(default_factory=dict)
    source_date_epoch: int | None = None
    cudnn: tuple[str, ...] = ()
    nccl: tuple[str, ...] = ()
    packaging_tools: tuple[str, ...] = ()
    extras: tuple[Project, ...] = ()


def is_record(name: str) -> bool:
    """By its content too, as a record may have been renamed. A recipe may be JSON as well."""
    path = os.path.expanduser(name)
    if not (name.lower().endswith(".json") and os.path.isfile(path)):
        return False
    return name.endswith(SUFFIX) or '"recipe_name"' in read_if_there(Path(path)).replace("\0", "")


def load_record(name: str | Path, settings: Iterable[str] = (), *, source: Path | None = None) -> Recipe:
    """Like `load_recipe`. What a recipe cannot say is in `pins`."""
    path, settings = Path(os.path.expanduser(name)).absolute(), list(settings)
    record, given = _read(path), {setting.partition("=")[0].strip() for setting in settings}
    try:
        data = _pinned_recipe(record, path, given)
    except (KeyError, TypeError, AttributeError) as error:
        raise _damaged(path, f"its recipe does not fit its other keys ({error})") from None
    plain = Path(record.recipe_name).name.strip(".") or "record"
    recipe = recipe_from_data(plain, data, path.parent, settings, source=source)
    pins = _pins(record, recipe, path, given | ({"source.path"} if source else set()))
    if pins.packages and _has_recorded_image(recipe, record):
        pins = replace(pins, packages=())
    return replace(recipe, pins=pins)


def check_checkouts(job: Job) -> None:
    """A commit or an archive is pinned by the recipe. A checkout can only be compared."""
    recipe, pins = job.recipe, job.recipe.pins
    for name, source in [("torch", recipe.source), *((one.name, one.source) for one in recipe.extras)]:
        if not (pins and name in pins.checkouts and isinstance(source, LocalSource)):
            continue
        if job.sources.identify(source).files != pins.checkouts[name]:
            raise SourceFailed(
                f"The checkout {source.path} does not hold the files that {pins.record.name} was built from. "
                f"Put them back. {pins.next_step}"
            )


def _read(path: Path) -> Record:
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise BadInput(f"A newer torch-buildkit wrote {path}. Upgrade this one.")
        record = from_data(Record, data)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error)) from None
    if record.retrofit:
        raise BadInput(
            f"{path} is the record of a companion. Make that again with `torch-buildkit retrofit`."
        )
    return record


def _damaged(path: Path, why: str) -> BadInput:
    return BadInput(f"{path} is no whole build record: {why}. Copy it again from beside its wheel.")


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
        frozen = [pin for pin in project.requirements if not pin.startswith(_ON_NO_INDEX)]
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
    """From the record's text. That is absent in an old record, and differs if a secret was hidden in it."""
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
    path = Cache().downloads / f"recorded-{hashlib.sha256(content).hexdigest()[:16]}" / name
    if not path.is_file() or path.read_bytes() != content:
        with replacing(path) as partial:
            partial.write_bytes(content)
    return path


def _pins(record: Record, recipe: Recipe, path: Path, given: set[str]) -> Pins:
    names, unknown = compiler_names(recipe), Recorded()
    programs = {"C": names.cc, "C++": names.cxx, "CUDA host": names.cuda_host, "CUDA": "nvcc"}
    tools = {
        **(
            record.compilers or {role: record.toolchain.get(name, unknown) for role, name in programs.items()}
        ),
        "CUPTI": replace(record.cupti, version=str(record.cupti.api)),
        "Python": Recorded(version=record.toolchain.get("python", unknown).version.rpartition(".")[0]),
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
        tools={
            role: Pin(found.version, found.sha256)
            for role, found in tools.items()
            if role not in lifted and found.version
        },
        packages=tuple(f"{name}={version}" for name, version in packages),
        checkouts={
            project.name: project.source.files
            for project in (record, *record.extras)
            if project.source.files and record.compilers and project.key("source.path") not in given
        },
        not_pinned=tuple(gaps),
    )


def _has_recorded_image(recipe: Recipe, record: Record) -> bool:
    """Is the image that the recipe names by itself the one that the record describes?"""
    with suppress(NotReady):  # `check` says what is wrong with the engine.
        image = open_container(find_engine(), toolchain_image(recipe).tag, recipe, None)
        found = image.image_id()
        return bool(found) and (found == record.image_id or image.packages() == record.image_packages)
    return False
