"""Whether a build fits a Python, a machine and its GPU."""

from __future__ import annotations

import re

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from buildkit.verify.smoke import Interpreter
from buildkit.wheel.contents import Contents
from buildkit.wheel.facts import WheelFacts
from buildkit.wheel.index import parse_platform

#: NVIDIA promises no binary compatibility to or from the GPUs of its Jetson boards.
JETSON_GPUS = frozenset(map(Version, ("3.2", "5.3", "6.2", "7.2", "8.7", "10.1")))


def lacks_code_for(contents: Contents, capability: str | None) -> bool:
    """Say if a GPU can run none of it. Code also serves later GPUs: of its family, or any if it is PTX."""
    if not capability or not contents.architectures:
        return False
    gpu = Version(capability)
    return not any(
        code == gpu or (code < gpu and (name in contents.ptx or _same_family(code, gpu)))
        for name, code in zip(contents.architectures, map(Version, contents.architectures))
    )


def _same_family(code: Version, gpu: Version) -> bool:
    return code.major == gpu.major and JETSON_GPUS.isdisjoint((code, gpu))


def why_incompatible(facts: WheelFacts, python: Interpreter, wheel_name: str | None = None) -> str | None:
    """Say why this Python cannot run the target, if it cannot."""
    system, machine = facts.linkage.system, facts.linkage.machine
    here = parse_platform(python.platform)
    if here[0] != system or here[1] not in (machine, None):
        return f"it is for another platform, {system} {machine}, and this is {python.platform}"
    if wheel_name is None:
        return None
    try:
        tags = parse_wheel_filename(wheel_name)[3]
    except ValueError:
        return "pip cannot install it under this file name; give it back the name that it was built with"
    version, platforms = tuple(python.version), [tag.platform for tag in tags]
    name = "cp{}{}".format(*version)
    abi = name + ("t" if python.free_threaded else "m" if version < (3, 8) else "")
    if tags.isdisjoint(
        [*cpython_tags(version, [abi], platforms), *compatible_tags(version, name, platforms)]
    ):
        wanted = ", ".join(sorted({f"{tag.interpreter}-{tag.abi}" for tag in tags}))
        return f"it is for another Python, {wanted}, and {python.command} is {name}-{abi}; see --python"
    floors = [re.match(r"manylinux_2_(\d+)_", platform) for platform in platforms]
    glibc = re.match(r"2\.(\d+)", python.glibc)
    if glibc and all(floor and int(floor[1]) > int(glibc[1]) for floor in floors):
        return f"it is for {platforms[0]}, and this machine has only glibc {python.glibc}"
    return None
