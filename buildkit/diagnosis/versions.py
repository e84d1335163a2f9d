"""A build's tools that lie outside what its PyTorch supports, by the table that `doctor` uses."""

from __future__ import annotations

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from buildkit.diagnosis.situation import Situation
from buildkit.recipe import limits

#: For each tool of the table: the causes for a version below its range, and above it.
CAUSES = {
    "CUDA": ("cuda-too-old", "cuda-too-new"),
    "gcc": ("host-compiler-too-old", "host-compiler-too-new"),
    "Python": ("unsupported-python", "unsupported-python"),
}
WORDS = {">=": "{} or newer", "<": "older than {}", "!=": "not {}"}


def unsupported(situation: Situation) -> dict[str, str]:
    """The evidence for each such cause."""
    found = {}
    versions = {"CUDA": situation.toolkit, "gcc": situation.gcc, "Python": situation.python}
    for tool, needed in limits.needs(situation.building).items() if situation.building else ():
        version = versions[tool]
        if version and version not in needed:
            cause = CAUSES[tool][not _is_below(version, needed)]
            found[cause] = (
                f"PyTorch {situation.building} needs {tool} {_words(needed)}, and this is {version}."
            )
    accepted = limits.msvc_toolsets(situation.toolkit or "12.4")
    if situation.msvc and _is_below(situation.msvc, accepted):
        found["host-compiler-too-old"] = (
            f"The MSVC toolset is {situation.msvc}, and should be {_words(accepted)}."
        )
    return found


def supported(situation: Situation) -> dict[str, str]:
    """The values that the catalogue's fixes take from the table."""
    needs = limits.needs(situation.building) if situation.building else {}
    if needs and (cudnn := limits.row("cudnn", situation.building or "")):
        needs["cuDNN"] = SpecifierSet(cudnn)
    values = {f"{tool.lower()}_range": _words(needed) for tool, needed in needs.items()}
    newest = limits.newest_host_compiler(situation.toolkit) if situation.toolkit else None
    good = [
        major for major in range(7, (newest or 11) + 1) if f"{major}.9" in needs.get("gcc", SpecifierSet())
    ]
    good = [major for major in good if not (situation.gcc or "").startswith(f"{major}.")]
    return {**values, "other_gcc": str(good[-1])} if good else values


def _is_below(version: str, needed: SpecifierSet) -> bool:
    return any(each.operator == ">=" and Version(version) < Version(each.version) for each in needed)


def _words(needed: SpecifierSet) -> str:
    ends = sorted(needed, key=lambda each: (list(WORDS).index(each.operator), Version(each.version)))
    return ", ".join(WORDS[end.operator].format(end.version) for end in ends)
