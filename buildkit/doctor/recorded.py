"""Is this the toolchain that a build record describes?"""

from __future__ import annotations

from buildkit.doctor.report import Report
from buildkit.recipe.model import Pin, Pins
from buildkit.toolchain.resolve import Toolchain


def check_pins(report: Report, pins: Pins, toolchain: Toolchain) -> None:
    cupti, python = toolchain.cupti, toolchain.python
    found = {
        **{
            role: (f"The {role} compiler {program.path}", Pin(program.version, program.sha256))
            for role, program in toolchain.all_compilers.items()
        },
        "CUPTI": (f"CUPTI, {cupti.library},", Pin(str(cupti.api), cupti.sha256)),
        "Python": (python.path, Pin(python.version.rpartition(".")[0])),
    }
    for role, (name, now) in found.items():
        pin = pins.tools.get(role, now)
        if pin.version != now.version:
            evidence = f"{name} has version {now.version}, and the record's had {pin.version}."
        elif pin.sha256 not in ("", now.sha256):
            evidence = f"{name} has the record's version, {pin.version}, but other content."
        else:
            continue
        report.problem("differs-from-record", evidence, f"Install the recorded one. {pins.next_step}")
