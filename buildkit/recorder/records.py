"""Reads the collector's rows, and gives each the name and the details that Kineto would."""

import json
import struct
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from .cupti import DRIVER_CALL, KERNEL, MEMSET, OVERHEAD, RUNTIME_CALL, Recorder
from .driver import Device

#: `struct row` of native/collector.c, and its repeating part.
ROW, REPEATING = struct.Struct("=QQI60s"), struct.Struct("=IQ4I3i3iI4x")
DIRECTIONS = dict(
    enumerate(["HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"], 1)
)
MEMORIES = dict(
    enumerate(["Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"], 1)
)
OVERHEADS = {
    1: "Driver Compiler",
    1 << 16: "Buffer Flush",
    2 << 16: "Instrumentation",
    3 << 16: "Resource",
    4 << 16: "Runtime Triggered Module Loading",
    5 << 16: "Lazy Function Loading",
    6 << 16: "Command Buffer Full",
    7 << 16: "Activity Buffer Request",
    8 << 16: "UVM Activity Init",
}


class Description(NamedTuple):
    """What the repeats of one call, kernel or copy have in common."""

    name: str
    category: str
    #: None for what happens on the CPU.
    device: Optional[int]
    #: The stream, or the thread as CUPTI numbers it.
    lane: int
    #: The members of its `args` in a trace, as JSON.
    details: str = ""
    #: The bytes of a copy or a memset.
    size: int = 0


#: The start and the end in CUPTI's time, and the number that a call shares with the work that it launched.
CuptiRecord = Tuple[int, int, int, Description]


def read_records(batches: List[bytes], recorder: Recorder) -> Tuple[List[CuptiRecord], int, int]:
    """Empty `batches`. Returns the records, and the numbers of unfinished and of unreadable ones."""
    descriptions: Dict[bytes, Optional[Description]] = {}
    records, unfinished, unreadable = [], 0, 0
    while batches:
        for start, end, correlation, repeating in ROW.iter_unpack(batches.pop(0)):
            if not 0 < start <= end:
                unfinished += 1
                continue
            if repeating not in descriptions:
                descriptions[repeating] = _describe(repeating, recorder)
            description = descriptions[repeating]
            if description:
                records.append((start, end, correlation, description))
            else:
                unreadable += 1
    return records, unfinished, unreadable


def _describe(repeating: bytes, recorder: Recorder) -> Optional[Description]:
    """Return None for values that no real record has, before a pointer among them is followed."""
    kind, value, detail, place, context, stream, *shape, shared_memory = REPEATING.unpack(repeating)
    if kind == OVERHEAD:
        return Description(OVERHEADS.get(detail, "Unrecognized"), "overhead", None, place)
    if kind in (RUNTIME_CALL, DRIVER_CALL):
        category = "cuda_runtime" if kind == RUNTIME_CALL else "cuda_driver"
        name = recorder.call_names.get((kind, detail), f"{category} call {detail}")
        return Description(name, category, None, place, f'"cbid": {detail}')
    if place >= len(recorder.devices) or (kind == KERNEL and (min(shape) < 1 or value < 1 << 16)):
        return None
    details = {"device": place, "context": context, "stream": stream}
    if kind == KERNEL:
        details.update(_launch(shape[:3], shape[3:], detail, shared_memory, recorder.devices[place]))
        return Description(recorder.kernel_name(value), "kernel", place, stream, json.dumps(details)[1:-1])
    if kind == MEMSET:
        name, category = f"Memset ({MEMORIES.get(detail, 'Unknown')})", "gpu_memset"
    else:
        source, target = (MEMORIES.get(detail >> shift & 255, "Unknown") for shift in (8, 0))
        name, category = f"Memcpy {DIRECTIONS.get(detail >> 16, '')} ({source} -> {target})", "gpu_memcpy"
    return Description(name, category, place, stream, json.dumps({**details, "bytes": value})[1:-1], value)


def _launch(grid: List[int], block: List[int], registers: int, shared: int, device: Device) -> Dict[str, Any]:
    """Describe a kernel's launch. The occupancy is an estimate from its threads, registers and memory."""
    per_sm = grid[0] * grid[1] * grid[2] / device["numSms"]
    threads, most_threads = block[0] * block[1] * block[2], device["maxThreadsPerMultiprocessor"]
    warps = -(-threads // device["warpSize"])
    registers_per_warp = max(-(-registers * device["warpSize"] // 256), 1) * 256
    resident = min(
        per_sm,
        most_threads // device["warpSize"] // warps,
        device["regsPerMultiprocessor"] // registers_per_warp // warps,
        device["sharedMemPerMultiprocessor"] // max(shared, 1),
    )
    return {
        "registers per thread": registers,
        "shared memory": shared,
        "blocks per SM": round(per_sm, 6),
        "warps per SM": round(per_sm * threads / device["warpSize"], 6),
        "grid": grid,
        "block": block,
        "est. achieved occupancy %": round(100 * resident * threads / most_threads),
    }
