"""Makes the legacy CPU profiler of PyTorch 1.8 and 1.9 look like the new one, which they may lack."""

from typing import Any, Dict, List


def adapt(autograd: Any) -> Dict[str, Any]:
    """Return stand-ins for the new profiler's functions, and make its settings suit the legacy one."""
    make_config, state = autograd.ProfilerConfig, autograd.ProfilerState
    autograd.ProfilerConfig = lambda kind, *rest: make_config(
        state.CPU if kind == state.KINETO else kind, *rest
    )
    return {
        "_prepare_profiler": lambda config, activities: None,
        "_enable_profiler": lambda config, activities: autograd._enable_profiler_legacy(config),
        "_disable_profiler": lambda: LegacyResult(
            autograd._disable_profiler_legacy(), autograd.DeviceType.CPU
        ),
    }


class LegacyResult:
    """The legacy profiler's records: a list for each thread, with one record for each end of an operator."""

    def __init__(self, threads: List[List[Any]], cpu: Any) -> None:
        self._threads, self._cpu = threads, cpu

    def legacy_events(self) -> List[List[Any]]:
        return self._threads

    def trace_start_us(self) -> Any:
        return min(record.start_us() for thread in self._threads for record in thread[:1])

    def events(self) -> List["LegacyOperator"]:
        records = [record for thread in self._threads for record in thread if not record.is_remote()]
        ends = {record.handle(): record for record in records if record.kind() == "pop"}
        starts = (record for record in records if record.kind() == "push" and record.handle() in ends)
        return [LegacyOperator(start, ends[start.handle()], self._cpu) for start in starts]


class LegacyOperator:
    """An operator, with the methods of the new profiler's events. Its first record has most of them."""

    def __init__(self, first: Any, last: Any, cpu: Any) -> None:
        self._first, self._last, self._cpu = first, last, cpu

    def __getattr__(self, name: str) -> Any:
        return getattr(self._first, name)

    def duration_us(self) -> Any:
        return self._last.start_us() - self._first.start_us()

    def correlation_id(self) -> Any:
        return self._first.handle()

    def start_thread_id(self) -> Any:
        return self._first.thread_id()

    def end_thread_id(self) -> Any:
        return self._last.thread_id()

    def is_async(self) -> Any:
        return hasattr(self._first, "is_async") and self._first.is_async()

    def device_type(self) -> Any:
        return self._cpu

    linked_correlation_id = device_index = device_resource_id = cuda_elapsed_us = staticmethod(int)
