"""Findings: what a detector says about an entity, and why."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

FORMAT_VERSION = 1
"""Of a finding in the findings topic, where the `version` header of its record gives it."""


class Severity(StrEnum):
    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Reason(msgspec.Struct, gc=False):
    """One measurement, against the lowest and highest values that pass as ordinary."""

    measure: str
    observed: float
    usual: tuple[float, float]


class Evidence(msgspec.Struct, gc=False):
    """An event's parsed fields, never its raw record, and where it was read."""

    event: Any
    origin: dict[str, str | int]


class Phase(msgspec.Struct, gc=False):
    """A stretch of events that are alike."""

    name: str
    start: datetime
    events: int


class Finding(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    id: str
    time: datetime
    stream: str
    rule: str
    severity: Severity
    confidence: float
    entities: dict[str, str]
    subject: str
    """Which of `entities` an analyst would look into first. Incidents gather around it."""
    summary: str
    reasons: list[Reason]
    evidence: list[Evidence]
    technique: str | None
    model: str | None
    timeline: tuple[Phase, ...] = ()

    def __post_init__(self) -> None:
        if self.subject not in self.entities:
            raise ValueError(f"the subject {self.subject!r} is not among the entities")

    @property
    def subject_key(self) -> str:
        return f"{self.subject}:{self.entities[self.subject]}"


def finding_id(rule: str, entity: str, trigger: Any) -> str:
    """The same whenever and wherever the triggering event is read, and under any model."""
    return hashlib.sha256(msgspec.json.encode([rule, entity, trigger])).hexdigest()[:32]
