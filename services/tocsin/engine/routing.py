"""Dealing events out to the partitions of each view."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tocsin.detectors.contract import View
from tocsin.engine import blocks
from tocsin.engine.blocks import Block, Progress
from tocsin.events import Rows

# With the list of sources, a block stays under the megabyte that brokers accept by default.
MAX_EVENT_BYTES = 600_000


class Routed(NamedTuple):
    view: View
    partition: int
    record: bytes


def _block(events: Rows, partitions: int, sources: list[Progress], now: float) -> bytes:
    return blocks.encode(Block(blocks.FORMAT_VERSION, partitions, now, sources, events.view(np.uint8).data))


def waves(events: Rows, partitions: Mapping[View, int], sources: list[Progress], now: float) -> Iterator[list[Routed]]:
    """Blocks that keep the events' order. A wave has at most one for each keyed partition."""
    lanes = []
    for view, count in partitions.items():
        homes = (view.key_hashes(events) % np.uint64(count)).astype(np.uint16)
        dealt, step = events.take(np.argsort(homes, kind="stable")), MAX_EVENT_BYTES // view.dtype.itemsize
        for partition, share in enumerate(np.split(dealt, np.cumsum(np.bincount(homes))[:-1])):
            parts = (share[start : start + step] for start in range(0, len(share), step))
            lanes.append([Routed(view, partition, _block(part, count, sources, now)) for part in parts])
    return (list(filter(None, wave)) for wave in zip_longest(*lanes))


def ticks(partitions: Mapping[View, int], sources: list[Progress], now: float) -> list[Routed]:
    """One wave that tells every keyed partition how far the sources have come."""
    return [
        Routed(view, partition, _block(np.empty(0, view.dtype), count, sources, now))
        for view, count in partitions.items()
        for partition in range(count)
    ]
