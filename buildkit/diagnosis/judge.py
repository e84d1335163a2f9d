"""One pass over a text, and from what it showed to findings with their next steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Iterable, Mapping, Sequence

from buildkit.diagnosis.causes import catalogue, finding
from buildkit.diagnosis.data import load
from buildkit.diagnosis.failures import Failure, FailureFinder, Kind
from buildkit.diagnosis.owners import blame, supplier
from buildkit.diagnosis.phrases import Search, Sighting
from buildkit.diagnosis.rules import Match, Rulebook, rulebook
from buildkit.diagnosis.scanning import one_line, windows
from buildkit.diagnosis.situation import UNKNOWN, Platform, Situation, first_matches, read_situation
from buildkit.diagnosis.steps import fill
from buildkit.diagnosis.trace import Tally
from buildkit.errors import Finding

#: How much of each end of a text is searched for versions and the like.
END = 1 << 16
#: The most lines that CMake takes to quote a trial compile.
TRIAL = 200
#: Kinds of error that do not say why.
VAGUE = ("stopped", "crash", "other")
#: The unsupported tools that account for an error of each kind.
BLAMED_ON: Mapping[Kind, Sequence[str]] = {
    "nvcc": ("cuda-too-old", "cuda-too-new"),
    "compiler": ("host-compiler-too-old", "host-compiler-too-new"),
}


@dataclass(frozen=True)
class Explanation:
    """`summary` says what is sound in the input, if that is worth saying. `kernels` is None for a log."""

    findings: Sequence[Finding]
    summary: str = ""
    situation: Situation = UNKNOWN
    kernels: int | None = None


@dataclass(frozen=True)
class Reader:
    """What the caller knows of the texts that it hands in. `here` lets this machine fill gaps."""

    platform: Platform | None = None
    situation: Situation | None = None
    values: Mapping[str, str] | None = None
    here: bool = False

    def log(self, blocks: Iterable[bytes]) -> Explanation:
        book, finder = rulebook("logs"), FailureFinder()
        seen, ends = _scan(book, blocks, finder)
        situation = self._situation(book, seen, ends)
        facts = book.known(seen, situation)
        if finder.first:
            facts |= {"failed"} if finder.first.kind in VAGUE else {"failed", "error-given"}
        if self.situation or facts & {"failed", "from-source", "compiling", "configure-ran"}:
            facts.add("no-question")
        matches = book.matches(seen, facts, whole=True)
        failure = finder.first or (None if matches else finder.last_words)
        findings = self._with_failure(matches, failure, situation, from_source="from-source" in facts)
        summary = "" if findings else book.all_clear(facts)
        if findings and not (failure or findings[0].certain) and facts >= {"wheel-traces", "profiling"}:
            summary = f"The official wheel of {situation.torch} for this system has all that tracing needs."
        return Explanation(findings, summary, situation)

    def line(self, line: bytes) -> Finding | None:
        book = rulebook("logs")
        seen, ends = _scan(book, [line])
        if not book.matches(seen, book.known(seen, Situation(self.platform)), whole=False):
            return None  # Most lines end here, before the slower search for versions.
        situation = self._situation(book, seen, ends)
        matches = book.matches(seen, book.known(seen, situation), whole=False)
        return self._finding(matches[0], situation) if matches else None

    def trace(self, blocks: Iterable[bytes], name: str = "") -> Explanation:
        book, tally = rulebook("traces"), Tally()
        seen, ends = _scan(book, tally.counting(blocks))
        situation = self._situation(book, seen, f"{name}\n{ends}")
        if tally.bad_escape and not situation.platform:
            situation = replace(situation, platform="windows").completed()
        counts = tally.census.counts()
        facts = book.known(seen, situation) | {name for name, count in counts.items() if count}
        values = {name: f"{count:,}" for name, count in counts.items()}
        matches = [] if tally.cut else book.matches(seen, facts, whole=True)
        findings = [replace(self, values=values)._finding(match, situation) for match in matches]
        if tally.invalid:
            findings.insert(0, finding("trace-invalid-json", one_line(tally.invalid)))
        summary = fill(book.all_clear(facts), values)
        if findings:
            summary = f"GPU kernels in the trace: {values['kernels']}." if counts["kernels"] else ""
        return Explanation(findings, summary, situation, counts["kernels"])

    def _situation(self, book: Rulebook, seen: Mapping[str, Sighting], ends: str) -> Situation:
        if self.situation:
            return self.situation.completed()
        shown = read_situation(ends)
        shown = replace(shown, platform=self.platform or book.platform(seen) or shown.platform)
        if self.here and self.platform in (None, "jetson"):
            shown = shown.on_this_machine()
        return shown.completed()

    def _finding(self, match: Match, situation: Situation) -> Finding:
        rule, sighting = match.rule, match.sighting
        values = {**first_matches(load("logs")["values"], sighting.text), **sighting.values}
        values = {**_from_limits(situation), **supplier(sighting.text), **values, **(self.values or {})}
        if "refused" in values:
            situation = replace(
                situation, tried=[*situation.tried, f"TORCH_CUDA_ARCH_LIST={values['refused']}"]
            )
        found = finding(
            match.cause,
            fill(rule.evidence, values) or sighting.text,
            situation=situation,
            values=values,
            certain=match.certain,
            line=None if rule.evidence else sighting.line,
        )
        return _with_check(found, rule.check)

    def _with_failure(
        self, matches: list[Match], failure: Failure | None, situation: Situation, *, from_source: bool
    ) -> list[Finding]:
        """The findings, led by whatever accounts for the first error, or by the error itself."""
        causes = _accounting_for(failure, matches) if failure else set()
        leading = [self._finding(match, situation) for match in matches if match.cause in causes]
        others = [match for match in matches if match.cause not in causes]
        outside = []
        if not any(found.certain for found in leading):
            if from_source or (failure and failure.kind in BLAMED_ON):
                outside = _outside_limits(situation)
            if failure:
                leading = _from_error(failure, leading, outside, situation)
        if failure and not leading:
            # What is known to be wrong comes before an error that may be its symptom.
            leading = [self._finding(match, situation) for match in others if _may_cause(match, failure)]
            fix = f"{catalogue()['unknown-failure'].summary}\n{failure.next_step}"
            leading.append(finding("unknown-failure", failure.evidence, line=failure.line, fix=fix))
        elif failure:
            leading[0] = _with_unit(leading[0], failure)
        findings: dict[str, Finding] = {}
        for found in (*leading, *(self._finding(match, situation) for match in others), *outside):
            findings.setdefault(found.cause, found)
        return list(findings.values())


def _scan(
    book: Rulebook, blocks: Iterable[bytes], finder: FailureFinder | None = None
) -> tuple[Mapping[str, Sighting], str]:
    """The phrases in a text, and its two ends."""
    search, head, tail = Search(book.phrases), b"", b""
    for window in windows(blocks):
        search.read(window)
        if finder:
            finder.read(window)
        head, tail = head or window.text, (tail + window.text[-END:])[-END:]
    return search.seen, (head if len(head) <= END else head[:END] + b"\n" + tail).decode(errors="replace")


def _accounting_for(failure: Failure, matches: Sequence[Match]) -> set[str]:
    """The causes whose rules know this error, and not merely something else in the log."""
    book = rulebook("logs")
    quoted, around = (_scan(book, [text.encode()])[0].keys() for text in (failure.quote, failure.context))
    causes = set()
    for match in matches:
        group = catalogue()[match.cause].group
        fatal = group in ("build", "import")
        nearby_counts = match.certain and (fatal or (group == "profile" and failure.kind == "crash"))
        near = quoted | around if nearby_counts else quoted
        # A line that only says that something stopped is explained by any reason for that.
        stops = fatal or (group == "profile" and failure.quote.startswith("Traceback"))
        # CMake quotes a trial compile in full, and the compiler's own error comes at the end of that.
        trial = (
            failure.kind == "cmake" and group == "build" and 0 < match.sighting.line - failure.line < TRIAL
        )
        if not near.isdisjoint(match.rule.phrases) or (failure.kind in VAGUE and stops) or trial:
            causes.add(match.cause)
    return causes


def _may_cause(match: Match, failure: Failure) -> bool:
    """Whether a fault elsewhere in the text may well have led to this error."""
    if catalogue()[match.cause].group == "configure":  # It must name what configure lost.
        return match.certain and match.cause.partition("-")[0] in failure.quote.lower()
    at_run_time = failure.kind in ("python", *VAGUE)
    if not match.certain:  # Only a candidate that is read from the failure itself, such as from its frames.
        return at_run_time and catalogue()[match.cause].group == "profile" and "failed" in match.rule.when
    return at_run_time or match.sighting.line < failure.line


def _from_error(
    failure: Failure, candidates: list[Finding], outside: Sequence[Finding], situation: Situation
) -> list[Finding]:
    """Blame the library that owns what the error names, or else an unsupported tool that reported it."""
    causes, certain, values = blame(failure, situation.toolkit) or ((), False, {})
    suspects = causes or (() if situation.msvc else BLAMED_ON.get(failure.kind, ()))
    evidence = failure.evidence
    for unsupported in (found for found in outside if found.cause in suspects):
        causes, certain, evidence = [unsupported.cause], True, f"{failure.evidence}. {unsupported.evidence}"
    values = {**_from_limits(situation), **values}
    values["wanted"] = values.get(f"{values.get('owner', '').lower()}_range", "")
    findings = [
        finding(cause, evidence, situation=situation, values=values, certain=certain, line=failure.line)
        for cause in causes
    ]
    if certain:
        return findings
    check = f"run `{values['show']}`." if values.get("show") else "see which copy the failed command uses."
    return candidates + [_with_check(found, check) for found in findings]


def _outside_limits(situation: Situation) -> list[Finding]:
    """Make a candidate of each tool that this PyTorch does not support."""
    if not (situation.building or situation.msvc):
        return []
    from buildkit.diagnosis.versions import unsupported

    values, check = _from_limits(situation), "see whether the build gets further with a supported version."
    return [
        _with_check(finding(cause, evidence, situation=situation, values=values, certain=False), check)
        for cause, evidence in unsupported(situation).items()
    ]


def _from_limits(situation: Situation) -> dict[str, str]:
    if not situation.building:
        return {}
    from buildkit.diagnosis.versions import supported  # It brings in recipes, which most logs do not need.

    return supported(situation)


def _with_unit(found: Finding, failure: Failure) -> Finding:
    if not failure.unit or failure.unit in found.evidence or failure.kind == "python":
        return found
    return replace(found, fix=f"{found.fix}\nThe unit that failed is {failure.unit}.")


def _with_check(found: Finding, check: str) -> Finding:
    return replace(found, fix=f"To decide: {check.strip()}\nIf it is this: {found.fix}") if check else found
