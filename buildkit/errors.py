"""Findings, and every failure that the tool reports with its exit code."""

from __future__ import annotations

import errno
from dataclasses import dataclass
from typing import Iterable


@dataclass(frozen=True)
class Finding:
    """A cause, what shows it and what to do. `certain` is false for one candidate among several."""

    cause: str
    evidence: str
    fix: str
    certain: bool = True
    line: int | None = None


class BuildkitError(Exception):
    """A failure that is shown without a traceback. Its message names the cause and the next step."""

    exit_code = 1

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class BadInput(BuildkitError):
    """A command, flag, recipe, wheel or log cannot be used."""

    exit_code = 2


class NotReady(BuildkitError):
    """This machine lacks something, or what the command needs is in use."""

    exit_code = 3


class SourceFailed(BuildkitError):
    """The source could not be fetched or patched."""

    exit_code = 4


class CuptiLost(BuildkitError):
    """Configure dropped CUDA, CUPTI or a feature that the recipe turns on."""

    exit_code = 5


class BuildFailed(BuildkitError):
    """Configure, compile or packaging failed."""

    exit_code = 6


class Broken(BuildkitError):
    """A PyTorch cannot trace kernels, or cannot be retrofitted."""

    exit_code = 7


class Unproven(BuildkitError):
    """A trace on a GPU was required, and none could be made."""

    exit_code = 8


class Interrupted(BuildkitError):
    """The command was interrupted. The same command continues."""

    exit_code = 130


def system_failure(error: OSError) -> NotReady:
    step = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Put that right"
    return NotReady(f"{error}. {step}, then run the same command again.")
