"""The build record: a JSON file beside the wheel that says how it was made. Only this module reads one."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping

from buildkit.errors import BadInput
from buildkit.packaging.delivery import RECORD, Delivery
from buildkit.system.jsondata import from_data, to_data
from buildkit.system.redaction import hide_all
from buildkit.workdir.results import AppliedPatch, Bundled, Origin

FORMAT = 1
LARGEST = 64 << 20


@dataclass(frozen=True)
class RecordedWheel:
    sha256: str
    name: str = ""
    bytes: int = 0


@dataclass(frozen=True)
class RecordedCompiler:
    version: str
    sha256: str = ""
    path: str = ""


@dataclass(frozen=True)
class Project:
    """What a record says of PyTorch, and likewise of each extra."""

    wheel: RecordedWheel
    source: Origin
    name: str = "torch"
    patches: tuple[AppliedPatch, ...] = ()
    requirements: tuple[str, ...] = ()
    sbom: str | None = None
    bundled: tuple[Bundled, ...] = ()
    system_libraries: tuple[str, ...] = ()

    def key(self, name: str) -> str:
        """Return one of the project's recipe keys as `--set` spells it."""
        return name if self.name == "torch" else f"projects.{self.name}.{name}"


@dataclass(frozen=True)
class Record(Project):
    """docs/building.md describes the keys. Each has a default, as earlier releases wrote fewer."""

    tool: str = ""
    verdict: str | None = None
    optimized: bool = True
    architectures: tuple[str, ...] = ()
    cxx11_abi: bool | None = None
    features: Mapping[str, Any] | None = None
    source_date_epoch: int | None = None
    skipped_patches: tuple[str, ...] = ()
    cudnn: tuple[str, ...] = ()
    nccl: tuple[str, ...] = ()
    packaging_tools: tuple[str, ...] = ()
    image: str | None = None
    image_id: str | None = None
    image_packages: Mapping[str, str] = field(default_factory=dict)
    image_seconds: float = 0
    dockerfile: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    toolchain: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    #: By role. The first release's records have none.
    compilers: Mapping[str, RecordedCompiler] = field(default_factory=dict)
    native_programs: tuple[str, ...] = ()
    cupti: Mapping[str, Any] = field(default_factory=dict)
    extras: tuple[Project, ...] = ()
    stages: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    verification: Mapping[str, Any] | None = None
    #: Set only by f2a7c34, whose retrofits had records.
    retrofit: object = None
    recipe_name: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def verified(self, verification: Mapping[str, Any] | None) -> Record:
        """Return the record with this result of `verify`, and with what that read from the wheel."""
        facts = verification or {}
        ptx = facts.get("ptx") or ()
        held = tuple(f"{one}+PTX" if one in ptx else one for one in facts.get("architectures") or ())
        return replace(
            self,
            verification=verification,
            verdict=facts.get("verdict"),
            architectures=held or self.architectures,
            cxx11_abi=facts.get("cxx11_abi"),
            features=facts.get("features"),
        )


def is_record(name: str) -> bool:
    """Tell a record, which may have been renamed, from a recipe, which may be JSON as well."""
    path = Path(os.path.expanduser(name))
    if path.suffix.lower() == ".json" and path.is_file():
        with suppress(BadInput):
            return path.name.endswith(RECORD) or "recipe_name" in _read_json(path)
    return False


def read_record(path: Path) -> Record:
    data = _read_json(path)
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise BadInput(f"A newer torch-buildkit wrote {path}. Upgrade this one.")
    try:
        return from_data(Record, data)
    except ValueError as error:
        raise damaged(path, str(error)) from None


def _read_json(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST:
        raise damaged(path, f"it is over {LARGEST >> 20} MiB")
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, str(error)) from None
    return data if isinstance(data, dict) else {}


def damaged(path: Path, why: str) -> BadInput:
    return BadInput(f"{path} is no whole build record: {why}. Copy it again from beside its wheel.")


def write_record(record: Record, delivery: Delivery) -> Path:
    path = (delivery.folder / record.wheel.name).with_suffix(RECORD)
    with suppress(BadInput, OSError):
        record = _with_what_still_holds(record, read_record(path))
    delivery.write_text(
        path.name, json.dumps({"format": FORMAT, **hide_all(to_data(record))}, indent=2) + "\n"
    )
    return path


def _with_what_still_holds(new: Record, old: Record) -> Record:
    """Keep what an earlier record knows of the same wheel, and this run has not found out."""
    if old.wheel.sha256 != new.wheel.sha256:
        return new
    built = len(new.extras)
    if not new.verdict and old.extras[:built] == new.extras and old.recipe == to_data(new.recipe):
        new = replace(new, extras=old.extras)
    same_extras = [one.wheel for one in old.extras] == [one.wheel for one in new.extras]
    if not new.verdict or (same_extras and (old.verdict, new.verdict) == ("traced", "unproven")):
        return new.verified(old.verification)
    return new
