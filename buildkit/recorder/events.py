"""A call or a piece of GPU work, with the methods through which PyTorch reads its own profiler's events."""

import sys
from typing import Any, Dict, List

from .records import Description

#: PyTorch gives kernels to every CPU event with their operator's id, so no call may have an operator's id.
ID_OFFSET = 1 << 32


class CudaEvent:
    """Times are nanoseconds on the operators' clock. `link` is the id of its operator, or 0."""

    __slots__ = ("correlation", "end", "link", "start", "thread", "what")

    def __init__(self, start: int, end: int, correlation: int, what: Description) -> None:
        self.start, self.end, self.correlation, self.what = start, end, correlation, what
        self.link, self.thread = 0, what.lane

    def name(self) -> str:
        return self.what.name

    def start_ns(self) -> int:
        return self.start

    def end_ns(self) -> int:
        return self.end

    def duration_ns(self) -> int:
        return self.end - self.start

    def start_us(self) -> float:
        """Quarters are exact in a float of this size, so a call never seems to leave its operator."""
        return self.start // 250 / 4

    def duration_us(self) -> float:
        on_cpu = self.what.device is None
        return (self.end // 250 - self.start // 250) / 4 if on_cpu else (self.end - self.start) / 1000

    def correlation_id(self) -> int:
        return self.correlation + ID_OFFSET

    def linked_correlation_id(self) -> int:
        return self.link

    def start_thread_id(self) -> int:
        return self.thread

    def device_type(self) -> Any:
        types = sys.modules["torch.autograd"].DeviceType
        return types.CPU if self.what.device is None else types.CUDA

    def device_index(self) -> int:
        return self.what.device or 0

    def device_resource_id(self) -> int:
        return self.what.lane

    def is_user_annotation(self) -> bool:
        return self.what.category == "gpu_user_annotation"

    def activity_type(self) -> str:
        return self.what.category

    def metadata_json(self) -> str:
        return self.what.details

    def flow_id(self) -> int:
        return self.correlation

    def flow_start(self) -> bool:
        return self.what.device is None

    def flow_type(self) -> int:
        return 2  # From the CPU to the GPU.

    def sequence_nr(self) -> int:
        return -1

    def shapes(self) -> List[Any]:
        return []

    def kwinputs(self) -> Dict[str, Any]:
        return {}

    end_thread_id, external_id = start_thread_id, linked_correlation_id
    # What only operators have.
    python_id = python_parent_id = python_module_id = sequence_nr
    dtypes = stack = concrete_inputs = structured_input_shapes = structured_input_strides = shapes
    extra_meta = kwinputs
    fwd_thread_id = scope = flops = nbytes = cuda_elapsed_us = privateuse1_elapsed_us = staticmethod(int)
    is_async = is_hidden_event = is_python_function = staticmethod(bool)
    overload_name = staticmethod(str)
