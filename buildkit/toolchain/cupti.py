"""Picks a CUPTI: headers and library that match each other, the machine and the toolkit."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

from packaging.version import Version

from buildkit.diagnosis import finding
from buildkit.errors import NotReady
from buildkit.machine.systems import system_for
from buildkit.recipe import Recipe
from buildkit.recipe.limits import cupti_api_versions
from buildkit.toolchain.survey import HEADER_FOLDERS, LIBRARY_FOLDERS, Header, Library, Root, Survey
from buildkit.wheel.binary import ELF_MACHINES


@dataclass(frozen=True)
class Cupti:
    """`library` is linked against; `runtime` is the file that is loaded, under the name `soname`."""

    include: str
    library: str
    runtime: str
    soname: str
    api: int
    #: Of the library and its headers together.
    sha256: str = ""


def find_cupti(recipe: Recipe, survey: Survey, toolkit: Root | None) -> Cupti:
    """The first pair that fits, the toolkit's own before any other. The error says why none does."""
    named = recipe.cupti
    for path, seen, key in (
        (named.library, survey.library, "library"),
        (named.include, survey.header, "include"),
    ):
        if path and not seen:
            wrong = f"cupti.{key} is {path}, and {'cupti.h' if key == 'include' else 'it'} is not there."
            raise _missing(wrong, f"Correct cupti.{key}, or remove it to search.")
    rejected = []
    for root in sorted(survey.roots, key=lambda root: root != toolkit):
        libraries = (survey.library,) if survey.library else root.libraries
        headers = (survey.header,) if survey.header else root.headers
        if headers and not libraries:
            rejected.append(f"{headers[0].folder}: headers with no shared library")
        for library in libraries:
            problem = _unfit(recipe, library) or _unmatched(library, headers)
            if problem:
                rejected.append(f"{library.path}: {problem}")
                continue
            header = next(header for header in headers if str(header.api) == library.answer)
            assert library.runtime and library.soname
            content = hashlib.sha256((library.sha256 + header.sha256).encode()).hexdigest()
            return Cupti(
                header.folder, library.path, library.runtime, library.soname, int(library.answer), content
            )
    evidence = [
        f"No CUPTI fits CUDA {recipe.cuda.version} on {recipe.machine}.",
        "Looked under: " + ", ".join([*(root.path for root in survey.roots), "and pip's nvidia/ packages"]),
        "In the folders: " + ", ".join(LIBRARY_FOLDERS + HEADER_FOLDERS),
        *(f"Rejected {reason}" for reason in dict.fromkeys(rejected)),
    ]
    raise _missing("\n".join(evidence), _install_command(recipe, toolkit))


def _missing(evidence: str, fix: str) -> NotReady:
    return NotReady("There is no CUPTI to build with.", [finding("cupti-not-installed", evidence, fix=fix)])


def _unfit(recipe: Recipe, library: Library) -> str | None:
    cuda = Version(recipe.cuda.version)
    if recipe.os == "linux":
        machine = ELF_MACHINES.get(library.elf_machine or 0, "another machine")
        soname = f"libcupti.so.{cuda.major if cuda.major >= 12 else cuda}"
        if library.elf_machine is None:
            return "not a shared library"
        if machine != recipe.machine:
            return f"built for {machine}"
        if library.soname != soname:
            return f"it is {library.soname}, and CUDA {cuda} has {soname}"
    if not library.runtime:
        return f"its DLL, {library.soname}, is not beside it"
    if not library.answer.isdigit():
        return f"it does not load ({library.answer})"
    expected = cupti_api_versions(recipe.cuda.version)
    if expected and int(library.answer) not in expected:
        return f"it has API version {library.answer}, and CUDA {cuda} has {expected[0]}"
    return None


def _unmatched(library: Library, headers: tuple[Header, ...]) -> str | None:
    if any(str(header.api) == library.answer for header in headers):
        return None
    if not headers:
        return "no cupti.h belongs to it"
    return (
        f"it has API version {library.answer}, and the headers in {headers[0].folder} have {headers[0].api}"
    )


def _install_command(recipe: Recipe, toolkit: Root | None) -> str:
    cuda = Version(recipe.cuda.version)
    lines = [system_for(recipe.os).install_cupti(cuda, bool(toolkit and toolkit.path == "/usr"))]
    if (recipe.os, recipe.machine) == ("linux", "x86_64") and cuda >= Version("11.7"):
        project = "nvidia-cuda-cupti" + (f"-cu{cuda.major}" if cuda.major < 13 else "")
        lines.append(f"or: {recipe.python} -m pip install '{project}=={cuda}.*'")
    if cuda.major >= 12:
        lines.append(f"or: conda install -c conda-forge cuda-cupti-dev={cuda}")
    return "\n".join([*lines, "or name one: --set cupti.library=FILE --set cupti.include=FOLDER"])
