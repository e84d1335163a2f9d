"""Whether a PyTorch can have a companion from `retrofit`, and its facts together with one."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Callable, Iterable

from buildkit import recorder
from buildkit.wheel.facts import WheelFacts

#: The companion's tag for each system and machine.
TAGS = {
    ("linux", "x86_64"): "linux_x86_64",
    ("linux", "aarch64"): "linux_aarch64",
    ("windows", "x86_64"): "win_amd64",
}


def obstacle(facts: WheelFacts, force: bool = False) -> str | None:
    """Say why no companion can work. `force` allows a build without CUDA, for tests of the companion."""
    system, machine = facts.linkage.system, facts.linkage.machine
    if (system, machine) not in TAGS:
        return f"It is for {system} on {machine}; a companion is for Linux on x86-64 or aarch64, or Windows."
    if facts.accelerator != "cuda" and not force:
        return "It is not a CUDA build."
    if not recorder.OLDEST <= recorder.release_of(facts.version) <= recorder.NEWEST:
        return "A companion knows PyTorch {}.{} to {}.{}.".format(*recorder.OLDEST, *recorder.NEWEST)
    return None


def can_retrofit(facts: WheelFacts) -> bool:
    """Whether it lacks CUPTI, and a companion would make up for that."""
    return facts.cupti == "none" and not obstacle(facts)


def with_companion(
    facts: WheelFacts, sites: Iterable[PurePath], local: Callable[[PurePath], Path] = Path
) -> WheelFacts:
    """Add the first companion in these site folders to the facts. One that will stay out changes nothing.

    `local` gives a file of these folders as one on this machine.
    """
    for folder in (site / recorder.PACKAGE for site in sites):
        try:
            manifest = json.loads(local(folder / recorder.MANIFEST).read_bytes())
            force = bool(manifest.get("force"))
        except (OSError, ValueError, AttributeError):
            continue
        if facts.cupti != "none" and not force:
            return facts
        same_platform = manifest.get("platform") == TAGS.get((facts.linkage.system, facts.linkage.machine))
        # A companion of format 1 names the one PyTorch that it serves.
        if obstacle(facts, force) or not (same_platform or manifest.get("torch") == facts.version):
            return replace(facts, companion="stale")
        return replace(
            facts,
            companion="active",
            cupti="shared",
            cupti_library=None,
            provided_by="dependency",
            provider=str(folder),
            unreachable=None,
        )
    return facts
