"""The companion wheel. It owns only its own files, so `pip uninstall` undoes everything."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Mapping

from buildkit.recorder import MANIFEST
from buildkit.recorder import PACKAGE as NAME
from buildkit.retrofit.platforms import CompanionPlatform
from buildkit.system.files import PACKAGE, tool_version
from buildkit.wheel.rewrite import from_bytes, from_file, write_wheel

#: Raise it when the recorder changes. Below 3, a companion had the version of the PyTorch that it was for.
VERSION = "3.0"


def wheel_name(platform: CompanionPlatform) -> str:
    return f"{NAME}-{VERSION}-py3-none-{platform.tag}.whl"


def write_companion(wheel: Path, platform: CompanionPlatform, files: Mapping[str, Path], force: bool) -> None:
    """Pack the recorder's modules, and `files` beside them."""
    info = f"{NAME}-{VERSION}.dist-info"
    manifest = {"format": 2, "tool": tool_version(), "platform": platform.tag, "force": force}
    texts = {
        f"{NAME}.pth": f"import {NAME}.hook\n",
        f"{NAME}/{MANIFEST}": json.dumps(manifest, indent=2) + "\n",
        # It does not require torch: pip might then replace the very build that it is for.
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {VERSION}\n"
        "Summary: GPU kernel tracing for builds of PyTorch that lack it\nRequires-Python: >=3.6\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-{platform.tag}\n",
    }
    modules = {path.name: path for path in (PACKAGE / "recorder").glob("*.py")}
    members = [from_file(f"{NAME}/{name}", path) for name, path in {**modules, **files}.items()]
    write_wheel(wheel, [*members, *(from_bytes(name, text.encode()) for name, text in texts.items())])
