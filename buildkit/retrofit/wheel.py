"""The companion wheel. It owns only its own files, so `pip uninstall` undoes everything."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Sequence

from packaging.version import Version

from buildkit.standalone import companion
from buildkit.system.files import STANDALONE
from buildkit.system.jsondata import to_data
from buildkit.wheel.original import Original
from buildkit.wheel.rewrite import from_bytes, from_file, write_wheel
from buildkit.workdir.results import Manifest

NAME = companion.PACKAGE
HOOK = f"_{NAME}_hook"


def wheel_name(original: Original) -> str:
    version = Version(f"{original.release}+for.{original.fingerprint[:8]}x")
    return f"{NAME}-{version}-py3-none-linux_{original.facts.linkage.machine}.whl"


def write_companion(
    folder: Path, original: Original, manifest: Manifest, libraries: Sequence[Path], date: int
) -> Path:
    wheel = folder / wheel_name(original)
    _, version, tag = wheel.stem.split("-", 2)
    info = f"{NAME}-{version}.dist-info"
    # It does not require torch: pip might then replace the very build that it was made for.
    texts = {
        f"{NAME}.pth": f"import {HOOK}\n",
        f"{HOOK}.py": (STANDALONE / "companion_hook.py").read_text(encoding="utf-8"),
        f"{NAME}/__init__.py": (STANDALONE / "companion.py").read_text(encoding="utf-8"),
        f"{NAME}/{companion.MANIFEST}": json.dumps(to_data(manifest), indent=2) + "\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\n"
        f"Summary: GPU kernel tracing for one build of PyTorch {original.release}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
    }
    members = [from_file(f"{NAME}/{path.name}", path) for path in libraries]
    write_wheel(wheel, [*members, *(from_bytes(name, text.encode()) for name, text in texts.items())], date)
    return wheel
