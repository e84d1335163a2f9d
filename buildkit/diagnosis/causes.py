"""The catalogue of causes, and the one way from a cause to a finding."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Mapping, Sequence, get_args

from buildkit.diagnosis.data import load
from buildkit.diagnosis.situation import PLATFORMS, UNKNOWN, Platform, Situation
from buildkit.diagnosis.steps import Steps, fill
from buildkit.errors import Finding

Group = Literal["any", "build", "configure", "import", "profile", "verify", "retrofit", "machine"]


@dataclass(frozen=True)
class Cause:
    """An entry of the catalogue. catalogue/output.yaml describes the keys."""

    group: Group
    summary: str
    fixes: Mapping[str, Steps]  # By platform.
    fix: Steps = ()
    routes: Sequence[str] = ()
    needs: str = ""
    unless: Sequence[str] = ()


@lru_cache(maxsize=None)
def catalogue() -> Mapping[str, Cause]:
    paths = sorted(Path(__file__).with_name("catalogue").glob("*.yaml"))
    files = [load(f"catalogue/{path.stem}") for path in paths]
    return {
        name: Cause(
            group,
            fixes={key: value for key, value in entry.items() if key in PLATFORMS},
            **{key: value for key, value in entry.items() if key not in PLATFORMS},
        )
        for group in get_args(Group)
        for file in files
        for name, entry in file.get(group, {}).items()
    }


def finding(
    cause: str,
    evidence: str,
    *,
    platform: Platform | None = None,
    situation: Situation = UNKNOWN,
    values: Mapping[str, str] | None = None,
    certain: bool = True,
    line: int | None = None,
    fix: str | None = None,
) -> Finding:
    """A finding of a cause in the catalogue.

    Its fix is the catalogue's for the platform, with `values` filled in and the routes that apply to the
    situation. The value `detail` follows the summary. A caller that knows better gives its own `fix`.
    """
    if not fix:
        situation = replace(situation, platform=platform or situation.platform).completed()
        fix = _advice(catalogue()[cause], situation, values or {}, every_route=certain)
    return Finding(cause, evidence, fix, certain, line)


def _advice(cause: Cause, situation: Situation, values: Mapping[str, str], *, every_route: bool) -> str:
    fix = cause.fixes.get(situation.platform or "", cause.fix)
    steps = fill(fix, {**situation.values(), **values}, situation.tried)
    routes = ""
    if cause.routes and (not cause.needs or getattr(situation, cause.needs)):
        # The adviser reads recipes, which takes longer than all the rest of a usual `verify`.
        from buildkit.diagnosis.adviser import advise, why_no_route

        routes = advise(cause.routes, situation, every_route=every_route)
        routes = routes or ("" if steps else why_no_route(situation))
    return "\n".join(filter(None, [cause.summary, values.get("detail"), steps, routes]))
