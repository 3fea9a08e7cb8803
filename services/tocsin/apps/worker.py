"""A detector service. Events change its state exactly once; its findings are published at least once."""

import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from tocsin import findings
from tocsin.adapters import metrics
from tocsin.adapters.kafka import (
    Delivery,
    Extent,
    Member,
    Outgoing,
    Partition,
    Writer,
    resume_offset,
    skip_foreign,
)
from tocsin.adapters.redis import Lease, StateStore
from tocsin.adapters.topics import keyed_topic
from tocsin.apps.lineup import Lineup
from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.detectors.contract import View
from tocsin.engine import blocks
from tocsin.engine.checkpoints import Checkpoint
from tocsin.engine.library import Library
from tocsin.engine.shard import Applied, Shard
from tocsin.errors import Unavailable

log = logging.getLogger(__name__)

# Every partition in a batch costs a model call and a commit, so batches gather for as long as latency allows.
BATCH_BLOCKS = 64
BATCH_SECONDS = 0.1


@dataclass
class _Owned:
    lease: Lease
    shard: Shard
    stored_offset: int | None
    """What Redis is expected to hold."""
    muted_until: int
    """Kafka's committed offset when the state was loaded. Findings before it were published long ago."""
    offset: int
    """Of the next block to apply."""
    same_model_until: int
    """Blocks before this may have been scored by a worker that died, so they must meet the bundle it used."""
    is_retrying: bool = False


