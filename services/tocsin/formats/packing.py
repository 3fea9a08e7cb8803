"""What turns decoded events into rows."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import msgspec
import numpy as np

from tocsin.events import Batch, Bytes, Rows
from tocsin.events.rows import given
from tocsin.formats.codes import CODES, epoch_seconds
from tocsin.formats.outcomes import Rejected


class Packer(Protocol):
    """Takes any objects with the attributes of its stream's native event."""

    def pack(self, events: Sequence[Any]) -> Batch:
        """Raises ValueError unless all would pass `check`."""

    def check(self, event: Any) -> None:
        """Raises Rejected for what a decoder lets through, such as a text that is no address."""


def encode_timed(values: Sequence[tuple[Any, ...]]) -> Bytes:
    """As MessagePack. Each tuple begins with its event's time."""
    try:
        encoded = msgspec.msgpack.encode(values)
    except OverflowError:  # A date whose zone takes it past the year 9999.
        encoded = msgspec.msgpack.encode([(epoch_seconds(one[0]), *one[1:]) for one in values])
    return np.frombuffer(encoded, np.uint8)


def finish(rows: Rows, lefts: Rows, events: Sequence[Any]) -> None:
    """Fill in what compiled code has left undone: it knows only the commonest spellings."""
    for name in lefts.dtype.names or ():
        if undone := lefts[name].nonzero()[0].tolist():
            convert = epoch_seconds if name == "time" else CODES[name].__getitem__
            rows[name][undone] = np.array([convert(getattr(events[at], name)) for at in undone], rows.dtype[name].base)


def require_codes(event: Any, names: Iterable[str]) -> None:
    try:
        epoch_seconds(event.time)
        for name in names:
            CODES[name][getattr(event, name)]
    except ValueError as error:
        raise Rejected(str(error)) from None


def require_subject(event: Any) -> None:
    """Call this once the address is known to be sound."""
    if not (any(CODES["ip"][event.ip]) or given(event.user)):
        raise Rejected("user and ip are both missing, but the event needs one of them")
