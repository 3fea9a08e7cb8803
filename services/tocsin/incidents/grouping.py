"""Which findings belong together.

An incident is a run of findings on one subject with no gap longer than the setting. Views are worked on
side by side, so findings arrive in any order; apart from its id, an incident does not depend on that order.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import reduce

import msgspec

from tocsin.findings import Finding, Severity

MAX_NAMES = 20
"""Entities of each kind that an incident lists. Its findings name them all."""


class Incident(msgspec.Struct, frozen=True, gc=False):
    id: str
    severity: Severity
    subject: str
    entities: dict[str, list[str]]
    rules: list[str]
    streams: list[str]
    findings: int
    first_seen: datetime
    last_seen: datetime
    summary: str
    """That of its leading finding: the most severe, then the most confident, then the earliest."""
    confidence: float
    summary_time: datetime


def _alone(finding: Finding) -> Incident:
    return Incident(
        id=hashlib.sha256(f"incident {finding.id}".encode()).hexdigest()[:16],
        severity=finding.severity,
        subject=finding.subject_key,
        entities={kind: [name] for kind, name in sorted(finding.entities.items())},
        rules=[finding.rule],
        streams=[finding.stream],
        findings=1,
        first_seen=finding.time,
        last_seen=finding.time,
        summary=finding.summary,
        confidence=finding.confidence,
        summary_time=finding.time,
    )


def _lead(incident: Incident) -> tuple[int, float, datetime, str]:
    return -incident.severity.rank, -incident.confidence, incident.summary_time, incident.summary


def _absorb(incident: Incident, other: Incident) -> Incident:
    return msgspec.structs.replace(
        min(incident, other, key=_lead),
        id=incident.id,
        entities={
            kind: sorted({*incident.entities.get(kind, ()), *other.entities.get(kind, ())})[:MAX_NAMES]
            for kind in sorted(incident.entities | other.entities)
        },
        rules=sorted({*incident.rules, *other.rules}),
        streams=sorted({*incident.streams, *other.streams}),
        findings=incident.findings + other.findings,
        first_seen=min(incident.first_seen, other.first_seen),
        last_seen=max(incident.last_seen, other.last_seen),
    )


def group(finding: Finding, known: Iterable[Incident], gap: timedelta) -> tuple[Incident, list[Incident]]:
    """Place a finding among its subject's incidents. Returns its incident, and those that this replaces.

    A finding that bridges two incidents merges them under the id of the more severe, which may have paged.
    """
    near = [one for one in known if one.first_seen - gap <= finding.time <= one.last_seen + gap]
    near.sort(key=lambda one: (-one.severity.rank, one.first_seen))
    return reduce(_absorb, [*near, _alone(finding)]), near


class OpenIncidents:
    """Grouping in memory, for a scan. Beyond its limits, those that have waited longest are closed."""

    MAX_SUBJECTS = 20_000
    MAX_PER_SUBJECT = 64

    def __init__(self, gap: timedelta) -> None:
        self._gap = gap
        self._by_subject: OrderedDict[str, list[Incident]] = OrderedDict()

    def add(self, finding: Finding) -> list[Incident]:
        """Returns the incidents closed to make room."""
        known = self._by_subject.pop(finding.subject_key, [])
        incident, replaced = group(finding, known, self._gap)
        known = [one for one in known if one not in replaced] + [incident]
        self._by_subject[finding.subject_key] = known[-self.MAX_PER_SUBJECT :]
        if len(self._by_subject) > self.MAX_SUBJECTS:
            return self._by_subject.popitem(last=False)[1]
        return known[: -self.MAX_PER_SUBJECT]

    def __iter__(self) -> Iterator[Incident]:
        incidents = [incident for known in self._by_subject.values() for incident in known]
        return iter(sorted(incidents, key=lambda incident: (incident.first_seen, incident.subject)))


def urgency(incident: Incident) -> tuple[int, float]:
    """Sorts the most severe first, and among equals the latest."""
    return -incident.severity.rank, -incident.last_seen.timestamp()
