"""Compiles the recorder's native library with zig, which runs on any host and compiles for any target."""

from __future__ import annotations

import os
from pathlib import Path

from buildkit.errors import BuildFailed
from buildkit.events import Reporter
from buildkit.retrofit.packages import fetch_package
from buildkit.retrofit.platforms import CompanionPlatform
from buildkit.system import process
from buildkit.system.files import PACKAGE

ZIG = "ziglang==0.13.0"
SOURCES = PACKAGE / "recorder/native"
FLAGS = ("-c", "-g0", "-fno-stack-protector", "-fno-sanitize=all")
C_FLAGS = (*FLAGS, "-O2", "-fPIC", "-ffreestanding")
#: For the demangler. Optimising it would double the time of a retrofit, and it sees each name only once.
CXX_FLAGS = (*FLAGS, "-O0", "-std=c++20", "-fno-exceptions", "-fno-rtti", "-DNDEBUG")
#: What the library takes from the DLLs that every Windows has. On Linux, the loader finds it in the process.
WINDOWS_IMPORTS = {
    "msvcrt": "abort free malloc realloc memchr memcmp memcpy memmove memset "
    "isdigit isxdigit strlen _snprintf",
    "ntdll": "__chkstk",
}


def compile_collector(platform: CompanionPlatform, scratch: Path, reporter: Reporter) -> Path:
    """Compile the library in `scratch`, and return it."""
    home = fetch_package(ZIG, reporter) / "ziglang"
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(scratch))

    def zig(*words: str | Path) -> None:
        argv = [str(word) for word in (home / "zig", *words)]
        ended = process.run(argv, cwd=scratch, env={**os.environ, **caches})
        if ended.code:
            raise BuildFailed(f"zig failed. Delete {home.parent} to fetch it again.\n{ended.tail()}")

    # The linkers are called directly. `zig cc` would first build run-time libraries that are not needed.
    target = ("-target", platform.zig_target)
    zig("cc", *target, *C_FLAGS, SOURCES / "collector.c", "-o", "collector.o")
    if not platform.is_windows:
        zig("ld.lld", "-shared", "-s", "collector.o", "-o", "libcollector.so")
        return scratch / "libcollector.so"
    llvm = home / "lib/libcxxabi"
    demangler = ("-D_LIBCXXABI_BUILDING_LIBRARY", f"-I{llvm / 'include'}", llvm / "src/cxa_demangle.cpp")
    zig("c++", *target, *CXX_FLAGS, *demangler, "-o", "demangle.o")
    zig("cc", *target, *C_FLAGS, SOURCES / "windows.c", "-o", "windows.o")
    for dll, names in WINDOWS_IMPORTS.items():
        (scratch / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *names.split()]))
        zig("dlltool", "-m", "i386:x86-64", "-d", f"{dll}.def", "-l", f"{dll}.lib")
    inputs = ("collector.o", "demangle.o", "windows.o", *(f"{dll}.lib" for dll in WINDOWS_IMPORTS))
    zig("lld-link", "-lldmingw", "-dll", "-noentry", "-Brepro", "-out:collector.dll", *inputs)
    return scratch / "collector.dll"
