"""The data path to and from Kafka."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from tocsin.adapters import metrics
from tocsin.adapters.topics import Topic, Topics
from tocsin.config import KafkaSettings
from tocsin.errors import Unavailable

log = logging.getLogger(__name__)

Message: Any = confluent_kafka.Message
CHECK_SECONDS = 5


class Partition(NamedTuple):
    topic: str
    number: int


Delivery: TypeAlias = dict[Partition, list[Any]]
"""Messages, in order, of partitions that this member owns."""


@dataclass(frozen=True)
class Extent:
    first: int
    end: int
    committed: int | None


def _options(settings: KafkaSettings, name: str) -> dict[str, Any]:
    return {
        "bootstrap.servers": ",".join(settings.bootstrap_servers),
        "client.id": f"tocsin-{name}",
        "enable.metrics.push": False,
        "logger": logging.getLogger("librdkafka"),
    }


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise Unavailable(f"Kafka failed: {error.args[0].str()}") from None


def skip_foreign(message: Any) -> None:
    """Report a record in one of Tocsin's own topics that Tocsin did not write."""
    metrics.FOREIGN_RECORDS.labels(message.topic()).inc()
    where = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
    log.error("skipped a record that Tocsin did not write", extra=where)


def resume_offset(partition: Partition, wanted: int | None, extent: Extent) -> int:
    """Where to start reading. A position past the end is in a log that was lost, so all is read again."""
    if wanted is not None and wanted < extent.first:
        metrics.GAP_RECORDS.labels(partition.topic).inc(extent.first - wanted)
        gap = {"partition": partition, "from": wanted, "to": extent.first}
        log.error("gap: Kafka has deleted records that are still needed", extra=gap)
    return wanted if wanted is not None and extent.first <= wanted <= extent.end else extent.first


