"""The versions that a build would bring together, and why they do not build."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterator, Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.recipe import limits
from buildkit.recipe.demands import Demands
from buildkit.recipe.limits import Compiler, reaches

#: Each family of compilers, and its driver for C++.
COMPILERS: Mapping[Compiler, str] = {"gcc": "g++", "clang": "clang++"}


@dataclass(frozen=True)
class Lineup:
    #: Empty until a fork's source has said it.
    torch: str
    demands: Demands
    os: str
    #: Those that are known of `CUDA`, `nvcc`, `Python`, `cuDNN`, and nvcc's host compiler `gcc` or `clang`.
    tools: Mapping[str, str]
    architectures: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()

    def faults(self) -> dict[str, str]:
        """Return the evidence for each cause that keeps this from building."""
        release = "; and ".join(self._release_faults()) if self.torch else ""
        found = {
            "known-not-to-build": release and f"PyTorch {self.torch} {release}.",
            "unsupported-gpu-arch": " ".join(self._architecture_faults()),
            "unsupported-host-compiler": " ".join(self._compiler_faults()),
        }
        return {cause: evidence for cause, evidence in found.items() if evidence}

    @property
    def _extension(self) -> str | None:
        """The first extra that goes through PyTorch's extension builder."""
        audio_too = self.torch and reaches(self.torch, "with_audio_extension")
        return next((name for name in self.extras if name == "torchvision" or audio_too), None)

    def _release_faults(self) -> Iterator[str]:
        if not reaches(self.torch, "with_kineto"):
            yield "has no Kineto, so it cannot trace GPU kernels"
            return
        rows = {"": self.demands.tools}
        if self.os == "windows":
            rows[" on Windows"] = {
                tool: SpecifierSet(one) for tool, one in limits.table("windows_needs").items()
            }
            if not reaches(self.torch, "on_windows"):
                yield "turns CUPTI off under MSVC, which cannot compile the CUPTI code of its Kineto"
        for where, needs in rows.items():
            for tool, needed in needs.items():
                if tool in self.tools and not may_meet(self.tools[tool], needed):
                    yield f"needs {tool} {needed}{where}, and this is {self.tools[tool]}"
        if not reaches(self.torch, "with_shared_cupti"):
            yield "ignores USE_CUPTI_SO and never reports that it found CUPTI, so configure would stop"

    def _architecture_faults(self) -> Iterator[str]:
        cuda, pattern = self.tools["CUDA"], self.demands.cmake_architectures
        toolkit, builder = limits.architectures("architectures", cuda), self.demands.extension_architectures
        names = [name.partition("+")[0] for name in self.architectures]
        if lacking := [name for name in names if toolkit and name not in toolkit]:
            plain = ", ".join(name for name in toolkit if name[-1].isdigit())
            yield f"CUDA {cuda} compiles for {plain}; not for {', '.join(lacking)}."
        elif lacking := [name for name in names if pattern and not re.fullmatch(pattern, name)]:
            yield f"The CMake files of PyTorch {self.torch} cannot read {', '.join(lacking)}."
        elif lacking := [name for name in names if self._extension and builder and name not in builder]:
            yield (
                f"The extension builder of PyTorch {self.torch} does not know {', '.join(lacking)}, "
                f"so {self._extension} would fail after the whole compile."
            )

    def _compiler_faults(self) -> Iterator[str]:
        cuda = self.tools["CUDA"]
        for family in COMPILERS.keys() & self.tools.keys():
            version = self.tools[family]
            newest = limits.newest_host_compiler(self.tools.get("nvcc", cuda), family)
            builder = self.demands.extension_gcc.get(cuda) if family == "gcc" and self._extension else None
            if newest and Version(version).major > newest:
                yield f"CUDA {cuda} takes host compilers up to {family} {newest}, and this is {version}."
            # The builder makes this check only in a release.
            elif builder and not Version(self.torch).is_prerelease and not may_meet(version, builder):
                yield (
                    f"The extension builder of PyTorch {self.torch} takes gcc {builder} with CUDA {cuda}, "
                    f"and this is {version}, so {self._extension} would fail after the whole compile."
                )


def may_meet(version: str, needed: SpecifierSet) -> bool:
    """Tell whether a version is within a range. A bare major version stands for any of its releases."""
    releases = [Version(version).base_version] if "." in version else [f"{version}.1", f"{version}.99"]
    return any(map(needed.contains, releases))
