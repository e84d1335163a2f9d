"""The `verify` command."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Sequence

from buildkit import verify as library
from buildkit.cli.output import command, format_findings, format_table
from buildkit.errors import BadInput, Broken, Finding, Unproven
from buildkit.verify import CheckedExtra, Result

HELP = {
    "wheel": "A wheel, a folder of wheels, a URL, or torch==X from pip's index. Repeats. "
    "torchvision and torchaudio go with the torch that they pin.",
    "env": "An interpreter, an environment, or a folder to search, such as conda's or a root. Repeats.",
    "image": "A container image of Podman or Docker, or a tar that they saved. It is never run. Repeats.",
    "static": "Only read the files; run none of PyTorch's code.",
    "run": "Run the smoke test even with no GPU: it must then import and trace the CPU.",
    "require_gpu": "Exit 8 unless kernels were really traced.",
    "python": "The interpreter that installs wheels for the smoke test. Default: the tool's own.",
    "platform": "For torch==X: another platform's wheel, such as linux_aarch64 or win_amd64.",
    "python_version": "For torch==X: another Python's wheel, such as 3.8.",
    "index_url": "For torch==X: search this index instead of pip's.",
    "verbose": "Show each command that runs, and its output.",
    "json": "Print one JSON document.",
}
COMPLETE = (
    "all that tracing needs: CUDA, Kineto and CUPTI. To prove it, run `verify` on a GPU that it is for."
)
ANSWERS = {True: "yes", False: "no", None: "-"}
ACCELERATORS = {None: "-", "none": "none", "rocm": "ROCm", "xpu": "XPU", "cuda": "yes"}


def verify(
    wheel: list[str] | None = None,
    env: list[str] | None = None,
    image: list[str] | None = None,
    static: bool = False,
    run: bool = False,
    require_gpu: bool = False,
    python: str | None = None,
    platform: str | None = None,
    python_version: str | None = None,
    index_url: str | None = None,
    verbose: bool = False,
    json: bool = False,
) -> None:
    """Check whether a PyTorch can trace GPU kernels.

    With no target, checks the torch of the `python` on PATH. Where there is a GPU, the smoke test
    installs and runs the target; --static only reads it.

    Examples:
      torch-buildkit verify dist --require-gpu
      torch-buildkit verify torch==2.6.0 --platform linux_aarch64
      torch-buildkit verify --env /opt/conda --image NAME
      invoke verify --env .venv
    """
    results: list[Result] = []
    with command(json, verbose, results=results) as console:
        interpreter = shutil.which(os.path.expanduser(python)) if python is not None else sys.executable
        if not interpreter:
            raise BadInput(f"--python {python!r} is not a program. Name an interpreter, such as python3.10.")
        try:
            library.verify(
                wheel or (),
                env,
                images=image or (),
                static=static,
                always_run=run,
                python=os.path.abspath(interpreter),
                platform=platform,
                python_version=python_version,
                index_url=index_url,
                reporter=console,
                on_result=results.append,
            )
        finally:
            if len(results) > 1:
                console.say(_format_table(results))
            elif results and results[0].verdict != "unreadable":
                console.say(format_result(results[0]))
        verdicts = {result.verdict for result in results}
        if "broken" in verdicts:
            console.exit_code = Broken.exit_code
        elif require_gpu and "unproven" in verdicts:
            raise Unproven("--require-gpu was given, but no kernel was traced. Run this where the GPU is.")


def format_result(result: Result) -> str:
    provider = f" ({result.provider})" if result.provider else ""
    rows = [
        ("PyTorch", f"{result.version} for {result.platform}"),
        ("CUDA", _cuda(result)),
        ("Kineto", ANSWERS[result.kineto]),
        ("CUPTI", _cupti(result)),
        ("from", f"{result.provided_by}{provider}" if result.cupti == "shared" else None),
        ("retrofit", result.retrofit),
        *result.contents_rows(),
        *(("extra", _extra(extra)) for extra in result.extras),
        *(("loaded", path) for path in result.loaded),
        ("trace", _trace(result)),
    ]
    facts = "".join(f"  {label:<10}{text}\n" for label, text in rows if text)
    findings = f"\n\n{format_findings(result.findings)}" if result.findings else ""
    complete = f"\nIt has {COMPLETE}" if _is_complete(result) else ""
    return f"{result.target}\n{facts}{result.verdict}: {result.reason}{complete}{findings}"


def _is_complete(result: Result) -> bool:
    return result.verdict == "unproven" and result.cupti != "none" and not result.findings


def _format_table(results: Sequence[Result]) -> str:
    """Give each target a row. Then give each finding once, under the names of all that have it."""
    rows: list[Sequence[str]] = [
        ("target", "PyTorch", "CUDA", "Kineto", "CUPTI", "from", "GPU code", "without", "verdict", "why")
    ]
    sharing: dict[Finding, list[str]] = {}
    for result in results:
        lacking = ",".join(name for name, has in result.features.items() if has is False)
        cells = [result.target, result.version, _cuda(result), ANSWERS[result.kineto], result.cupti]
        cells += [
            result.provided_by,
            result.gpu_code.replace(" ", ","),
            result.cuda and lacking,
            result.verdict,
        ]
        why = result.findings[0].cause if result.verdict == "broken" else result.reason
        rows.append((*(cell or "-" for cell in cells), why))
        for found in result.findings:
            sharing.setdefault(found, []).append(result.target)
    names = [result.target for result in results if _is_complete(result)]
    complete = f"{', '.join(names)}: each has {COMPLETE}" if names else ""
    traces = "\n".join(f"trace of {result.target}: {_trace(result)}" for result in results if result.trace)
    findings = [f"{', '.join(targets)}:\n{format_findings([found])}" for found, targets in sharing.items()]
    return "\n\n".join(filter(None, [format_table(rows), complete, traces, *findings]))


def _cuda(result: Result) -> str:
    return result.cuda or ACCELERATORS[result.accelerator]


def _cupti(result: Result) -> str:
    return f"{result.cupti} {result.cupti_library or ''}".strip()


def _extra(extra: CheckedExtra) -> str:
    return " ".join(filter(None, [extra.name, extra.version, extra.kernel and f"traced {extra.kernel}"]))


def _trace(result: Result) -> str | None:
    return result.trace and f"{result.trace} (open it in Perfetto or chrome://tracing)"
