"""The router: raw records in, blocks of stamped events out, in one keyed topic for each view."""

import time
from contextlib import ExitStack, closing

from tocsin.adapters.kafka import Delivery, Extent, Member, Outgoing, Partition, Writer, resume_offset
from tocsin.adapters.redis import StateStore
from tocsin.adapters.topics import keyed_topic
from tocsin.apps.intake import Inlet, Intake
from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.detectors.contract import View
from tocsin.engine import routing
from tocsin.engine.merge import Queue, release

BATCH_RECORDS = 8000
BATCH_SECONDS = 0.025
# A record may hold thousands of events, so fewer are taken while they are large, and before their size is known.
BATCH_BYTES, FIRST_RECORDS = 8_000_000, 64
# Small batches are read fastest, but large blocks are sent and detected fastest. A backlog allows both.
WAVE_EVENTS = 48_000
TICK_SECONDS = 5
# Events held back for slower partitions. A partition with more than its share is paused.
HELD_EVENTS = 400_000
# A partition that has records but yields no event for this long is no longer waited for.
PATIENCE_SECONDS = 5


class Router:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        kafka = settings.kafka
        raw = list(dict.fromkeys([kafka.topic("raw"), *kafka.raw_topics]))
        self._keyed = {view: keyed_topic(kafka, view) for view in VIEWS}
        writes = [*self._keyed.values(), kafka.topic("dead-letters")]
        store = stack.enter_context(closing(StateStore(settings)))
        self._member = stack.enter_context(
            closing(Member(kafka, "router", reads=raw, writes=writes, assign=self._assign, revoke=self._revoke))
        )
        self._writer = stack.enter_context(closing(Writer(kafka, "router")))
        self._partitions = {view: self._member.topics[name].partitions for view, name in self._keyed.items()}
        store.require_sound({view.name: count for view, count in self._partitions.items()})
        self._intakes = {name: Intake(self._member.topics[name], store, settings) for name in raw}
        self._ticked = time.monotonic()
        self._records = FIRST_RECORDS

    @property
    def is_ready(self) -> bool:
        return self._member.has_joined

    def poll(self) -> Delivery:
        delivery = self._member.poll(self._records, BATCH_SECONDS)
        if sample := [len(message) for messages in delivery.values() for message in messages[::FIRST_RECORDS]]:
            self._records = min(BATCH_RECORDS, 1 + BATCH_BYTES * len(sample) // (1 + sum(sample)))
        return delivery

    def process(self, delivery: Delivery) -> None:
        for partition, messages in delivery.items():
            self._intakes[partition.topic].inlets[partition.number].unread += messages
        inlets = [inlet for intake in self._intakes.values() for inlet in intake.inlets.values()]
        # 1. Read, stamping each event with its origin. What cannot be read becomes a dead letter.
        if letters := [letter for intake in self._intakes.values() for letter in intake.read()]:
            self._writer.write(letters)
        # 2. Send the events that are due, a wave at a time, so that no block can land after one that failed.
        held, is_draining = sum(inlet.held for inlet in inlets), any(self._member.lag(one.partition) for one in inlets)
        if not (delivery and is_draining and held < WAVE_EVENTS):
            for stream in {stream for inlet in inlets for stream, queue in inlet.queues.items() if queue}:
                self._route(stream, inlets)
        # 3. Only now move the offsets.
        self._commit(inlets)
        for intake in self._intakes.values():
            intake.report()
        self._pace(inlets)
        if inlets and time.monotonic() - self._ticked >= TICK_SECONDS:
            self._send([tick for view in VIEWS for tick in self._ticks(view, inlets)])
            self._ticked = time.monotonic()

    def _route(self, stream: str, inlets: list[Inlet]) -> None:
        queues = [(inlet, queue) for inlet in inlets if (queue := inlet.queue(stream)) is not None]
        holding = [inlet for inlet, queue in queues if queue]
        if batch := release([queue for _, queue in queues], [self._is_awaited(*pair) for pair in queues]):
            sources = [inlet.progress(stream, caught_up=False) for inlet in holding]
            for wave in routing.waves(batch, self._partitions, sources, time.time()):
                self._send(wave)

    def _send(self, wave: list[routing.Routed]) -> None:
        self._writer.write(Outgoing(self._keyed[view], record, partition) for view, partition, record in wave)

    def _commit(self, inlets: list[Inlet]) -> None:
        moved = [inlet for inlet in inlets if inlet.routed_to != inlet.committed]
        self._member.commit({inlet.partition: inlet.routed_to for inlet in moved})
        for inlet in moved:
            inlet.committed = inlet.routed_to

    def _is_awaited(self, inlet: Inlet, queue: Queue) -> bool:
        """Whether it has more to give, which might precede what the other partitions hold."""
        behind = bool(inlet.unread) or inlet.paused or self._member.lag(inlet.partition) != 0
        if queue or not behind:
            queue.starved_since = None
            return behind
        queue.starved_since = queue.starved_since or time.monotonic()
        return time.monotonic() - queue.starved_since < PATIENCE_SECONDS

    def _ticks(self, view: View, inlets: list[Inlet]) -> list[routing.Routed]:
        sources = [inlet.progress(view.stream, caught_up=self._is_caught_up(inlet)) for inlet in inlets]
        return routing.ticks({view: self._partitions[view]}, sources, time.time())

    def _is_caught_up(self, inlet: Inlet) -> bool:
        return not (inlet.held or inlet.unread) and self._member.lag(inlet.partition) == 0

    def _pace(self, inlets: list[Inlet]) -> None:
        for inlet in inlets:
            held, share = inlet.held + len(inlet.unread), HELD_EVENTS // len(inlets)
            if not inlet.paused and held > share:
                self._member.pause(inlet.partition)
                inlet.paused = True
            elif inlet.paused and held <= share // 2:
                self._member.resume(inlet.partition)
                inlet.paused = False

    def _assign(self, partition: Partition, extent: Extent) -> int:
        offset = resume_offset(partition, extent.committed, extent)
        self._intakes[partition.topic].open(partition, offset)
        return offset

    def _revoke(self, partition: Partition) -> None:
        del self._intakes[partition.topic].inlets[partition.number]
