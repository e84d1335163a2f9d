"""Chrome traces as PyTorch writes them, from 1.8's category names to today's."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator

from buildkit.diagnosis.source import read_text
from buildkit.errors import BadInput

KERNELS = ("kernel",)
COPIES = ("gpu_memcpy", "memcpy")
CALLS = ("cuda_runtime", "cuda_driver", "runtime")
OPERATORS = ("cpu_op", "operator")
#: A pasted trace may come after a code fence or a comment.
_START = re.compile(rb'\s*(?:(?:```|//|#).*\n\s*)?(?:\{\s*"|\[\s*\{\s*")')
_KEY = re.compile(rb'"(?:traceEvents|deviceProperties|ph)"\s*:')
_AGAIN = "Export it again, and let the process end before copying the file."


@dataclass(frozen=True)
class Activity:
    """Work on the GPU. Times are microseconds; `operator` is the CPU operator that caused it."""

    name: str
    start: float
    duration: float
    operator: str | None


@dataclass(frozen=True)
class Trace:
    kernels: tuple[Activity, ...]
    copies: tuple[Activity, ...]
    cpu_operators: int


def read_trace(path: Path) -> Trace:
    """Load a trace (.json or .json.gz) whole. For one of unknown size, use `explain`."""
    try:
        document = json.loads(b"".join(read_text(path)).decode(errors="replace"), strict=False)
        events = document["traceEvents"] if isinstance(document, dict) else document
        return _link([event for event in events if event.get("ph") == "X"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"{path} is not a whole Chrome trace ({error}). {_AGAIN}") from None


def _link(events: list[dict[str, Any]]) -> Trace:
    def of(categories: tuple[str, ...]) -> list[dict[str, Any]]:
        return [event for event in events if str(event.get("cat")).lower() in categories]

    def argument(event: dict[str, Any], name: str) -> Any:
        arguments = event.get("args") or {}
        return arguments.get(name) or arguments.get(name.lower())

    def activity(event: dict[str, Any]) -> Activity:
        external = argument(event, "External id") or by_call.get(argument(event, "correlation") or object())
        operator = names.get(external) if external else None
        return Activity(str(event["name"]), float(event["ts"]), float(event.get("dur", 0)), operator)

    operators, calls = of(OPERATORS), of(CALLS)
    names = {argument(event, "External id"): event["name"] for event in operators}
    by_call = {argument(event, "correlation"): argument(event, "External id") for event in calls}
    return Trace(tuple(map(activity, of(KERNELS))), tuple(map(activity, of(COPIES))), len(operators))


def is_trace(head: bytes) -> bool:
    return bool(_START.match(head) and _KEY.search(head))


def require_whole(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Pass a trace through, and refuse it if it is cut: kernels come last, so their absence would mislead."""
    depth, end = 0, b""
    for block in blocks:
        depth += block.count(b"{") - block.count(b"}")
        end = (end + block[-4096:]).rstrip(b" \t\r\n`")[-4096:]
        yield block
    # A name may hold a lone brace, so the close of the event list counts as well.
    if not end.endswith((b"}", b"]")) or (depth > 0 and not re.search(rb"\}\s*\][^\[{]*\}$", end)):
        raise BadInput(f"The trace is cut short. {_AGAIN}")
