"""What users do with the profiler, as one JSON line. Run it with any CUDA PyTorch; it needs no cuBLAS."""

import collections
import hashlib
import json
import os
import statistics
import sys
import tempfile

import torch
from torch.profiler import ProfilerActivity, profile, schedule

BOTH = [ProfilerActivity.CPU, ProfilerActivity.CUDA]


def events(profiler):
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(folder + "/trace.json")
        with open(folder + "/trace.json") as file:
            return json.load(file)["traceEvents"]


def kernels(trace):
    return [event for event in trace if event.get("cat") == "kernel"]


def additions():
    total = one = torch.ones(1 << 24).cuda()
    for _ in range(10):
        total = total + one
    torch.cuda.synchronize()
    return total


def backward():
    weights = (torch.arange(1 << 16) / 1000.0).cuda().requires_grad_()
    loss = (weights.sin() * weights).sum()
    loss.backward()
    return hashlib.sha256(repr([loss.item(), weights.grad.tolist()]).encode()).hexdigest()


def traced(work=additions, **options):
    with profile(activities=BOTH, **options) as profiler:
        work()
    return events(profiler)


def under_operators(trace):
    """Each kernel's operator, with the start of the kernel's name."""
    operators = {e["args"]["External id"]: e["name"] for e in trace if e.get("cat") == "cpu_op"}
    return collections.Counter(
        f"{operators.get(kernel['args'].get('External id'))} > {kernel['name'].partition('<')[0]}"
        for kernel in kernels(trace)
    )


def graph_and_side_stream():
    x, graph, stream = torch.ones(1 << 20, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        (x + x) * x

    def work():
        graph.replay()
        with torch.cuda.stream(stream):
            x + x

    found = kernels(traced(work))
    return {"kernels": len(found), "streams": len({kernel["args"]["stream"] for kernel in found})}


def in_child(_):
    return len(kernels(traced()))


def main():
    additions()
    first = kernels(traced())
    cycles = []
    plan = schedule(wait=1, warmup=1, active=2, repeat=2)
    with profile(
        activities=BOTH, schedule=plan, on_trace_ready=lambda p: cycles.append(events(p))
    ) as profiler:
        for _ in range(8):
            additions()
            profiler.step()
    detailed = traced(with_stack=True, profile_memory=True, record_shapes=True)
    plain, results = backward(), []
    both_ways = traced(lambda: results.append(backward()))
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=in_child, multiprocessing_context="spawn"
    )
    forked = torch.utils.data.DataLoader(range(10), batch_size=None, num_workers=2)
    with profile(activities=[ProfilerActivity.CUDA]) as alone:
        additions()
    return {
        "torch": torch.__version__,
        "companion": "torch_cupti_retrofit.session" in sys.modules,
        "names": collections.Counter(kernel["name"].split("std::")[0] for kernel in first),
        "median_us": statistics.median([kernel["dur"] for kernel in first] or [0]),
        "repeated": [len(kernels(traced())) for _ in range(3)],
        "schedule": [len(kernels(cycle)) for cycle in cycles],
        "detailed": len(kernels(detailed)),
        "stack": any(os.path.basename(__file__) in event["name"] for event in detailed),
        "memory": any(event["name"] == "[memory]" for event in detailed),
        "backward": under_operators(both_ways),
        "graph": graph_and_side_stream(),
        "cuda_alone": len(kernels(events(alone))),
        "results": sorted({plain, *results}),
        "spawned_worker": list(loader),
        "beside_forked_workers": len(kernels(traced(lambda: [torch.tensor([n]).cuda() + 1 for n in forked]))),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
