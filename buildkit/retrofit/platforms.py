"""The platforms that a companion can be for."""

from __future__ import annotations

from dataclasses import dataclass

from buildkit.errors import BadInput
from buildkit.wheel.index import parse_platform
from buildkit.wheel.retrofitted import TAGS


@dataclass(frozen=True)
class CompanionPlatform:
    #: The wheel's tag. JetPack 4's pip 9 knows no `manylinux` tag for aarch64.
    tag: str
    zig_target: str
    #: The tags of NVIDIA's CUPTI packages.
    pip_tags: tuple[str, ...]

    @property
    def is_windows(self) -> bool:
        return self.tag.startswith("win")


def _linux(machine: str) -> CompanionPlatform:
    pip_tags = (f"manylinux2014_{machine}", f"manylinux_2_25_{machine}")
    return CompanionPlatform(TAGS["linux", machine], f"{machine}-linux-none", pip_tags)


PLATFORMS: dict[tuple[str | None, str | None], CompanionPlatform] = {
    ("linux", "x86_64"): _linux("x86_64"),
    ("linux", "aarch64"): _linux("aarch64"),
    ("windows", "x86_64"): CompanionPlatform(TAGS["windows", "x86_64"], "x86_64-windows-gnu", ("win_amd64",)),
}


def platform_named(name: str) -> CompanionPlatform:
    system, machine = parse_platform(name)
    if not (system or machine) or not (found := PLATFORMS.get((system or "linux", machine or "x86_64"))):
        raise BadInput(
            f"No companion can be made for {name!r}. Give --platform linux_x86_64, linux_aarch64, jetson or "
            "win_amd64."
        )
    return found
