"""The router's reading side: the partitions of raw topics become queues of stamped events."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tocsin.adapters import metrics
from tocsin.adapters.headers import HeaderLog
from tocsin.adapters.kafka import Message, Outgoing, Partition
from tocsin.adapters.redis import StateStore
from tocsin.adapters.topics import Topic
from tocsin.config import Settings
from tocsin.engine.blocks import Progress, source_id
from tocsin.engine.merge import Queue
from tocsin.formats.outcomes import HeaderMissing, Skip
from tocsin.formats.reader import Reader, Reading

log = logging.getLogger(__name__)

# A header travels on one partition, so the rows on the others may arrive first. They wait for it briefly,
# but not again and again: rows that never get a header must not hold up the rest.
HEADER_WAIT_SECONDS = 2
HEADER_WAIT_EVERY_SECONDS = 60
# A caught-up source follows the wall clock once it has been quiet for this long.
QUIET_SECONDS = 30
PUBLISH_TIME_STRIDE = 16
COMPLAINT_SECONDS = 60


@dataclass
class Inlet:
    """One partition of a raw topic."""

    partition: Partition
    id: int
    read_to: int
    committed: int
    heard: float = field(default_factory=time.monotonic)
    queues: dict[str, Queue] = field(default_factory=dict)
    """For each stream that it has yielded."""
    unread: list[Any] = field(default_factory=list)
    wants_header: bool = False
    paused: bool = False
    silent: Queue = field(default_factory=Queue)
    """Stands in for them until there is one."""

    @property
    def held(self) -> int:
        return sum(map(len, self.queues.values()))

    @property
    def routed_to(self) -> int:
        """Everything before this offset has left the queues."""
        return min((queue.first_offset for queue in self.queues.values() if queue), default=self.read_to)

    def queue(self, stream: str) -> Queue | None:
        """None if it seems to carry only other streams."""
        return self.queues.get(stream) if self.queues else self.silent

    def progress(self, stream: str, *, caught_up: bool) -> Progress:
        """Streams may have clocks of their own. Once one falls quiet, the others show that time passes."""
        own = self.queues.get(stream)
        if own is not None and (own or time.monotonic() - own.heard <= QUIET_SECONDS):
            return Progress(self.id, *self.partition, own.progress or 0.0)
        if caught_up and (not self.queues or time.monotonic() - self.heard > QUIET_SECONDS):
            return Progress(self.id, *self.partition, time.time())
        newest = max((queue.progress or 0.0 for queue in self.queues.values()), default=0.0)
        reached = min((queue.progress or 0.0 for queue in self.queues.values() if queue), default=newest)
        return Progress(self.id, *self.partition, reached)


class Intake:
    """Reads one raw topic."""

    def __init__(self, topic: Topic, store: StateStore, settings: Settings) -> None:
        self.inlets: dict[int, Inlet] = {}
        self._topic, self._settings = topic, settings
        self._reader = Reader(settings.input)
        self._headers = HeaderLog(store, topic.id)
        self._wait_started = self._complained = -np.inf
        self._last_event = time.monotonic()
        self._is_silent = False
        self._counts: Counter[str] = Counter(accepted=0, ignored=0, rejected=0)
        self.report()

    def open(self, partition: Partition, offset: int) -> None:
        self.inlets[partition.number] = Inlet(partition, source_id(self._topic.id, partition.number), offset, offset)
        self._reader = Reader(self._settings.input)
        self._recall_headers()

    def read(self) -> list[Outgoing]:
        """Move what the inlets have not read into their queues. Returns the dead letters."""
        letters = []
        for inlet in self.inlets.values():
            if inlet.unread and (reading := self._read(inlet)):
                letters += [self._dead_letter(inlet, skip) for skip in reading.skips if skip.rejected]
                self._enqueue(inlet, reading)
        return letters

    def report(self) -> None:
        """Publish the counts of what has been read. After a restart, records that were still held count again."""
        for outcome, count in self._counts.items():
            metrics.RECORDS.labels(self._topic.name, outcome).inc(count)
        self._counts.clear()
        silent = time.monotonic() - self._last_event > self._settings.service.silence_seconds and bool(self.inlets)
        if silent and not self._is_silent:
            log.warning("the topic yields no events", extra={"topic": self._topic.name})
        self._is_silent = silent
        metrics.SILENT.labels(self._topic.name).set(silent)

    def _recall_headers(self) -> None:
        for header in self._headers.known({number: inlet.read_to for number, inlet in self.inlets.items()}):
            self._reader.learn(header)

    def _read(self, inlet: Inlet) -> Reading | None:
        """None if the messages must wait for a header."""
        messages, now = inlet.unread, time.monotonic()
        if inlet.wants_header:
            self._recall_headers()  # Another router may have met it, and the first reading may have passed a later one.
        reading = self._reader.read(
            list(map(Message.value, messages)),
            lambda at: (messages[at].key() or b"")[:256].decode(errors="replace"),
        )
        if reading.headers:
            learned = [(messages[position].offset(), header) for position, header in reading.headers]
            self._headers.add(inlet.partition.number, learned)
        if any(isinstance(skip.cause, HeaderMissing) for skip in reading.skips):
            if now - self._wait_started > HEADER_WAIT_EVERY_SECONDS:
                self._wait_started = now
            if now - self._wait_started < HEADER_WAIT_SECONDS or not inlet.wants_header:
                inlet.wants_header = True
                return None
        inlet.wants_header = False
        return reading

    def _enqueue(self, inlet: Inlet, reading: Reading) -> None:
        messages = inlet.unread
        first, last = messages[0].offset(), messages[-1].offset()
        has_gaps = last - first + 1 != len(messages)
        offsets = np.fromiter(map(Message.offset, messages), np.int64) if has_gaps else np.arange(first, last + 1)
        published = np.array([message.timestamp()[1] for message in messages[::PUBLISH_TIME_STRIDE]], np.float64)
        for stream, batch in reading.batches.items():
            positions = batch.events["offset"].copy()
            batch.events["source"], batch.events["offset"] = inlet.id, offsets[positions]
            queue = inlet.queues.setdefault(stream, Queue())
            queue.append(batch, published[positions // PUBLISH_TIME_STRIDE])
            queue.heard = time.monotonic()
        inlet.read_to, inlet.unread, inlet.heard = last + 1, [], time.monotonic()
        rejected = sum(skip.rejected for skip in reading.skips)
        self._counts.update(accepted=reading.accepted, ignored=len(reading.skips) - rejected, rejected=rejected)
        metrics.CLAMPED.labels(self._topic.name).inc(reading.clamped)
        if reading.accepted:
            self._last_event = inlet.heard

    def _dead_letter(self, inlet: Inlet, skip: Skip) -> Outgoing:
        origin = {
            "topic": inlet.partition.topic,
            "partition": str(inlet.partition.number),
            "offset": str(inlet.unread[skip.position].offset()),
            "index": str(skip.index),
        }
        topic = self._settings.kafka.topic("dead-letters")
        if time.monotonic() - self._complained > COMPLAINT_SECONDS:
            # The reason quotes the record, so it stays out of the log.
            log.warning("records are being rejected", extra={"see": topic, **origin})
            self._complained = time.monotonic()
        return Outgoing(
            topic,
            skip.record and skip.record[: self._settings.input.max_record_bytes],
            key=":".join(origin.values()).encode(),
            headers={"reason": str(skip.cause), **origin, "size": str(len(skip.record or b""))},
        )
