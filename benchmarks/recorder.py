"""Compares the companion with PyTorch's own Kineto: python benchmarks/recorder.py [--traces FOLDER] [PART...]

It needs a GPU, an official CUDA build of PyTorch 2.5 or newer, and the companion (`retrofit --force`). Each
measurement runs in one process with the companion off and in one with it forced. The parts are `results`,
`steps` and `window`. It exits 1 if the results differ.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SIDES = {"Kineto": "off", "companion": "force"}
WINDOWS, STEPS, ROUNDS, KERNELS = 3, 10, 40, 100_000


def measure_results(folder):
    """Profile each workload several times, and return what the last profile holds and the kernel time."""
    from recorder_workloads import WORKLOADS, profile_steps

    measured = {}
    for name, make in WORKLOADS.items():
        step, kernel_us = make(), []
        for _ in range(3):
            step()
        for _ in range(WINDOWS):
            profiler, _ = profile_steps(step, STEPS, scheduled=name == "schedule")
            path = Path(folder, f"{name}-{os.environ['TORCH_CUPTI_RETROFIT']}.json")
            profiler.export_chrome_trace(str(path))
            trace = json.loads(path.read_text())["traceEvents"]
            kernel_us.append(sum(event["dur"] for event in trace if event.get("cat") == "kernel"))
        measured[name] = {**contents(profiler, trace), "kernel_us": statistics.median(kernel_us)}
    return measured


def measure_steps(_):
    """Answer each workload's name on the standard input with the median seconds of a profiled step."""
    from recorder_workloads import WORKLOADS, profile_steps

    steps = {name: make() for name, make in WORKLOADS.items()}
    for step in [*steps.values()] * 3:
        step()
    print(json.dumps(list(steps)), flush=True)
    for name in map(str.strip, sys.stdin):
        print(statistics.median(profile_steps(steps[name], STEPS, name == "schedule")[1]), flush=True)


def contents(profiler, trace):
    def of(*categories):
        return [event for event in trace if event.get("cat") in categories]

    operators = {event["args"]["External id"]: event["name"] for event in of("cpu_op", "user_annotation")}

    def line(event):
        args = event["args"]
        launch = [
            args.get(key) for key in ("grid", "block", "registers per thread", "shared memory", "bytes")
        ]
        return f"{operators.get(args.get('External id'))} > {event['name']} {launch}"

    # How often CUPTI pauses for its own needs depends on the size of the buffers, and on chance.
    overhead = {event["name"] for event in of("overhead")}
    return {
        "kernels": len(of("kernel")),
        "trace": Counter(map(line, of("kernel", "gpu_memcpy", "gpu_memset"))),
        "events": Counter(
            f"{event.name} > {kernel.name}"
            for event in profiler.events()
            for kernel in event.kernels
            if event.name not in overhead
        ),
        "rows": {
            f"{row.key} on {row.device_type.name}": row.count
            for row in profiler.key_averages()
            if row.key not in overhead
        },
    }


def measure_window(folder, way):
    """Return the seconds from the end of a large profile until it is read, and the memory that it took."""
    import torch

    def peak_mb():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    x = torch.ones(8, device="cuda")
    x.add_(x)
    before = peak_mb()
    with torch.profiler.profile() as profiler:
        for _ in range(KERNELS):
            x.add_(x)
        torch.cuda.synchronize()
        ended = time.perf_counter()
    if way == "trace":
        profiler.export_chrome_trace(f"{folder}/window.json")
    else:
        rows = profiler.key_averages()
    measured = {"seconds": time.perf_counter() - ended, "MB": peak_mb() - before}
    if way == "trace":
        assert Path(folder, "window.json").read_text().count('"cat": "kernel"') == KERNELS
        os.remove(f"{folder}/window.json")
    else:
        assert sum(row.count for row in rows if row.device_type.name == "CUDA") == KERNELS
    return measured


def start(switch, folder, *what):
    argv = [sys.executable, "-W", "ignore", __file__, "--traces", folder, "--measure", *what]
    env = {**os.environ, "TORCH_CUPTI_RETROFIT": switch}
    return subprocess.Popen(
        argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )


def on_each_side(folder, *what):
    for switch in SIDES.values():
        process = start(switch, folder, *what)
        output, _ = process.communicate()
        assert not process.returncode
        yield json.loads(output.splitlines()[-1])


def compare_results(folder):
    (kineto, companion), same = on_each_side(folder, "results"), True
    for name, theirs in kineto.items():
        ours = companion[name]
        differences = [
            f"  {part}: {key[:200]}: {ours[part].get(key)}, against {theirs[part].get(key)}"
            for part in ("trace", "events", "rows")
            for key in sorted({*theirs[part], *ours[part]})
            if theirs[part].get(key) != ours[part].get(key)
        ]
        ratio = ours["kernel_us"] / theirs["kernel_us"]
        same &= not differences and abs(ratio - 1) <= 0.02
        counts = f"{ours['kernels']} kernels, {len(ours['rows'])} rows, {len(differences)} differences"
        print(f"{name}: {counts}; kernel time {ratio:.3f} of Kineto's", *differences[:10], sep="\n")
    return same


def compare_steps(folder):
    """The two processes take turns, so that the machine's ups and downs reach both alike."""

    def ask(process, name):
        print(name, file=process.stdin)
        return float(process.stdout.readline()) * 1000

    with start("off", folder, "steps") as kineto, start("force", folder, "steps") as companion:
        names, _ = (json.loads(process.stdout.readline()) for process in (kineto, companion))
        for name in names:
            pairs = [(ask(kineto, name), ask(companion, name)) for _ in range(ROUNDS)]
            low, ratio, high = statistics.quantiles(ours / theirs for theirs, ours in pairs)
            theirs = statistics.median(theirs for theirs, _ in pairs)
            print(f"{name}: a step takes {ratio:.2f} ({low:.2f} to {high:.2f}) of Kineto's {theirs:.3f} ms")
        for process in (kineto, companion):
            process.communicate()
    return True


def compare_window(folder):
    for way in ("trace", "table"):
        theirs, ours = on_each_side(folder, "window", way)
        print(
            f"{KERNELS} kernels as a {way}: {ours['seconds']:.2f} s and {ours['MB']:.0f} MB, "
            f"against {theirs['seconds']:.2f} s and {theirs['MB']:.0f} MB"
        )
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["results", "steps", "window"])
    parser.add_argument("--traces", help="Keep the traces in this folder.")
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        import torch

        took_over = "torch_cupti_retrofit" in repr(torch.autograd._enable_profiler)
        assert took_over == (os.environ["TORCH_CUPTI_RETROFIT"] == "force"), "Install the companion."
        part, *rest = options.measure
        measure = {"results": measure_results, "steps": measure_steps, "window": measure_window}[part]
        print(json.dumps(measure(options.traces, *rest)))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.traces or scratch
        os.makedirs(folder, exist_ok=True)
        comparisons = {"results": compare_results, "steps": compare_steps, "window": compare_window}
        return int(False in [comparisons[part](folder) for part in options.parts])


if __name__ == "__main__":
    sys.exit(main())
