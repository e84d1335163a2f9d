"""One self-contained HTML page about a build: no script, and nothing loaded from elsewhere."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from buildkit.diagnosis.trace import read_trace
from buildkit.engine.measurements import SAMPLE_SECONDS, memory_samples
from buildkit.errors import BadInput, BuildkitError
from buildkit.recipe import Recipe
from buildkit.system.files import PACKAGE
from buildkit.system.redaction import hide
from buildkit.verify import Result
from buildkit.workdir.results import Compiled, Packaged
from buildkit.workdir.units import unit_seconds
from buildkit.workdir.workspace import Workspace

SLOWEST, MEMORY_POINTS = 15, 500


def render_report(recipe: Recipe, workspace: Workspace, error: BuildkitError | None = None) -> str:
    """From the work folder as it stands, whether the build ended well or with `error`."""
    packaged, compiled = workspace.result("package", Packaged), workspace.result("compile", Compiled)
    verification = None if error else workspace.result("verify", Result)
    units = unit_seconds(workspace.build)
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_hidden
    )
    jinja.filters["duration"] = duration
    return jinja.from_string((PACKAGE / "record/report.html").read_text(encoding="utf-8")).render(
        recipe=recipe,
        error=error,
        verification=verification,
        findings=error.findings if error else verification.findings if verification else (),
        wheel=packaged and packaged.wheel,
        stamps=workspace.stamps,
        rows=summary_rows(workspace, verification),
        units=len(units),
        slowest=sorted(units.items(), key=lambda unit: -unit[1])[:SLOWEST],
        cache=compiled and compiled.cache,
        memory=_memory(workspace.memory_log),
        timeline=_timeline(verification.trace if verification else None),
    )


def summary_rows(workspace: Workspace, verification: Result | None) -> list[tuple[str, str]]:
    """Return what the wheel holds, its CUPTI and the build's time, each with a label."""
    rows = verification.contents_rows() if verification else []
    packaged = workspace.result("package", Packaged)
    if verification and (library := verification.cupti_library):
        bundled = packaged.bundled if packaged else ()
        origins = (
            f"{one.package} {one.version} {one.path}" for one in bundled if one.member.endswith(library)
        )
        origin = "".join(f", from {text.strip()}" for text in origins)
        rows.append(("CUPTI", f"{library} ({verification.provided_by}{origin})"))
    times = {
        "images": workspace.image_seconds,
        **{name: one.seconds for name, one in workspace.stamps.items()},
    }
    spent = ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items() if seconds >= 0.05)
    return [*rows, ("time", f"{duration(sum(times.values()))} in all runs: {spent}")]


def _hidden(value: object) -> object:
    """Before it is escaped, which would disguise a secret. What a macro returns is markup already."""
    return (
        hide(str(value))
        if isinstance(value, (str, BuildkitError)) and not hasattr(value, "__html__")
        else value
    )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _memory(path: Path) -> dict[str, Any] | None:
    samples = memory_samples(path)
    if len(samples) < 2:
        return None
    step = -(-len(samples) // MEMORY_POINTS)
    peaks = [max(samples[start : start + step])[0] for start in range(0, len(samples), step)]
    total = max(total for _, total in samples)
    points = (
        f"{index * 100 / (len(peaks) - 1):.2f},{100 - used * 100 / total:.1f}"
        for index, used in enumerate(peaks)
    )
    return {
        "points": " ".join(points),
        "peak": max(peaks),
        "total": total,
        "seconds": len(samples) * SAMPLE_SECONDS,
    }


def _timeline(trace: str | None) -> dict[str, Any] | None:
    with suppress(BadInput):
        read = read_trace(Path(trace)) if trace else None
        if read and read.kernels:
            start = min(kernel.start for kernel in read.kernels)
            span = max(kernel.start + kernel.duration for kernel in read.kernels) - start
            return {"kernels": read.kernels, "start": start, "span": span or 1}
    return None
