"""The records of keyed topics. Each is a block of events, or, with no events, a tick."""

import hashlib
from contextlib import suppress

import msgspec
import numpy as np

from tocsin.detectors.contract import View
from tocsin.errors import TocsinError
from tocsin.events import Batch

FORMAT_VERSION = 1


class Progress(msgspec.Struct, array_like=True, frozen=True):
    """How far one partition of a raw topic has come in event time."""

    id: int
    topic: str
    partition: int
    time: float


class _Versioned(msgspec.Struct, array_like=True):
    version: int


class Block(_Versioned):
    partitions: int
    """How many the topic had, which decided where each entity went."""
    written: float
    sources: list[Progress]
    events: memoryview
    texts: memoryview | None = None
    """Left out where the view reads none."""

    def batch(self, view: View) -> Batch:
        return Batch(np.frombuffer(self.events, view.dtype), texts=np.frombuffer(self.texts or b"", np.uint8).copy())


class NotABlock(Exception):
    """Something other than a router wrote the record."""


encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Block).decode


def source_id(topic_id: str, partition: int) -> int:
    """From the topic's id, not its name: a topic that is made again starts again at offset 0."""
    return int.from_bytes(hashlib.sha256(f"{topic_id}:{partition}".encode()).digest()[:8]) >> 1


def decode(record: bytes | None, view: View, partitions: int) -> Block:
    try:
        block = _decode(record or b"")
    except msgspec.DecodeError as error:
        with suppress(msgspec.DecodeError):
            _require_version(msgspec.msgpack.decode(record or b"", type=_Versioned), view)
        raise NotABlock(str(error)) from None
    _require_version(block, view)
    if len(block.events) % view.dtype.itemsize:
        raise NotABlock("its events are cut short")
    require_partitions(view.name, recorded=block.partitions, found=partitions)
    return block


def _require_version(block: _Versioned, view: View) -> None:
    if block.version > FORMAT_VERSION:
        raise TocsinError(
            f"the topic of {view.name} holds a block of version {block.version}, but this release reads "
            f"up to {FORMAT_VERSION}; upgrade detectors before routers"
        )


def require_partitions(view: str, *, recorded: int, found: int) -> None:
    if recorded != found:
        raise TocsinError(
            f"the topic of {view} has {found} partitions, but its state was built on {recorded}; "
            f"make the topic again with {recorded}, or start afresh under another kafka.prefix"
        )
