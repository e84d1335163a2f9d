"""A resolved recipe as frozen, typed values, and the one definition of each of its keys.

The checks, recipes/schema.json and the table in docs/recipes.md all come from these definitions. After a
change here, run `python docs/generate.py`. Rules that join several keys are in make.py.
"""

# ruff: noqa: RUF009  (`key` returns a dataclass field.)

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Literal, Mapping, Tuple, Union, get_args

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.recipe import forms
from buildkit.recipe.forms import FLAG, LINE, NUMBER, Form, Key, choice, key, keys_of, section, text, words
from buildkit.recipe.variables import REQUIRED_ON as REQUIRED_ON
from buildkit.recipe.variables import VARIABLES
from buildkit.system.files import DATA

Command = Tuple[str, ...]
OperatingSystem = Literal["linux", "windows"]
MachineType = Literal["x86_64", "aarch64"]
SourceKind = Literal["git", "archive", "debian", "local"]
Shipping = Literal["bundle", "dependency", "system"]
CudaFrom = Literal["pip", "system"]
ExtraName = Literal["torchvision", "torchaudio"]
NativeOrigin = Literal["gpu", "default"]

EXTRAS: tuple[ExtraName, ...] = get_args(ExtraName)
_VERSION = text(r"\d{1,9}\.\d{1,9}\.\d{1,9}((a|b|rc)\d{1,9})?", "a full version, such as 2.1.2")
#: What git allows in the name of a tag or a branch, and cannot take for an option.
_REFERENCE = r"(?![-+/])[^\0- ~^:?*[\\\x7f]+"
_ARCHITECTURES = words(r"\d{1,3}\.\d[af]?(\+PTX)?", "like 7.2 or 9.0+PTX")
_REQUIREMENTS = forms.list_of(forms.requirement("numpy<2"))
_PATCHES = forms.list_of(forms.file(DATA / "patches"))
_IMAGE = text(r"\w[\w./:@-]*", "an image name")
_SUITE = text("[a-z]+", "a Debian release, such as trixie")
_PACKAGES = words(r"[a-z0-9][\w.+:=~*/-]*", "an apt package")


def _url() -> Any:
    return key(text(r"[^-\s].*", "a URL"), "For git and archive: the URL.")


def _sha256() -> Any:
    form = forms.converted(text("[0-9a-fA-F]{64}", "a SHA-256 of 64 hex digits"), str.lower)
    return key(form, "For archive and debian: the SHA-256 of the archive, of the `.dsc` or of `file`.")


@dataclass(frozen=True)
class GitSource:
    """`commit` is empty when the tag or the branch is still to be resolved."""

    url: str = _url()
    commit: str = key(
        forms.converted(text("[0-9a-fA-F]{40}", "a whole commit id of 40 hex digits"), str.lower),
        "For git: the commit, as 40 hex digits. Without it, the build looks up `tag` or `branch`.",
        "",
    )
    tag: str = key(
        text(_REFERENCE, "a tag name"),
        "For git: a tag. Beside `commit`, it only helps to fetch that commit.",
        "",
    )
    branch: str = key(text(_REFERENCE, "a branch name"), "For git: a branch, in place of a tag.", "")


@dataclass(frozen=True)
class ArchiveSource:
    url: str = _url()
    sha256: str = _sha256()


@dataclass(frozen=True)
class DebianSource:
    package: str = key(
        text("[a-z0-9][a-z0-9.+-]+", "a Debian source package"), "For debian: the source package."
    )
    version: str = key(
        text(r"[\w.+~:-]+", "a Debian version"), "For debian: its version. It is not needed with `file`."
    )
    sha256: str = _sha256()
    file: str = key(
        text(r"\w[\w.+~-]*", "a file name, such as pytorch_2.6.0+dfsg.orig.tar.xz"),
        "For debian: one file of the package's pool folder, such as an `.orig.tar.gz`, to use in place of "
        "the `.dsc`.",
        "",
    )


@dataclass(frozen=True)
class LocalSource:
    path: Path = key(forms.PATH, "For local: a checkout, which is copied and never changed.")


Source = Union[GitSource, ArchiveSource, DebianSource, LocalSource]
SOURCES: Mapping[SourceKind, type[Source]] = {
    "git": GitSource,
    "archive": ArchiveSource,
    "debian": DebianSource,
    "local": LocalSource,
}
SOURCE = Form(
    "section",
    keys={
        "kind": Key(choice(SourceKind), "How the source is fetched.", required=True),
        **{name: found for cls in SOURCES.values() for name, found in keys_of(cls).items()},
    },
)


