"""The build record: a JSON file beside the wheel that says how it was made."""

from __future__ import annotations

import re
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any, Mapping

from buildkit.download import redact
from buildkit.host.toolchain import Toolchain
from buildkit.recipe import Recipe
from buildkit.workspace import Stamp

FORMAT = 1
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)KEY(_|$)|(^|_)AUTH(_|$)", re.IGNORECASE)


def record_path(wheel: Path) -> Path:
    return wheel.with_suffix(".build.json")


def make_record(
    recipe: Recipe, toolchain: Toolchain, image: str | None, stamps: Mapping[str, Stamp]
) -> dict[str, Any]:
    """From the stamps of a work folder in which `package` has finished."""
    done = {name: stamp.output for name, stamp in stamps.items() if not stamp.unfinished}
    package, verification = done["package"], done.get("verify")
    record = {
        "format": FORMAT,
        "tool": tool_version(),
        "wheel": {"name": package["wheel"], "sha256": package["sha256"], "bytes": package["bytes"]},
        "verdict": verification and verification["verdict"],
        "optimized": recipe.build.optimize,
        "architectures": recipe.cuda.architectures,
        "source": done["fetch"],
        "patches": done.get("patch", {}).get("patches", []),
        "image": image,
        "toolchain": toolchain.describe(),
        "cupti": {**asdict(toolchain.cupti), "shipped": recipe.cupti.ship},
        "system_libraries": package["system_libraries"],
        "stages": {name: {"seconds": round(s.seconds, 1), "runs": s.runs} for name, s in stamps.items()},
        "verification": verification,
        "recipe_name": recipe.name,
        "recipe": recipe.resolved,
    }
    return {name: without_secrets(value) for name, value in record.items()}


def tool_version() -> str:
    try:
        return metadata.version("torch-buildkit")
    except metadata.PackageNotFoundError:
        return "checkout"


def without_secrets(value: Any, name: str = "") -> Any:
    """JSON data without credentials in URLs, and without values whose names say that they are secret."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item, key) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [without_secrets(item, name) for item in value]
    if isinstance(value, str):
        return "****" if _SECRET.search(name) else redact(value)
    return value
