"""What a build has made, and whether that is good enough."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from buildkit.errors import Broken, BuildFailed, Finding, Unproven
from buildkit.packaging.delivery import SBOM
from buildkit.verify import Result, command_as_root


@dataclass(frozen=True)
class Outcome:
    """`wheel` and `record` are None until `package` is reached; `verification`, until `verify`."""

    workdir: Path
    reached: str
    wheel: Path | None = None
    extras: tuple[Path, ...] = ()
    record: Path | None = None
    verification: Result | None = None
    report: Path | None = None
    #: The interpreter that the wheel is for, as the recipe names it.
    python: str = "python3"
    #: For a Jetson's wheel that was made elsewhere: the command that proves it on the board.
    proof: str | None = None
    #: For a build from a record: whether each wheel has the recorded SHA-256.
    same_as_record: bool | None = None
    #: A finding for each wheel that should have it, and does not.
    differences: tuple[Finding, ...] = ()

    @property
    def sboms(self) -> list[Path]:
        """The wheel's bill of materials, and then each extra's."""
        return [wheel.with_suffix(SBOM) for wheel in (self.wheel, *self.extras) if wheel]

    def require(self, gpu: bool = False) -> None:
        """Raise unless the verdict is good enough, and a record that is repeated gave its own wheels."""
        result = self.verification
        findings = result.findings if result else ()
        if result and self.wheel and result.verdict == "broken":
            message = "The wheel was made, but it did not trace GPU kernels."
            if any(found.cause == "profiling-permission" for found in findings):
                again = command_as_root([self.wheel, *self.extras], python=self.python)
                message += f" It may be sound, and needs no new build. Try it as root: {again}"
            raise Broken(message, (*findings, *self.differences))
        if self.differences:
            raise BuildFailed("A wheel was made, but it is not the recorded one.", self.differences)
        if gpu and not (result and result.verdict == "traced"):
            reason = result.reason if result else "`verify` did not run"
            raise Unproven(f"No kernel was traced: {reason}. Run `verify` on a machine with a GPU.", findings)
