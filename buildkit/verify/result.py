"""One target's row: what it is, and the verdict on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable, Literal, Mapping

from buildkit.errors import Finding, NotReady
from buildkit.wheel.contents import FEATURES
from buildkit.wheel.facts import Accelerator, CompanionState, CuptiLink, ProvidedBy

Verdict = Literal["traced", "unproven", "broken", "unreadable"]


@dataclass(frozen=True)
class CheckedExtra:
    """An extra that the probe tried. `kernel` is torchvision's own nms kernel, as the trace names it."""

    name: str
    version: str | None
    kernel: str | None = None


@dataclass(frozen=True)
class Result:
    """One target's verdict. `dataclasses.asdict` gives its JSON row. An `unreadable` one has no facts."""

    target: str
    verdict: Verdict
    cuda: str | None = None
    kineto: bool | None = None
    cupti: CuptiLink | None = None
    cupti_library: str | None = None
    provided_by: ProvidedBy | None = None
    kernels: int | None = None  # In the trace of CPU and CUDA together; None unless the probe ran on a GPU.
    findings: tuple[Finding, ...] = ()
    reason: str = ""
    version: str | None = None
    platform: str | None = None
    accelerator: Accelerator | None = None
    provider: str | None = None
    gpu: str | None = None
    trace: str | None = None
    log: str | None = None
    loaded: tuple[str, ...] = ()
    retrofit: CompanionState | None = None
    extras: tuple[CheckedExtra, ...] = ()
    architectures: tuple[str, ...] | None = None
    ptx: tuple[str, ...] = ()
    cxx11_abi: bool | None = None
    features: Mapping[str, bool | None] = field(default_factory=lambda: dict.fromkeys(FEATURES))

    @property
    def gpu_code(self) -> str:
        """The architectures as a recipe writes them, such as `8.0 9.0+PTX`."""
        return " ".join(name + "+PTX" * (name in self.ptx) for name in self.architectures or ())

    def contents_rows(self) -> list[tuple[str, str]]:
        """Return a label and a text for each thing that is known of what the build holds."""
        rows = [
            ("GPU code", self.gpu_code),
            ("C++ ABI", {True: "cxx11", False: "pre-cxx11", None: ""}[self.cxx11_abi]),
            ("with", ", ".join(name for name, has in self.features.items() if has)),
            ("without", ", ".join(name for name, has in self.features.items() if has is False)),
        ]
        return [row for row in rows if row[1]]


class CannotRun(NotReady):
    """This machine cannot run the smoke test. `result` is what the target's files showed."""

    def __init__(self, message: str, findings: Iterable[Finding] = (), result: Result | None = None) -> None:
        super().__init__(message, findings)
        self.result = result
