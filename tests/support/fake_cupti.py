"""Makes the records that fake_cupti.c hands out. It also runs in a target's Python, which may be 3.6."""

import ctypes
import itertools
import os
import struct
import threading
import time

MANGLED = (
    b"_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_"
)
READABLE = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
    "std::array<char*, 3ul>>(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)"
)
RUNTIME, DRIVER = 5, 4


class FakeGpu:
    """`cupti` is the file that the recorder loads, and `driver` a copy of it under the driver's name."""

    def __init__(self, cupti, driver):
        self.cupti, self.driver = ctypes.CDLL(str(cupti)), ctypes.CDLL(str(driver))
        self.correlations, self.names, self.lock = itertools.count(1), {}, threading.Lock()
        first, _, last = self.both_clocks(), time.sleep(0.05), self.both_clocks()
        self.ticks_per_us = (last[2] - first[2]) / (last[1] - first[1]) / 1e6

    def both_clocks(self):
        """The least disturbed of several readings: its length, the seconds and the ticks."""
        tries = [(time.perf_counter(), self.now(), time.perf_counter()) for _ in range(10)]
        return min((after - before, after, ticks) for before, ticks, after in tries)

    def variable(self, name, of_driver=False):
        return ctypes.c_int.in_dll(self.driver if of_driver else self.cupti, "fake_" + name)

    def is_idle(self):
        enabled = (ctypes.c_uint8 * 64).in_dll(self.cupti, "fake_enabled")
        return not any(enabled) and not self.variable("subscribed").value

    def now(self):
        ticks = ctypes.c_uint64()
        self.cupti.cuptiGetTimestamp(ctypes.byref(ticks))
        return ticks.value

    def add(self, layout, *values):
        with self.lock:
            self.cupti.fake_add(struct.pack("=" + layout, *values).ljust(160, b"\0"))

    def call(self, kind=RUNTIME, number=211):
        """A call of 120 microseconds. Returns its correlation, and the times of its work, which takes 100."""
        correlation, start = next(self.correlations), self.now()
        while self.now() < start + 120 * self.ticks_per_us:
            pass
        end = self.now()
        self.add("IIQQ4xII", kind, number, start, end, self.thread(), correlation)
        return correlation, end, end + round(100 * self.ticks_per_us)

    def thread(self):
        if os.name == "nt" or not self.variable("system_thread_ids").value:
            return threading.get_ident() & 0xFFFFFFFF
        return int(os.readlink("/proc/thread-self").rpartition("/")[2])

    def kernel(self, name=MANGLED, call=None, device=0, stream=7, grid=(16, 2, 1)):
        correlation, start, end = call or self.call()
        address = ctypes.addressof(self.names.setdefault(name, ctypes.create_string_buffer(name)))
        place, shape = (device, 1, stream), (*grid, 128, 1, 1, 1000, 24)
        self.add("I2xH8xQQ8x3I8i8xI8xQ", 10, 32, start, end, *place, *shape, correlation, address)

    def copy(self):
        correlation, start, end = self.call(number=41)
        self.add("I3BxQQQ4I", 1, 1, 1, 3, 4096, start, end, 0, 1, 7, correlation)

    def memset(self):
        correlation, start, end = self.call(number=51)
        self.add("I4xQQQ4I2xH", 2, 512, start, end, 0, 1, 7, correlation, 3)