class Worker:
    def __init__(self, stream: str, settings: Settings, stack: ExitStack) -> None:
        self._settings = settings
        self._views = {keyed_topic(settings.kafka, view): view for view in VIEWS if view.stream == stream}
        library = Library(settings.models)
        self._lineups = {view: Lineup(library, view.model) for view in self._views.values() if view.model}
        self._findings_topic = settings.kafka.topic("findings")
        self._owned: dict[Partition, _Owned] = {}
        self._store = stack.enter_context(closing(StateStore(settings)))
        member = Member(
            settings.kafka,
            stream,
            reads=list(self._views),
            writes=[self._findings_topic],
            assign=self._assign,
            revoke=self._revoke,
        )
        self._member = stack.enter_context(closing(member))
        self._writer = stack.enter_context(closing(Writer(settings.kafka, stream)))
        self._store.require_sound({view.name: member.topics[name].partitions for name, view in self._views.items()})
        for view in self._views.values():
            metrics.ENTITIES.labels(view.name).set_function(partial(self._entities, view))

    @property
    def is_ready(self) -> bool:
        return self._member.has_joined

    def poll(self) -> Delivery:
        return self._member.poll(BATCH_BLOCKS, BATCH_SECONDS)

    def _assign(self, partition: Partition, extent: Extent) -> int:
        # 1. On an assignment, and only then, claim the partition. Redis holds its true offset.
        return self._load(partition, self._store.claim(self._views[partition.topic].name, partition.number), extent)

    def process(self, delivery: Delivery) -> None:
        for lineup in self._lineups.values():
            lineup.refresh()
        for partition in list(delivery):
            try:
                self._swap_bundle(self._owned[partition])
            except Unavailable as error:
                self._reload(partition, error)
                del delivery[partition]
        # 2. Fold the events into the cached state, dropping those that a restarted router has repeated.
        results = {partition: self._apply(partition, messages) for partition, messages in delivery.items()}
        # 3. Publish the findings, and wait until Kafka has them.
        self._publish([finding for applied in results.values() for finding in applied.findings])
        self._store.list_intruders([finding for applied in results.values() for finding in applied.intruders])
        committed = {}
        for partition, applied in results.items():
            offset, owned = delivery[partition][-1].offset() + 1, self._owned[partition]
            try:
                # 4. Write entities, high-water marks and offset in one step, if the partition is still ours.
                self._save(owned, offset)
            except Unavailable as error:
                # 6. The write may or may not have happened, so go on from whatever Redis holds. If that is
                #    not our token, this raises, and the worker joins its group anew.
                self._reload(partition, error)
                continue
            if offset > owned.muted_until:
                committed[partition] = offset
            self._count(owned.shard, applied)
        # 5. Only now commit to Kafka. That offset shows the lag, and tells a rebuild how far to stay mute.
        self._member.commit(committed)

    def _swap_bundle(self, owned: _Owned) -> None:
        """A swap is committed, with the offset at which it starts, before any event meets the new bundle."""
        shard, lineup = owned.shard, self._lineups.get(owned.shard.view)
        if lineup and (shard.bundle is None or owned.offset >= owned.same_model_until):
            shard.bundle = lineup.active
            if shard.checkpoint.model != shard.bundle.version:
                shard.checkpoint.model = shard.bundle.version
                self._save(owned, owned.offset)

    def _reload(self, partition: Partition, error: Unavailable) -> None:
        owned = self._owned[partition]
        if owned.is_retrying:
            raise error  # Redis answers but will not write: it is full or read-only. Back off.
        log.warning("reloading state", extra={"partition": partition, "cause": str(error)})
        self._member.seek(partition, self._load(partition, owned.lease, self._member.extent(partition)))
        self._owned[partition].is_retrying = True

    def _load(self, partition: Partition, lease: Lease, extent: Extent) -> int:
        """Replace the cache by what Redis holds, and return the offset from which to go on."""
        view, topic = self._views[partition.topic], self._member.topics[partition.topic]
        stored = self._store.load(lease)
        detector = view.detector(self._settings, self._settings.state.max_entities // topic.partitions)
        detector.restore(stored.states)
        checkpoint = Checkpoint.load(stored.checkpoint, topic.id)
        offset = (stored.offset or 0) if checkpoint.topic_id == topic.id else 0
        checkpoint.topic_id = topic.id
        muted_until = extent.committed if extent.committed and extent.committed <= extent.end else 0
        if offset < muted_until:
            metrics.REBUILDS.labels(view.name).inc()
            log.warning(
                "Redis is behind Kafka: rebuilding",
                extra={"partition": partition, "from": offset, "to": muted_until},
            )
        bundle = self._lineups[view].recall(checkpoint.model) if view in self._lineups else None
        shard, offset = Shard(view, detector, bundle, checkpoint), resume_offset(partition, offset, extent)
        self._owned[partition] = _Owned(
            lease,
            shard,
            stored.offset,
            muted_until,
            offset,
            same_model_until=min(offset + BATCH_BLOCKS, extent.end),
        )
        self._count(shard, Applied())
        return offset

    def _apply(self, partition: Partition, messages: list[Any]) -> Applied:
        owned = self._owned[partition]
        muted = sum(message.offset() < owned.muted_until for message in messages)
        rebuilt = owned.shard.apply(self._decode(partition, messages[:muted]))
        applied = owned.shard.apply(self._decode(partition, messages[muted:]))
        applied.intruders += rebuilt.intruders
        return applied

    def _decode(self, partition: Partition, messages: list[Any]) -> list[blocks.Block]:
        view, count = self._views[partition.topic], self._member.topics[partition.topic].partitions
        decoded = []
        for message in messages:
            try:
                decoded.append(blocks.decode(message.value(), view, count))
            except blocks.NotABlock:
                skip_foreign(message)
        return decoded

    def _publish(self, found: list[findings.Finding]) -> None:
        if not found:
            return
        headers = {"version": str(findings.FORMAT_VERSION)}
        self._writer.write(
            Outgoing(self._findings_topic, msgspec.json.encode(one), key=one.subject_key.encode(), headers=headers)
            for one in found
        )
        for one in found:
            metrics.FINDINGS.labels(one.stream, one.rule, one.severity).inc()

    def _save(self, owned: _Owned, offset: int) -> None:
        shard = owned.shard
        self._store.commit(owned.lease, owned.stored_offset, offset, shard.checkpoint.dump(), shard.detector.changes())
        owned.stored_offset, owned.offset, owned.is_retrying = offset, offset, False

    def _count(self, shard: Shard, applied: Applied) -> None:
        view = shard.view.name
        metrics.EVENTS.labels(view).inc(applied.events)
        metrics.REPEATS.labels(view).inc(applied.repeats)
        metrics.LATE.labels(view).inc(applied.late)
        metrics.EVICTED.labels(view).inc(applied.evicted)
        for result in applied.scored if shard.view in self._lineups else ():
            self._lineups[shard.view].report(result)
        if applied.watermark is not None:
            metrics.WATERMARK.labels(view).set(applied.watermark)

    def _entities(self, view: View) -> int:
        return sum(len(owned.shard.detector) for owned in list(self._owned.values()) if owned.shard.view is view)

    def _revoke(self, partition: Partition) -> None:
        self._owned.pop(partition, None)
