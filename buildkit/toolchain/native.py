"""Native compilers in an emulated container. Each earns its place on a trial, then lies over the image's own.

The container stays the target's, with its headers, libraries and compiler drivers. Only the programs that do
the work are replaced, by x86-64 builds that emit the same code.
"""

from __future__ import annotations

import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Mapping

from filelock import FileLock

from buildkit.host.driver import run_script
from buildkit.machine.container import Container
from buildkit.system import marks
from buildkit.system.files import STANDALONE, digest, sha256, write_json, write_text
from buildkit.system.jsondata import from_data
from buildkit.toolchain.resolve import Toolchain

PLACE = "/buildkit/native"
PLUGIN = "liblto_plugin.so"
#: The C++ compiler's own, where that is not nvcc's host compiler.
SECOND = "cc1plus-cxx"
#: Each program, and what takes about ten times as long while it is emulated.
COSTS = {
    "cc1plus": "every C++ unit, and the host's part of each CUDA unit,",
    SECOND: "every C++ unit",
    "cc1": "every C unit",
    "as": "assembling",
    "ld": "linking",
    "cicc": "most of each CUDA unit",
    "ptxas": "the machine code of each CUDA unit",
    "cudafe++": "parsing each CUDA unit",
    "fatbinary": "packing each CUDA unit",
    "ccache": "the compiler cache",
    "python": "code generation",
    "sh": "starting each command",
}


@dataclass(frozen=True)
class NativePrograms:
    used: tuple[str, ...] = ()
    #: Why each of the others stays emulated.
    emulated: Mapping[str, str] = field(default_factory=dict)


def with_native_programs(
    container: Container, native_image: str, toolchain: Toolchain, machine_type: str, gpu: str
) -> tuple[Container, NativePrograms]:
    """`gpu` is a compute capability to try, such as 7.2."""
    assert container.folders
    host, cxx = toolchain.compilers["CUDA host"], toolchain.compilers["C++"]
    own = {**toolchain.compilers["C"].parts, **host.parts, **toolchain.nvcc.parts}
    own.update({name: toolchain.programs[name].path for name in ("ccache",) if name in toolchain.programs})
    own.update(sh="/bin/sh", python=toolchain.python.path)
    if (second := cxx.parts.get("cc1plus", cxx.path)) != own.get("cc1plus"):
        own[SECOND] = second
    folder = container.folders.cache.native / digest(
        [container.image_id(), container.engine.image_id(native_image), host.version, cxx.version]
    )
    with FileLock(marks.mark(folder.with_suffix(".lock"))):
        if not (folder / "whole").exists():
            native = Container(container.engine, native_image)
            _export(native, folder, machine_type, host.version, cxx.version if SECOND in own else None)
        twins = _twins(container, folder, toolchain)
        base = {
            PLACE: folder,
            "/usr/lib/x86_64-linux-gnu": folder / "lib",
            "/lib64/ld-linux-x86-64.so.2": folder / "lib/ld-linux-x86-64.so.2",
        }
        request = {
            "own": own,
            "twins": {name: f"{PLACE}/{file.relative_to(folder)}" for name, file in twins.items()},
            "cc": toolchain.compilers["C"].path,
            "cxx": host.path,
            "second_cxx": cxx.path if SECOND in own else None,
            "nvcc": toolchain.nvcc.path,
            "gpu": "sm_" + re.sub(r"\D", "", gpu),
        }
        problems = _trial(replace(container, overlays=base), toolchain.python.path, folder, request)
    missing = "the native image has none that could be tried"
    emulated = {name: why for name in COSTS if name in own and (why := problems.get(name, missing))}
    used = tuple(name for name in COSTS if name in own and name not in emulated)
    overlays = {own[name]: twins[name] for name in used if name != "python"}
    for driver in sorted({host.path, cxx.path}) if "ld" in used else ():
        plugin = container.run([driver, f"-print-file-name={PLUGIN}"], capture_stdout=True).stdout.strip()
        overlays.update({plugin: twins[PLUGIN]} if PLUGIN in twins and plugin != PLUGIN else {})
    env = {"PYTHONPATH": f"{PLACE}/site"} if "python" in used else {}
    return replace(container, overlays={**base, **overlays}, base_env=env), NativePrograms(used, emulated)


def _export(native: Container, folder: Path, machine_type: str, host: str, second: str | None) -> None:
    marks.own(folder, fresh=True)
    request = {
        "folder": PLACE,
        "triplet": f"{machine_type}-linux-gnu",
        "gcc": host.partition(".")[0],
        "second_gcc": second and second.partition(".")[0],
        "programs": [name for name in COSTS if name not in ("cc1", "cc1plus", SECOND, "as", "ld", "python")],
    }
    run_script(replace(native, outputs={PLACE: folder}), "python3", "native_export", request)
    (folder / "whole").touch()


def _twins(container: Container, folder: Path, toolchain: Toolchain) -> dict[str, Path]:
    """A cross compiler has other built-in header folders, so a script gives it those of the image's own."""
    twins = {file.name: file for file in (folder / "bin").iterdir()}
    write_text(
        folder / "site/sitecustomize.py", (STANDALONE / "native_generators.py").read_text(encoding="utf-8")
    )
    for name, role, language in (("cc1", "C", "c"), ("cc1plus", "CUDA host", "c++"), (SECOND, "C++", "c++")):
        if name in twins:
            asking = [toolchain.compilers[role].path, "-E", "-v", "-x", language, "/dev/null"]
            listed = container.run(asking, env={"LC_ALL": "C"}).output.partition("#include <...>")[2]
            headers = [word for path in re.findall(r"(?m)^ (/\S+)$", listed) for word in ("-isystem", path)]
            twins[name], start = folder / "scripts" / name, f'exec {PLACE}/bin/{name} "$@"'
            script = f'case " $* " in *" -nostdinc "*) {start};; esac\n{start} {shlex.join(headers)}\n'
            write_text(twins[name], f"#!{PLACE}/bin/sh\n{script}")
            twins[name].chmod(0o755)
    if "cudafe++" in twins:
        twins["cudafe++"] = folder / "scripts/cudafe++"
        script = (STANDALONE / "native_cudafe.py").read_text(encoding="utf-8")
        write_text(twins["cudafe++"], f"#!{PLACE}/bin/python -IS\n{script}")
        twins["cudafe++"].chmod(0o755)
    return twins


@dataclass(frozen=True)
class _Results:
    problems: Mapping[str, str]


def _trial(container: Container, python: str, folder: Path, request: object) -> Mapping[str, str]:
    """The result is kept for as long as the programs, and the trial itself, stay the same."""
    files = [*sorted(folder.glob("bin/*")), *sorted(folder.glob("scripts/*")), STANDALONE / "native_trial.py"]
    kept = folder / f"trial-{digest([request, *map(sha256, files)])}.json"
    with suppress(OSError, ValueError):
        return from_data(_Results, json.loads(kept.read_bytes())).problems
    problems: dict[str, str] = run_script(container, python, "native_trial", request)
    write_json(kept, {"problems": problems})
    return problems
