"""What PyTorch gets when a profile ends: its own profiler's result, with the GPU's side added."""

import os
from typing import Any, Dict, List, Optional

from . import INCOMPLETE, cpu_trace, trace
from .events import CudaEvent
from .join import join, span_of
from .session import Session


class JointResult:
    """The two sides are joined when they are first read. All else is passed on to PyTorch's result."""

    def __init__(self, native: Any, session: Session) -> None:
        self._native, self._session = native, session
        self._cpu: Optional[List[Any]] = None
        self._cuda: List[CudaEvent] = []
        self._threads: Dict[int, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def events(self) -> List[Any]:
        return self._joined() + self._cuda

    def save(self, path: str) -> None:
        """Write the Chrome trace. The CPU's part of it is Kineto's, where the build has Kineto."""
        session, cpu = self._session, self._joined()
        if session.has_kineto and session.with_cpu:
            self._native.save(os.fspath(path).replace(os.sep, "/"))  # Kineto does not escape a backslash.
            with session.guarded(INCOMPLETE):  # Kineto too only warns of a file that it cannot write.
                trace.add_to_file(path, session, self._cuda)
        else:
            base = trace.base_time(self._known_time(cpu))
            entries = cpu_trace.entries(self._native, cpu, self._threads, session, base)
            trace.write_file(path, session, self._cuda, entries, base)

    def _joined(self) -> List[Any]:
        """Join the two sides if that is still to do, and return the CPU's events."""
        if self._cpu is None:
            session, events = self._session, self._native.events()
            self._cpu = [event for event in events if session.with_cpu or event.name() == "[memory]"]
            if session.records:
                with session.guarded(INCOMPLETE):
                    self._cuda, self._threads = join(session, self._cpu, self._known_time(events))
        return self._cpu

    def _known_time(self, events: List[Any]) -> int:
        """Return a moment of the profile, on the clock of PyTorch's events."""
        native = self._native
        if events:
            return span_of(events[0])[0]
        return int(
            native.trace_start_ns() if hasattr(native, "trace_start_ns") else native.trace_start_us() * 1000
        )
