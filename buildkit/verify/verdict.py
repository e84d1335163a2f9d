"""From facts, and a probe run if there was one, to a verdict. Nothing is run here."""

from __future__ import annotations

import dataclasses
import re
import signal
from contextlib import suppress
from pathlib import PurePath

from buildkit.diagnosis import Situation, diagnose, examine, finding
from buildkit.diagnosis.trace import Trace, read_trace
from buildkit.errors import BadInput, Finding
from buildkit.standalone.probe import ADDITIONS, EXTRAS, NMS
from buildkit.verify.fit import lacks_code_for
from buildkit.verify.result import CheckedExtra, Result
from buildkit.verify.smoke import Interpreter, SmokeRun
from buildkit.wheel.facts import WheelFacts

NO_CODE = "wheel-lacks-gpu-arch"
NOT_LOADED = ("windows-dll-missing", "libcupti-not-found")
#: With such a warning, even a trace that looks whole is not believed.
LOST_RECORDS = ("records-dropped", "companion-incomplete", "companion-not-loaded")
OTHER_GPUS = {
    "rocm": "a ROCm build, which traces AMD GPUs without CUPTI; only CUDA builds are judged",
    "xpu": "an XPU build, which traces Intel GPUs without CUPTI; only CUDA builds are judged",
}


def judge_facts(target: str, facts: WheelFacts, situation: Situation) -> Result:
    """Give the verdict that the files alone allow."""
    library = PurePath(facts.library).name
    causes: dict[str, str] = {}
    stale = "; the installed companion does not fit this build" if facts.companion == "stale" else ""
    if facts.accelerator == "none":
        causes["cpu-only-build"] = "torch/version.py names no CUDA, and there is no torch_cuda library"
    if not facts.kineto and facts.companion != "active" and facts.accelerator not in OTHER_GPUS:
        from buildkit.recipe.limits import first_torch  # A sound wheel's audit need not wait for recipes.

        if situation.release and situation.release < first_torch("with_kineto"):
            causes["torch-too-old"] = f"PyTorch {facts.version} is older than Kineto, which came with 1.8"
        causes["kineto-not-built"] = f"{library} holds no Kineto{stale}"
    elif facts.accelerator == "cuda" and facts.cupti == "none":
        causes["built-without-cupti"] = f"{library} holds Kineto, but none of its calls to CUPTI{stale}"
    same_step = f"The step for {next(iter(causes), '')} mends this too."
    findings = [
        finding(cause, why, situation=situation, fix=same_step if number else None)
        for number, (cause, why) in enumerate(causes.items())
    ]
    if facts.unreachable:
        missing = facts.provided_by == "none"
        findings.append(_not_loaded(facts, facts.unreachable, situation, certain=missing))
    reason = OTHER_GPUS.get(facts.accelerator, "only its files were read")
    if lacks_code_for(facts.contents, situation.capability):  # It may be meant for another machine.
        held = ", ".join(facts.contents.architectures or ())
        reason = f"it has no code for this machine's GPU, which is {situation.capability}, only for {held}"
        findings.append(finding(NO_CODE, reason, situation=situation, certain=False))
    certain = [found for found in findings if found.certain]
    return Result(
        target=target,
        verdict="broken" if certain else "unproven",
        cuda=facts.cuda,
        kineto=facts.kineto,
        cupti=facts.cupti,
        cupti_library=facts.cupti_library,
        provided_by=facts.provided_by,
        findings=tuple(findings),
        reason=certain[0].evidence if certain else reason,
        version=facts.version,
        platform=f"{facts.linkage.system}_{facts.linkage.machine}",
        accelerator=facts.accelerator,
        provider=facts.provider,
        retrofit=facts.companion,
        **vars(facts.contents),
    )


def _not_loaded(facts: WheelFacts, evidence: str, situation: Situation, *, certain: bool = True) -> Finding:
    cause = "windows-dll-missing" if facts.linkage.system == "windows" else "libcupti-not-found"
    values = dict.fromkeys(("library", "cupti_dll"), facts.cupti_library or "")
    return finding(cause, evidence, situation=situation, values=values, certain=certain)


def not_run(result: Result, why: str) -> Result:
    """Say why nothing was traced, unless the files have already decided."""
    return result if result.verdict == "broken" else dataclasses.replace(result, reason=why)


def without_gpu(result: Result, python: Interpreter, situation: Situation) -> Result:
    """Say why there is no GPU. A driver that offers none is worth a finding; a machine without one is not."""
    if result.verdict == "broken" or not python.driver_error:
        return not_run(result, "there is no GPU on this machine")
    found = finding("no-cuda-device", python.driver_error, situation=situation)
    return dataclasses.replace(result, reason="no GPU is visible", findings=(*result.findings, found))


