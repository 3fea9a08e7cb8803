"""From findings to allow, challenge or deny."""

from collections.abc import Sequence
from enum import IntEnum
from operator import attrgetter
from typing import NamedTuple

from tocsin.findings import Finding, Reason, Severity


class Action(IntEnum):
    ALLOW = 1
    CHALLENGE = 2
    DENY = 3


# The lowest and highest risk that go with each action.
_RISKS = {Action.ALLOW: (0, 0.399), Action.CHALLENGE: (0.4, 0.799), Action.DENY: (0.8, 1)}


class Ground(NamedTuple):
    """One reason for an answer."""

    rule: str
    action: Action
    confidence: float
    summary: str
    reasons: Sequence[Reason] = ()


class Assessment(NamedTuple):
    action: Action
    risk: float
    grounds: list[Ground]
    state_age: float | None
    is_degraded: bool


def ground(finding: Finding, harshest: Action) -> Ground:
    """Only evidence of guessing denies, however severe the settings make another rule."""
    if finding.rule == "success_after_failures" and finding.severity.rank >= Severity.HIGH.rank:
        action = Action.DENY
    elif finding.severity.rank >= Severity.MEDIUM.rank or finding.rule == "unfamiliar_login":
        action = Action.CHALLENGE
    else:
        action = Action.ALLOW
    return Ground(finding.rule, min(action, harshest), finding.confidence, finding.summary, finding.reasons)


def conclude(grounds: list[Ground], score: float, state_age: float | None, *, is_degraded: bool) -> Assessment:
    """The gravest ground decides. Its confidence, or the model's score if higher, places the risk in its band."""
    grounds = sorted(grounds, key=attrgetter("action", "confidence"), reverse=True)
    action, confidence = (grounds[0].action, grounds[0].confidence) if grounds else (Action.ALLOW, 0)
    low, high = _RISKS[action]
    return Assessment(
        action, round(low + (high - low) * min(max(confidence, score), 1), 4), grounds, state_age, is_degraded
    )