@dataclass(frozen=True)
class Platform:
    os: OperatingSystem = key(choice(OperatingSystem), "The operating system.")
    machine: MachineType = key(choice(MachineType), "The machine type.")
    l4t: str = key(
        forms.converted(text(r"\d+|any", "like 35, or any"), lambda release: release.replace("any", "")),
        "For a Jetson: the major release of Linux for Tegra, such as 35, or `any`.",
        "",
    )


@dataclass(frozen=True)
class Cuda:
    version: str = key(
        text(r"\d{1,9}\.\d{1,9}", "major.minor, such as 11.8"), "The toolkit's major.minor, such as 11.8."
    )
    architectures: tuple[str, ...] = key(
        _ARCHITECTURES,
        "Compute capabilities to compile for, such as `7.2;8.7+PTX`, or `native` for this machine's GPUs.",
    )
    default_architectures: tuple[str, ...] = key(
        _ARCHITECTURES,
        "What `native` means when this machine has no GPU, or is not of the recipe's platform.",
        ("7.5", "8.0+PTX"),
    )
    home: str = key(LINE, "The toolkit's folder. Without it, the tool searches.", "")
    cudnn: tuple[str, ...] = key(
        forms.list_of(forms.requirement("nvidia-cudnn-cu11==9.1.*")),
        "pip requirements that bring cuDNN's headers and libraries.",
        (),
    )
    nccl: tuple[str, ...] = key(
        forms.list_of(forms.requirement("nvidia-nccl-cu11==2.21.5")),
        "pip requirements that bring NCCL, which is then not compiled.",
        (),
    )
    #: What `native` came to: this machine's GPUs, or the default. None if the recipe does not say `native`.
    native: NativeOrigin | None = None

    @property
    def from_pip(self) -> dict[str, tuple[str, ...]]:
        """The requirements of each library that the build takes from pip, by the library's name."""
        return {name: wanted for name, wanted in {"cudnn": self.cudnn, "nccl": self.nccl}.items() if wanted}


@dataclass(frozen=True)
class CuptiChoice:
    library: str = key(LINE, "CUPTI's library file. Without it, the tool searches.", "")
    include: str = key(LINE, "The folder of `cupti.h`. Without it, the tool searches.", "")
    handover: bool = key(FLAG, "Tell CMake which CUPTI to use. `false` leaves the search to PyTorch.", True)
    ship: Shipping = key(choice(Shipping), "How the wheel gets CUPTI.", "bundle")
    requirement: str = key(
        forms.requirement("nvidia-cuda-cupti-cu12==12.4.*"), "The pip requirement for `ship: dependency`.", ""
    )


_RANGE = forms.parsed(SpecifierSet, "'>=9,<12'")
_LIMITS = Form(
    "section",
    lambda place: {str(tool): _RANGE.read(place.at(tool)) for tool in place.written},
    keys={
        "python": Key(_RANGE, "The versions that the wheel's Python may have, such as `>=3.9,<3.14`."),
        "compiler": Key(_RANGE, "The versions that the C++ compiler may have."),
        "cmake": Key(_RANGE, "The versions that CMake may have."),
    },
)


@dataclass(frozen=True)
class Tools:
    cc: str = key(LINE, "The C compiler.", "gcc")
    cxx: str = key(
        LINE, "The C++ compiler. It is nvcc's host compiler too, unless `env.CUDAHOSTCXX` names one.", "g++"
    )
    programs: tuple[str, ...] = key(forms.list_of(LINE), "Other programs that must be on PATH.", ())
    limits: Mapping[str, SpecifierSet] = key(_LIMITS, "Version ranges that the toolchain must meet.", {})
    known_limits: bool = key(
        FLAG, "Refuse versions that are known not to build together. `false` tries them anyway.", True
    )


@dataclass(frozen=True)
class Build:
    configure: Command = key(forms.COMMAND, "The command that configures into `build/` and compiles nothing.")
    compile: Command = key(forms.COMMAND, "The command that compiles.")
    wheel: Command = key(forms.COMMAND, "The command that writes the wheel to `dist/`.")
    prepare: tuple[Command, ...] = key(forms.COMMANDS, "Commands to run in the source after patching.", ())
    requirements: tuple[str, ...] = key(_REQUIREMENTS, "pip requirements of the build.", ())
    constraints: tuple[str, ...] = key(
        _REQUIREMENTS, "pip constraints on whatever the build installs. They install nothing themselves.", ()
    )
    system_site_packages: bool = key(FLAG, "Let the build use the packages that `python` already has.", False)
    optimize: bool = key(FLAG, "Optimise the code. `false` makes a slow wheel quickly, for trials.", True)
    memory_per_job_gb: float = key(
        NUMBER,
        "GB of memory for a large unit, such as a CUDA one. Others get half.",
        3.0,
    )
    disk_gb: float = key(NUMBER, "The free disk space that a fresh build needs, in GB.", 30.0)
    sccache: Path | None = key(
        forms.PATH, "sccache's own settings file. With one, sccache takes the place of ccache.", None
    )

    @property
    def to_install(self) -> tuple[str, ...]:
        return (*self.requirements, "sccache>=0.16,<1") if self.sccache else self.requirements

    @property
    def tools_from_machine(self) -> list[str]:
        """Which of CMake and ninja the requirements do not bring."""
        brought = {Requirement(requirement).name.lower() for requirement in self.requirements}
        return [tool for tool in ("cmake", "ninja") if tool not in brought]


