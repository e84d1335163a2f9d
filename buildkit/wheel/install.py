"""The facts of an installed PyTorch, whose libraries may be links into a system or conda prefix."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Iterator, Sequence

from buildkit.errors import BadInput
from buildkit.system.files import CHUNK
from buildkit.wheel.archive import LARGEST_TEXT
from buildkit.wheel.contents import find_library
from buildkit.wheel.facts import CORE_LIBRARIES, ProvidedBy, WheelFacts, gather

#: Where torch lies under a site-packages folder, an environment, a prefix or an unpacked system root.
SITE_FOLDERS = (
    ".",
    "lib/python*/*-packages",
    "lib64/python*/*-packages",
    "Lib/site-packages",
    "usr/local/lib/python*/*-packages",
    "usr/lib/python*/*-packages",
)
#: Where a distribution or conda keeps libraries, relative to a folder above site-packages.
SHARED_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu*", "Library/bin", "targets/*/lib")
LOADER_CACHE = Path("/etc/ld.so.cache")


def find_package(folder: Path) -> Path | None:
    """The torch package in a folder, with no interpreter run."""
    if folder.name == "torch" and (folder / "version.py").is_file():
        return folder
    found = (path.parent for site in SITE_FOLDERS for path in sorted(folder.glob(f"{site}/torch/version.py")))
    return next(found, None)


def read_install(package: Path, sys_path: Sequence[Path] = ()) -> WheelFacts:
    """`package` is the torch folder; `sys_path` holds other places where its dependencies may be."""
    package = package.absolute()
    site = package.parent
    own = [str(path) for folder in (package / "lib", site / "torch.libs") for path in folder.glob("*")]
    shared = [
        folder for above in list(site.parents)[:3] for name in SHARED_FOLDERS for folder in above.glob(name)
    ]
    libraries = [str(path) for folder in shared for path in folder.glob("*torch_c[pu]*")]
    if core := find_library(own, *CORE_LIBRARIES):
        libraries = [str(path) for path in _follow(Path(core)).parent.glob("*torch_cuda*")]
    libraries = [*own, *(path for path in libraries if Path(path).name not in map(os.path.basename, own))]

    def read(name: str) -> Iterator[bytes]:
        with _follow(Path(name)).open("rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk

    metadata = next(iter(sorted(site.glob("torch-*.dist-info/METADATA"))), None)
    texts = [_text(package / "version.py"), _text(metadata) if metadata else ""]
    facts = gather(texts[0], texts[1], libraries, read, [Path(path).as_posix() for path in own])
    link, real = Path(facts.library), _follow(Path(facts.library))
    facts = dataclasses.replace(facts, library=str(real))
    if not facts.cupti_library or facts.provided_by == "bundled":
        return facts
    origins = [link.parent, real.parent]  # The loader may come by the link or by the real name.
    rpath = [Path(folder) for origin in origins for folder in facts.linkage.folders(str(origin))]
    sites = [site, *sys_path]
    # torch preloads NVIDIA's packages from anywhere on sys.path.
    preloaded = [folder for above in sites for folder in above.glob("nvidia/*/[lb]i[bn]")]
    return _locate_cupti(facts, facts.cupti_library, sites, [*rpath, *preloaded, *shared])


def _locate_cupti(facts: WheelFacts, needed: str, sites: list[Path], folders: list[Path]) -> WheelFacts:
    """Say who really supplies CUPTI here, whatever was declared."""
    variable = "PATH" if facts.linkage.system == "windows" else "LD_LIBRARY_PATH"
    folders += [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
    for folder in folders:
        if os.path.isfile(folder / needed):
            path = Path(os.path.normpath(folder / needed))
            if sites[0] / "torch" in path.parents:
                provided_by: ProvidedBy = "bundled"
            elif any(above in sites or (above / "conda-meta").is_dir() for above in path.parents):
                provided_by = "dependency"
            else:
                provided_by = "system"
            return dataclasses.replace(facts, provided_by=provided_by, provider=str(path))
    if LOADER_CACHE.is_file() and f"{needed}\0".encode() in LOADER_CACHE.read_bytes():
        return dataclasses.replace(facts, provided_by="system", provider=None)
    if facts.provided_by == "dependency":
        why = f"{needed} should come from {facts.provider}, which is not installed"
        return dataclasses.replace(facts, provided_by="none", unreachable=why)
    why = f"{needed} is not in the library's RPATH, {variable} or this machine's loader cache"
    return dataclasses.replace(facts, unreachable=why)


def _follow(link: Path) -> Path:
    """The real file. In an unpacked system root, an absolute link means that root and not ours."""
    target = os.readlink(link) if link.is_symlink() else ""
    rooted = [above / target.lstrip("/") for above in link.parents] if os.path.isabs(target) else []
    for path in (*rooted, link):
        if os.path.isfile(path):
            return path.resolve()
    raise BadInput(f"{link} leads to no file. Install the package that holds {target or link.name}.")


def _text(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(LARGEST_TEXT).decode("utf-8-sig", errors="replace")
