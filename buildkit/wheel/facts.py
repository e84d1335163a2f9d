"""What a PyTorch is, from its files. No judgement is made here, and none of its code is run."""

from __future__ import annotations

import hashlib
import posixpath
import re
from base64 import urlsafe_b64decode
from dataclasses import dataclass, field, replace
from email.parser import HeaderParser
from functools import partial
from pathlib import Path
from typing import BinaryIO, Iterator, Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from buildkit.errors import BadInput
from buildkit.events import SILENT, Reporter
from buildkit.wheel.archive import AGAIN, Archive
from buildkit.wheel.binary import CorruptBinary, Linkage
from buildkit.wheel.contents import CPU_MARKS, Contents, Read, find_library, read_contents
from buildkit.wheel.scan import scan

Accelerator = Literal["cuda", "rocm", "xpu", "none"]
CuptiLink = Literal["shared", "static", "none"]
ProvidedBy = Literal["bundled", "dependency", "system", "none"]
CompanionState = Literal["active", "stale"]

KINETO = (b"-DUSE_KINETO", b"KINETO_CONFIG")
#: Kineto's error macro quotes each CUPTI call, so this text is there just when the call was compiled.
CUPTI_CALL = b"cuptiActivityRegisterCallbacks("
CUPTI_SYMBOL = b"cuptiActivityRegisterCallbacks\0"
#: From CUPTI's own table of error names, which survives `strip`.
CUPTI_ITSELF = b"CUPTI_ERROR_NOT_INITIALIZED\0"
MARKS = (*KINETO, CUPTI_CALL, CUPTI_SYMBOL, CUPTI_ITSELF, *CPU_MARKS)
#: The library with the profiler in it: since 1.5, then in ever older layouts.
CORE_LIBRARIES = ("torch_cpu", "torch", "caffe2", "ATen")
CUPTI_LIBRARY = re.compile(r"libcupti(-[0-9a-f]+)?\.so[.\d]*|cupti(64)?[_.\d]*(-[0-9a-f]+)?\.dll", re.I)
#: A wheel may put its package here, instead of at the top.
DATA_FOLDER = re.compile(r"^[^/]+\.data/(pure|plat)lib/")
METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
#: For each system: sys_platform, platform_system, os_name and its own names for machines.
MARKER_VALUES = {
    "linux": ("linux", "Linux", "posix", {}),
    "windows": ("win32", "Windows", "nt", {"x86_64": "AMD64", "aarch64": "ARM64"}),
    "macos": ("darwin", "Darwin", "posix", {"aarch64": "arm64"}),
}


class NotTorch(BadInput):
    """A sound wheel of something else, or an environment without PyTorch."""


@dataclass(frozen=True)
class WheelFacts:
    version: str
    accelerator: Accelerator
    cuda: str | None
    library: str  # The file that was read for the facts below.
    linkage: Linkage
    kineto: bool
    cupti: CuptiLink
    cupti_library: str | None
    provided_by: ProvidedBy
    provider: str | None  # The file or the requirement that supplies a shared CUPTI.
    contents: Contents = field(default_factory=Contents)
    #: Why the loader may not find a shared CUPTI.
    unreachable: str | None = None
    #: A companion from `retrofit` is `active`, or `stale` if it was made for another build.
    companion: CompanionState | None = None


def read_wheel(file: BinaryIO, reporter: Reporter = SILENT) -> WheelFacts:
    archive = Archive(file)
    names = {DATA_FOLDER.sub("", name): name for name in archive.members}
    if "torch/version.py" not in names:
        if any(re.match(r"torch-[^/]+\.dist-info/", name) for name in names):
            raise BadInput(f"it has no torch/version.py, so it is not a whole PyTorch. {AGAIN}")
        raise NotTorch("it is not PyTorch: it has no torch/version.py. Name a wheel of torch itself.")

    def read(name: str) -> Iterator[bytes]:
        done = 0
        for chunk in archive.chunks(names[name]):
            done += len(chunk)
            reporter.progress("read", done, archive.members[names[name]].file_size)
            yield chunk

    metadata = next((archive.text(names[name]) for name in names if METADATA.fullmatch(name)), "")
    libraries = [name for name in names if name.startswith("torch/lib/")]
    facts = gather(archive.text(names["torch/version.py"]), metadata, libraries, read, list(names))
    if facts.provider in names:
        _check_member(archive, names[facts.provider])
    return replace(facts, unreachable=_out_of_reach(facts))