@dataclass(frozen=True)
class WheelOptions:
    portable: bool = key(FLAG, "Make the wheel install on other distributions. For Linux only.", False)
    cuda: CudaFrom = key(
        choice(CudaFrom),
        "Where a portable wheel finds CUDA and cuDNN: by default `pip` on x86_64, and `system` on aarch64.",
        None,
    )


@dataclass(frozen=True)
class NativeImage:
    base: str = key(_IMAGE, "The base image for the native compilers.", "")
    debian_suite: str = key(_SUITE, "Without a base image: the Debian release to make one from.", "")
    packages: tuple[str, ...] = key(_PACKAGES, "apt packages to install in that image.", ())
    unpack: tuple[str, ...] = key(_PACKAGES, "apt packages to unpack there, without their dependencies.", ())
    apt_sources: tuple[str, ...] = key(
        forms.list_of(text(r"deb [ -~]+", "one line that starts with `deb `")),
        "More apt sources, each a one-line `deb ...` entry.",
        (),
    )
    apt_keys: tuple[str, ...] = key(
        forms.list_of(text(r"https://[!-~]+", "an https URL")),
        "The https URLs of the keys for `apt_sources`.",
        (),
    )


@dataclass(frozen=True)
class Image:
    dockerfile: Path = key(forms.file(DATA), "A Dockerfile, beside the recipe or shipped with the tool.")
    base: str = key(_IMAGE, "The base image. Either this or `debian_suite` is required.", "")
    debian_suite: str = key(
        _SUITE, "Without a base image: the Debian release to make one from, with mmdebstrap.", ""
    )
    packages: tuple[str, ...] = key(_PACKAGES, "apt packages to install.", ())
    commands: tuple[Command, ...] = key(
        forms.COMMANDS, "Commands to run in the image after that, for libraries that never change.", ()
    )
    host_paths: tuple[str, ...] = key(
        words("/[^:]+", "an absolute path"),
        "Files and folders of the host to mount read-only, under the same names. A pattern with `*` may "
        "match nothing.",
        (),
    )
    native_compilers: bool = key(
        FLAG, "In an emulated container, use native builds of the compilers. `false` emulates them.", True
    )
    native: NativeImage | None = key(
        section(NativeImage), "An x86-64 image that holds native builds of the compilers.", None
    )
    clean_base: str = key(_IMAGE, "An image with no toolchain, in which a portable wheel is tried.", "")
    clean_packages: tuple[str, ...] = key(_PACKAGES, "apt packages to install in `clean_base`.", ())


@dataclass(frozen=True)
class Extra:
    """A project that is built against the new wheel."""

    name: ExtraName
    version: str = key(_VERSION, "The project's release that goes with this PyTorch.")
    source: Source = key(SOURCE, "Where the project comes from, with the same keys as `source`.")
    patches: tuple[Path, ...] = key(_PATCHES, "Patch files for the project's source, in order.", ())
    env: Mapping[str, str] = key(VARIABLES, "Environment variables of the project's build.", {})
    requirements: tuple[str, ...] = key(_REQUIREMENTS, "pip requirements of the project's build.", ())


@dataclass(frozen=True)
class Pin:
    version: str
    sha256: str = ""


@dataclass(frozen=True)
class Pins:
    """What a build record fixes, and no recipe key can say."""

    record: Path
    container: bool
    #: By project: the SHA-256 of its wheel, and the digest of its local checkout.
    wheels: Mapping[str, str]
    checkouts: Mapping[str, str]
    #: The compilers by their roles, `CUPTI` and `Python`.
    tools: Mapping[str, Pin]
    #: Each package of the image as `name=version`, if the engine does not have that image.
    packages: tuple[str, ...]
    not_pinned: tuple[str, ...]
    #: False if --set asks for another wheel, or the record is too old to pin one.
    repeats: bool = True

    @property
    def next_step(self) -> str:
        return (
            "Or build the record's recipe with what is here now:\n"
            f"  torch-buildkit recipes --recipe {shlex.quote(str(self.record))} > again.yaml\n"
            f"  torch-buildkit build --recipe again.yaml{' --container' if self.container else ''}"
        )


