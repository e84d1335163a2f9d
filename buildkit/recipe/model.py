"""A resolved recipe as frozen, typed values. The meaning of each key is in recipes/schema.json."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, NoReturn, Tuple, TypeVar, Union

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.errors import BadInput
from buildkit.files import DATA
from buildkit.recipe.document import Key

Command = Tuple[str, ...]
T = TypeVar("T")

#: What every build gets, and no recipe may turn off.
REQUIRED_ON = ("USE_CUDA", "USE_KINETO", "USE_CUPTI_SO")
REQUIRED_OFF = ("NO_CUDA", "LIBKINETO_NOCUPTI")
#: Variables that the tool sets, and the key or flag that steers each.
MANAGED = {
    "CMAKE_PROJECT_INCLUDE": "the `cmake` section",
    "CUDA_HOME": "cuda.home",
    "CUDA_PATH": "cuda.home",
    "MAX_JOBS": "--jobs",
    "PYTORCH_BUILD_VERSION": "`torch` and `local_version`",
    "TORCH_CUDA_ARCH_LIST": "cuda.architectures",
}
_TRUE, _FALSE = ("1", "true", "on", "yes", "y"), ("0", "false", "off", "no", "n")
_SHA256 = ("[0-9a-fA-F]{64}", "a SHA-256 of 64 hex digits")


@dataclass(frozen=True)
class GitSource:
    url: str
    commit: str
    tag: str


@dataclass(frozen=True)
class ArchiveSource:
    url: str
    sha256: str


@dataclass(frozen=True)
class DebianSource:
    package: str
    version: str
    sha256: str


@dataclass(frozen=True)
class LocalSource:
    path: Path


Source = Union[GitSource, ArchiveSource, DebianSource, LocalSource]


@dataclass(frozen=True)
class Cuda:
    version: str
    home: str
    architectures: tuple[str, ...]


@dataclass(frozen=True)
class CuptiChoice:
    library: str
    include: str
    handover: bool
    ship: str
    requirement: str


@dataclass(frozen=True)
class Tools:
    cc: str
    cxx: str
    programs: tuple[str, ...]
    limits: Mapping[str, SpecifierSet]
    known_limits: bool


@dataclass(frozen=True)
class Build:
    requirements: tuple[str, ...]
    system_site_packages: bool
    prepare: tuple[Command, ...]
    configure: Command
    compile: Command
    wheel: Command
    optimize: bool
    memory_per_job_gb: float
    disk_gb: float
    #: sccache's own settings file. With one, sccache takes the place of ccache.
    sccache: Path | None

    @property
    def to_install(self) -> tuple[str, ...]:
        return (*self.requirements, "sccache>=0.16,<1") if self.sccache else self.requirements

    @property
    def tools_from_machine(self) -> list[str]:
        """Which of CMake and ninja the requirements do not bring."""
        brought = {Requirement(requirement).name.lower() for requirement in self.requirements}
        return [tool for tool in ("cmake", "ninja") if tool not in brought]


@dataclass(frozen=True)
class Image:
    dockerfile: Path
    base: str
    debian_suite: str
    packages: tuple[str, ...]
    host_paths: tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    torch: str
    local_version: str
    os: str
    machine: str
    l4t: str
    python: str
    debian_mirror: str
    source: Source
    patches: tuple[Path, ...]
    cuda: Cuda
    cupti: CuptiChoice
    toolchain: Tools
    env: Mapping[str, str]
    cmake: Mapping[str, str]
    build: Build
    container: Image | None
    #: The same as plain data, itself a valid recipe, for records and `recipes --recipe`.
    resolved: Mapping[str, Any]
    #: Set for a retrofit, which needs less of the machine than PyTorch does.
    kineto_only: bool = False

    @property
    def wheel_version(self) -> str:
        return str(
            Version(f"{self.torch}+{self.local_version}{'' if self.build.optimize else '.unoptimized'}")
        )


class _Values:
    """Typed access to rendered data by dotted key; a bad value is reported where it was written."""

    def __init__(
        self, data: dict[str, Any], where: Callable[[Key], str], folders: Mapping[Key, Path]
    ) -> None:
        self.data, self.where, self.folders = data, where, folders

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise BadInput(f"{self.where(tuple(key.split('.')))} {problem}.")

    def get(self, key: str, default: Any = None) -> Any:
        value: Any = self.data
        for part in key.split("."):
            value = value.get(part) if value else None
        if not value and default is None:
            self.refuse(key, f"is not set. Add it to the recipe, or pass --set {key}=VALUE")
        return value or default

    def text(self, key: str, form: tuple[str, str] = (".*", "one line"), default: str | None = None) -> str:
        value: str = self.get(key, default).strip()
        if value != default:
            self.match(key, value, *form)
        return value

    def match(self, key: str, value: str, pattern: str, meaning: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII) or "\0" in value:
            self.refuse(key, f"is {value!r}; it must be {meaning}")
        return value

    def choice(self, key: str, *choices: str, default: str | None = None) -> str:
        return self.text(key, ("|".join(choices), f"one of {', '.join(choices)}"), default)

    def flag(self, key: str, default: bool) -> bool:
        form = ("(?i)" + "|".join(_TRUE + _FALSE), "true or false")
        return self.text(key, form, str(default)).lower() in _TRUE

    def number(self, key: str, default: str) -> float:
        return float(self.text(key, (r"(?=.*[1-9])\d+(\.\d+)?", "a number above 0, such as 2.5"), default))

    def words(
        self, key: str, pattern: str, meaning: str, default: list[str] | None = None
    ) -> tuple[str, ...]:
        """A list, or one text of items with `;`, `,` or spaces between them."""
        value = self.get(key, default)
        words = re.findall(r"[^;,\s]+", value if isinstance(value, str) else " ".join(value))
        if default is None and not words:
            self.refuse(key, f"is empty; it must be {meaning}")
        return tuple(self.match(key, word, pattern, meaning) for word in words)

    def parsed(self, key: str, value: str, parse: Callable[[str], T], example: str) -> T:
        try:
            return parse(value)
        except ValueError:
            self.refuse(key, f"has {value!r}; write it like {example}")

    def file(self, key: str, name: str, folder: Path, shipped: Path) -> Path:
        """A file beside the recipe that names it, or else one that ships with the tool."""
        for path in (folder / Path(name).expanduser(), shipped / name):
            if path.is_file():
                return path
        self.refuse(key, f"names {name}, which is neither in {folder} nor part of the tool. Check the path")


def make_recipe(
    name: str, data: dict[str, Any], where: Callable[[Key], str], folders: Mapping[Key, Path]
) -> Recipe:
    values = _Values(data, where, folders)
    source = _source(values)
    if isinstance(source, LocalSource):
        data["source"]["path"] = str(source.path)
    ship = values.choice("cupti.ship", "bundle", "dependency", "system", default="bundle")
    if ship == "dependency" and values.get("platform.os") == "windows":
        values.refuse(
            "cupti.ship", "cannot be dependency on Windows, where torch would not find it. Use bundle"
        )
    requirement = values.text("cupti.requirement", default=None if ship == "dependency" else "")
    if requirement:
        values.parsed("cupti.requirement", requirement, Requirement, "nvidia-cuda-cupti-cu12==12.4.*")
    return Recipe(
        name=name,
        description=values.get("description", "").strip(),
        torch=values.text("torch", (r"\d+\.\d+\.\d+((a|b|rc)\d+)?", "a full version, such as 2.1.2")),
        local_version=values.text("local_version", (r"[^\W_]+(\.[^\W_]+)*", "like cu118.cupti"), "cupti"),
        os=values.choice("platform.os", "linux", "windows"),
        machine=values.choice("platform.machine", "x86_64", "aarch64"),
        l4t=values.text("platform.l4t", (r"\d+|any", "like 35, or any"), "any").replace("any", ""),
        python=values.text("python", default="python3"),
        debian_mirror=values.text("debian_mirror", (r"https?://\S+", "an http or https URL"), ""),
        source=source,
        patches=tuple(
            values.file("patches", patch, folders["patches", patch], DATA / "patches")
            for patch in values.get("patches", [])
            if patch
        ),
        cuda=Cuda(
            version=values.text("cuda.version", (r"\d+\.\d+", "major.minor, such as 11.8")),
            home=values.text("cuda.home", default=""),
            architectures=values.words("cuda.architectures", r"\d+\.\d[af]?(\+PTX)?", "like 7.2 or 9.0+PTX"),
        ),
        cupti=CuptiChoice(
            library=values.text("cupti.library", default=""),
            include=values.text("cupti.include", default=""),
            handover=values.flag("cupti.handover", True),
            ship=ship,
            requirement=requirement,
        ),
        toolchain=Tools(
            cc=values.text("toolchain.cc", default="gcc"),
            cxx=values.text("toolchain.cxx", default="g++"),
            programs=tuple(values.get("toolchain.programs", [])),
            known_limits=values.flag("toolchain.known_limits", True),
            limits={
                tool: values.parsed(f"toolchain.limits.{tool}", limit, SpecifierSet, "'>=9,<12'")
                for tool, limit in values.get("toolchain.limits", {}).items()
            },
        ),
        env=_variables(values, "env"),
        cmake=_variables(values, "cmake"),
        build=_build(values),
        container=_image(values) if data.get("container") else None,
        resolved=data,
    )


def _source(values: _Values) -> Source:
    kind = values.choice("source.kind", "git", "archive", "debian", "local")
    url_form = (r"[^-\s].*", "a URL")
    if kind == "git":
        pinned = values.get("vars.commits", {})
        if pinned and not values.get("source.commit", ""):
            values.refuse(
                "torch", f"has no pin. Add --set source.commit=ID, or choose from {', '.join(pinned)}"
            )
        return GitSource(
            values.text("source.url", url_form),
            values.text("source.commit", ("[0-9a-fA-F]{40}", "a whole commit id of 40 hex digits")).lower(),
            values.text("source.tag", (r"\w[\w./+-]*", "a tag name"), ""),
        )
    if kind == "archive":
        return ArchiveSource(
            values.text("source.url", url_form), values.text("source.sha256", _SHA256).lower()
        )
    if kind == "debian":
        return DebianSource(
            values.text("source.package", (r"[a-z0-9][a-z0-9.+-]+", "a Debian source package")),
            values.text("source.version", (r"[\w.+~:-]+", "a Debian version")),
            values.text("source.sha256", _SHA256).lower(),
        )
    path = Path(values.text("source.path")).expanduser()
    return LocalSource((values.folders["source", "path"] / path).resolve())


def _variables(values: _Values, section: str) -> dict[str, str]:
    variables = {name: value for name, value in values.get(section, {}).items() if value}
    for name, value in variables.items():
        key = f"{section}.{name}"
        values.match(key, name, r"[A-Za-z_]\w*", "a name of letters, digits and _")
        values.match(key, value, r"[^\r\n]*", "one line")
        on = value.strip().lower() in _TRUE
        if (name in REQUIRED_ON and not on) or (name in REQUIRED_OFF and value.lower() not in _FALSE):
            values.refuse(key, f"is {value}, and that wheel could not trace GPU kernels. Remove the setting")
        if name in MANAGED:
            values.refuse(key, f"is set by the tool. Use {MANAGED[name]}")
    return variables


def _build(values: _Values) -> Build:
    requirements = tuple(filter(None, values.get("build.requirements", [])))
    for requirement in requirements:
        values.parsed("build.requirements", requirement, Requirement, "numpy<2")
    sccache = None
    if values.text("build.sccache", default=""):
        sccache = (
            values.folders["build", "sccache"] / Path(values.text("build.sccache")).expanduser()
        ).resolve()
        if not sccache.is_file():
            values.refuse("build.sccache", f"names {sccache}, which is no file. Name sccache's settings file")
        values.data["build"]["sccache"] = str(sccache)
    return Build(
        requirements=requirements,
        system_site_packages=values.flag("build.system_site_packages", False),
        prepare=tuple(map(tuple, values.get("build.prepare", []))),
        configure=tuple(values.get("build.configure")),
        compile=tuple(values.get("build.compile")),
        wheel=tuple(values.get("build.wheel")),
        optimize=values.flag("build.optimize", True),
        memory_per_job_gb=values.number("build.memory_per_job_gb", "3"),
        disk_gb=values.number("build.disk_gb", "30"),
        sccache=sccache,
    )


def _image(values: _Values) -> Image:
    suite = values.text("container.debian_suite", ("[a-z]+", "a Debian release, such as trixie"), "")
    name = values.text("container.dockerfile")
    return Image(
        dockerfile=values.file("container.dockerfile", name, values.folders["container", "dockerfile"], DATA),
        base=values.text("container.base", (r"\w[\w./:@-]*", "an image name"), "" if suite else None),
        debian_suite=suite,
        packages=values.words("container.packages", r"[a-z0-9][\w.+:=~*/-]*", "an apt package", []),
        host_paths=values.words("container.host_paths", r"/[^:]+", "an absolute path", []),
    )
