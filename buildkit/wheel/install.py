"""The facts of an installed PyTorch, whose libraries may be links into a system or conda prefix."""

from __future__ import annotations

import posixpath
from dataclasses import replace
from pathlib import PurePath
from typing import Iterator, Sequence

from buildkit.errors import BadInput
from buildkit.system.files import CHUNK
from buildkit.wheel.archive import LARGEST_TEXT
from buildkit.wheel.binary import CorruptBinary, read_linkage
from buildkit.wheel.contents import find_library
from buildkit.wheel.facts import CORE_LIBRARIES, ProvidedBy, WheelFacts, gather
from buildkit.wheel.roots import Files

#: Where a distribution or conda keeps libraries, relative to a folder above site-packages.
SHARED_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu*", "Library/bin", "targets/*/lib")
LOADER_CACHE = "/etc/ld.so.cache"


def read_install(files: Files, package: PurePath, sys_path: Sequence[PurePath] = ()) -> WheelFacts:
    """`package` is the torch folder; `sys_path` holds other places where its dependencies may be."""
    site = package.parent
    own = [*files.glob(package / "lib", "*"), *files.glob(site / "torch.libs", "*")]
    shared = [
        path for up in list(site.parents)[:3] for name in SHARED_FOLDERS for path in files.glob(up, name)
    ]
    # Debian links torch_cpu into the package, and leaves torch_cuda beside the real file.
    core = find_library(map(str, own), *CORE_LIBRARIES)
    folders = [files.real(files.path(core)).parent] if core else shared
    beside = [path for folder in folders for path in files.glob(folder, "*torch_c*")]
    libraries = {path.name: str(path) for path in (*reversed(beside), *own)}

    def read(name: str) -> Iterator[bytes]:
        if not files.is_file(path := files.path(name)):
            missing = files.shown(files.real(path))
            raise BadInput(f"{files.shown(path)} leads to no file. Install the package that holds {missing}.")
        with files.local(path).open("rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk

    def text(path: PurePath) -> str:
        with files.local(path).open("rb") as file:
            return file.read(LARGEST_TEXT).decode("utf-8-sig", errors="replace")

    metadata = "".join(map(text, files.glob(site, "torch-*.dist-info/METADATA")[:1]))
    paths = [path.as_posix() for path in own]
    facts = gather(text(package / "version.py"), metadata, list(libraries.values()), read, paths)
    link = files.path(facts.library)
    facts = replace(facts, library=files.shown(files.real(link)))
    if not facts.cupti_library:
        return facts
    origins = [link.parent, files.real(link).parent]  # The loader may come by the link or by the real name.
    rpath = [files.path(folder) for origin in origins for folder in facts.linkage.folders(str(origin))]
    bundled = [files.path(facts.provider).parent] if facts.provided_by == "bundled" and facts.provider else []
    sites = [site, *sys_path]
    # torch preloads NVIDIA's packages from anywhere on sys.path.
    preloaded = [folder for above in sites for folder in files.glob(above, "nvidia/*/[lb]i[bn]")]
    return _locate_cupti(files, facts, sites, [*bundled, *rpath, *preloaded, *shared])


def _locate_cupti(
    files: Files, facts: WheelFacts, sites: list[PurePath], folders: list[PurePath]
) -> WheelFacts:
    """Say who really supplies CUPTI here, whatever was declared."""
    needed = facts.cupti_library or ""
    variable = "PATH" if facts.linkage.system == "windows" else "LD_LIBRARY_PATH"
    folders += map(files.path, filter(None, files.library_path(variable)))
    for found in filter(files.is_file, (folder / needed for folder in folders)):
        path = files.path(posixpath.normpath(found.as_posix()))
        provided_by: ProvidedBy = "system"
        if {sites[0] / "torch", sites[0] / "torch.libs"}.intersection(path.parents):
            provided_by = "bundled"
        elif any(above in sites or "conda-meta" in files.entries(above) for above in path.parents):
            provided_by = "dependency"
        facts = replace(facts, provided_by=provided_by, provider=files.shown(path))
        try:
            with files.local(found).open("rb") as library:
                read_linkage(library)
        except CorruptBinary as error:
            return replace(facts, unreachable=f"{facts.provider} is damaged: {error}")
        return facts
    cache = files.path(LOADER_CACHE)
    if files.is_file(cache) and f"{needed}\0".encode() in files.local(cache).read_bytes():
        return replace(facts, provided_by="system", provider=None)
    if facts.provided_by == "dependency":
        why = f"{needed} should come from {facts.provider}, which is not installed"
        return replace(facts, provided_by="none", unreachable=why)
    return replace(
        facts, unreachable=f"{needed} is not in the library's RPATH, {variable} or the loader's cache"
    )
