"""The offsets and numbers that the recorder relies on, against NVIDIA's own headers."""

import re
import subprocess

import pytest

from buildkit.events import SILENT
from buildkit.recorder import cupti, driver, locate, records
from buildkit.retrofit.cupti import PIP_PACKAGES
from buildkit.retrofit.packages import fetch_package
from buildkit.system.files import PACKAGE

pytestmark = pytest.mark.wheels
WORK = {"WORK_START": "start", "WORK_END": "end"}
PLACE = {"BYTES": "bytes", "DEVICE": "deviceId", "CONTEXT": "contextId", "STREAM": "streamId"}
TRANSFER = {**WORK, **{f"COPY_{name}": field for name, field in PLACE.items()}}
COPY = {**TRANSFER, "COPY_DIRECTION": "copyKind", "COPY_FROM": "srcKind", "COPY_TO": "dstKind"}
#: Each version of a record since CUPTI 10.2. Headers keep the old ones, such as 10.2's Kernel4.
FIELDS = {
    r"Kernel(?:[4-9]|\d\d)": {
        **WORK,
        **{
            "KERNEL_REGISTERS": "registersPerThread",
            "KERNEL_DEVICE": "deviceId",
            "KERNEL_CONTEXT": "contextId",
        },
        **{"KERNEL_STREAM": "streamId", "KERNEL_GRID": "gridX", "KERNEL_GRID + 8": "gridZ"},
        **{"KERNEL_BLOCK": "blockX", "KERNEL_BLOCK + 8": "blockZ", "KERNEL_NAME": "name"},
        **{"KERNEL_STATIC_MEMORY": "staticSharedMemory", "KERNEL_DYNAMIC_MEMORY": "dynamicSharedMemory"},
        "KERNEL_CORRELATION": "correlationId",
    },
    r"Memcpy\d*": {**COPY, "COPY_CORRELATION": "correlationId"},
    r"MemcpyPtoP\d*": {**COPY, "PEER_COPY_CORRELATION": "correlationId"},
    r"Memset\d*": {**TRANSFER, "COPY_CORRELATION": "correlationId", "MEMSET_MEMORY": "memoryKind"},
    "API": {
        **{"CALL_ID": "cbid", "CALL_START": "start", "CALL_END": "end", "CALL_THREAD": "threadId"},
        "CALL_CORRELATION": "correlationId",
    },
    r"Overhead\d*": {
        **{"OVERHEAD_KIND": "overheadKind", "OVERHEAD_THREAD": "objectId.pt.threadId"},
        **{"OVERHEAD_START": "start", "OVERHEAD_END": "end"},
    },
}
KINDS = {
    **{"COPY": "MEMCPY", "MEMSET": "MEMSET", "DRIVER_CALL": "DRIVER", "RUNTIME_CALL": "RUNTIME"},
    **{"KERNEL": "CONCURRENT_KERNEL", "OVERHEAD": "OVERHEAD", "PEER_COPY": "MEMCPY2"},
}
ATTRIBUTES = """COMPUTE_CAPABILITY_MAJOR COMPUTE_CAPABILITY_MINOR MAX_THREADS_PER_BLOCK
MAX_THREADS_PER_MULTIPROCESSOR MAX_REGISTERS_PER_BLOCK WARP_SIZE MAX_SHARED_MEMORY_PER_BLOCK
MULTIPROCESSOR_COUNT MAX_REGISTERS_PER_MULTIPROCESSOR MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"""


def numbers():
    """Yield each of NVIDIA's names with the value that the recorder takes it to have."""
    for ours, theirs in KINDS.items():
        yield from ((f"CUPTI_ACTIVITY_KIND_{theirs}", value) for value in (ours, getattr(cupti, ours)))
    for prefix, table in (("MEMCPY", records.DIRECTIONS), ("MEMORY", records.MEMORIES)):
        for value, name in table.items():
            yield f"CUPTI_ACTIVITY_{prefix}_KIND_{name.upper().replace(' ', '_')}", value
    yield from zip((f"CU_DEVICE_ATTRIBUTE_{name}" for name in ATTRIBUTES.split()), driver.ATTRIBUTES.values())
    yield from {"CUPTI_ERROR_MAX_LIMIT_REACHED": 12, "CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM": 1}.items()
    yield from {"CUPTI_CB_DOMAIN_DRIVER_API": 1, "CUPTI_CB_DOMAIN_RUNTIME_API": 2}.items()
    yield "CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION", cupti.EXTERNAL_CORRELATION
    yield "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED", 1


@pytest.mark.parametrize("package", [*PIP_PACKAGES.values(), "nvidia-cuda-cupti==13.5.*"])
def test_the_headers_agree(package, tmp_path):
    name, _, version = package.partition("==")
    runtime = f"{name.replace('cupti', 'runtime')}=={version.partition('.')[0]}.*"
    folders = [next(fetch_package(each, SILENT).glob("nvidia/*/include")) for each in (package, runtime)]
    text = "".join(path.read_text(errors="replace") for path in folders[0].glob("cupti_*.h"))
    lines = ["#include <stddef.h>", "#include <cupti_activity.h>", '#include "layout.h"']
    for pattern, fields in FIELDS.items():
        structs = re.findall(rf"}} *(CUpti_Activity{pattern});", text)
        assert structs, pattern
        lines += [
            f"CHECK(offsetof({one}, {field}) == {ours});" for one in structs for ours, field in fields.items()
        ]
    lines += [f"CHECK((int){theirs} == (int){ours});" for theirs, ours in numbers()]
    (tmp_path / "check.c").write_text("\n".join(lines))
    # The compiler's package holds this header, of which only a few macros matter here.
    (tmp_path / "crt").mkdir()
    (tmp_path / "crt/host_defines.h").write_text("")
    macros = [
        "__device_builtin__=",
        "__align__(n)=",
        "__builtin_align__(n)=",
        "CHECK(x)=_Static_assert(x, #x)",
    ]
    macros += ["__host__=", "__device__=", "CUDARTAPI="]
    includes = [f"-I{folder}" for folder in (*folders, tmp_path, PACKAGE / "recorder/native")]
    subprocess.run(
        ["gcc", "-fsyntax-only", *includes, *(f"-D{m}" for m in macros), tmp_path / "check.c"], check=True
    )
    assert "CUpti_ActivityKernel4;" in text
    api = int(re.search(r"#define CUPTI_API_VERSION +(\d+)", text)[1])
    assert api in locate.API_VERSIONS[int(version.partition(".")[0])]