def judge_run(
    result: Result, facts: WheelFacts, python: Interpreter, run: SmokeRun, situation: Situation, as_root: str
) -> Result:
    """Add what the probe saw. Traced kernels overrule the files, and a good import overrules our search.

    `as_root` is the command that repeats this check with root's rights.
    """
    if run.other_torch:
        found = finding(
            "wrong-torch-imported", f"{python.command} loads {run.other_torch} in place of the target's own"
        )
        return dataclasses.replace(result, findings=(*result.findings, found))
    known = [found for found in result.findings if found.cause not in NOT_LOADED]
    problems, traces = _problems(python, run)
    values = {"verify_as_root": as_root, "log": str(run.folder / "output.log")}
    heard = _heard(python, run, situation, values)
    if run.gpu:  # Without one, a companion rightly stays off.
        problems[:0] = [(found.cause, found.evidence) for found in heard if found.cause in LOST_RECORDS]
    kernels = len(next(iter(traces.values())).kernels) if traces and run.gpu else None
    own_kernels = {"torchvision": _nms_kernel(traces[NMS])} if NMS in traces else {}
    first = next(iter(run.traces.values()), None)
    result = dataclasses.replace(
        result,
        kernels=kernels,
        gpu=run.gpu,
        trace=str(run.folder / first) if first else None,
        log=values["log"],
        loaded=tuple(run.loaded),
        extras=tuple(
            CheckedExtra(name, version, own_kernels.get(name)) for name, version in run.extras.items()
        ),
    )
    if not problems and run.gpu:
        how = " through the retrofit companion" if facts.companion == "active" else ""
        reason = f"{kernels} kernels on {run.gpu}{how}, with each of: {', '.join(run.traces)}"
        return dataclasses.replace(result, verdict="traced", findings=(), reason=reason)
    if not problems and not known:
        result = without_gpu(dataclasses.replace(result, verdict="unproven", findings=()), python, situation)
        return dataclasses.replace(result, reason=f"it imports and traces the CPU, but {result.reason}")
    if not problems:
        return dataclasses.replace(result, findings=tuple(known))
    if run.gpu and "warm-up" in run.errors:  # The first kernel did not start.
        known = [
            dataclasses.replace(found, certain=found.certain or found.cause == NO_CODE) for found in known
        ]
    findings = known + [found for found in heard if all(found.cause != other.cause for other in known)]
    refusal = run.errors.get("import", "")
    if not findings and facts.cupti_library and facts.cupti_library in refusal:
        findings.append(_not_loaded(facts, refusal, situation))
    if foreign := _foreign_cupti(facts, run):
        findings.append(finding("library-shadowing", foreign, situation=situation, certain=False))
    if not any(found.certain for found in findings):
        findings.append(finding(*problems[0], situation=situation, values=values))
    reason = next((found.evidence for found in known if found.certain), problems[0][1])
    return dataclasses.replace(result, verdict="broken", findings=tuple(findings), reason=reason)


def _heard(python: Interpreter, run: SmokeRun, situation: Situation, values: dict[str, str]) -> list[Finding]:
    """Explain the probe's output. Its own report says more than an unknown failure would."""
    unwanted = ["unknown-failure"]
    if not python.gpus:  # CUPTI complains of the missing GPU, which is not what failed.
        unwanted.append("no-cuda-device")
    heard = diagnose(run.ended.output, situation=situation, values=values)
    return [dataclasses.replace(found, line=None) for found in heard if found.cause not in unwanted]


def _problems(python: Interpreter, run: SmokeRun) -> tuple[list[tuple[str, str]], dict[str, Trace]]:
    """Return what went wrong, as cause and evidence, and the traces that could be read."""
    problems = [
        ("extra-failed" if step in (*EXTRAS, NMS) else "probe-failed", f"{step}: {error[:500]}")
        for step, error in run.errors.items()
    ]
    if run.ended.timed_out:
        problems.append(("probe-hung", f"the probe hung at {run.step or 'exit'}, and was stopped"))
    elif run.ended.code or run.step or not (run.traces or run.errors):
        how = f"exit code {run.ended.code}"
        with suppress(ValueError):
            how = signal.Signals(-run.ended.code).name
        when = run.step or ("exit" if run.traces else "start")
        problems.append(("probe-crashed", f"the probe died at {when} with {how}"))
    if python.gpus and not run.gpu and not problems:
        problems.append(("probe-failed", "the driver offers a GPU, but torch.cuda.is_available() is false"))
    traces = {}
    for scenario, name in run.traces.items():
        try:
            trace = traces[scenario] = read_trace(run.folder / name)
        except BadInput as error:
            problems.append(("trace-incomplete", f"{scenario}: {error}"))
            continue
        if lack := _lack(scenario, trace, bool(run.gpu)):
            problems.append(("trace-incomplete", f"the {scenario} trace {lack}"))
        elif run.gpu:
            doubts = (found for found in examine(run.folder / name).findings if found.certain)
            problems += [(found.cause, f"{scenario}: {found.evidence}") for found in doubts]
    return problems, traces


def _nms_kernel(trace: Trace) -> str | None:
    """Find torchvision's own kernel. nms also launches torch's, to sort, and those prove nothing."""
    return next((each.name for each in trace.kernels if "nms_kernel" in each.name), None)


def _lack(scenario: str, trace: Trace, gpu: bool) -> str | None:
    """Say what a trace lacks. Times in the profiler's table prove nothing, as they need no CUPTI."""
    if scenario == NMS:
        return None if _nms_kernel(trace) else "does not hold torchvision's nms kernel"
    with_cpu = scenario != "cuda"
    if with_cpu and not trace.cpu_operators:
        return "has no CPU operators"
    if not gpu:
        return None
    timed = [kernel for kernel in trace.kernels if kernel.duration > 0]
    if len(timed) < ADDITIONS:
        return f"has {len(timed)} kernels with a duration, of the {ADDITIONS} launched"
    if with_cpu and (linked := sum(kernel.operator == "aten::add" for kernel in timed)) < ADDITIONS:
        return f"links {linked} of {ADDITIONS} kernels to aten::add"
    return None if trace.copies else "has no copy to or from the GPU"


def _foreign_cupti(facts: WheelFacts, run: SmokeRun) -> str | None:
    """Return evidence that the loader took a CUPTI other than the one that came with the install."""
    if facts.provided_by in ("bundled", "dependency") and facts.companion != "active":
        for path in run.loaded:
            if "cupti" in PurePath(path).name and not re.search(r"-packages[/\\]|/conda", path):
                return f"{path} was loaded, though this PyTorch brings its own CUPTI"
    return None
