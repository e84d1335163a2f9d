"""The images that a recipe needs, and making them: a toolchain, native compilers, and a clean system."""

from __future__ import annotations

import json
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from packaging.version import Version

from buildkit.diagnosis import finding
from buildkit.errors import NotReady
from buildkit.events import Reporter
from buildkit.host.driver import this_platform
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Folders
from buildkit.machine.mirrors import OFFICIAL_IMAGE, apts_mirror, debian_mirror, fetch_keyring
from buildkit.machine.network import ONLINE, Network
from buildkit.recipe import Recipe
from buildkit.system import process
from buildkit.system.files import DATA, digest, replacing, sha256, write_text
from buildkit.system.process import OnLine

#: Every image that the tool makes has a name that starts like this.
PREFIX = "localhost/torch-buildkit"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CLEAN_PACKAGES = ("ca-certificates", "python3-venv")
_COMPONENTS = "main contrib non-free"
#: The first Podman whose `import` can name another architecture.
_IMPORTS_ARCH_FROM = Version("4.1")
#: As Podman, Docker and Docker's BuildKit print them.
_ENGINE_STEP = re.compile(r"(?:STEP |Step |#\d+ \[)(\d+)/(\d+)")
_NINJA_STEP = re.compile(r"(?:#\d+ [\d.]+ )?\[(\d+)/(\d+)\] ")


@dataclass(frozen=True)
class ImageSpec:
    """Without a `base`, one is made from the first of `suites`, and knows the others as sources."""

    purpose: str
    machine: str
    dockerfile: Path
    base: str
    suites: tuple[str, ...]
    packages: tuple[str, ...]
    arguments: Mapping[str, str] = field(default_factory=dict)
    commands: Sequence[Sequence[str]] = ()

    @property
    def base_tag(self) -> str:
        return self.base or f"{PREFIX}-base:{'-'.join(self.suites)}-{self.machine}"

    @property
    def tag(self) -> str:
        """The name, from all that goes into the image: recipes share it, and a change makes a new one."""
        content = [sha256(self.dockerfile), self.base_tag, self.packages, self.machine]
        return f"{PREFIX}:{digest([*content, *self.arguments.items(), *self.commands])}"


def toolchain_image(recipe: Recipe) -> ImageSpec:
    image = recipe.container
    if image is None:
        problem = finding(
            "no-container", f"{recipe.name} has no `container` section.", fix="Leave out --container."
        )
        raise NotReady(f"{recipe.name} cannot be built in a container.", [problem])
    suites = _suites(image.debian_suite, image.packages)
    packages = (recipe.pins and recipe.pins.packages) or image.packages
    return ImageSpec(
        "toolchain", recipe.machine, image.dockerfile, image.base, suites, packages, commands=image.commands
    )


def clean_image(recipe: Recipe) -> ImageSpec:
    """Describe the system that a portable wheel is tried on."""
    assert recipe.container
    packages, full = recipe.container.clean_packages or CLEAN_PACKAGES, toolchain_image(recipe)
    base = recipe.container.clean_base or full.base
    return ImageSpec("clean", recipe.machine, DATA / "Dockerfile.x86", base, full.suites, packages)


def native_image(recipe: Recipe) -> ImageSpec | None:
    """Describe the x86-64 builds of an emulated container's compilers, if the recipe wants them."""
    native = recipe.container.native if recipe.container and recipe.container.native_compilers else None
    if not native:
        return None
    arguments = {
        "UNPACK": " ".join(native.unpack),
        "APT_KEYS": " ".join(native.apt_keys),
        "APT_SOURCES": ";".join(native.apt_sources),
    }
    suites = _suites(native.debian_suite, native.packages)
    dockerfile = Path(__file__).with_name("Dockerfile.native")
    return ImageSpec(
        "native compilers'", "x86_64", dockerfile, native.base, suites, native.packages, arguments
    )


def _suites(first: str, packages: Sequence[str]) -> tuple[str, ...]:
    """Return the base's own release, then each that a package names, as `libsleef3/trixie` does."""
    return tuple(dict.fromkeys(filter(None, [first, *(package.partition("/")[2] for package in packages)])))


