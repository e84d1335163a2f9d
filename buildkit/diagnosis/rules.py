"""From the phrases that a text holds to the causes that they show. logs.yaml describes the form of a rule."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import AbstractSet, Any, Mapping, Sequence

from packaging.specifiers import SpecifierSet

from buildkit.diagnosis.causes import catalogue
from buildkit.diagnosis.data import load
from buildkit.diagnosis.phrases import Phrases, Sighting
from buildkit.diagnosis.situation import PLATFORMS, Platform, Situation, release_of


@dataclass(frozen=True)
class Rule:
    phrases: Sequence[str] = ()
    cause: str = ""
    candidates: Sequence[str] = ()
    when: Sequence[str] = ()
    unless: Sequence[str] = ()
    until: str = ""
    last_resort: bool = False
    evidence: str = ""
    check: str = ""


@dataclass(frozen=True)
class Match:
    """A cause that a rule shows, and where."""

    cause: str
    rule: Rule
    sighting: Sighting

    @property
    def certain(self) -> bool:
        return bool(self.rule.cause)


class Rulebook:
    def __init__(self, data: Mapping[str, Any]) -> None:
        self.facts: Mapping[str, Sequence[str]] = data["facts"]
        self.versions: Mapping[str, Mapping[str, str]] = data["versions"]
        self.rules = [Rule(**rule) for rule in data["rules"]]
        self.rules += [Rule(**rule, last_resort=True) for rule in data["last_resorts"]]
        self.healthy: Sequence[Mapping[str, Any]] = data["healthy"]
        groups = (*self.facts.values(), *(rule.phrases for rule in self.rules))
        latest = {
            text for rule in self.rules if rule.until for text in (*rule.phrases, *self.facts[rule.until])
        }
        self.phrases = Phrases([text for phrases in groups for text in phrases], latest)

    def platform(self, seen: Mapping[str, Sighting]) -> Platform | None:
        return next(
            (name for name in PLATFORMS if not seen.keys().isdisjoint(self.facts.get(name, ()))), None
        )

    def known(self, seen: Mapping[str, Sighting], situation: Situation) -> set[str]:
        """The facts that hold."""
        known = {fact for fact, phrases in self.facts.items() if not seen.keys().isdisjoint(phrases)}
        known |= {
            fact
            for fact, limits in self.versions.items()
            if all(_within(getattr(situation, name), limit) for name, limit in limits.items())
        }
        return known - set(PLATFORMS) | situation.facts()

    def matches(self, seen: Mapping[str, Sighting], facts: AbstractSet[str], *, whole: bool) -> list[Match]:
        """Certain causes in the catalogue's order, then candidates. Last resorts need a `whole` text."""
        known = set(facts)
        found: dict[str, Match] = {}
        for rule in self.rules:
            after = max(
                (seen[text].line for text in self.facts.get(rule.until, ()) if text in seen), default=0
            )
            sightings = [seen[text] for text in rule.phrases if text in seen and seen[text].line > after]
            causes = rule.candidates or [rule.cause]
            if (
                (sightings or not rule.phrases)
                and known.issuperset(rule.when)
                and known.isdisjoint([*causes, *rule.unless])
                and not (rule.last_resort and (not whole or _outranked(causes[0], found)))
            ):
                first = min(sightings, key=lambda sighting: sighting.line, default=Sighting(0, "", {}))
                first = replace(first, values=dict(ChainMap(*(each.values for each in [first, *sightings]))))
                if rule.cause:
                    found[rule.cause] = Match(rule.cause, rule, first)
                    known.add(rule.cause)
                for cause in rule.candidates:
                    if known.isdisjoint(catalogue()[cause].unless):
                        found.setdefault(cause, Match(cause, rule, first))
        order = list(catalogue())
        return sorted(
            found.values(), key=lambda match: order.index(match.cause) if match.certain else len(order)
        )

    def all_clear(self, facts: AbstractSet[str]) -> str:
        """What to say of a text that shows no fault."""
        return next(str(row["text"]).strip() for row in self.healthy if facts >= set(row.get("when", ())))


def _within(version: str | None, limit: str) -> bool:
    release = release_of(version)
    return release is not None and release in SpecifierSet(limit)


def _outranked(cause: str, found: Mapping[str, Match]) -> bool:
    """What configure lost in silence does not explain why a build stopped."""
    ignored = {"configure"} if catalogue()[cause].group == "build" else set()
    return any(catalogue()[other].group not in ignored for other in found)


@lru_cache(maxsize=None)
def rulebook(name: str) -> Rulebook:
    return Rulebook(load(name))
