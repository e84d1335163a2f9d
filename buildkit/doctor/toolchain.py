"""Do the toolkit, CUPTI, compiler, CMake and Python suit the recipe and each other."""

from __future__ import annotations

import re

from packaging.version import Version

from buildkit.doctor.report import Report
from buildkit.recipe import Recipe
from buildkit.toolchain.cupti import find_cupti
from buildkit.toolchain.libraries import prerequisites
from buildkit.toolchain.resolve import find_toolkit
from buildkit.toolchain.survey import OTHER_PYTHONS, Survey, compiler_names

CCACHE_FOR_NVCC = Version("3.7.11")


def check_toolchain(report: Report, recipe: Recipe, survey: Survey) -> None:
    _check_programs(report, recipe, survey)
    _check_versions(report, recipe, survey)
    toolkit = None
    with report.collecting():
        toolkit = find_toolkit(recipe, survey)
    with report.collecting():
        cupti = find_cupti(recipe, survey, toolkit)
        report.seen["CUPTI"] = f"{cupti.library} (API {cupti.api}), headers in {cupti.include}"
    if toolkit and toolkit.nvcc:
        report.seen["CUDA"] = f"{toolkit.nvcc.version} in {toolkit.path}"
    _check_libraries(report, recipe, survey)


def _check_programs(report: Report, recipe: Recipe, survey: Survey) -> None:
    names, python = compiler_names(recipe), survey.python
    needed = [
        names.cc,
        names.cxx,
        names.cuda_host,
        *recipe.build.tools_from_machine,
        *recipe.toolchain.programs,
    ]
    # A portable build installs its own patchelf.
    if recipe.os == "linux" and not recipe.wheel.portable and "patchelf" not in survey.programs:
        if recipe.cupti.ship == "dependency" or recipe.cuda.from_pip:
            needed.append("patchelf")
        elif recipe.cupti.ship == "bundle":
            evidence = (
                "patchelf is not on PATH. Packaging needs it if a library would not find the bundled CUPTI."
            )
            report.advise("missing-program", evidence, "Install it: sudo apt-get install patchelf")
    missing = [name for name in dict.fromkeys(needed) if name not in survey.programs]
    if missing:
        step = "Install, or add --container." if recipe.container else "Install, or put it on PATH."
        packages = [name for name in missing if re.fullmatch(r"(gcc|g\+\+|clang)(-\d+)?|patchelf", name)]
        if packages and recipe.os == "linux":
            step += f" On Debian or Ubuntu: sudo apt-get install {' '.join(packages)}"
        report.problem("missing-program", f"Not on PATH: {', '.join(missing)}.", step)
    for present, what, suffix in ((python.headers, "C headers", "dev"), (python.venv, "venv module", "venv")):
        if not present:
            package = f"python{python.version.rpartition('.')[0]}-{suffix}"
            report.problem(
                "missing-program", f"{python.path} has no {what}.", f"sudo apt-get install {package}"
            )
    old = Version(python.version) < Version("3.8") and not any(
        name in survey.programs for name in OTHER_PYTHONS
    )
    if recipe.wheel.portable and old:
        evidence = (
            "wheel.portable runs auditwheel, which needs a Python of 3.8 or newer beside the wheel's own."
        )
        report.problem("missing-program", evidence, "sudo apt-get install python3.8-venv")


def _check_versions(report: Report, recipe: Recipe, survey: Survey) -> None:
    tools = recipe.toolchain
    versions = {} if survey.python_error else {"python": (survey.python.path, survey.python.version)}
    for topic, name in (("compiler", compiler_names(recipe).cxx), ("cmake", "cmake"), ("ccache", "ccache")):
        if name in survey.programs:
            versions[topic] = (survey.programs[name].path, survey.programs[name].version)
    if "ccache" in versions and Version(versions["ccache"][1]) < CCACHE_FOR_NVCC:
        evidence = f"ccache {versions['ccache'][1]} cannot cache what nvcc compiles."
        report.advise("ccache-too-old", evidence, f"Put ccache {CCACHE_FOR_NVCC} or newer on PATH.")
    for topic, (path, version) in versions.items():
        report.seen[topic] = f"{path} {version}"
        limit = tools.limits.get(topic)
        if limit and not limit.contains(version):
            fix = {
                "python": "Name another with --set python=PATH.",
                "compiler": "Name another with --set toolchain.cc=gcc-N --set toolchain.cxx=g++-N.",
                "cmake": f"Let the build install its own: --set 'build.requirements+=cmake{limit}'",
            }
            report.problem(
                f"unsupported-{topic}", f"{path} is {version}; the recipe needs {limit}.", fix[topic]
            )


def _check_libraries(report: Report, recipe: Recipe, survey: Survey) -> None:
    """Find now what would stop the build at the gate. With the known limits lifted, CMake may try."""
    add = report.problem if recipe.toolchain.known_limits else report.advise
    for name, library in prerequisites(recipe).items():
        if not survey.files[name]:
            add("missing-library", f"{name} was not found, and the recipe asks for it.", library.fix(recipe))
