"""The images that a recipe needs, and making them: a toolchain, native compilers, and a clean system."""

from __future__ import annotations

import json
import re
import shlex
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from buildkit.diagnosis import finding
from buildkit.errors import NotReady
from buildkit.events import Reporter
from buildkit.host.driver import this_platform
from buildkit.machine.engine import Engine
from buildkit.machine.folders import Folders
from buildkit.machine.mirrors import debian_mirror
from buildkit.recipe import Recipe
from buildkit.system import process
from buildkit.system.files import DATA, digest, replacing, sha256
from buildkit.system.process import OnLine

#: Every image that the tool makes has a name that starts like this.
PREFIX = "localhost/torch-buildkit"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CLEAN_PACKAGES = ("ca-certificates", "python3-venv")
_COMPONENTS = ("main", "contrib", "non-free")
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
        """Named by all that goes into it, so that recipes share an image and a change makes a new one."""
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
    """The system that a portable wheel is tried on."""
    assert recipe.container
    packages, full = recipe.container.clean_packages or CLEAN_PACKAGES, toolchain_image(recipe)
    base = recipe.container.clean_base or full.base
    return ImageSpec("clean", recipe.machine, DATA / "Dockerfile.x86", base, full.suites, packages)


def native_image(recipe: Recipe) -> ImageSpec | None:
    """The x86-64 builds of an emulated container's compilers, if the recipe has and wants them."""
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
    """The base's own release, then each that a package names, as `libsleef3/trixie` does."""
    return tuple(dict.fromkeys(filter(None, [first, *(package.partition("/")[2] for package in packages)])))


@dataclass(frozen=True)
class Images:
    """Brings images into an engine's store: it loads those that the cache holds, and makes the others."""

    engine: Engine
    recipe: Recipe
    folders: Folders
    reporter: Reporter
    log: OnLine
    offline: bool = False

    def ensure(self, spec: ImageSpec) -> str:
        """Returns the image's tag."""
        if self.engine.image_id(spec.tag):
            return spec.tag
        saved = self._saved(spec)
        if saved.is_file():
            self._step(f"loading the {spec.purpose} image", [*self.engine.command, "load", "-i", str(saved)])
        elif self.offline:
            problem = finding(
                "not-fetched", f"The {spec.purpose} image is neither in {self.engine.name} nor {saved}."
            )
            raise NotReady("An image is missing, and --offline forbids making it.", [problem])
        else:
            with tempfile.TemporaryDirectory(dir=self.folders.temp) as folder:
                if not spec.base and not self.engine.image_id(spec.base_tag):
                    self._make_base(spec, Path(folder))
                self._make(spec, folder)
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

    def _make(self, spec: ImageSpec, context: str) -> None:
        arguments = {"BASE_IMAGE": spec.base_tag, "PACKAGES": " ".join(spec.packages), **spec.arguments}
        dockerfile = Path(context, "Dockerfile")
        steps = "".join(f"\nRUN {json.dumps(list(words))}" for words in spec.commands)
        dockerfile.write_bytes(spec.dockerfile.read_bytes() + steps.encode())
        command = [*self.engine.command, "build", *self.engine.options, "--network=host", "--force-rm"]
        command += ["--layers=false"] if self.engine.name == "podman" else []  # A failure leaves no image.
        command += ["--platform", f"linux/{ARCHITECTURES[spec.machine]}", "--file", str(dockerfile)]
        command += [
            word for name, value in arguments.items() if value for word in ("--build-arg", f"{name}={value}")
        ]
        self._step(f"making the {spec.purpose} image", [*command, "--tag", spec.tag, context])

    def _make_base(self, spec: ImageSpec, folder: Path) -> None:
        architecture, archive = ARCHITECTURES[spec.machine], folder / "base.tar"
        mirror, (suite, *others) = debian_mirror(self.recipe), spec.suites
        options = [
            "--variant=apt",
            f"--components={','.join(_COMPONENTS)}",
            f"--architectures={architecture}",
        ]
        if spec.machine != this_platform()[1]:  # Its own check needs arch-test; `doctor` has made ours.
            options.append("--skip=check/qemu")
        # Added last and at a low priority, so that only packages that name them come from them.
        for name in others:
            for place, text in (
                (f"sources.list.d/{name}.list", f"deb {mirror} {name} {' '.join(_COMPONENTS)}\n"),
                (f"preferences.d/{name}.pref", f"Package: *\nPin: release n={name}\nPin-Priority: 1\n"),
            ):
                file = folder / Path(place).name
                file.write_text(text)
                options.append(f"--customize-hook=upload {shlex.quote(str(file))} /etc/apt/{place}")
        self._step(f"making a Debian {suite} root", ["mmdebstrap", *options, suite, str(archive), mirror])
        podman = self.engine.name == "podman"
        label = ("--arch", architecture) if podman else ("--platform", f"linux/{architecture}")
        self._step(
            "making the base image", [*self.engine.command, "import", *label, str(archive), spec.base_tag]
        )
        archive.unlink()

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
