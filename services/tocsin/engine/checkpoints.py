"""What a worker remembers of its sources. It is committed together with the entities and the offset."""

from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.engine.blocks import Block
from tocsin.errors import TocsinError
from tocsin.events import Batch, Rows, Source
from tocsin.methods.compiled import compiled

FORMAT_VERSION = 1

# Ticks come every few seconds. A source without any for this long is gone, and holds no time-out back.
GONE_SECONDS = 600


class _Versioned(msgspec.Struct):
    version: int


class Mark(msgspec.Struct, array_like=True):
    source: Source
    progress: float
    heard: float
    offset: int = -1
    index: int = 0
    """With `offset`, the high-water mark: the last event of this source that changed state."""


@compiled
def _admit(events: Rows, ids: NDArray[np.uint64], water: NDArray[np.int64]) -> Any:
    fresh = np.zeros(len(events), np.bool_)
    for at in range(len(events)):
        event = events[at]
        mark = water[min(np.searchsorted(ids, event.source), len(ids) - 1)]
        if (event.offset, np.int64(event.index)) > (mark[0], mark[1]):
            mark[0], mark[1], fresh[at] = event.offset, event.index, True
    return fresh


class Checkpoint(_Versioned):
    topic_id: str
    """The keyed topic in which the stored offset is a position."""
    marks: dict[int, Mark]
    model: str | None = None
    """The version of the bundle that scores events from the stored offset on."""

    @classmethod
    def load(cls, stored: bytes | None, topic_id: str) -> Self:
        if stored is None:
            return cls(FORMAT_VERSION, topic_id, {})
        if (version := msgspec.msgpack.decode(stored, type=_Versioned).version) != FORMAT_VERSION:
            raise TocsinError(
                f"Redis holds a checkpoint of version {version}, but this release reads {FORMAT_VERSION}; "
                "run the release that wrote it, or a later one"
            )
        return msgspec.msgpack.decode(stored, type=cls)

    def dump(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @property
    def sources(self) -> dict[int, Source]:
        return {source_id: mark.source for source_id, mark in self.marks.items()}

    def hear(self, block: Block) -> None:
        """Only a tick moves a source forward: other partitions of a wave may not have their blocks yet."""
        for source in block.sources:
            mark = self.marks.get(source.id)
            if mark is None:
                self.marks[source.id] = Mark(Source(source.topic, source.partition), source.time, block.written)
            else:
                mark.progress = min(mark.progress, source.time) if block.events else source.time
                mark.heard = block.written

    def watermark(self, now: float) -> float:
        """The event time that every source has reached, as of a block written at `now`."""
        return min((mark.progress for mark in self.marks.values() if now - mark.heard < GONE_SECONDS), default=0)

    def drop_repeats(self, batch: Batch) -> Batch:
        """Keep the events above their source's high-water mark, and raise the marks."""
        ids = sorted(self.marks)
        water = np.array([(self.marks[source].offset, self.marks[source].index) for source in ids], np.int64)
        fresh = _admit(batch.events, np.array(ids, np.uint64), water)
        for source, (offset, index) in zip(ids, water.tolist(), strict=True):
            self.marks[source].offset, self.marks[source].index = offset, index
        return Batch(batch.events if fresh.all() else batch.events.compress(fresh), self.sources, batch.texts)
