"""The form of `can_retrofit` that verify/check.py imports."""

from buildkit.wheel import retrofitted
from buildkit.wheel.facts import WheelFacts


def can_retrofit(place: object, facts: WheelFacts) -> bool:
    return retrofitted.can_retrofit(facts)
