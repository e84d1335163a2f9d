"""Records GPU kernels with CUPTI beside any CUDA build of PyTorch, and adds them to its profiler's results.

`torch-buildkit retrofit` ships this folder as the package `torch_cupti_retrofit`. It runs in the target's
Python, so it keeps to 3.6, the standard library and relative imports. Every start of Python imports this
file and `hook`, so these two import next to nothing.
"""

import sys

PACKAGE = "torch_cupti_retrofit"
MANIFEST = "retrofit.json"
#: The folder of the package that holds copies of CUPTI. That in `chosen` came from `--cupti`.
BUNDLED, CHOSEN = "cupti", "chosen"
#: The oldest and the newest release of PyTorch whose profiler is known.
OLDEST, NEWEST = (1, 8), (2, 12)
#: How the warnings start. `verify` and `explain` look for these words.
STAYS_OFF, INCOMPLETE = "GPU kernel tracing stays off", "The GPU trace is incomplete"


class CannotTrace(Exception):
    """Why no kernel can be recorded, and what to do about it."""


def release_of(version: str) -> "tuple[int, ...]":
    """Return (2, 1) for a version of PyTorch such as 2.1.0a0+nv23.06."""
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def warn(text: str) -> None:
    """Print a warning. `warnings.warn` would end the program under `-W error`, and is often silenced."""
    if sys.stderr:
        sys.stderr.write(f"{PACKAGE}: {text}\n")
