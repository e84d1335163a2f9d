"""From a survey to the compilers, toolkit and CUPTI that a build uses."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Mapping

from buildkit.diagnosis import finding
from buildkit.errors import NotReady
from buildkit.recipe import Recipe
from buildkit.toolchain.cupti import Cupti, find_cupti
from buildkit.toolchain.survey import (
    OTHER_PYTHONS,
    Program,
    Python,
    Root,
    Survey,
    compiler_names,
    cudnn_folders,
)


@dataclass(frozen=True)
class Toolchain:
    python: Python
    cuda_home: str
    nvcc: Program
    cupti: Cupti
    #: By the names that the recipe gives them.
    programs: Mapping[str, Program]
    search_path: str
    #: `C`, `C++` and `CUDA host`.
    compilers: Mapping[str, Program] = field(default_factory=dict)
    #: As `versions_found` gives them.
    found: Mapping[str, str] = field(default_factory=dict)

    @property
    def all_compilers(self) -> dict[str, Program]:
        return {**self.compilers, "CUDA": self.nvcc}

    @property
    def tools_python(self) -> str:
        """An interpreter for the packaging tools, which need 3.8."""
        newer = [self.programs[name].path for name in OTHER_PYTHONS if name in self.programs]
        return newer[0] if newer and self.python.version.startswith(("3.6.", "3.7.")) else self.python.path

    def compiler_hashes(self) -> dict[str, str]:
        """Return the hash of each compiler. Compiled work belongs to these, wherever the compilers lie."""
        return {role: found.sha256 for role, found in self.all_compilers.items()}

    def versions(self) -> dict[str, dict[str, str]]:
        tools = {"nvcc": self.nvcc, **self.programs}
        versioned = {name: tool for name, tool in tools.items() if tool.banner}
        provided = {"build": self.python.build, "sha256": self.python.sha256} if self.python.build else {}
        return {
            "python": {"path": self.python.path, "version": self.python.version, **provided},
            **{name: {"path": tool.path, "version": tool.version} for name, tool in versioned.items()},
        }


def resolve_toolchain(recipe: Recipe, survey: Survey) -> Toolchain:
    """Choose the tools from a survey in which `doctor` finds no problem."""
    toolkit, names = find_toolkit(recipe, survey), compiler_names(recipe)
    roles = {"C": names.cc, "C++": names.cxx, "CUDA host": names.cuda_host}
    return Toolchain(
        python=survey.python,
        cuda_home=toolkit.path,
        nvcc=_nvcc(survey, toolkit),
        cupti=find_cupti(recipe, survey, toolkit),
        programs=survey.programs,
        search_path=survey.search_path,
        compilers={role: survey.programs[name] for role, name in roles.items() if name in survey.programs},
        found=versions_found(recipe, survey),
    )


def find_toolkit(recipe: Recipe, survey: Survey) -> Root:
    """Return the toolkit that the recipe names, or else the first of its version."""
    wanted, named = recipe.cuda.version, compiler_names(recipe).nvcc
    if named and not (survey.nvcc and survey.nvcc.version.startswith(wanted + ".")):
        raise _missing(
            f"The recipe names {named} as nvcc, which is no nvcc of CUDA {wanted}.", "Remove that setting."
        )
    seen = []
    for root in survey.roots[:1] if recipe.cuda.home else survey.roots:
        if root.nvcc and root.nvcc.version.startswith(wanted + "."):
            return root
        if root.nvcc:
            seen.append(f"{root.path} has CUDA {root.nvcc.version}")
    places = recipe.cuda.home or "PATH, " + ", ".join(root.path for root in survey.roots)
    raise _missing(
        "\n".join([f"No nvcc of CUDA {wanted} is in {places}.", *seen]),
        ("Add --container, or install" if recipe.container else "Install")
        + f" the CUDA {wanted} toolkit, or name one with --set cuda.home=FOLDER"
        + (" and --set cuda.version=X.Y." if seen else "."),
    )


def versions_found(recipe: Recipe, survey: Survey) -> dict[str, str]:
    """Return the versions that the tables of known limits speak of. The compiler is the one nvcc runs."""
    found = {} if survey.python_error else {"Python": survey.python.version}
    host = survey.programs.get(compiler_names(recipe).cuda_host)
    for family, sign in (("gcc", "Free Software Foundation"), ("clang", "clang version")):
        if host and sign in host.banner:
            found[family] = host.version
    with suppress(NotReady):
        toolkit = find_toolkit(recipe, survey)
        found["nvcc"] = _nvcc(survey, toolkit).version
        for folder in reversed(cudnn_folders(recipe) or [toolkit.path, "/usr"]):
            found.update({"cuDNN": survey.cudnn[folder]} if folder in survey.cudnn else {})
    return found


def _nvcc(survey: Survey, toolkit: Root) -> Program:
    nvcc = survey.nvcc or toolkit.nvcc
    assert nvcc
    return nvcc


def _missing(evidence: str, fix: str) -> NotReady:
    return NotReady(
        "There is no CUDA toolkit to build with.", [finding("cuda-not-detected", evidence, fix=fix)]
    )
