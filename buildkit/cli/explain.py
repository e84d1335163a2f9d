"""The `explain` command."""

from __future__ import annotations

import sys
from pathlib import Path

from invoke.context import Context
from invoke.tasks import task

from buildkit import diagnosis
from buildkit.cli.output import command, format_findings
from buildkit.diagnosis.causes import PLATFORMS
from buildkit.errors import BadInput

NOTHING = (
    "No known problem found. If something did fail, save all of its output (2>&1, and -v for pip),\n"
    "or check the PyTorch itself with `torch-buildkit verify`."
)


@task(
    auto_shortflags=False,
    iterable=["log"],
    help={
        "log": "A build log, profiler output or Chrome trace, plain or gzipped; - is standard input.",
        "platform": f"Whose fixes to show: {', '.join(PLATFORMS)}. By default, the one that the log shows.",
        "json": "Print one JSON document.",
    },
)
def explain(
    _: Context, log: list[str] | None = None, platform: str | None = None, json: bool = False
) -> None:
    """Name the cause in a build log, profiler output or trace, with its fix.

    Examples:
      torch-buildkit explain build.log
      python train.py 2>&1 | torch-buildkit explain -
    """
    with command(json, findings=[]) as console:
        if platform not in (None, *PLATFORMS):
            raise BadInput(f"Unknown platform {platform!r}. Choose from: {', '.join(PLATFORMS)}.")
        if not log or len(log) > 1:
            raise BadInput("Name one log or trace with --log FILE, or pipe it to --log -.")
        source = sys.stdin.buffer if log == ["-"] else Path(log[0]).expanduser()
        findings = console.document["findings"] = diagnosis.explain(source, platform=platform)
        console.say(format_findings(findings) or NOTHING)
