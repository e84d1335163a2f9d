"""How long an addition on the GPU takes with one PyTorch, against another.

    python benchmarks/addition.py PYTHON REFERENCE_PYTHON

The two take turns in fresh processes. A small addition shows the cost of the host's code, and a large one
that of the kernel.
"""

from __future__ import annotations

import statistics
import subprocess
import sys

ROUNDS = 5
REPEATS = {1 << 10: 20000, 1 << 24: 2000}
ADD = """
import statistics, sys, time, torch
size, repeats = map(int, sys.argv[1:])
a, b = torch.ones(size, device="cuda"), torch.ones(size, device="cuda")
batches = []
for _ in range(8):
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        a + b
    torch.cuda.synchronize()
    batches.append(time.perf_counter() - start)
print(statistics.median(batches[1:]) / repeats * 1e6)  # The first batch loads the kernel.
"""


def microseconds(python: str, size: int) -> float:
    return float(subprocess.check_output([python, "-c", ADD, str(size), str(REPEATS[size])]))


def main(python: str, reference: str) -> None:
    for size in REPEATS:
        rounds = [(microseconds(python, size), microseconds(reference, size)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds))
        ratios = [first / second for first, second in rounds]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{size:8} floats: {ours:.1f} us against {theirs:.1f} us, ratio {spread}")


if __name__ == "__main__":
    main(*sys.argv[1:])
