import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import permutations

import msgspec
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tocsin.adapters.sql import connect
from tocsin.config import Settings
from tocsin.errors import TocsinError
from tocsin.events.rows import to_datetime
from tocsin.findings import Finding, Severity
from tocsin.incidents import schema
from tocsin.incidents.grouping import MAX_NAMES, OpenIncidents
from tocsin.incidents.outbox import Outbox
from tocsin.incidents.store import IncidentStore

GAP = 100


def finding(at, severity="low", ip="10.0.0.1", target="10.0.0.2"):
    return Finding(
        id=f"{at} {severity} {ip} {target}",
        time=to_datetime(at),
        stream="network",
        rule=f"rule_{severity}",
        severity=Severity(severity),
        confidence=0.5,
        entities={"ip": ip, "target_ip": target},
        subject="ip",
        summary=f"At {at}'); DROP TABLE incidents; --",
        reasons=[],
        evidence=[],
        technique=None,
        model=None,
    )


def grouped(findings):
    incidents = OpenIncidents(timedelta(seconds=GAP))
    return [closed for one in findings for closed in incidents.add(one)] + list(incidents)


def anonymous(incidents):
    return sorted(msgspec.json.encode(msgspec.structs.replace(one, id="")) for one in incidents)


@pytest.fixture
def settings(tmp_path):
    incidents = {"database_url": f"sqlite:///{tmp_path}/tocsin.db", "gap_seconds": GAP}
    return Settings(incidents=incidents, webhook={"url": "http://127.0.0.1:9/", "min_severity": "medium"})


@pytest.fixture
def engine(settings):
    engine = connect(settings.incidents)
    yield engine
    engine.dispose()


def test_incident_is_a_run_of_findings_on_one_subject():
    first, other, later = grouped([finding(0), finding(5, ip="10.0.0.9"), finding(100, "high"), finding(201)])
    assert (first.findings, first.severity, first.rules) == (2, "high", ["rule_high", "rule_low"])
    assert first.summary.startswith("At 100")
    assert (other.subject, later.findings) == ("ip:10.0.0.9", 1)


def test_order_of_arrival_changes_nothing_but_ids():
    findings = [
        finding(0),
        finding(90, "high"),
        finding(180, "high"),
        finding(270, target="10.0.0.3"),
        finding(999),
    ]
    assert len({tuple(anonymous(grouped(order))) for order in permutations(findings)}) == 1


def test_memory_is_bounded_and_no_incident_is_dropped(monkeypatch):
    monkeypatch.setattr(OpenIncidents, "MAX_SUBJECTS", 3)
    findings = [finding(0, ip=f"10.0.1.{n}") for n in range(10)] + [finding(n * 1000) for n in range(100)]
    assert len(grouped(findings)) == 110
    (wide,) = grouped(finding(0, target=f"10.0.1.{n}") for n in range(99))
    assert (wide.findings, len(wide.entities["target_ip"])) == (99, MAX_NAMES)


@pytest.mark.parametrize("size", [1, 2, 9])
def test_store_groups_as_a_scan_does_and_drops_duplicates(engine, settings, size):
    store = IncidentStore(engine, settings)
    findings = [
        finding(0),
        finding(180, "high"),
        finding(0),
        finding(360),
        finding(90),
        finding(270),
        finding(999),
    ]
    new = sum(store.record(findings[at : at + size], "id", {0: at}).new for at in range(0, len(findings), size))
    incidents, total = store.most_urgent(10)
    assert (new, total) == (6, 2)
    assert anonymous(incidents) == anonymous(grouped(findings[1:]))
    with engine.begin() as connection:
        owners = [row.incident for row in connection.execute(schema.findings.select())]
    assert [owners.count(incident.id) for incident in incidents] == [5, 1]
    assert (store.next_offset("id", 0), store.next_offset("other", 0)) == (6 // size * size, None)


def test_incident_pages_when_it_reaches_each_higher_severity(engine, settings):
    store, outbox = IncidentStore(engine, settings), Outbox(engine, "webhook")
    pending = []
    for at, severity in enumerate(["low", "medium", "medium", "high", "low", "high"]):
        store.record([finding(at, severity)], "id", {0: at})
        pending.append(outbox.pending())
    assert pending == [0, 1, 1, 2, 2, 2]


def test_failed_notification_waits_without_blocking_the_next(engine, settings):
    IncidentStore(engine, settings).record([finding(0, "high"), finding(0, "high", ip="10.0.0.9")], "id", {0: 2})
    outbox = Outbox(engine, "webhook")
    outbox.failed(first := outbox.take(0), "HTTP 500", pause=600)
    outbox.delivered(second := outbox.take(0))
    assert first.id != second.id
    assert (outbox.take(0), outbox.pending()) == (None, 1)


def test_migrations_build_the_schema(engine):
    with engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_database_of_a_later_release_is_refused(engine, settings, tmp_path):
    with closing(sqlite3.connect(tmp_path / "tocsin.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(TocsinError, match="later release"):
        connect(settings.incidents)


def test_file_that_is_no_database_is_left_alone(settings, tmp_path):
    (tmp_path / "tocsin.db").write_text("notes " * 100)
    with pytest.raises(TocsinError, match="cannot be used"):
        connect(settings.incidents)
    assert (tmp_path / "tocsin.db").read_text() == "notes " * 100


def test_findings_on_patients_keep_to_their_own_route_and_listing(engine, settings):
    settings = Settings(
        incidents=settings.incidents, webhook=settings.webhook, clinical={"webhook": {"url": "http://127.0.0.1:9/"}}
    )
    clinical = [
        msgspec.structs.replace(finding(at, severity), stream="vitals", entities={"patient": "p"}, subject="patient")
        for at, severity in enumerate(["high", "high", "medium", "low"])
    ]
    IncidentStore(engine, settings).record([finding(9, "high"), *clinical], "topic", {0: 1})
    assert [Outbox(engine, channel).pending() for channel in ("webhook", "clinical.webhook")] == [1, 3]
    for lists_patients, subject, findings in ((False, "ip:10.0.0.1", 1), (True, "patient:p", 4)):
        store = IncidentStore(engine, settings, lists_patients=lists_patients)
        (incident,), total = store.most_urgent(9)
        assert (incident.subject, total, len(*store.incidents()), len(*store.findings())) == (subject, 1, 1, findings)
