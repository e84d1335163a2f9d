"""Profiles a fake GPU inside a real PyTorch that has the companion. Writes FOLDER/seen.json and some traces.

python inside.py FOLDER DRIVER [--workers]. It runs on Python 3.6; test_real_pytorch.py judges what it saw.
"""

import contextlib
import glob
import io
import json
import os
import sys
import threading

import fake_cupti
import torch
import torch_cupti_retrofit
from torch.profiler import ProfilerActivity, profile, schedule, tensorboard_trace_handler

BOTH = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
record_function = torch.autograd.profiler.record_function
gpu = None


class Scale(torch.autograd.Function):
    """An operator that launches kernels in both directions."""

    @staticmethod
    def forward(context, x):
        gpu.call(number=17)
        gpu.call(fake_cupti.DRIVER, 16)
        gpu.copy()
        doubled = x * 2
        gpu.kernel()
        return doubled

    @staticmethod
    def backward(context, gradient):
        gpu.memset()
        gpu.kernel(b"triton_backward", gpu.call(fake_cupti.DRIVER, 307), device=1, stream=13)
        return gradient * 2


def launching(name, launch):
    """Make an operator of that name."""
    methods = {"forward": staticmethod(lambda context, x: (launch(), x.clone())[1])}
    return type(name, (torch.autograd.Function,), methods).apply


def replay():
    call = gpu.call(number=311)
    for name in (b"first_of_graph", b"second_of_graph"):
        gpu.kernel(name, call)


def from_an_unprofiled_thread():
    thread = threading.Thread(target=gpu.kernel, args=[b"stranger"])
    thread.start()
    thread.join()


@torch.jit.ignore
def far_away(x: torch.Tensor) -> torch.Tensor:
    return launching("Elsewhere", lambda: gpu.kernel(b"elsewhere"))(x)


def forked(x: torch.Tensor) -> torch.Tensor:
    return far_away(x)


def on_another_thread(x: torch.Tensor) -> torch.Tensor:
    """On a GPU a backward pass has a thread of its own. On the CPU only a fork has."""
    return torch.jit.wait(torch.jit.fork(forked, x))


def step():
    with record_function("step"):
        Scale.apply(torch.ones(3, 5, requires_grad=True)).sum().backward()


def kernels(events):
    return sorted([event.name, kernel.name] for event in events for kernel in event.kernels)


def operator_of(event):
    """From 2.12, Python's functions are events too."""
    parent = event.cpu_parent
    while parent and getattr(parent, "is_python_function", False):
        parent = parent.cpu_parent
    return parent and parent.name


def gpu_time(row):
    return row.self_device_time_total if hasattr(row, "self_device_time_total") else row.self_cuda_time_total


def in_worker(_):
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        torch.ones(2)
    return len(profiler.events()) > 0


def whole(folder):
    x, elsewhere = torch.ones(2), torch.jit.script(on_another_thread)
    with profile(activities=BOTH, record_shapes=True, with_stack=True, profile_memory=True) as profiler:
        if hasattr(profiler, "add_metadata"):
            profiler.add_metadata("note", "some words")
        step()
        launching("Replay", replay)(x)
        launching("Waiting", from_an_unprofiled_thread)(x)
        elsewhere(x)
    profiler.export_chrome_trace(os.path.join(folder, "whole.json"))
    events, rows = profiler.events(), profiler.key_averages()
    return {
        "kernels": kernels(events),
        "calls": [[e.name, operator_of(e)] for e in events if e.name[:2] == "cu"],
        "gpu_us": {row.key: gpu_time(row) for row in rows if gpu_time(row)},
        "shapes": [event.input_shapes[0] for event in events if event.name == "aten::sum"],
        "table": rows.table(sort_by="self_cuda_time_total"),
    }


def scheduled(folder):
    cycles = []

    def ready(profiler):
        cycles.append(sum(event.name == "triton_backward" for event in profiler.events()))
        tensorboard_trace_handler(os.path.join(folder, "log"), f"cycle{len(cycles)}")(profiler)

    with profile(activities=BOTH, schedule=schedule(wait=1, warmup=1, active=2), on_trace_ready=ready) as p:
        for _ in range(8):
            step()
            p.step()
    return cycles


def other_ways(folder):
    with profile(activities=[ProfilerActivity.CUDA]) as alone:
        step()
    alone.export_chrome_trace(os.path.join(folder, "alone.json"))
    with profile(activities=[ProfilerActivity.CPU]) as cpu:
        step()
        idle = gpu.is_idle()
    cpu.export_chrome_trace(os.path.join(folder, "cpu.json"))
    with torch.autograd.profiler.profile(use_cuda=True, use_kineto=True) as older:
        step()
    with profile() as default:
        step()
        if hasattr(default, "toggle_collection_dynamic"):
            default.toggle_collection_dynamic(False, [ProfilerActivity.CUDA])
            step()
    return {
        "alone": sorted({event.name for event in alone.events()}),
        "cpu": [kernels(cpu.events()), idle],
        "autograd": kernels(older.function_events),
        "default": kernels(default.events()),
    }


def beside_workers():
    """The profile's state is forked with each worker."""
    with profile(activities=BOTH) as profiler:
        for _ in torch.utils.data.DataLoader(range(2), num_workers=1, multiprocessing_context="fork"):
            step()
    spawned = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=in_worker, multiprocessing_context="spawn"
    )
    return [len(kernels(profiler.events())), *spawned]


def refused(folder):
    gpu.variable("refusal").value = 35
    with contextlib.redirect_stderr(io.StringIO()) as said, profile(activities=BOTH) as profiler:
        step()
    gpu.variable("refusal").value = 0
    profiler.export_chrome_trace(os.path.join(folder, "refused.json"))
    return {"said": said.getvalue(), "operators": any(event.name == "Scale" for event in profiler.events())}


def main(folder, driver, with_workers):
    global gpu
    seen = {"version": torch.__version__}
    seen["loaded_by_import"] = [name for name in sys.modules if name.startswith("torch_cupti_retrofit.")]
    [cupti] = glob.glob(os.path.join(torch_cupti_retrofit.__path__[0], "cupti", "chosen", "*"))
    gpu = fake_cupti.FakeGpu(cupti, driver)
    step()
    torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 2
    torch.cuda.synchronize = lambda device=None: None
    if hasattr(torch.profiler, "supported_activities"):
        assert torch.profiler.supported_activities() == set(BOTH)
    seen.update(whole=whole(folder), cycles=scheduled(folder), refused=refused(folder), **other_ways(folder))
    seen.update(workers=beside_workers() if with_workers else None, idle=gpu.is_idle())
    with open(os.path.join(folder, "seen.json"), "w") as file:
        json.dump(seen, file)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], "--workers" in sys.argv)
