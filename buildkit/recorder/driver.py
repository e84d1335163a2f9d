"""What NVIDIA's driver says of itself and of the GPUs."""

import ctypes
import os
from typing import Any, Dict, List, Tuple

from . import CannotTrace

#: The names of a device's properties in a trace, and their numbers in the driver's API.
ATTRIBUTES = {
    "computeMajor": 75,
    "computeMinor": 76,
    "maxThreadsPerBlock": 1,
    "maxThreadsPerMultiprocessor": 39,
    "regsPerBlock": 12,
    "warpSize": 10,
    "sharedMemPerBlock": 8,
    "numSms": 16,
    "regsPerMultiprocessor": 82,
    "sharedMemPerBlockOptin": 97,
    "sharedMemPerMultiprocessor": 81,
}
LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
Device = Dict[str, Any]


def read_driver() -> Tuple[int, List[Device]]:
    """Return the newest CUDA that the driver runs, as in 12040, and the properties of each visible GPU."""
    try:
        driver = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise CannotTrace(f"NVIDIA's driver does not load ({error}). Install it") from None

    def ask(function: Any, *arguments: int, kind: Any = ctypes.c_int) -> int:
        answer = kind()
        function(ctypes.byref(answer), *arguments)
        return int(answer.value)

    status = driver.cuInit(0)
    if status:
        raise CannotTrace(f"the driver offers no GPU (cuInit gives {status}). Check with nvidia-smi")
    devices = []
    for number in range(ask(driver.cuDeviceGetCount)):
        handle, name = ask(driver.cuDeviceGet, number), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), handle)
        memory = ask(driver.cuDeviceTotalMem_v2, handle, kind=ctypes.c_size_t)
        device: Device = {"id": number, "name": name.value.decode(errors="replace"), "totalGlobalMem": memory}
        device.update(
            {key: ask(driver.cuDeviceGetAttribute, code, handle) for key, code in ATTRIBUTES.items()}
        )
        devices.append(device)
    return ask(driver.cuDriverGetVersion), devices


def is_in_use(device: int) -> bool:
    """Whether this process has a context on the GPU. Waiting for a GPU that has none would make one."""
    flags, active = ctypes.c_uint(), ctypes.c_int()
    ctypes.CDLL(LIBRARY).cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(active))
    return bool(active.value)