@dataclass(frozen=True)
class Images:
    """Brings images into an engine's store: it loads those that the cache holds, and makes the others."""

    engine: Engine
    recipe: Recipe
    folders: Folders
    reporter: Reporter
    log: OnLine
    network: Network = ONLINE

    def ensure(self, spec: ImageSpec) -> str:
        """Make sure that the engine has an image, and return its tag."""
        if self.engine.image_id(spec.tag):
            return spec.tag
        saved = self._saved(spec)
        if saved.is_file():
            self._step(f"loading the {spec.purpose} image", [*self.engine.command, "load", "-i", str(saved)])
        else:
            lack = f"The {spec.purpose} image is neither in {self.engine.name} nor {saved}."
            self.network.require("An image", lack)
            with tempfile.TemporaryDirectory(dir=self.folders.temp) as folder:
                if not spec.base and not self.engine.image_id(spec.base_tag):
                    self._make_base(spec, Path(folder))
                self._make(spec, Path(folder))
        return spec.tag

    def save(self, spec: ImageSpec) -> None:
        if not self._saved(spec).is_file():
            tag = self.ensure(spec)
            with replacing(self._saved(spec)) as partial:
                self._step(
                    f"saving the {spec.purpose} image",
                    [*self.engine.command, "save", "-o", str(partial), tag],
                )

    def _saved(self, spec: ImageSpec) -> Path:
        return self.folders.cache.images / f"{spec.tag.rpartition(':')[2]}.tar"

    def _make(self, spec: ImageSpec, context: Path) -> None:
        steps = "".join(f"\nRUN {json.dumps(list(words))}" for words in spec.commands)
        (context / "Dockerfile").write_bytes(spec.dockerfile.read_bytes() + steps.encode())
        arguments = {"BASE_IMAGE": spec.base_tag, "PACKAGES": " ".join(spec.packages), **spec.arguments}
        self._build(spec.purpose, spec.tag, spec.machine, context, arguments)

    def _build(
        self, purpose: str, tag: str, machine: str, context: Path, arguments: Mapping[str, str]
    ) -> None:
        command = [*self.engine.command, "build", *self.engine.options, "--network=host", "--force-rm"]
        command += ["--layers=false"] if self.engine.name == "podman" else []  # A failure leaves no image.
        command += ["--platform", f"linux/{ARCHITECTURES[machine]}", "--file", str(context / "Dockerfile")]
        command += [
            word for name, value in arguments.items() if value for word in ("--build-arg", f"{name}={value}")
        ]
        self._step(f"making the {purpose} image", [*command, "--tag", tag, str(context)])

    def _make_base(self, spec: ImageSpec, folder: Path) -> None:
        """Make Debian from a mirror where this host can, and otherwise start from Debian's own image."""
        mirror, (suite, *others) = debian_mirror(self.recipe), spec.suites
        (folder / "apt").mkdir()
        # At a low priority, so that only packages that name these releases come from them.
        for name in others:
            write_text(folder / f"apt/sources.list.d/{name}.list", f"deb {mirror} {name} {_COMPONENTS}\n")
            pin = f"Package: *\nPin: release n={name}\nPin-Priority: 1\n"
            write_text(folder / f"apt/preferences.d/{name}.pref", pin)
        if not self._bootstrap(spec, mirror, folder):
            shutil.copy(Path(__file__).with_name("Dockerfile.debian"), folder / "Dockerfile")
            arguments = {"BASE_IMAGE": OFFICIAL_IMAGE.format(suite), "MIRROR": mirror}
            self._build("base", spec.base_tag, spec.machine, folder, arguments)

    def _bootstrap(self, spec: ImageSpec, mirror: str, folder: Path) -> bool:
        """Make the base with mmdebstrap. Returns False if this host cannot."""
        architecture, archive, suite = ARCHITECTURES[spec.machine], folder / "base.tar", spec.suites[0]
        options, label = ["--variant=apt", f"--architectures={architecture}"], []
        if spec.machine != this_platform()[1]:
            if self.engine.name == "podman" and self.engine.version() < _IMPORTS_ARCH_FROM:
                return False
            options.append("--skip=check/qemu")  # That check needs arch-test; `doctor` has made ours.
            label = [
                f"--arch={architecture}"
                if self.engine.name == "podman"
                else f"--platform=linux/{architecture}"
            ]
        if not shutil.which("mmdebstrap"):
            return False
        for file in sorted(folder.glob("apt/*/*")):
            options.append(
                f"--customize-hook=upload {shlex.quote(str(file))} /etc/{file.relative_to(folder)}"
            )
        with tempfile.TemporaryDirectory() as keys:  # mmdebstrap runs as a user who cannot read ours.
            if not apts_mirror():
                keyring = fetch_keyring(mirror, Path(keys))
                if not keyring:
                    return False
                options.append(f"--keyring={keyring}")
            source = f"deb {mirror} {suite} {_COMPONENTS}"
            self._step(f"making a Debian {suite} root", ["mmdebstrap", *options, suite, str(archive), source])
        self._step(
            "making the base image", [*self.engine.command, "import", *label, str(archive), spec.base_tag]
        )
        archive.unlink()
        return True

    def _step(self, what: str, argv: Sequence[str]) -> None:
        def read(line: str) -> None:
            self.log(line)
            if step := _ENGINE_STEP.match(line):
                self.reporter.step(f"{what}, step {step[1]} of {step[2]}")
            elif unit := _NINJA_STEP.match(line):
                self.reporter.progress(what, int(unit[1]), int(unit[2]))

        self.reporter.step(f"{what}; this is done once (log: {self.folders.logs}/)")
        self.log(process.announcement(argv))
        result = process.run(argv, on_line=read)
        if result.code:
            # apt's own errors name each package or version that the mirror does not have.
            shown = (
                "\n".join(f"  {line}" for line in re.findall(r"(?m)\bE: .*", result.output)) or result.tail()
            )
            pins = self.recipe.pins
            raise NotReady(
                f"Failed while {what}:\n{shown}\n"
                f"The log is in {self.folders.logs}; the same command tries again."
                + (f" {pins.next_step}" if pins and pins.packages else "")
            )
