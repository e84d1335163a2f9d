"""Which Jetson board this is, if any, and its release of Linux for Tegra."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from buildkit.system.files import read_if_there

#: The compute capability of each chip, by its name in the device tree.
CHIPS = {"tegra210": "5.3", "tegra186": "6.2", "tegra194": "7.2", "tegra234": "8.7", "tegra264": "11.0"}


@dataclass(frozen=True)
class Jetson:
    model: str
    l4t: str
    capability: str | None


def find_jetson(root: Path = Path("/")) -> Jetson | None:
    release = re.search(r"\bR(\d+)\b(?:.*?REVISION: ([\d.]+))?", read_if_there(root / "etc/nv_tegra_release"))
    if not release:
        return None
    tree = root / "proc/device-tree"
    compatible = read_if_there(tree / "compatible")
    return Jetson(
        model=read_if_there(tree / "model").strip("\0\n") or "Jetson",
        l4t=".".join(filter(None, release.groups())),
        capability=next((value for chip, value in CHIPS.items() if chip in compatible), None),
    )
