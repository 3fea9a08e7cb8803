"""The notifier: findings become stored incidents, and notifications in the outbox."""

from contextlib import ExitStack, closing
from typing import Any

import msgspec

from tocsin.adapters import metrics
from tocsin.adapters.kafka import Delivery, Extent, Member, Partition, resume_offset, skip_foreign
from tocsin.adapters.sql import connect
from tocsin.config import Settings
from tocsin.errors import TocsinError
from tocsin.findings import FORMAT_VERSION, Finding, Severity
from tocsin.incidents.store import IncidentStore, is_clinical

BATCH_FINDINGS = 2000
BATCH_SECONDS = 0.05

_decode_finding = msgspec.json.Decoder(Finding).decode


class Notifier:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        engine = connect(settings.incidents)
        stack.callback(engine.dispose)
        self._store = IncidentStore(engine, settings)
        name = settings.kafka.topic("findings")
        member = Member(settings.kafka, "notifier", reads=[name], writes=[], assign=self._assign, revoke=lambda _: None)
        self._member = stack.enter_context(closing(member))
        self._topic_id = member.topics[name].id
        for severity in Severity:
            metrics.INCIDENTS.labels(severity)  # From 0, so that Prometheus sees the first one as a rise.
            metrics.CLINICAL_INCIDENTS.labels(severity)

    @property
    def is_ready(self) -> bool:
        return self._member.has_joined

    def poll(self) -> Delivery:
        return self._member.poll(BATCH_FINDINGS, BATCH_SECONDS)

    def process(self, delivery: Delivery) -> None:
        if not delivery:
            return
        findings = [found for messages in delivery.values() for message in messages if (found := _read(message))]
        offsets = {partition: messages[-1].offset() + 1 for partition, messages in delivery.items()}
        numbered = {partition.number: offset for partition, offset in offsets.items()}
        recorded = self._store.record(findings, self._topic_id, numbered)
        self._member.commit(offsets)
        metrics.STORED.labels("new").inc(recorded.new)
        metrics.STORED.labels("duplicate").inc(len(findings) - recorded.new)
        for incident in recorded.risen:
            counter = metrics.CLINICAL_INCIDENTS if is_clinical(incident) else metrics.INCIDENTS
            counter.labels(incident.severity).inc()

    def _assign(self, partition: Partition, extent: Extent) -> int:
        """The database holds the true offset. Kafka's only shows the lag."""
        return resume_offset(partition, self._store.next_offset(self._topic_id, partition.number), extent)


def _read(message: Any) -> Finding | None:
    version = dict(message.headers() or ()).get("version") or b""
    if version.isdigit() and int(version) > FORMAT_VERSION:
        raise TocsinError(
            f"{message.topic()} holds a finding of version {int(version)}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade the notifier before the detectors"
        )
    try:
        return _decode_finding(message.value() or b"")
    except (ValueError, RecursionError):
        skip_foreign(message)
        return None
