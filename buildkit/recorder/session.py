"""The GPU's side of one profile. Whatever goes wrong here becomes a warning, and the program goes on."""

import os
from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Optional

from . import INCOMPLETE, STAYS_OFF, CannotTrace, warn
from .clock import Reading, read_clocks
from .cupti import LIMIT_VARIABLE, Recorder, the_recorder
from .records import CuptiRecord, read_records

#: From this release, PyTorch's own traces show the time that CUPTI itself takes.
WITH_OVERHEAD = (2, 7)


class Session:
    """CUPTI starts when PyTorch prepares a profile, so that a schedule's warm-up takes the cost of that."""

    def __init__(self, profiler: Any, with_cpu: bool, with_gpu: bool) -> None:
        self.release, self.has_kineto, self.with_cpu = profiler.release, profiler.has_kineto, with_cpu
        self.metadata: Dict[str, str] = {}
        self.problems: List[str] = []
        self.records: List[CuptiRecord] = []
        #: The clocks at the start and at the end.
        self.readings: List[List[Reading]] = []
        self.recorder: Optional[Recorder] = None
        self.thread = 0
        if with_gpu:
            with self.guarded(STAYS_OFF):
                recorder = the_recorder(profiler.torch)
                # A PyTorch with CUPTI has subscribed by now, and only `force` leads here.
                recorder.acquire(overhead=self.release >= WITH_OVERHEAD, subscribe=not profiler.has_cupti)
                self.recorder, self.thread = recorder, recorder.this_thread()

    def start(self) -> None:
        if self.recorder:
            with self.guarded(INCOMPLETE):
                self.recorder.connect()  # A Kineto with CUPTI takes the buffers for itself as it starts.
                self.recorder.take(unfinished=False)
                self.readings = [read_clocks(self.recorder.now)]

    def toggle(self, on: bool) -> None:
        if self.recorder:
            with self.guarded(INCOMPLETE):
                self.recorder.switch(on)

    def finish(self) -> None:
        recorder = self.recorder
        if not recorder or recorder.pid != os.getpid():  # A forked child must leave its parent's CUPTI alone.
            return
        with self.guarded(INCOMPLETE):
            try:
                self.readings.append(read_clocks(recorder.now))
                recorder.wait_for_gpus()
                recorder.switch(False)
                batches, dropped = recorder.take(unfinished=True)
            finally:
                recorder.release()
            self.records, unfinished, unreadable = read_records(batches, recorder)
            self._report_losses(dropped, unfinished, unreadable)

    def report(self, outcome: str, why: str) -> None:
        self.problems.append(f"{outcome}: {why}.")
        warn(self.problems[-1])

    @contextmanager
    def guarded(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except (CannotTrace, OSError) as error:
            self.report(outcome, str(error))
        except Exception as error:
            self.report(outcome, f"{error!r}. Unless the GPU failed, this is a bug in torch-buildkit")

    def _report_losses(self, dropped: int, unfinished: int, unreadable: int) -> None:
        if dropped:
            self.report(
                INCOMPLETE, f"{dropped} records were dropped. Profile less, or raise {LIMIT_VARIABLE}"
            )
        if unfinished:
            step = "The GPU may have had no memory left for CUPTI; free some"
            self.report(INCOMPLETE, f"{unfinished} records were dropped because they had no time. {step}")
        if unreadable:
            step = "Make the companion with another --cupti"
            self.report(INCOMPLETE, f"{unreadable} records have a layout that is not known. {step}")
        seen = {(each.category, each.name) for each in {record[3] for record in self.records}}
        launched = any("LaunchKernel" in name for _, name in seen)
        # Launches into a graph that is being captured run no kernel.
        explained = any(category == "kernel" or "BeginCapture" in name for category, name in seen)
        if launched and not explained and not self.problems:
            step = "Run as root, and if that does not help, make the companion with another --cupti"
            self.report(INCOMPLETE, f"kernels were launched, but no kernel was recorded. {step}")
