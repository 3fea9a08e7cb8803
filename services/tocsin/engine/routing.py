"""Dealing events out to the partitions of each view."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple

from tocsin.detectors.contract import View
from tocsin.engine import blocks
from tocsin.engine.blocks import Block, Progress
from tocsin.events import Batch
from tocsin.methods.texts import joined

# With the list of sources, a block stays under the megabyte that brokers accept by default.
MAX_EVENT_BYTES = 600_000


class Routed(NamedTuple):
    view: View
    partition: int
    record: bytes


def _block(batch: Batch, partitions: int, sources: list[Progress], now: float) -> bytes:
    batch = joined([batch]) if len(batch.texts) else batch
    block = Block(blocks.FORMAT_VERSION, partitions, now, sources, batch.events.view(np.uint8).data, batch.texts.data)
    return blocks.encode(block if len(batch.texts) else astuple(block)[:-1])


def _pieces(share: Batch) -> Iterator[Batch]:
    size = share.events.itemsize
    if not len(share.texts):
        return (
            share[start : start + MAX_EVENT_BYTES // size] for start in range(0, len(share), MAX_EVENT_BYTES // size)
        )
    pieces = np.cumsum(share.events["text_size"] + size, dtype=np.int64) // MAX_EVENT_BYTES
    return (share[start:end] for start, end in pairwise([*np.flatnonzero(np.diff(pieces, prepend=-1)), len(share)]))


def waves(batch: Batch, partitions: Mapping[View, int], sources: list[Progress], now: float) -> Iterator[list[Routed]]:
    """Blocks that keep the events' order. A wave has at most one for each keyed partition."""
    lanes = []
    for view, count in partitions.items():
        if view.dtype != batch.events.dtype:
            continue
        homes = (view.key_hashes(batch.events) % np.uint64(count)).astype(np.uint16)
        if view.selects:
            homes[~view.selects(batch.events)] = count
        ends = np.cumsum(np.bincount(homes, minlength=count)[:count]).tolist()
        dealt = (batch if view.reads_texts else Batch(batch.events))[np.argsort(homes, kind="stable")[: ends[-1]]]
        for partition, (start, end) in enumerate(pairwise([0, *ends])):
            parts = _pieces(dealt[start:end])
            lanes.append([Routed(view, partition, _block(part, count, sources, now)) for part in parts])
    return (list(filter(None, wave)) for wave in zip_longest(*lanes))


def ticks(partitions: Mapping[View, int], sources: list[Progress], now: float) -> list[Routed]:
    """One wave that tells every keyed partition how far the sources have come."""
    return [
        Routed(view, partition, _block(Batch(np.empty(0, view.dtype)), count, sources, now))
        for view, count in partitions.items()
        for partition in range(count)
    ]
