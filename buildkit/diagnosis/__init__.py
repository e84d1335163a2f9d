"""Name the cause in a build log, profiler output or trace. The knowledge is in the YAML files here."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import BinaryIO

from buildkit.diagnosis.causes import finding
from buildkit.diagnosis.rules import rulebook
from buildkit.diagnosis.source import read_text
from buildkit.diagnosis.trace import is_trace, require_whole
from buildkit.errors import Finding

__all__ = ["diagnose", "explain", "finding", "match_line"]


def explain(source: Path | BinaryIO, *, platform: str | None = None) -> list[Finding]:
    """The findings in a log or Chrome trace of any size, root cause first. Raises BadInput if unreadable."""
    blocks = read_text(source)
    head = next(blocks, b"")
    if is_trace(head):
        return rulebook("traces").judge(require_whole(chain([head], blocks)), platform)
    return rulebook("logs").judge(chain([head], blocks), platform)


def diagnose(text: str, *, platform: str | None = None) -> list[Finding]:
    """`explain`, for text in memory."""
    data = text.encode(errors="replace")
    if is_trace(data):
        return rulebook("traces").judge(require_whole([data]), platform)
    return rulebook("logs").judge([data], platform)


def match_line(line: str, *, platform: str | None = None) -> Finding | None:
    """What one line of a running command shows, whatever follows it."""
    found = rulebook("logs").judge([line.encode(errors="replace")], platform, whole=False)
    return found[0] if found else None
