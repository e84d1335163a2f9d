"""Visual Studio: a toolset that the CUDA toolkit accepts, and the environment that selects it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping

from packaging.version import Version

from buildkit.errors import Finding, NotReady
from buildkit.recipe.limits import is_msvc_last_resort, msvc_toolsets
from buildkit.system import process

VSWHERE = "Microsoft Visual Studio/Installer/vswhere.exe"


def msvc_environment(cuda: str, environ: Mapping[str, str]) -> dict[str, str]:
    """`environ` as vcvarsall leaves it for the best toolset that fits."""
    accepted = msvc_toolsets(cuda)
    found = _toolsets(environ)
    fitting = [version for version in found if version in accepted]
    if not fitting:
        seen = ", ".join(map(str, sorted(found))) or "none"
        raise _unusable(cuda, f"CUDA {cuda} needs MSVC {accepted}; found: {seen}.")
    toolset = max(fitting, key=lambda version: (not is_msvc_last_resort(version), version))
    # Run from its own folder, so that no path passes through cmd's quoting.
    script = ["chcp", "65001", "&&", "call", r".\vcvarsall.bat", "x64", f"-vcvars_ver={toolset}", "&&", "set"]
    folder = found[toolset] / "VC/Auxiliary/Build"
    result = process.run(["cmd", "/d", "/c", *script], cwd=folder, env=environ, capture_stdout=True)
    lines = result.stdout.splitlines()
    env = {
        name.upper(): value for name, _, value in (line.partition("=") for line in lines) if name and value
    }
    if result.code or "VCTOOLSVERSION" not in env:
        raise _unusable(cuda, f"vcvarsall.bat in {folder} failed:\n{result.tail(5) or result.stdout[-1000:]}")
    return {**env, "DISTUTILS_USE_SDK": "1"}  # Or setup.py would pick the newest toolset by itself.


def _unusable(cuda: str, evidence: str) -> NotReady:
    component = "v143 - VS 2022" if "14.44" in msvc_toolsets(cuda) else "v142 - VS 2019"
    fix = f"In the Visual Studio Installer, add the component 'MSVC {component} C++ x64/x86 build tools'."
    return NotReady("No MSVC toolset can be used.", [Finding("unsupported-host-compiler", evidence, fix)])


def _toolsets(environ: Mapping[str, str]) -> dict[Version, Path]:
    vswhere = Path(environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"), VSWHERE)
    if not vswhere.is_file():
        return {}
    asking = [str(vswhere), "-products", "*", "-property", "installationPath", "-utf8"]
    return {
        Version(toolset.name): Path(studio)
        for studio in process.run(asking, capture_stdout=True).stdout.splitlines()
        for toolset in Path(studio).glob("VC/Tools/MSVC/*")
        if re.fullmatch(r"\d+(\.\d+)+", toolset.name)
    }
