"""Stands in for torch under the probe. FAKE_TORCH holds words that say how it behaves."""

import json
import os
import signal
import sys
import threading
from types import SimpleNamespace

MOODS = os.environ.get("FAKE_TORCH", "").split()
GPU = "gpu" in MOODS and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
EVENTS = []
if "FAKE_IMPORT_ERROR" in os.environ:
    raise ImportError(os.environ["FAKE_IMPORT_ERROR"])


def record(category, name, link, duration=5):
    EVENTS.append(
        {"ph": "X", "cat": category, "name": name, "ts": 1, "dur": duration, "args": {"External id": link}}
    )


class FloatTensor:
    def __init__(self, _, value=0):
        self.value, self.data = value, self

    def fill_(self, value):
        return FloatTensor(0, value)

    def cuda(self):
        if "no-copies" not in MOODS:
            record("gpu_memcpy", "Memcpy HtoD", 0)
        return self

    def cpu(self):
        return self

    def __getitem__(self, _):
        return self.value

    def __add__(self, other):
        if GPU and "no-code" in MOODS:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        link = len(EVENTS) + 1
        record("cpu_op", "aten::add", link)
        if GPU and "no-kernels" not in MOODS:
            record(
                "kernel", "elementwise", 0 if "unlinked" in MOODS else link, 0 if "instant" in MOODS else 5
            )
        return FloatTensor(0, self.value + other.value + ("wrong" in MOODS))


class Values(list):
    def __init__(self, values, device="cpu"):
        super().__init__(values)
        self.device = device

    def tolist(self):
        return list(self)


tensor = Values


def ones(count):
    return Values([1.0] * count)


class Profile:
    def __init__(self, activities=(), schedule=None, on_trace_ready=None, use_cuda=False):
        self.ready = on_trace_ready
        if list(activities) == ["cuda"] and "not-alone" in MOODS:
            raise AssertionError("CUDA alone fails")

    def __enter__(self):
        del EVENTS[:]
        print(os.environ.get("FAKE_WARNING", ""), file=sys.stderr)
        if "crash" in MOODS:
            os.kill(os.getpid(), signal.SIGKILL)
        if "hang" in MOODS:
            threading.Event().wait()
        return self

    def __exit__(self, *_):
        if "lost" in MOODS:
            launch = {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 1, "dur": 1}
            EVENTS.append({**launch, "args": {"correlation": 99}})
        if "late" in MOODS:
            EVENTS.append({"ph": "X", "cat": "Trace", "name": "PyTorch Profiler (0)", "ts": 100, "dur": 50})
        if self.ready:
            self.ready(self)

    def step(self):
        pass

    def export_chrome_trace(self, path):
        with open(path, "w") as file:
            file.write(json.dumps({"traceEvents": EVENTS})[: -2 if "cut" in MOODS else None])


def tensorboard_trace_handler(folder, worker):
    os.mkdir(folder)
    return lambda profile: profile.export_chrome_trace(os.path.join(folder, worker + ".pt.trace.json"))


cuda = SimpleNamespace(
    is_available=lambda: GPU, get_device_name=lambda _: "Fake GPU", synchronize=lambda: None
)
autograd = SimpleNamespace(
    Variable=lambda tensor: tensor,
    kineto_available=lambda: "no-kineto" not in MOODS,
    profiler=SimpleNamespace(profile=Profile),
)
#: What torch/profiler.py exports.
PROFILER = {
    "profile": Profile,
    "schedule": dict,
    "tensorboard_trace_handler": tensorboard_trace_handler,
    "ProfilerActivity": SimpleNamespace(CPU="cpu", CUDA="cuda"),
}
