"""Finds a CUPTI that fits the GPUs and the driver."""

import ctypes
import gc
import glob
import os
import sys
from typing import Any, Iterator, List, Optional, Tuple

from . import BUNDLED, CHOSEN, CannotTrace

Capability = Tuple[int, int]
#: The versions of CUPTI's API whose records native/layout.h describes, by the major version of CUDA.
API_VERSIONS = {10: range(12, 13), 11: range(13, 19), 12: range(19, 100), 13: range(130000, 140000)}
#: The first version of the API that knows a compute capability, and all below it.
FIRST_API = {(7, 5): 12, (8, 0): 13, (8, 7): 14, (9, 0): 18, (10, 1): 26, (10, 3): 27, (11, 0): 130000}
FIRST_API.update({(12, 0): 26, (12, 1): 27})
#: The oldest compute capability that CUDA 12 and 13 still serve.
OLDEST_GPU = {12: (5, 0), 13: (7, 5)}
#: Jetson boards up to Orin. They need JetPack's CUPTI: pip's is for Arm servers.
JETSONS = ((5, 3), (6, 2), (7, 2), (8, 7))
#: Where a CUDA toolkit, a conda environment or a Linux distribution keeps the library.
UNDER_A_PREFIX = (
    *("extras/CUPTI/lib64", "targets/*/lib", "lib64", "lib", "lib/*-linux-gnu"),
    *("Library/bin", "Library/bin/x64"),
)
#: Where NVIDIA's pip packages keep it, under `nvidia`.
UNDER_NVIDIA = ("cu*/lib", "cu*/bin", "cu*/bin/x86_64", "cuda_cupti/extras/CUPTI/lib64")
#: Before CUDA 12, that can crash or hang the graph's next replay.
TOO_LATE = "cannot start after a CUDA graph was captured"


def load_cupti(torch: Any, driver: int, capabilities: List[Capability]) -> Tuple[str, ctypes.CDLL]:
    """Return the path and the handle of the first CUPTI that fits, and one for an older CUDA last."""
    jetson, cuda = any(each in JETSONS for each in capabilities), torch.version.cuda or ""
    own_api = API_VERSIONS.get(int(cuda.partition(".")[0] or 0), [0])[0]
    refusals, older = {}, []
    for path in map(os.path.realpath, _candidates(torch.__path__[0], cuda, jetson)):
        try:
            library, api = ctypes.CDLL(path), ctypes.c_uint32()
            library.cuptiGetVersion(ctypes.byref(api))
            why = why_unfit(api.value, driver, capabilities)
        except (OSError, AttributeError) as error:
            why = f"does not load ({error})"
        if not why and api.value < API_VERSIONS[12][0] and _has_graphs(torch):
            why = TOO_LATE
        if why:
            refusals[path] = why
        elif api.value < own_api and os.path.basename(os.path.dirname(path)) != CHOSEN:
            older.append((path, library))  # It traces, but may not know the newer ways to launch a kernel.
        else:
            return path, library
    if older:
        return older[0]
    if TOO_LATE in refusals.values():
        step = "Profile the GPU once, with no work, before you capture a graph"
    elif jetson:
        step = f"Install JetPack's: sudo apt-get install cuda-cupti-{cuda.replace('.', '-')}"
    else:
        toolkit = f"CUDA {driver // 1000}.{driver % 1000 // 10}"
        step = f"Install the CUPTI of {toolkit} from NVIDIA's toolkit, and set CUDA_HOME to its folder"
    found = "; ".join(f"{path} {why}" for path, why in refusals.items()) or "none was found"
    raise CannotTrace(f"no CUPTI fits this GPU and driver ({found}). {step}")


def why_unfit(api: int, driver: int, capabilities: List[Capability]) -> Optional[str]:
    major = next((major for major, versions in API_VERSIONS.items() if api in versions), None)
    if major is None:
        return f"has API version {api}, whose records have a layout that is not known"
    if major > driver // 1000:
        return f"is for CUDA {major}, which is too new for the driver"
    for capability in capabilities:
        first = next((FIRST_API[known] for known in sorted(FIRST_API) if capability <= known), 130000)
        if api < first or capability < OLDEST_GPU.get(major, (0, 0)):
            return "does not know GPUs of compute capability {}.{}".format(*capability)
    return None


def _has_graphs(torch: Any) -> bool:
    graph = getattr(torch.cuda, "CUDAGraph", ())
    return any(issubclass(type(each), graph) for each in gc.get_objects())


def _candidates(package: str, cuda: str, jetson: bool) -> Iterator[str]:
    """Yield the libraries in order: those of `--cupti`, the install, the machine and the companion."""
    bundled = os.path.join(os.path.dirname(__file__), BUNDLED)
    yield from _libraries(bundled, CHOSEN)
    yield from _libraries(package, "lib")
    for site in () if jetson else filter(None, sys.path):
        yield from _libraries(os.path.join(site, "nvidia"), *UNDER_NVIDIA)
    named = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    if os.name == "nt":
        toolkits = [os.path.expandvars(rf"%ProgramFiles%\NVIDIA GPU Computing Toolkit\CUDA\v{cuda}")]
    else:
        toolkits = [f"/usr/local/cuda-{cuda}", "/usr/local/cuda", "/opt/cuda", "/usr"]
    for prefix in filter(None, [sys.prefix, *named, *toolkits]):
        yield from _libraries(prefix, *UNDER_A_PREFIX)
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        yield from _libraries(folder, ".")
    if not jetson:
        yield from _libraries(bundled, cuda.partition(".")[0], "13", "12", "11")


def _libraries(root: str, *folders: str) -> Iterator[str]:
    name = "cupti64_*.dll" if os.name == "nt" else "libcupti*.so*"
    for folder in folders:
        yield from sorted(glob.glob(os.path.join(glob.escape(root), folder, name)), reverse=True)
