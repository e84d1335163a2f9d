"""The CPU's side of a Chrome trace, for a build that has no Kineto to write it."""

import json
import os
from contextlib import suppress
from typing import Any, Dict, Iterator, List, Optional, Tuple

from .join import span_of
from .session import Session
from .trace import microseconds, names_for

#: The scope of `record_function` has had each of these numbers, and no other event has one.
USER_SCOPES = range(3, 8)


def entries(
    result: Any, events: List[Any], threads: Dict[int, int], session: Session, base: int
) -> Iterator[str]:
    """Yield the events, each with its comma. `threads` gives the system's ids for PyTorch's threads."""
    names = names_for(session)

    def entry(category: str, name: str, thread: int, start: int, end: int, args: Dict[str, Any]) -> str:
        shape = {"ph": "i", "s": "t"} if name == "[memory]" else {"ph": "X", "dur": (end - start) / 1000}
        place = {"pid": os.getpid(), "tid": threads.get(thread, thread)}
        text = json.dumps(
            {**shape, "cat": names.get(category, category), "name": name, **place, "args": args}
        )
        return f'{text[:-1]}, "ts": {microseconds(start - base)}}},\n'

    for start, end, event in map(span_of, events):
        category, args = _describe(event)
        yield entry(category, event.name(), event.start_thread_id(), start, end, args)
    for node, args in _python_calls(result):
        start, end = node.start_time_ns, node.start_time_ns + node.duration_time_ns
        with suppress(UnicodeDecodeError):  # PyTorch may have lost the name of a function that is gone.
            yield entry("python_function", node.name, node.start_tid, start, end, args)


def _describe(event: Any) -> Tuple[str, Dict[str, Any]]:
    if event.name() == "[memory]":
        where = {"Device Type": int(event.device_type()), "Device Id": event.device_index()}
        return "cpu_instant_event", {**where, "Bytes": event.nbytes()}
    args = {"External id": event.correlation_id()}
    if event.sequence_nr() >= 0:
        args.update({"Sequence number": event.sequence_nr(), "Fwd thread id": event.fwd_thread_id()})
    if event.shapes():
        args["Input Dims"] = event.shapes()
    if event.shapes() and hasattr(event, "dtypes"):
        args["Input type"] = event.dtypes()
    if event.stack():
        args["Call stack"] = ";".join(event.stack())
    return "user_annotation" if event.scope() in USER_SCOPES else "cpu_op", args


def _python_calls(result: Any) -> Iterator[Tuple[Any, Dict[str, Any]]]:
    """Yield the calls that `with_stack` recorded. From 1.13 they are only in the tree of events."""
    tree = result.experimental_event_tree() if hasattr(result, "experimental_event_tree") else []
    waiting: List[Tuple[Any, Optional[int]]] = [(node, None) for node in tree if hasattr(node, "tag")]
    count = 0
    while waiting:
        node, parent = waiting.pop()
        if node.tag.name in ("PyCall", "PyCCall"):
            count += 1
            yield node, {"Python id": count, "Python parent id": parent}
            parent = count
        waiting += [(child, parent) for child in node.children]