@dataclass(frozen=True)
class Recipe:
    name: str
    #: The same as plain data, itself a valid recipe, for records and `recipes --recipe`.
    resolved: Mapping[str, Any]
    # These three are the section `platform`.
    os: OperatingSystem
    machine: MachineType
    l4t: str
    torch: str = key(_VERSION, "The PyTorch version, such as 2.1.2.")
    source: Source = key(SOURCE, "Where PyTorch comes from.")
    cuda: Cuda = key(section(Cuda), "The toolkit and the GPUs.")
    cupti: CuptiChoice = key(section(CuptiChoice), "Which CUPTI to use, and how the wheel gets it.")
    toolchain: Tools = key(section(Tools), "The compilers and other programs.")
    build: Build = key(section(Build), "How PyTorch is built.")
    wheel: WheelOptions = key(section(WheelOptions), "What the wheel brings with it.")
    description: str = key(text("(?s).*", "text"), "One line for the list that `recipes` prints.", "")
    local_version: str = key(
        text(r"(?!.{200})[^\W_]+(\.[^\W_]+)*", "like cu118.cupti, and under 200 characters"),
        "What follows `+` in the wheel's version.",
        "cupti",
    )
    python: str = key(LINE, "The interpreter that the wheel is for: a name on PATH, or a path.", "python3")
    debian_mirror: str = key(
        text(r"https?://\S+", "an http or https URL"),
        "The URL of a Debian mirror. Without it, the tool takes the one that apt uses on this machine.",
        "",
    )
    patches: tuple[Path, ...] = key(
        _PATCHES, "Patch files, beside the recipe or shipped with the tool, in order.", ()
    )
    env: Mapping[str, str] = key(VARIABLES, "Environment variables of the build.", {})
    secrets: tuple[str, ...] = key(
        words(r"[A-Za-z_]\w*", "a variable's name"),
        "Variables that the recipe's commands get from the caller. Their values are never stored or shown.",
        (),
    )
    cmake: Mapping[str, str] = key(VARIABLES, "CMake cache entries, set before PyTorch's own CMake runs.", {})
    container: Image | None = key(section(Image), "The toolchain image for `--container`.", None)
    extras: tuple[Extra, ...] = key(
        words("|".join(EXTRAS), " or ".join(EXTRAS), EXTRAS), "Projects to build against the new wheel.", ()
    )

    #: Set for a recipe that comes from a build record.
    pins: Pins | None = None
    #: Set while `torch` is only inherited, as for a fork. It gives this recipe at the source's own version.
    with_version: Callable[[str], Recipe] | None = field(default=None, compare=False, repr=False)

    def in_container(self, asked: bool) -> bool:
        """A record with an image implies --container."""
        return asked or bool(self.pins and self.pins.container)

    @property
    def releases(self) -> Mapping[str, str]:
        """The releases of PyTorch that the recipe knows, each with its commit if that is pinned."""
        table = (self.resolved.get("vars") or {}).get("commits")
        return table if isinstance(table, dict) else {}

    @property
    def wheel_version(self) -> str:
        return str(
            Version(f"{self.torch}+{self.local_version}{'' if self.build.optimize else '.unoptimized'}")
        )


@dataclass(frozen=True)
class Cell:
    """One build of a matrix. A recipe with no matrix has one cell, whose name is empty."""

    name: str
    #: `KEY=VALUE` for each axis: with these added as `--set`, a run builds this cell alone.
    settings: tuple[str, ...]
    recipe: Recipe


PROJECT = section(Extra)
#: The whole of a recipe file.
RECIPE = Form(
    "section",
    keys={
        "format": Key(LINE, "The recipe format, which is 1.", required=True),
        "extends": Key(
            Form("words"),
            "The recipe to start from: a shipped one's name, or a file. In a list, later ones come on top.",
        ),
        "platform": Key(section(Platform), "Where the wheel runs.", required=True),
        **keys_of(Recipe),
        "projects": Key(
            Form("section", keys={name: Key(PROJECT, f"How {name} is built.") for name in EXTRAS}),
            "How each project is built when `extras` lists it.",
        ),
        "matrix": Key(Form("matrix"), "Maps `--set` keys to lists of values. Each combination is one build."),
        "vars": Key(Form("free"), "Your own values, for templates."),
    },
)


def definition(*address: str) -> Key:
    """The definition of a key, such as ("cuda", "version")."""
    form = definition(*address[:-1]).form if address[1:] else RECIPE
    return form.keys[address[-1]]
