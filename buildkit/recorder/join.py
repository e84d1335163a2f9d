"""Joins CUPTI's records to PyTorch's operators.

A call belongs to the innermost operator that was open on its thread, and so does the work that it launched.
"""

from collections import defaultdict
from typing import Any, Dict, Iterable, Iterator, List, Tuple

from . import INCOMPLETE
from .clock import translator
from .events import CudaEvent
from .records import Description
from .session import Session

#: How far a call may seem to reach out of its operator, in nanoseconds. Old releases keep only microseconds.
TOLERANCE = 5000
#: From this release, `record_function` owns no kernels, and has spans of its own on the GPU instead.
WITH_GPU_SPANS = (2, 5)
#: An operator's start, its end, and PyTorch's event.
Operator = Tuple[int, int, Any]


def span_of(event: Any) -> Operator:
    """Return an event of any release with its times in nanoseconds."""
    if hasattr(event, "start_ns"):
        start = event.start_ns()
        return start, start + event.duration_ns(), event
    start = event.start_us()
    return int(start * 4) * 250, int((start + event.duration_us()) * 4) * 250, event


def join(session: Session, cpu_events: List[Any], known_time: int) -> Tuple[List[CudaEvent], Dict[int, int]]:
    """Return the profile's calls and GPU work as events, and the system's id for each of PyTorch's threads.

    `known_time` is a moment of the profile on PyTorch's clock, which shows what clock that is.
    """
    operators = _operators_by_thread(cpu_events)
    calls, work = _events_in_window(session, known_time)
    threads = _match_threads(operators, calls, session.thread)
    with_spans = session.release >= WITH_GPU_SPANS
    annotations: Dict[int, Any] = {}
    astray = 0
    for thread, system_id in threads.items():
        for call, open_operators in _enclosing(operators[thread], calls.get(system_id, [])):
            call.thread = thread
            if not open_operators:
                continue
            # PyTorch nests its events by their times, so a call must lie wholly in its operator.
            start, end, _ = open_operators[-1]
            astray += _reaches_out(call, start, end)
            call.start, call.end = max(call.start, start), min(call.end, end)
            for _, _, event in open_operators:
                if with_spans and event.is_user_annotation():
                    annotations[call.correlation] = event
                else:
                    call.link = event.correlation_id()
    all_calls = [call for of_thread in calls.values() for call in of_thread]
    if astray > max(len(all_calls) // 20, 2):
        why = "CUPTI's and PyTorch's clocks disagree, so kernels may be under the wrong operators"
        session.report(INCOMPLETE, f"{why}. Profile a shorter time")
    launches = {call.correlation: call for call in all_calls if call.correlation}
    for each in work:
        launch = launches.get(each.correlation)
        if launch:
            each.link, each.thread = launch.link, launch.thread
    return [*all_calls, *work, *_annotation_spans(work, annotations)], threads


def _operators_by_thread(cpu_events: Iterable[Any]) -> Dict[int, List[Operator]]:
    """Return each thread's operators in the order in which they opened."""
    operators = defaultdict(list)
    for event in cpu_events:
        thread, operator = event.start_thread_id(), span_of(event)
        nested = operator[1] > operator[0] and thread == event.end_thread_id() and not event.is_async()
        if nested and not (hasattr(event, "is_python_function") and event.is_python_function()):
            operators[thread].append(operator)
    for of_thread in operators.values():
        of_thread.sort(key=lambda operator: (operator[0], -operator[1]))
    return operators


def _events_in_window(
    session: Session, known_time: int
) -> Tuple[Dict[int, List[CudaEvent]], List[CudaEvent]]:
    """Use up the session's records. Returns the calls by their thread, and the GPU's work."""
    first, last = session.readings
    translate, opened, closed = translator(first, last, known_time), first[0][0], last[0][0]
    records, session.records = session.records, []
    # A GPU's clock may lag, so work also counts if it was launched after the warm-up.
    launched = min(
        (each[2] for each in records if each[0] >= opened and each[2] and each[3].device is None),
        default=1 << 32,
    )
    calls: Dict[int, List[CudaEvent]] = defaultdict(list)
    work: List[CudaEvent] = []
    while records:
        start, end, correlation, what = records.pop()
        if opened <= start <= closed if what.device is None else start >= opened or correlation >= launched:
            event = CudaEvent(translate(start), translate(end), correlation, what)
            (calls[what.lane] if what.device is None else work).append(event)
    for events in (*calls.values(), work):
        events.sort(key=lambda event: event.start + event.end)
    return calls, work


def _enclosing(
    operators: List[Operator], calls: List[CudaEvent]
) -> Iterator[Tuple[CudaEvent, List[Operator]]]:
    """Yield each call with the operators that were open in its middle, the innermost last."""
    opened: List[Operator] = []
    position = 0
    for call in calls:
        middle = (call.start + call.end) // 2
        while position < len(operators) and operators[position][0] <= middle:
            opened.append(operators[position])
            position += 1
        opened = [operator for operator in opened if operator[1] > middle]
        yield call, opened


def _reaches_out(call: CudaEvent, start: int, end: int) -> bool:
    return call.start < start - TOLERANCE or call.end > end + TOLERANCE


def _match_threads(
    operators: Dict[int, List[Operator]], calls: Dict[int, List[CudaEvent]], own: int
) -> Dict[int, int]:
    """Return CUPTI's number for each thread that PyTorch numbers. `own` is that of the profile's thread."""
    stated = {thread: of_thread[0][2].device_resource_id() for thread, of_thread in operators.items()}
    if own in stated.values():
        return stated
    # Only a Kineto from 1.12 on states them. The first operator is on the profile's own thread, unless it
    # belongs to a backward pass. Each other thread is the one whose calls fit best into its operators.
    first = min(operators, key=lambda thread: operators[thread][0][0], default=None)
    threads = {} if first is None or operators[first][0][2].fwd_thread_id() else {first: own}
    pairs = [
        (_fit(operators[thread], calls[system_id]), thread, system_id)
        for thread in set(operators) - set(threads)
        for system_id in set(calls) - set(threads.values())
    ]
    for fit, thread, system_id in sorted(pairs, reverse=True):
        if fit > 0 and thread not in threads and system_id not in threads.values():
            threads[thread] = system_id
    return threads


def _fit(operators: List[Operator], calls: List[CudaEvent]) -> float:
    """A thread's own calls fill much of its operators, and never cross the edge of one."""
    fit = 0.0
    for call, opened in _enclosing(operators, calls):
        if opened:
            start, end, _ = opened[-1]
            fit += -1 if _reaches_out(call, start, end) else (call.end - call.start + 1) / (end - start)
    return fit


def _annotation_spans(work: List[CudaEvent], annotations: Dict[int, Any]) -> Iterator[CudaEvent]:
    """Yield a span on each stream for each `record_function`, over the work that was launched in it."""
    groups = defaultdict(list)
    for each in work:
        if each.correlation in annotations:
            groups[annotations[each.correlation], each.what.device, each.what.lane].append(each)
    for (annotation, device, stream), group in groups.items():
        details = f'"External id": {annotation.correlation_id()}'
        what = Description(annotation.name(), "gpu_user_annotation", device, stream, details)
        # It is a little longer than its work, so that a viewer nests the work in it.
        yield CudaEvent(min(each.start for each in group) - 2, max(each.end for each in group) + 2, 0, what)