class Member:
    """A member of a consumer group that commits only when told to.

    `assign` gives the offset at which to start. It and `revoke` are called from within `poll`.
    Once a method has raised `Unavailable`, close the member and make another.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        name: str,
        *,
        reads: Sequence[str],
        writes: Sequence[str],
        assign: Callable[[Partition, Extent], int],
        revoke: Callable[[Partition], None],
    ) -> None:
        self._timeout = settings.timeout_seconds
        self._reads, self._assign, self._revoke = list(reads), assign, revoke
        self._admin = Topics(settings)
        try:
            self.topics: dict[str, Topic] = self._admin.ensure([*reads, *writes])
        except Unavailable:
            self._admin.close()
            raise
        self.has_joined = False
        self._checked = time.monotonic()
        self._positions: dict[Partition, int] = {}
        self._just_assigned: set[Partition] = set()
        self._committed: dict[Partition, int] = {}
        session_ms = int(settings.session_timeout_seconds * 1000)
        self._consumer = confluent_kafka.Consumer(
            _options(settings, name)
            | {
                "group.id": settings.topic(name),
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": session_ms,
                "heartbeat.interval.ms": session_ms // 10,
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",  # Starting over reports the gap; a silent reset would hide it.
                "enable.partition.eof": True,
                "fetch.queue.backoff.ms": 5,
                "fetch.wait.max.ms": 100,
            }
        )
        self._consumer.subscribe(self._reads, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def poll(self, count: int, seconds: float) -> Delivery:
        """Returns as soon as there are `count` messages, or else after `seconds`."""
        if time.monotonic() - self._checked >= CHECK_SECONDS:
            self._check_topics()
            self.commit(self._committed)
            self._checked = time.monotonic()
        self._just_assigned.clear()
        with _reaching():
            messages: list[Any] = self._consumer.consume(count, seconds)
        ends: dict[Partition, int] = {}
        if any(map(Message.error, messages)):
            errors = list(map(Message.error, messages))
            for message, error in zip(messages, errors, strict=True):
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise Unavailable(f"Kafka failed: {error.str()}")
                if error:
                    ends[Partition(message.topic(), message.partition())] = message.offset()
            messages = [message for message, error in zip(messages, errors, strict=True) if not error]
        delivery = self._owned(messages)
        for partition, end in ends.items():
            if partition in self._positions and partition not in self._just_assigned:
                # Transaction markers take up offsets, so the end can lie beyond the last message.
                self._positions[partition] = max(self._positions[partition], end)
        return delivery

    def _owned(self, messages: list[Any]) -> Delivery:
        delivery: Delivery = {}
        by_topic = groupby(messages, Message.topic) if len(self._reads) > 1 else [(self._reads[0], messages)]
        for topic, of_topic in by_topic:
            for number, run in groupby(of_topic, Message.partition):
                delivery.setdefault(Partition(topic, number), []).extend(run)
        for partition in list(delivery):
            if partition not in self._positions:
                del delivery[partition]
            elif partition in self._just_assigned:
                # Some of these may date from before a rebalance within the same call.
                del delivery[partition]
                self.seek(partition, self._positions[partition])
            else:
                self._positions[partition] = delivery[partition][-1].offset() + 1
        return delivery

    def lag(self, partition: Partition) -> int | None:
        """Records not yet polled, as of the last fetch. None until there has been one."""
        with _reaching():
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
        return max(end - self._positions[partition], 0) if end >= 0 else None

    def extent(self, partition: Partition) -> Extent:
        with _reaching():
            offsets = self._watermarks(partition)
            (committed,) = self._consumer.committed([TopicPartition(*partition)], self._timeout)
        if offsets is None or committed.error:
            raise Unavailable(f"Kafka gave no offsets for {partition.topic} partition {partition.number}")
        return Extent(*offsets, committed.offset if committed.offset >= 0 else None)

    def _watermarks(self, partition: Partition) -> tuple[int, int]:
        """A new topic's leaders are announced a moment before they serve it."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return self._consumer.get_watermark_offsets(TopicPartition(*partition), self._timeout)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.NOT_LEADER_FOR_PARTITION or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def seek(self, partition: Partition, offset: int) -> None:
        self._positions[partition] = offset
        with _reaching():
            self._consumer.seek(TopicPartition(*partition, offset))

    def pause(self, partition: Partition) -> None:
        with _reaching():
            self._consumer.pause([TopicPartition(*partition)])

    def resume(self, partition: Partition) -> None:
        with _reaching():
            self._consumer.resume([TopicPartition(*partition)])
        self.seek(partition, self._positions[partition])

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Does not wait. A commit can be lost, which is safe but shows as lag, so each is repeated later."""
        self._committed |= offsets
        if offsets:
            with _reaching():
                positions = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
                self._consumer.commit(offsets=positions, asynchronous=True)

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()
        self._admin.close()

    def _check_topics(self) -> None:
        """The consumer alone would wait for ever on a dead broker, and take a new topic for the old one."""
        found = self._admin.find(list(self.topics))
        if changed := [name for name, topic in self.topics.items() if found.get(name) != topic]:
            raise Unavailable(f"the topic {changed[0]} was deleted, made again or given more partitions")
        for topic in self._reads:
            lags = [self.lag(partition) for partition in self._positions if partition.topic == topic]
            metrics.LAG.labels(topic).set(sum(filter(None, lags)))

    def _on_assign(self, consumer: Any, assigned: list[TopicPartition]) -> None:
        for one in assigned:
            partition = Partition(one.topic, one.partition)
            if partition.number >= self.topics[partition.topic].partitions:
                raise Unavailable(f"the topic {partition.topic} was given more partitions")
            extent = self.extent(partition)
            one.offset = self._positions[partition] = self._assign(partition, extent)
            if one.offset > (extent.committed or 0):
                self._committed[partition] = one.offset  # Work that was finished just before a crash.
            self._just_assigned.add(partition)
        consumer.incremental_assign(assigned)
        consumer.resume(assigned)  # A pause would otherwise outlive an earlier assignment.
        self.has_joined = True
        if assigned:
            log.info("partitions assigned", extra={"partitions": [f"{p.topic}:{p.partition}" for p in assigned]})

    def _on_revoke(self, consumer: Any, revoked: list[TopicPartition]) -> None:
        for one in revoked:
            self._committed.pop(partition := Partition(one.topic, one.partition), None)
            if self._positions.pop(partition, None) is not None:
                self._revoke(partition)


class Outgoing(NamedTuple):
    topic: str
    value: bytes | None
    partition: int = -1
    key: bytes | None = None
    headers: Mapping[str, str] | None = None


def make_producer(settings: KafkaSettings, name: str, options: Mapping[str, Any]) -> confluent_kafka.Producer:
    """An idempotent one, so that its own retries neither repeat nor reorder records."""
    shared = {
        "enable.idempotence": True,
        "compression.type": "lz4",
        "message.timeout.ms": int(settings.timeout_seconds * 1000),
        "queue.buffering.max.messages": 0,
        "allow.auto.create.topics": False,
    }
    return confluent_kafka.Producer({**_options(settings, name), **shared, **options})


class Writer:
    """An idempotent producer. Once `write` has raised, close it and make another."""

    def __init__(self, settings: KafkaSettings, name: str) -> None:
        self._timeout = settings.timeout_seconds
        self._failures: list[KafkaError] = []
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: self._failures.append(error)}
        self._producer = make_producer(settings, name, reports)

    def write(self, records: Iterable[Outgoing]) -> None:
        """Blocks until the brokers have acknowledged every record."""
        with _reaching():
            for topic, value, partition, key, headers in records:
                self._producer.produce(topic, value, key, partition, headers=dict(headers or {}))
            unsent = self._producer.flush(self._timeout + 1)
        if self._failures or unsent:
            cause = self._failures[0].str() if self._failures else "timed out"
            raise Unavailable(f"Kafka did not take a record: {cause}")

    def close(self) -> None:
        """Whatever is still queued must never land after what a new writer sends."""
        with suppress(KafkaException):
            self._producer.purge()
            self._producer.flush(0)
