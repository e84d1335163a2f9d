"""The `explain` command."""

from __future__ import annotations

import os
import sys
from dataclasses import asdict
from pathlib import Path

from buildkit import diagnosis
from buildkit.cli.output import command, format_findings
from buildkit.diagnosis.situation import PLATFORMS
from buildkit.errors import BadInput

#: The facts that decide the advice, and how each is shown.
KNOWN = {
    "platform": "{}",
    "machine": "{}",
    "l4t": "L4T {}",
    "capability": "compute capability {}",
    "torch": "PyTorch {}",
    "building": "a build of PyTorch {}",
    "cuda": "CUDA {}",
    "python": "Python {}",
}
HELP = {
    "log": "A build log, profiler output, Chrome trace or TensorBoard log folder; - is standard input.",
    "platform": f"Whose fixes to show: {', '.join(PLATFORMS)}. By default, the one that the log shows.",
    "json": "Print one JSON document.",
}


def explain(log: list[str] | None = None, platform: str | None = None, json: bool = False) -> None:
    """Name the cause in a build log, profiler output or trace, with the next step.

    Examples:
      torch-buildkit explain build.log
      python train.py 2>&1 | torch-buildkit explain -
    """
    with command(json, findings=[]) as console:
        chosen = next((name for name in PLATFORMS if name == platform), None)
        if platform is not None and not chosen:
            raise BadInput(f"Unknown platform {platform!r}. Choose from: {', '.join(PLATFORMS)}.")
        if not log or len(log) > 1 or not log[0]:
            raise BadInput("Name one log or trace with --log FILE, or pipe it to --log -.")
        source = sys.stdin.buffer if log == ["-"] else Path(os.path.expanduser(log[0]))
        result = diagnosis.examine(source, platform=chosen, here=True)
        known = {fact: value for fact, value in asdict(result.situation).items() if fact in KNOWN and value}
        console.document.update(
            findings=result.findings, summary=result.summary, kernels=result.kernels, known=known
        )
        shown = ", ".join(KNOWN[fact].format(known[fact]) for fact in KNOWN if fact in known)
        basis = f"This advice is for: {shown}." if shown and result.findings else ""
        console.say("\n\n".join(filter(None, [format_findings(result.findings), result.summary, basis])))
