"""Findings and incidents in SQL."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import msgspec
import sqlalchemy as sa

from tocsin.config import Settings
from tocsin.config.settings import CLINICAL
from tocsin.findings import Finding
from tocsin.incidents import schema
from tocsin.incidents.grouping import Incident, group
from tocsin.incidents.outbox import outbox_row

_PAGE = 1000
_PATIENT = "patient:"
_decode_incident = msgspec.json.Decoder(Incident).decode


@dataclass(frozen=True)
class Recorded:
    new: int
    risen: list[Incident]
    """Each as it stood when it opened or became more severe."""


def is_clinical(incident: Incident) -> bool:
    return incident.subject.startswith(_PATIENT)


class IncidentStore:
    def __init__(self, engine: sa.Engine, settings: Settings, *, lists_patients: bool = False) -> None:
        """It lists either the security incidents or those of patients."""
        of_patients = schema.incidents.c.subject.startswith(_PATIENT)
        self._listed = of_patients if lists_patients else ~of_patients
        self._engine = engine
        self._gap = timedelta(seconds=settings.incidents.gap_seconds)
        self._routes = {name: channel.min_severity for name, channel in settings.channels.items()}

    def next_offset(self, topic_id: str, partition: int) -> int | None:
        table = schema.offsets
        query = sa.select(table.c.next).where(table.c.topic_id == topic_id, table.c.partition == partition)
        with self._engine.begin() as connection:
            return connection.execute(query).scalar()

    def record(self, findings: Sequence[Finding], topic_id: str, offsets: Mapping[int, int]) -> Recorded:
        """One transaction writes the findings not seen before, their incidents, notifications and offsets."""
        with self._engine.begin() as connection:
            ids = sa.select(schema.findings.c.id).where(schema.findings.c.id.in_({one.id for one in findings}))
            stored = set(connection.execute(ids).scalars())
            new = list({one.id: one for one in findings if one.id not in stored}.values())
            placed = self._group(connection, new) if new else []
            notifications = [row for one in placed for row in self._notifications(*one)]
            if notifications:
                connection.execute(schema.outbox.insert(), notifications)
            table = schema.offsets
            connection.execute(table.delete().where(table.c.topic_id == topic_id, table.c.partition.in_(offsets)))
            rows = [{"topic_id": topic_id, "partition": number, "next": at} for number, at in offsets.items()]
            connection.execute(table.insert(), rows)
        return Recorded(len(new), [incident for incident, _, has_risen in placed if has_risen])

    def _notifications(self, incident: Incident, finding: Finding, has_risen: bool) -> list[dict[str, Any]]:
        """A patient's incident may last a whole stay, so the clinical route hears of every finding."""
        of_patient = is_clinical(incident)
        return [
            outbox_row(channel, incident, finding)
            for channel, least in self._routes.items()
            if channel.startswith(CLINICAL) == of_patient
            and (of_patient or has_risen)
            and finding.severity.rank >= least.rank
        ]

    def _group(self, connection: sa.Connection, findings: list[Finding]) -> list[tuple[Incident, Finding, bool]]:
        """Each finding with its incident, and whether it opened that or raised its severity."""
        known = self._near(connection, findings)
        replaced: set[str] = set()
        changed: dict[str, Incident] = {}
        rows, merges, placed = [], [], []
        for finding in findings:
            others = known[finding.subject_key]
            incident, parts = group(finding, others.values(), self._gap)
            for part in parts:
                replaced.add(part.id)
                del others[part.id]
                changed.pop(part.id, None)
            others[incident.id] = changed[incident.id] = incident
            merges += [{"old": part.id, "new": incident.id} for part in parts[1:]]
            placed.append((incident, finding, all(part.severity.rank < incident.severity.rank for part in parts)))
            document = msgspec.json.encode(finding).decode()
            rows.append(
                {
                    "id": finding.id,
                    "incident": incident.id,
                    "time": finding.time.timestamp(),
                    "document": document,
                }
            )
        connection.execute(schema.incidents.delete().where(schema.incidents.c.id.in_(replaced)))
        connection.execute(schema.incidents.insert(), [_incident_row(incident) for incident in changed.values()])
        connection.execute(schema.findings.insert(), rows)
        if merges:
            move = schema.findings.update().where(schema.findings.c.incident == sa.bindparam("old"))
            connection.execute(move.values(incident=sa.bindparam("new")), merges)
        return placed

    def _near(self, connection: sa.Connection, findings: list[Finding]) -> dict[str, dict[str, Incident]]:
        """By subject and id, the stored incidents that these findings might join."""
        table, times = schema.incidents, [finding.time for finding in findings]
        query = sa.select(table.c.document).where(
            table.c.subject.in_({finding.subject_key for finding in findings}),
            table.c.last_seen >= (min(times) - self._gap).timestamp(),
            table.c.first_seen <= (max(times) + self._gap).timestamp(),
        )
        known: dict[str, dict[str, Incident]] = defaultdict(dict)
        for incident in map(_decode_incident, connection.execute(query).scalars()):
            known[incident.subject][incident.id] = incident
        return known

    def most_urgent(self, count: int) -> tuple[list[Incident], int]:
        """So many incidents, and how many there are in all."""
        table = schema.incidents
        query = sa.select(table.c.document).where(self._listed)
        query = query.order_by(table.c.severity.desc(), table.c.last_seen.desc()).limit(count)
        with self._engine.begin() as connection:
            total = connection.execute(sa.select(sa.func.count()).select_from(table).where(self._listed)).scalar_one()
            return list(map(_decode_incident, connection.execute(query).scalars())), total

    def incidents(self) -> Iterator[list[msgspec.Raw]]:
        return self._pages(schema.incidents, self._listed)

    def findings(self) -> Iterator[list[msgspec.Raw]]:
        listed = sa.exists().where(schema.incidents.c.id == schema.findings.c.incident, self._listed)
        return self._pages(schema.findings, listed)

    def _pages(self, table: sa.Table, listed: sa.ColumnElement[bool]) -> Iterator[list[msgspec.Raw]]:
        """A transaction for each page, so that a slow reader does not hold up the notifier."""
        last = ""
        while True:
            query = sa.select(table.c.id, table.c.document).where(table.c.id > last, listed).order_by(table.c.id)
            with self._engine.begin() as connection:
                rows = connection.execute(query.limit(_PAGE)).all()
            if not rows:
                return
            yield [msgspec.Raw(row.document) for row in rows]
            last = rows[-1].id


def _incident_row(incident: Incident) -> dict[str, Any]:
    return {
        "id": incident.id,
        "subject": incident.subject,
        "severity": incident.severity.rank,
        "first_seen": incident.first_seen.timestamp(),
        "last_seen": incident.last_seen.timestamp(),
        "document": msgspec.json.encode(incident).decode(),
    }
