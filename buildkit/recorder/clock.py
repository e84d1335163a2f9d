"""Translates CUPTI's time into that of PyTorch's operators.

PyTorch reads the system's wall clock or its steady one, depending on its version and on the system. CUPTI may
count anything, so it is read beside both at each end of a profile, which gives its offset and its rate.
"""

import ctypes
import sys
import time
from typing import Callable, List, Tuple

#: CUPTI's time, and a system clock's in nanoseconds, at one moment.
Reading = Tuple[int, int]
TRIES = 20

if sys.platform == "win32":  # Python's own clocks are too coarse there, or start with the process.
    _kernel, _ticks, _per_second = ctypes.WinDLL("kernel32"), ctypes.c_int64(), ctypes.c_int64()
    _kernel.QueryPerformanceFrequency(ctypes.byref(_per_second))
    FROM_1601_TO_1970 = 11644473600 * 10**9

    def wall_clock() -> int:
        _kernel.GetSystemTimePreciseAsFileTime(ctypes.byref(_ticks))
        return _ticks.value * 100 - FROM_1601_TO_1970

    def steady_clock() -> int:
        _kernel.QueryPerformanceCounter(ctypes.byref(_ticks))
        return _ticks.value * 10**9 // _per_second.value

else:

    def wall_clock() -> int:
        return int(time.time() * 1e9)

    def steady_clock() -> int:
        return int(time.monotonic() * 1e9)


def read_clocks(cupti_clock: Callable[[], int]) -> List[Reading]:
    """Return a reading for each system clock: the least disturbed one of several."""
    readings = []
    for clock in (wall_clock, steady_clock):
        tries = [(clock(), cupti_clock(), clock()) for _ in range(TRIES)]
        before, cupti, after = min(tries, key=lambda each: abs(each[2] - each[0]))
        readings.append((cupti, (before + after) // 2))
    return readings


def translator(first: List[Reading], last: List[Reading], known: int) -> Callable[[int], int]:
    """Return a function from CUPTI's time to that of the clock which showed `known` during the profile."""
    start, end = min(zip(first, last), key=lambda pair: abs(pair[0][1] - known))
    (origin, offset), rate = start, (end[1] - start[1]) / max(end[0] - start[0], 1)
    return lambda moment: offset + int((moment - origin) * rate)
