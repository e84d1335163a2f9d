"""Is this Kineto source the one inside the target? The two share objects, so a near miss corrupts memory."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping

from buildkit.wheel.exports import Kineto

#: Classes that PyTorch itself uses, and whose members do not depend on CUPTI being there.
_SHARED = re.compile(
    r"_ZNK?9libkineto\d+(ActivityProfilerProxy|Config|GenericTraceActivity|LibkinetoApi)[\dCD]"
)
#: Without CUPTI, these classes take stand-ins for its types, which changes their functions' names.
_CUPTI_TYPES = re.compile(r"_ZNK?9libkineto\d+Cupti")


def header_differences(headers: Mapping[str, bytes], kineto: Path) -> list[str]:
    """The target's Kineto headers that the source lacks, or has with other code in them."""
    ours = {path.name: path for folder in ("src", "include") for path in (kineto / folder).glob("*.h")}
    return [
        f"{name} {'differs' if name in ours else 'is not in the source'}"
        for name, theirs in sorted(headers.items())
        if name not in ours or ours[name].read_bytes().split() != theirs.split()
    ]


def symbol_differences(target: Kineto, built: Kineto) -> list[str]:
    missing = target.functions - built.functions
    lacking = [f"{name} is not in the source" for name in missing if not _CUPTI_TYPES.match(name)]
    added = [
        f"{name} is not in the target" for name in built.functions - target.functions if _SHARED.match(name)
    ]
    resized = [
        f"{name} has {size} bytes in the target and {built.vtables[name]} in the source"
        for name, size in target.vtables.items()
        if built.vtables.get(name, size) != size
    ]
    return sorted(lacking + added + resized)
