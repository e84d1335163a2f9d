"""What is known of a user's machine and PyTorch, from whatever showed it."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.diagnosis.data import load

Platform = Literal["jetson", "wsl", "windows", "macos", "linux"]
#: In the order in which a log's marks are trusted: Jetson and WSL logs look like Linux too.
PLATFORMS: tuple[Platform, ...] = ("jetson", "wsl", "windows", "macos", "linux")
_SETTING = re.compile(r"""\b([A-Z][A-Z_]{1,40}=)["']?([\w.+/-]+)|(--no-[a-z-]+)""")


@dataclass(frozen=True)
class Situation:
    """None stands for a fact that is not known. Versions are text, and those of CUDA and Python are X.Y."""

    platform: Platform | None = None
    machine: str | None = None
    #: The major release of a Jetson's Linux: 32 for JetPack 4, 35 for 5, 36 for 6, and 38 or 39 for 7.
    l4t: str | None = None
    capability: str | None = None
    #: The newest major version of CUDA that the driver runs.
    driver: str | None = None
    torch: str | None = None
    #: The CUDA that this PyTorch was built with.
    cuda: str | None = None
    python: str | None = None
    #: `system` is a Python that its distribution manages, and that pip must leave alone.
    environment: Literal["conda", "system"] | None = None
    #: The environment's folder, if conda and not pip installed this PyTorch.
    conda_prefix: str | None = None
    #: For a build from source: the version of PyTorch, and the tools.
    building: str | None = None
    toolkit: str | None = None
    gcc: str | None = None
    msvc: str | None = None
    #: The version of torch-tb-profiler.
    viewer: str | None = None
    #: The settings with which it failed, such as `MAX_JOBS=2`. No step repeats one.
    tried: Sequence[str] = ()
    #: The target's Python, where it is on this machine.
    interpreter: str | None = None
    #: The flags that name the target to `retrofit`: none for the one on PATH, and None if no path does.
    target: Sequence[str] | None = ()

    @property
    def system(self) -> str | None:
        return "linux" if self.platform in ("jetson", "wsl") else self.platform

    @property
    def release(self) -> Version | None:
        return release_of(self.building or self.torch)

    def facts(self) -> set[str]:
        """What the rules may ask about, besides the platform and the machine."""
        local, release = (self.torch or "").partition("+")[2], release_of(self.torch)
        first = load("routes")["official"]["first"].get(f"{self.system} {self.machine or 'x86_64'}")
        # pip's own wheels have no suffix, and only those for Linux on x86-64 have always had CUDA.
        from_pip = re.fullmatch(r"[\d.]+", self.torch or "") and self.platform in ("linux", "wsl")
        official = local.startswith("cu") or (from_pip and self.machine != "aarch64")
        driver_lead = int(self.driver) - Version(self.cuda).major if self.driver and self.cuda else None
        holds = {
            "cpu-build": local.startswith("cpu"),
            "cuda-build": local.startswith(("cu", "nv")),
            "has-cupti": "cupti" in local,
            "other-gpu": local.startswith(("rocm", "xpu")),
            "wheel-traces": official and first and release and release >= Version(first),
            "two-cudas": self.cuda
            and self.toolkit
            and Version(self.cuda).major != Version(self.toolkit).major,
            "driver-fits": driver_lead is not None and driver_lead >= 0,
            "driver-older": driver_lead is not None and driver_lead < 0,
        }
        return {fact for fact in (self.platform, self.machine, *filter(holds.get, holds)) if fact}

    def completed(self) -> Situation:
        """Add what follows from the rest: the kind of machine, and a Jetson's JetPack."""
        known, cuda = self, self.cuda or self.toolkit
        jetpacks = load("routes")["jetpacks"]
        if self.platform in (None, "linux"):
            jetpack_cuda = any(cuda in row["cuda"] for row in jetpacks.values() if "official" not in row)
            if self.l4t or (self.machine == "aarch64" and jetpack_cuda and not self.interpreter):
                known = replace(known, platform="jetson")
            elif self.release and self.release.major == 0:  # It had wheels for nothing else with CUDA.
                known = replace(known, platform="linux", machine=self.machine or "x86_64")
        if known.platform in ("windows", "wsl"):
            return replace(known, machine=self.machine or "x86_64")
        if known.platform != "jetson":
            return known
        fitting = list(jetpacks)
        for fits in (
            lambda row: self.capability in row["capabilities"],
            lambda row: cuda in row["cuda"],
            lambda row: self.python == row["python"],
            lambda row: self.torch and self.release and self.release in SpecifierSet(row["torch"]),
        ):
            fitting = [name for name in fitting if fits(jetpacks[name])] or fitting
        # Nothing but its CUDA tells one JetPack 7 from the other, and the first one's wheels run on both.
        sure = len(fitting) == 1 or all("official" in jetpacks[name] for name in fitting)
        l4t = "39" if (self.l4t, self.capability) == ("38", "8.7") else self.l4t  # Orin skipped 38.
        return replace(known, machine="aarch64", l4t=l4t or (fitting[0] if sure else None))

    def on_this_machine(self) -> Situation:
        """Take this machine for the user's, if it is a Jetson or runs Windows and nothing says otherwise.

        On other machines people also read logs and wheels from elsewhere, so nothing is assumed there.
        """
        from buildkit.host.jetson import find_jetson

        if os.name == "nt":
            return replace(self, platform=self.platform or "windows")
        may_be_here = self.platform in (None, "linux", "jetson") and self.machine in (None, "aarch64")
        if not (may_be_here and (board := find_jetson())):
            return self
        l4t = board.l4t.partition(".")[0]
        if self.completed().l4t not in (None, l4t) and not self.interpreter:
            return self
        return replace(self, platform="jetson", l4t=l4t, capability=self.capability or board.capability)

    def quote(self, word: str) -> str:
        """One word of a command, for the user's shell."""
        if self.platform != "windows":
            return shlex.quote(word)
        return word if re.fullmatch(r"[\w\\/:.=+-]+", word) else f'"{word}"'

    def values(self) -> dict[str, str | None]:
        """What the catalogue's fixes may use."""
        python = "python" if self.platform in (None, "windows") else f"python{self.python or 3}"
        if self.interpreter:
            python = self.quote(self.interpreter)
            python = f"& {python}" if python.startswith('"') else python  # PowerShell's way to run it.
        jetpack = load("routes")["jetpacks"].get(self.l4t, {"cuda": [None]})
        cuda = self.toolkit or self.cuda or jetpack["cuda"][0]
        return {
            "python": python,
            "building": self.building,
            "other_gcc": "9" if (self.gcc or "").startswith("10.") else "10",
            "triton": load("routes")["tritons"].get(".".join((self.torch or "").split(".")[:2])),
            "own_cuda": self.cuda,
            "jobs": "1" if {"MAX_JOBS=1", "MAX_JOBS=2"} & set(self.tried) else "2",
            "capability": self.capability,
            "apt_cuda": cuda and cuda.replace(".", "-"),
        }


UNKNOWN = Situation()


def release_of(version: str | None) -> Version | None:
    """A version without what vendors add: 2.1.0 for 2.1.0a0+41361538.nv23.06."""
    found = re.match(r"\d+\.\d+(\.\d+)?", version or "")
    return Version(found[0]) if found else None


def read_situation(text: str) -> Situation:
    """What a text shows, by the patterns of situation.yaml."""
    shown = first_matches(load("situation"), text)
    return Situation(**shown, tried=tuple("".join(parts) for parts in _SETTING.findall(text)))


def first_matches(table: Mapping[str, Mapping[str, str]], text: str) -> dict[str, Any]:
    """For each name, the value of the first of its patterns that is in the text."""
    found = {}
    for name, patterns in table.items():
        with suppress(StopIteration):
            matches = ((re.search(pattern, text, re.M), value) for pattern, value in patterns.items())
            found[name] = next(match.expand(value) for match, value in matches if match)
    return found
