"""Drives CUPTI, with native/collector.c taking its records. A process has one recorder."""

import ctypes
import glob
import os
import re
import sys
import threading
from functools import lru_cache
from itertools import compress
from typing import Any, Dict, List, Tuple

from . import CannotTrace
from .driver import is_in_use, read_driver
from .locate import load_cupti

#: Kinds of record, as in native/layout.h.
COPY, MEMSET, DRIVER_CALL, RUNTIME_CALL, KERNEL, OVERHEAD, PEER_COPY = 1, 2, 4, 5, 10, 17, 22
EXTERNAL_CORRELATION = 39
KINDS = (KERNEL, COPY, MEMSET, RUNTIME_CALL, DRIVER_CALL)
ROW_BYTES, CALL_IDS = 80, 2048
LIMIT_VARIABLE, LIMIT_MB = "TORCH_CUPTI_RETROFIT_MB", 256
#: The calls that a trace shows. Like Kineto, it leaves out the runtime's chatter and most of the driver's.
WANTED_CALLS = re.compile(
    r"cuda(?!([GS]etDevice|GetLastError|EventCreate|EventCreateWithFlags|EventDestroy)$)"
    r"|cu(Launch|GraphLaunch|Memcpy|Memset|Mem(Create|Map|Unmap|Release|ExportToShare|ImportFromShare))"
)
#: What to do about an error, by a word of its name.
STEPS = {
    "PRIVILEGES": "Run the program as root or, on Windows, as an administrator",
    "SUBSCRIBERS|MAX_LIMIT_REACHED|BUSY": "Nsight or another profiler holds CUPTI; run without it",
    "": "`torch-buildkit explain` can tell more from this line",
}
JETSON_PROFILING_NODES = ("/dev/nvhost-prof-gpu", "/dev/nvgpu/igpu*/prof-dev")


class CollectorState(ctypes.Structure):
    _fields_ = (
        *(("next_record", ctypes.c_void_p), ("count_dropped", ctypes.c_void_p)),
        *(("limit", ctypes.c_uint64), ("used", ctypes.c_uint64), ("dropped", ctypes.c_uint64)),
        ("unwanted", ctypes.c_uint8 * CALL_IDS * 2),
    )


@lru_cache(maxsize=1)
def the_recorder(torch: Any) -> "Recorder":
    return Recorder(torch)


