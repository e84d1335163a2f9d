"""Writes the GPU's side of a Chrome trace, in the form that Kineto gives it."""

import json
import os
import re
import shutil
from functools import lru_cache
from itertools import chain
from typing import Any, Dict, Iterable, Iterator, List, Optional

from . import PACKAGE
from .events import CudaEvent
from .session import Session

#: The names that traces had before 1.12. TensorBoard's plug-in still links kernels by them.
WITH_NEW_NAMES = (1, 12)
OLD_NAMES = {
    **dict.fromkeys(("cuda_runtime", "cuda_driver"), "Runtime"),
    **dict.fromkeys(("cpu_op", "user_annotation"), "Operator"),
    **{"kernel": "Kernel", "gpu_memcpy": "Memcpy", "gpu_memset": "Memset", "External id": "external id"},
}
#: How much of the start and of the end of Kineto's trace is searched for its keys.
HEAD_BYTES, TAIL_BYTES = 1 << 24, 1 << 12
#: Kineto's base times are multiples of this, so that the traces of several processes line up.
QUARTER_YEAR = 7889238 * 10**9


def names_for(session: Session) -> Dict[str, str]:
    return OLD_NAMES if session.release < WITH_NEW_NAMES else {}


def microseconds(nanoseconds: int) -> str:
    whole, rest = divmod(nanoseconds, 1000)
    return f"{whole}.{rest:03}" if rest else str(whole)


def base_time(moment: int) -> int:
    """Return the time that a trace counts from. Viewers would round the nanoseconds of larger numbers."""
    return moment - moment % QUARTER_YEAR


def write_file(
    path: str, session: Session, events: List[CudaEvent], cpu_entries: Iterable[str], base: int
) -> None:
    """Write a whole trace, for a build without Kineto."""
    metadata = "".join(f"{json.dumps(key)}: {value},\n" for key, value in session.metadata.items())
    with open(path, "w", encoding="utf-8") as file:
        file.write(f'{{\n"schemaVersion": 1,\n{metadata}{_header(session)}"traceEvents": [\n')
        file.writelines(chain(cpu_entries, _entries(session, events, base)))
        file.write(label("process_labels", os.getpid(), 0, labels="CPU").rstrip(",\n"))
        file.write(f'\n],\n"displayTimeUnit": "ms",\n"baseTimeNanoseconds": {base}\n}}\n')


def add_to_file(path: str, session: Session, events: List[CudaEvent]) -> None:
    """Add to the trace that Kineto wrote, without parsing it. After a failure, that trace is still there."""
    partial = f"{path}.partial"
    try:
        with open(path, "rb") as source, open(partial, "wb") as file:
            head = source.read(HEAD_BYTES)
            head = head[: head.index(b'"traceEvents"')]
            source.seek(max(os.path.getsize(path) - TAIL_BYTES, 0))
            base = re.search(rb'"baseTimeNanoseconds": ?(\d+)', head + source.read())
            file.write(re.sub(rb'"deviceProperties": ?\[[^\]]*\],', b"", head, count=1))
            file.write(f'{_header(session)}"traceEvents": [\n'.encode())
            file.writelines(map(str.encode, _entries(session, events, int(base[1]) if base else None)))
            source.seek(len(head))
            file.write(source.read(100).partition(b"[")[2])
            if os.name == "nt":  # An older Kineto does not escape the backslashes in a stack's paths.
                file.writelines(re.sub(rb'\\(?!")', b"/", line) if b"\\" in line else line for line in source)
            shutil.copyfileobj(source, file)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def label(kind: str, pid: int, tid: int, **args: Any) -> str:
    return json.dumps({"ph": "M", "name": kind, "ts": 0, "pid": pid, "tid": tid, "args": args}) + ",\n"


def _header(session: Session) -> str:
    recorder = session.recorder
    own = {"cupti": recorder.path if recorder else None, "problems": session.problems}
    devices = json.dumps(recorder.devices if recorder else [])
    return f'"deviceProperties": {devices},\n"{PACKAGE}": {json.dumps(own)},\n'


def _entries(session: Session, events: List[CudaEvent], base: Optional[int]) -> Iterator[str]:
    """Yield the events, each with its comma. A trace without a base time has whole microseconds."""
    base, unit = (0, 1000) if base is None else (base, 1)
    pid, names, quoted = os.getpid(), names_for(session), lru_cache(maxsize=None)(json.dumps)
    link_key = names.get("External id", "External id")
    work = [event for event in events if event.what.device is not None]
    streams = sorted({(event.device_index(), event.what.lane) for event in work})
    for gpu in sorted({gpu for gpu, _ in streams}):
        yield label("process_labels", gpu, 0, labels=f"GPU {gpu}")
        yield label("process_sort_index", gpu, 0, sort_index=5000000 + gpu)
    for gpu, stream in streams:
        yield label("thread_name", gpu, stream, name=f"stream {stream} ")
    launches = {event.correlation for event in work if event.correlation}
    for event in events:
        name, category, device, lane, details, size = event.what
        start, end = event.start - event.start % unit, event.end - event.end % unit
        place = (
            f'"pid": {pid if device is None else device}, "tid": {lane}, "ts": {microseconds(start - base)}'
        )
        span = f'"ph": "X", "cat": "{names.get(category, category)}", "name": {quoted(name)}, {place}'
        args = details
        if event.correlation:
            link = f'"{link_key}": {event.link}, ' if event.link else ""
            args = f'{link}{details}, "correlation": {event.correlation}'
        if size:
            args += f', "memory bandwidth (GB/s)": {size / max(event.end - event.start, 1)}'
        yield f'{{{span}, "dur": {microseconds(end - start)}, "args": {{{args}}}}},\n'
        if event.correlation in launches:
            tip = '"ph": "s"' if device is None else '"ph": "f", "bp": "e"'
            yield f'{{{tip}, "id": {event.correlation}, {place}, "cat": "ac2g", "name": "ac2g"}},\n'