def _out_of_reach(facts: WheelFacts) -> str | None:
    """Why the loader may miss a wheel's CUPTI once the wheel is installed."""
    if facts.linkage.system == "windows" and facts.cupti_library and facts.provided_by == "system":
        return f"{facts.cupti_library} is needed, but is not in the wheel"
    if facts.linkage.system == "linux" and facts.provided_by == "bundled" and facts.provider:
        folders = map(posixpath.normpath, facts.linkage.folders(posixpath.dirname(facts.library)))
        if posixpath.dirname(facts.provider) not in folders:
            return f"{facts.provider} is in the wheel, but not on the RPATH of {facts.library}"
    return None


def _check_member(archive: Archive, name: str) -> None:
    """Refuse a library that is damaged, by the archive's checksum, the wheel's RECORD or its own headers."""
    digest = hashlib.sha256()
    for chunk in archive.chunks(name):
        digest.update(chunk)
    record = next((each for each in archive.members if each.endswith(".dist-info/RECORD")), None)
    listed = record and re.search(rf"(?m)^{re.escape(name)},sha256=([\w-]{{43}})=?,", archive.text(record))
    if listed and urlsafe_b64decode(f"{listed[1]}=") != digest.digest():
        raise BadInput(f"{name} is damaged: it does not match the wheel's RECORD. {AGAIN}")
    _scan(name, archive.chunks)


def _scan(name: str, read: Read) -> tuple[Linkage, frozenset[bytes]]:
    try:
        return scan(partial(read, name), MARKS)
    except CorruptBinary as error:
        raise CorruptBinary(f"{name} is corrupt: {error}. {AGAIN}") from None


def gather(version_py: str, metadata: str, libraries: list[str], read: Read, paths: list[str]) -> WheelFacts:
    """Read the facts that wheels and installs share. `paths` are the files that come with the package."""
    core = find_library(libraries, *CORE_LIBRARIES)
    if core is None:
        raise BadInput("it has no torch_cpu library, so it is not a whole PyTorch. Get or build it again.")
    settings = dict(re.findall(r"""(?m)^(\w+)[^=\n]{0,40}= *['"]([^'"\n]{1,100})['"]""", version_py))
    version = settings.get("__version__", "unknown")
    linkage, marks = _scan(core, read)
    accelerator: Accelerator
    if "hip" in settings or find_library(paths, "torch_hip"):
        accelerator = "rocm"
    elif "cuda" in settings or find_library(paths, "torch_cuda"):
        accelerator = "cuda"
    else:
        accelerator = "xpu" if "xpu" in settings or find_library(paths, "torch_xpu") else "none"

    needed = next((name for name in linkage.needed if CUPTI_LIBRARY.fullmatch(Path(name).name)), None)
    provider = None
    cupti: CuptiLink
    provided_by: ProvidedBy
    if CUPTI_CALL not in marks and not (needed and CUPTI_SYMBOL in marks):
        cupti, needed, provided_by = "none", None, "none"  # Linking CUPTI is no use unless Kineto calls it.
    elif not needed and CUPTI_ITSELF in marks:
        cupti, provided_by = "static", "bundled"
    else:
        cupti, provided_by = "shared", "system"
        ending = f"/{needed}".lower()
        if provider := next((path for path in paths if path.lower().endswith(ending)), None):
            provided_by = "bundled"
        elif provider := _cupti_requirement(metadata, linkage, needed or ""):
            provided_by = "dependency"
    return WheelFacts(
        version=version,
        accelerator=accelerator,
        cuda=settings.get("cuda"),
        library=core,
        linkage=linkage,
        kineto=cupti != "none" or not marks.isdisjoint(KINETO),
        cupti=cupti,
        cupti_library=needed,
        provided_by=provided_by,
        provider=provider,
        contents=read_contents(
            marks, libraries, read, version=version, system=linkage.system, accelerator=accelerator
        ),
    )


def _cupti_requirement(metadata: str, linkage: Linkage, needed: str) -> str | None:
    """The requirement that brings this CUPTI on the wheel's own platform, which need not be ours."""
    platform, system, os_name, machines = MARKER_VALUES[linkage.system]
    environment = {
        "sys_platform": platform,
        "platform_system": system,
        "os_name": os_name,
        "platform_machine": machines.get(linkage.machine, linkage.machine),
        "extra": "",
    }
    major = re.search(r"\.so\.(\d+)", needed)
    for line in HeaderParser().parsestr(metadata).get_all("Requires-Dist", []):
        try:
            requirement = Requirement(line[:2000])
            if requirement.marker and not requirement.marker.evaluate(environment):
                continue
        except (ValueError, RecursionError):
            continue
        name = canonicalize_name(requirement.name)
        own = re.fullmatch(r"nvidia-cuda-cupti(?:-cu(\d+))?", name)
        if own and own[1] and major and own[1] != major[1]:
            continue
        if own or (name == "cuda-toolkit" and requirement.extras & {"cupti", "all"}):
            return f"{name}{'' if own else '[cupti]'}{requirement.specifier}"
    return None
