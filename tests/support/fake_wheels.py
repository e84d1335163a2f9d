"""Tiny libraries, wheels and installs for any platform, with the marks that real ones carry."""

import struct
import zipfile
from pathlib import Path

NAME = "torch-2.6.0-py3-none-any.whl"
KINETO = b"\0-O2 -DUSE_KINETO -Wall\0KINETO_CONFIG\0CuptiActivityApi\0"
CALLS_CUPTI = KINETO + b"cuptiActivityRegisterCallbacks(a, b)\0see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, at\0"
HOLDS_CUPTI = CALLS_CUPTI + b"CUPTI_ERROR_NOT_INITIALIZED\0libcupti_static_partial_mangled.o\0"
MACHO = b"\xcf\xfa\xed\xfe" + struct.pack("<I", 0x100000C)
BASE = 0x400000


def elf(text=b"", needed=(), rpath=None, soname=None, machine=62, bits=64, order="<", strings_first=False):
    """An ELF library with no section table. `text` lies between its string table and its dynamic section."""
    named = [(1, name) for name in needed] + [
        (tag, name) for tag, name in ((15, rpath), (14, soname)) if name
    ]
    strings, tags = b"\0", []
    for tag, name in named:
        tags.append((tag, len(strings)))
        strings += name.encode() + b"\0"
    word, start = "Q" if bits == 64 else "I", 256
    size = (len(tags) + 2) * bits // 4
    strings_at = start if strings_first else start + size + len(text)
    dynamic_at = start + len(strings) + len(text) if strings_first else start
    tags += [(5, BASE + strings_at), (0, 0)]
    dynamic = b"".join(struct.pack(order + word * 2, *tag) for tag in tags)
    body = strings + text + dynamic if strings_first else dynamic + text + strings

    def segment(kind, offset, length):
        layout = "I4xQQ8xQ16x" if bits == 64 else "III4xI12x"
        return struct.pack(order + layout, kind, offset, BASE + offset, length)

    table = segment(1, 0, start + len(body)) + segment(2, dynamic_at, size)
    identity = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    fields = (3, machine, 1, 0, 64, 0, 0, 64, len(table) // 2, 2)
    header = identity + struct.pack(f"{order}HHI{word * 3}IHHH", *fields)
    return (header.ljust(64, b"\0") + table).ljust(start, b"\0") + body


def pe(text=b"", needed=(), delayed=()):
    """A 64-bit DLL with one section."""
    address = 0x1000
    tables_size = 20 * (len(needed) + 1) + 32 * (len(delayed) + 1)
    names, tables = b"", b""
    for group, layout in ((needed, "<12xI4x"), (delayed, "<4xI24x")):
        for name in group:
            tables += struct.pack(layout, address + tables_size + len(names))
            names += name.encode() + b"\0"
        tables += struct.pack(layout, 0)
    body = tables + names + text
    optional = struct.pack("<H106xI8xI92xI20x", 0x20B, 16, address, address + 20 * (len(needed) + 1))
    header = struct.pack("<2s58xI4sHH12xH2x", b"MZ", 64, b"PE\0\0", 0x8664, 1, len(optional))
    section = struct.pack("<8sIIII16x", b".rdata", len(body), address, len(body), 512)
    return (header + optional + section).ljust(512, b"\0") + body


def fatbin(*targets):
    """GPU code, with noise in place of each compressed payload. Targets are such as 80 or "ptx90"."""
    entries = b""
    for target in map(str, targets):
        kind, capability = (1, target[3:]) if target.startswith("ptx") else (2, target)
        entries += struct.pack("<HHIQ12xI8xQ16x", kind, 0x101, 64, 24, int(capability), 0x2011) + b"\x9f" * 24
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def gpu_code(*targets, text=b""):
    """The member that holds a build's GPU code."""
    return {"torch/lib/libtorch_cuda.so": elf(b"  - CUDA Runtime \0" + text + fatbin(*targets) * 6)}


def shared(**options):
    return elf(CALLS_CUPTI, ["libc10.so", "libcupti.so.12"], **options)


def members(library=None, *, core="libtorch_cpu.so", cuda="12.4", version="2.6.0", requires=(), more=()):
    metadata = "Metadata-Version: 2.1\nName: torch\nVersion: 2.6.0\n"
    return {
        "torch/version.py": f"__version__ = {version!r}\ncuda: 'str | None' = {cuda!r}\nhip = None\n",
        f"torch/lib/{core}": shared() if library is None else library,
        "torch-2.6.0.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {line}\n" for line in requires),
        "torch-2.6.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
        "torch-2.6.0.dist-info/RECORD": "",
        **dict(more),
    }


def pack(path, content, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def unpack(folder, content):
    for name, data in content.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return folder
