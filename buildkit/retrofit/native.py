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
#: Without -nostdlib, zig would first build a C library for the target, which takes minutes.
FLAGS = ("-shared", "-fPIC", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-O2", "-g0", "-s")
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

    target = ("-target", platform.zig_target)
    inputs: list[str | Path] = [SOURCES / "collector.c"]
    if platform.is_windows:
        for dll, names in WINDOWS_IMPORTS.items():
            (scratch / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *names.split()]))
            zig("dlltool", "-m", "i386:x86-64", "-d", f"{dll}.def", "-l", f"{dll}.lib")
        llvm = home / "lib/libcxxabi"
        # Optimising it would double the time of a retrofit, and each name is demangled only once.
        plain = ("-O0", "-g0", "-DNDEBUG", "-fno-exceptions", "-fno-rtti", "-fno-sanitize=all")
        own = ("-fno-stack-protector", "-std=c++20", "-D_LIBCXXABI_BUILDING_LIBRARY", f"-I{llvm / 'include'}")
        zig("c++", *target, *plain, *own, "-c", llvm / "src/cxa_demangle.cpp", "-o", "demangle.obj")
        inputs += [SOURCES / "windows.c", "demangle.obj", *(f"{dll}.lib" for dll in WINDOWS_IMPORTS)]
    library = scratch / ("collector.dll" if platform.is_windows else "libcollector.so")
    zig("cc", *target, *FLAGS, *inputs, "-o", library.name)
    return library
