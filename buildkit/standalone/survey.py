"""Reports what a machine holds, as one line of JSON. It judges nothing.

It runs in the Python that the wheel is built for, on the host or in a container: Python 3.6 syntax and the
standard library only.
"""

import ctypes
import functools
import glob
import hashlib
import json
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from typing import Any, Dict, List, Optional

Data = Dict[str, Any]

# In a child process, as a library that does not suit this machine may crash whoever loads it.
ASK_CUPTI = (
    "import ctypes, sys; version = ctypes.c_uint32();"
    "ctypes.CDLL(sys.argv[1]).cuptiGetVersion(ctypes.byref(version)); print(version.value)"
)


def output(argv: List[str]) -> str:
    """A program's answer. Its warnings count only if it gives no other, as a failure or MSVC does."""
    try:
        done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, timeout=300)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    msvc = b"Microsoft (R)" in done.stderr
    return (done.stderr if msvc else done.stdout or done.stderr).decode(errors="replace").strip()


def program(name: str, ask: bool = True) -> Optional[Data]:
    path = shutil.which(os.path.expanduser(name))
    return {"path": path, "banner": output([path, "--version"]) if ask else ""} if path else None


def with_parts(found: Data, parts: List[str]) -> Data:
    """A compiler is a small driver. Its content is also that of the programs that it runs."""
    named = {os.path.basename(part): os.path.realpath(part) for part in parts}
    # The linker has no say in an object file.
    files = [found["path"], *(path for name, path in sorted(named.items()) if name != "ld")]
    return dict(found, parts=named, sha256=digest(files, found["banner"]))


def compiler(name: str) -> Optional[Data]:
    found = program(name)
    if not found:
        return None
    names = () if os.name == "nt" else ("cc1", "cc1plus", "as", "ld")
    parts = [shutil.which(output([found["path"], "-print-prog-name=" + part])[:1000]) for part in names]
    return with_parts(found, [part for part in parts if part])


def nvcc(name: str, request: Data) -> Optional[Data]:
    found = program(name)
    if not found or "V{}.".format(request["cuda"]) not in found["banner"]:
        return found
    home = os.path.dirname(os.path.dirname(os.path.realpath(found["path"])))
    return with_parts(found, matches(home, request["nvcc_parts"]))


@functools.lru_cache(maxsize=None)
def file_digest(path: str) -> bytes:
    return hashlib.sha256(read(path)).digest()


def digest(files: List[str], text: str = "") -> str:
    return hashlib.sha256(b"".join([text.encode(), *map(file_digest, files)])).hexdigest()


def matches(folder: str, patterns: List[str]) -> List[str]:
    """Files under a folder, each real file once, by its first and shortest name."""
    found: Dict[str, str] = {}
    for pattern in patterns:
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), pattern))):
            if os.path.exists(path):
                found.setdefault(os.path.realpath(path), os.path.normpath(path))
    return list(found.values())


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def library(path: str, dll_patterns: List[str]) -> Data:
    """`runtime` is the file that a process loads: the library itself, or an import library's DLL."""
    data = read(path)
    name = re.search(rb"(libcupti\.so\.[\d.]+|cupti64_[\d.]+dll)\0", data)
    soname = name.group(1).decode() if name else None
    runtime: Optional[str] = os.path.realpath(path)
    if path.endswith(".lib"):
        dlls = matches(os.path.dirname(path), [pattern.format(soname) for pattern in dll_patterns])
        runtime = dlls[0] if dlls else None
    elf = data[:4] == b"\x7fELF" and len(data) > 20
    return {
        "path": path,
        "runtime": runtime,
        "soname": soname,
        "elf_machine": struct.unpack_from("<H", data, 18)[0] if elf else None,
        "answer": output([sys.executable, "-I", "-c", ASK_CUPTI, runtime]).split("\n")[-1] if runtime else "",
        "sha256": hashlib.sha256(data).hexdigest(),
    }