class Recorder:
    """CUPTI, loaded and connected to the collector. It records between `acquire` and `release`."""

    def __init__(self, torch: Any) -> None:
        self.pid, self._torch, self._in_use = os.getpid(), torch, threading.Lock()
        self.driver_version, self.devices = read_driver()
        capabilities = [(device["computeMajor"], device["computeMinor"]) for device in self.devices]
        self.path, self._cupti = load_cupti(torch, self.driver_version, capabilities)
        name = "collector.dll" if os.name == "nt" else "libcollector.so"
        self._collector = ctypes.CDLL(os.path.join(os.path.dirname(__file__), name))
        self._collector.take_batches.restype = ctypes.c_void_p
        self._state = CollectorState.in_dll(self._collector, "state")
        self._state.next_record = ctypes.cast(self._cupti.cuptiActivityGetNextRecord, ctypes.c_void_p)
        self._state.count_dropped = ctypes.cast(
            self._cupti.cuptiActivityGetNumDroppedRecords, ctypes.c_void_p
        )
        self._subscriber, self._time = ctypes.c_void_p(), ctypes.c_uint64()
        self._kinds: Tuple[int, ...] = ()
        self._system_thread_ids = False
        self.call_names: Dict[Tuple[int, int], str] = {}

    def acquire(self, *, overhead: bool, subscribe: bool) -> None:
        """Start to record. Subscribing only claims CUPTI, which one tool may use at a time."""
        if os.getpid() != self.pid:
            raise CannotTrace("this process was forked from one that had used CUDA. Use the spawn method")
        _check_jetson_rights()
        if not self._in_use.acquire(blocking=False):
            raise CannotTrace("another thread is profiling the GPU. Let that profile end first")
        try:
            self._state.limit = _limit_mb() << 20
            if subscribe:
                self._call(
                    "cuptiSubscribe", ctypes.byref(self._subscriber), self._collector.ignore_event, None
                )
            else:  # The subscriber is PyTorch's own Kineto, whose records of its operators would go unread.
                self._cupti.cuptiActivityDisable(EXTERNAL_CORRELATION)
            self._system_thread_ids |= not self._cupti.cuptiSetThreadIdType(1)
            self._kinds = (*KINDS, OVERHEAD) if overhead else KINDS
            self.call_names = self.call_names or self._name_calls()
            self.connect()
            self.switch(True)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        self.switch(False)
        if self._subscriber:
            self._cupti.cuptiUnsubscribe(self._subscriber)
        self._subscriber, self._kinds = ctypes.c_void_p(), ()
        self._in_use.release()

    def connect(self) -> None:
        collector = self._collector
        self._call("cuptiActivityRegisterCallbacks", collector.buffer_requested, collector.buffer_completed)

    def switch(self, on: bool) -> None:
        for kind in self._kinds:
            if on:
                self._call("cuptiActivityEnable", kind)
            else:
                self._cupti.cuptiActivityDisable(kind)
        # A newer CUPTI can be spared the unwanted calls, which are most of all calls.
        for domain, name in enumerate(("cuptiActivityEnableDriverApi", "cuptiActivityEnableRuntimeApi")):
            if on and hasattr(self._cupti, name):
                for number in compress(range(CALL_IDS), self._state.unwanted[domain]):
                    getattr(self._cupti, name)(number, 0)

    def wait_for_gpus(self) -> None:
        """A kernel has no record until it ends. PyTorch waits only for the current GPU, and 1.8 for none."""
        for device in filter(is_in_use, range(len(self.devices))):
            self._torch.cuda.synchronize(device)

    def take(self, *, unfinished: bool) -> Tuple[List[bytes], int]:
        """Return the rows collected since the last call, and the number of records that were dropped."""
        self._call("cuptiActivityFlushAll", int(unfinished))
        batches, address = [], self._collector.take_batches()
        while address:
            following, count = (ctypes.c_uint64 * 2).from_address(address)
            batches.append(ctypes.string_at(address + 16, count * ROW_BYTES))
            self._collector.release(ctypes.c_void_p(address))
            address = following
        unseen = ctypes.c_size_t()
        self._cupti.cuptiActivityGetNumDroppedRecords(None, 0, ctypes.byref(unseen))
        dropped, self._state.dropped = self._state.dropped + unseen.value, 0
        return batches[::-1], dropped

    def now(self) -> int:
        self._cupti.cuptiGetTimestamp(ctypes.byref(self._time))
        return self._time.value

    def this_thread(self) -> int:
        """Return the number by which CUPTI's records name the calling thread."""
        if sys.platform == "win32" or not self._system_thread_ids:
            return threading.get_ident() & 0xFFFFFFFF
        gettid = 178 if os.uname().machine == "aarch64" else 186
        return int(ctypes.CDLL(None).syscall(gettid))

    def kernel_name(self, address: int) -> str:
        name = ctypes.string_at(address)
        if not name.startswith(b"_Z"):
            return name.decode(errors="replace")
        if os.name != "nt":
            return str(self._torch._C._demangle(name))
        self._collector.demangle.restype = ctypes.c_char_p
        return bytes(self._collector.demangle(name) or name).decode(errors="replace")

    def _name_calls(self) -> Dict[Tuple[int, int], str]:
        """Ask CUPTI for the name of every call, and tell the collector which calls to leave out."""
        names, text = {}, ctypes.c_char_p()
        for domain, kind in enumerate((DRIVER_CALL, RUNTIME_CALL)):
            for number in range(1, CALL_IDS):
                if (
                    not self._cupti.cuptiGetCallbackName(domain + 1, number, ctypes.byref(text))
                    and text.value
                ):
                    name = names[kind, number] = re.sub(r"_v\d+$", "", text.value.decode())
                    self._state.unwanted[domain][number] = not WANTED_CALLS.match(name)
        return names

    def _call(self, function: str, *arguments: Any) -> None:
        code = getattr(self._cupti, function)(*arguments)
        if code:
            text = ctypes.c_char_p()
            self._cupti.cuptiGetResultString(code, ctypes.byref(text))
            raise _failure(f"{function} failed", (text.value or b"unknown").decode(), code)


def _failure(what: str, error: str, code: int) -> CannotTrace:
    step = next(step for words, step in STEPS.items() if re.search(words, error))
    return CannotTrace(f"{what} with error {error} ({code}). {step}")


def _check_jetson_rights() -> None:
    """Without access to a Jetson's profiling device, CUPTI may crash instead of returning its error."""
    nodes = [node for pattern in JETSON_PROFILING_NODES for node in glob.glob(pattern)]
    if nodes and not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        what = f"{nodes[0]} is closed to this user, so CUPTI would fail"
        raise _failure(what, "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES", 35)


def _limit_mb() -> int:
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(LIMIT_MB)
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text):
        raise CannotTrace(
            f"{LIMIT_VARIABLE} is {text!r}. Set it to a whole number of megabytes, such as 1024"
        )
    return int(text)
