"""Chrome traces as PyTorch writes them, from 1.8's category names to today's."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator

from buildkit.diagnosis.census import Census
from buildkit.diagnosis.source import BLOCK, read_text
from buildkit.errors import BadInput

KERNELS = ("kernel",)
COPIES = ("gpu_memcpy", "memcpy")
CALLS = ("cuda_runtime", "cuda_driver", "runtime")
OPERATORS = ("cpu_op", "operator")
#: A pasted trace may come after a code fence or a comment.
_START = re.compile(rb'\s*(?:(?:```|//|#).*\n\s*)?(?:\{\s*"|\[\s*\{\s*")')
_KEY = re.compile(rb'"(?:traceEvents|deviceProperties|ph)"\s*:')
_PASTED = re.compile(r"\A\s*(?:(?:```|//|#).*\n\s*)?")
_BAD_ESCAPE = re.compile(rb'\\(?!["/bfnrt]|u[0-9a-fA-F]{4})')
#: A trace up to this size is also parsed, which finds every fault in its JSON.
PARSED_WHOLE = 2 << 20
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


class Tally:
    """What can be told of a trace that is too large to load: its counts, and whether it is whole JSON."""

    def __init__(self) -> None:
        self.census = Census()
        #: Why it is not JSON, and whether that is a backslash, as in a path on Windows.
        self.invalid: str | None = None
        self.bad_escape = self.cut = False

    def counting(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Pass a trace through. A cut one is refused: kernels come last, so their absence would mislead."""
        rest = small = b""
        size = levels = 0
        for block in blocks:
            text = rest[-BLOCK:] + block
            rest = self.census.read(text)
            if not self.invalid and b"\\" in text:
                self._check_escapes(text[: len(text) - len(rest)])
            size += len(block)
            small = small + block if size <= PARSED_WHOLE else b""
            levels = levels or (2 if re.match(rb"[^{]*\[", block) else 3)
            yield block
        self.census.read(rest, last=True)
        self._check_escapes(rest)
        # What is left starts inside the last event, so it must close that, the list and any object around it.
        closed = sum(map(rest.count, b"]}")) - sum(map(rest.count, b"[{"))
        self.cut = closed < (levels if len(rest) < size else 0) or rest.rstrip().endswith(b",")
        if small and not self.invalid:
            self._parse(small)
        if self.cut and not self.invalid:
            raise BadInput(f"The trace is cut short. {_AGAIN}")

    def _check_escapes(self, text: bytes) -> None:
        text = text.replace(b"\\\\", b"//")
        if found := _BAD_ESCAPE.search(text):
            around = text[max(found.start() - 60, 0) : found.end() + 40].decode(errors="replace")
            self.invalid, self.bad_escape = f"A backslash is not escaped: ... {around} ...", True

    def _parse(self, data: bytes) -> None:
        text = data.decode(errors="replace")
        try:
            json.JSONDecoder(strict=False).raw_decode(text, len(_PASTED.findall(text)[0]))
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or error.pos >= len(text.rstrip(" \t\r\n`")) - len(
                "false"
            ):
                self.cut = True
            else:
                self.invalid = f"{error}: ... {text[max(error.pos - 60, 0) : error.pos + 40]} ..."
        except RecursionError:
            self.invalid = "It is nested too deeply."


def find_traces(folder: Path) -> list[Path]:
    """The traces in a TensorBoard log folder, which has a subfolder for each run."""
    patterns = ["*.json", *(f"{'*/' * depth}*.pt.trace.json" for depth in range(1, 5))]
    found = (path for pattern in patterns for end in ("", ".gz") for path in folder.glob(pattern + end))
    return sorted(path for path in found if path.is_file())