def header(path: str) -> Data:
    folder = os.path.dirname(path)
    found = re.search(
        rb"#\s*define\s+CUPTI_API_VERSION\s+(\d+)", read(os.path.join(folder, "cupti_version.h"))
    )
    files = matches(folder, ["cupti*.h"])
    return {"folder": folder, "api": int(found.group(1)) if found else None, "sha256": digest(files)}


def cudnn(folder: str, headers: List[str]) -> str:
    text = b"".join(map(read, matches(folder, headers)))
    numbers = re.findall(rb"#\s*define\s+CUDNN_(?:MAJOR|MINOR|PATCHLEVEL)\s+(\d+)", text)
    return b".".join(numbers[:3]).decode()


def roots(request: Data) -> List[Data]:
    on_path = shutil.which("nvcc")
    bases = {
        "{nvcc}": [os.path.dirname(os.path.dirname(os.path.realpath(on_path)))] if on_path else [],
        "{prefix}": [sys.prefix] + ([os.environ["CONDA_PREFIX"]] if "CONDA_PREFIX" in os.environ else []),
        "{site}": [path for path in sys.path if path.endswith("-packages")],
    }
    folders = [os.path.expanduser(folder) for folder in request["named_roots"]]
    for pattern in request["roots"]:
        base, _, rest = pattern.partition("/")
        for start in bases.get(base, [None]):
            folders += matches("", [pattern]) if start is None else matches(start, [rest or "."])
    unique: Dict[str, str] = {}
    for folder in folders:
        unique.setdefault(os.path.realpath(folder), folder)
    return [
        {
            "path": folder,
            "nvcc": nvcc(os.path.join(folder, "bin", "nvcc" + (".exe" if os.name == "nt" else "")), request),
            "libraries": [library(path, request["dlls"]) for path in matches(folder, request["libraries"])],
            "headers": [header(path) for path in matches(folder, request["headers"])],
        }
        for folder in unique.values()
    ]


def toolchain(request: Data) -> Data:
    request.update({key: os.path.expanduser(request[key]) for key in ("library", "include")})
    named_header = os.path.join(request["include"], "cupti.h") if request["include"] else ""
    programs = {name: program(name, ask) for name, ask in request["programs"].items()}
    programs.update({name: compiler(name) for name in request["compilers"]})
    found_roots = roots(request)
    folders = [root["path"] for root in found_roots] + request["prefixes"]
    versions = {one: cudnn(one, request["cudnn_headers"]) for one in folders + request["cudnn_folders"]}
    return {
        "machine": platform.machine(),
        "search_path": os.environ.get("PATH", ""),
        "python": {
            "path": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),  # Not a venv's link.
            "version": "{}.{}.{}".format(*sys.version_info),
            "headers": os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")),
            "venv": bool(find_spec("venv") and find_spec("ensurepip")),
        },
        "programs": {name: found for name, found in programs.items() if found},
        "roots": found_roots,
        "nvcc": nvcc(request["nvcc"], request) if request["nvcc"] else None,
        "files": {
            name: [path for folder in folders for path in matches(folder, patterns)]
            for name, patterns in request["files"].items()
        },
        "cudnn": {folder: version for folder, version in versions.items() if version},
        "library": library(request["library"], request["dlls"])
        if os.path.isfile(request["library"])
        else None,
        "header": header(named_header) if os.path.isfile(named_header) else None,
    }


def driver() -> Data:
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return {"version": None, "status": None, "gpus": []}
    version, count, major, minor = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(256)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    gpus = []
    for device in range(count.value):
        cuda.cuDeviceGetName(name, len(name), device)
        cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
        gpus.append([name.value.decode(errors="replace"), "{}.{}".format(major.value, minor.value)])
    return {"version": version.value, "status": status, "gpus": gpus}


if __name__ == "__main__":
    print("\nsurvey: " + json.dumps(toolchain(json.loads(sys.argv[1])) if sys.argv[1:] else driver()))
