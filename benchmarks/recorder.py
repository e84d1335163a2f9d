"""Compares the companion with PyTorch's own Kineto: python benchmarks/recorder.py [--traces FOLDER] [PART...]

It needs a GPU, an official CUDA build of PyTorch 2.5 or newer, and the companion (`retrofit --force`). Each
measurement runs in one process with the companion off and in one with it forced. The parts are `results` and
`window`. It exits 1 if the results differ.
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
WINDOWS, STEPS, ROUNDS, KERNELS = 3, 10, 2, 100_000


def measure_results(folder):
    """Profile each workload several times, and return what the last profile holds and the median times."""
    from recorder_workloads import WORKLOADS, profile_steps

    measured = {}
    for name, make in WORKLOADS.items():
        step, kernel_us, step_ms = make(), [], []
        for _ in range(3):
            step()
        for _ in range(WINDOWS):
            profiler, seconds = profile_steps(step, STEPS, scheduled=name == "schedule")
            path = Path(folder, f"{name}-{os.environ['TORCH_CUPTI_RETROFIT']}.json")
            profiler.export_chrome_trace(str(path))
            trace = json.loads(path.read_text())["traceEvents"]
            kernel_us.append(sum(event["dur"] for event in trace if event.get("cat") == "kernel"))
            step_ms += [each * 1000 for each in seconds]
        measured[name] = {**contents(profiler, trace), "kernel_us": kernel_us, "step_ms": step_ms}
    return measured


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


def on_each_side(folder, *what):
    for switch in SIDES.values():
        argv = [sys.executable, __file__, "--traces", folder, "--measure", *what]
        output = subprocess.check_output(argv, env={**os.environ, "TORCH_CUPTI_RETROFIT": switch})
        yield json.loads(output.splitlines()[-1])


def compare_results(folder):
    rounds, same = [list(on_each_side(folder, "results")) for _ in range(ROUNDS)], True
    for name in rounds[0][0]:
        theirs, ours = (side[name] for side in rounds[-1])

        def median(key, side, name=name):
            return statistics.median(value for each in rounds for value in each[side][name][key])

        ratio = median("kernel_us", 1) / median("kernel_us", 0)
        differences = [
            f"  {part}: {key[:200]}: {ours[part].get(key)}, against {theirs[part].get(key)}"
            for part in ("trace", "events", "rows")
            for key in sorted({*theirs[part], *ours[part]})
            if theirs[part].get(key) != ours[part].get(key)
        ]
        same &= not differences and abs(ratio - 1) <= 0.02
        print(
            f"{name}: {ours['kernels']} kernels, {len(ours['rows'])} rows, {len(differences)} differences; "
            f"kernel time {ratio:.3f} of Kineto's; a step takes {median('step_ms', 1):.3f} ms, "
            f"against {median('step_ms', 0):.3f}",
            *differences[:10],
            sep="\n",
        )
    return same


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
    parser.add_argument("parts", nargs="*", default=["results", "window"])
    parser.add_argument("--traces", help="Keep the traces in this folder.")
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        import torch

        took_over = "torch_cupti_retrofit" in repr(torch.autograd._enable_profiler)
        assert took_over == (os.environ["TORCH_CUPTI_RETROFIT"] == "force"), "Install the companion."
        part, *rest = options.measure
        print(json.dumps({"results": measure_results, "window": measure_window}[part](options.traces, *rest)))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.traces or scratch
        os.makedirs(folder, exist_ok=True)
        comparisons = {"results": compare_results, "window": compare_window}
        return int(False in [comparisons[part](folder) for part in options.parts])


if __name__ == "__main__":
    sys.exit(main())
