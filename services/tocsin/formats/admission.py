"""Sorting the events of a request into parcels that the router will accept, and rejections."""

from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.formats import catalogue, parcels
from tocsin.formats.native import checked
from tocsin.formats.outcomes import Rejected
from tocsin.formats.wire import Transcribed

# Together they keep a parcel well under the megabyte that brokers accept by default.
PARCEL_BYTES, MAX_EVENT_BYTES = 400_000, 65_536


class Admitted(NamedTuple):
    parcels: list[bytes]
    accepted: int
    rejections: list[tuple[int, str]]


class Admission:
    """It has no rules of its own: a doubted event meets the router's decoder and packer."""

    def __init__(self, settings: InputSettings) -> None:
        self._packers = catalogue.packers(settings)

    def admit(self, transcribed: Transcribed) -> Admitted:
        events, bounds, plain = transcribed
        if plain.all():
            return Admitted(_parcels(events, bounds), len(plain), [])
        starts, rejections = bounds.tolist(), []
        changes: dict[int, bytes] = {}
        for index in np.flatnonzero(~plain).tolist():
            if not self._is_sound(event := events[starts[index] : starts[index + 1]]):
                try:
                    changes[index] = self._tidied(event)
                except (ValueError, Rejected) as fault:
                    changes[index] = b""
                    rejections.append((index, str(fault)))
        if changes:
            pieces = (changes.get(index, events[starts[index] : starts[index + 1]]) for index in range(len(plain)))
            kept = list(filter(len, pieces))
            events, bounds = memoryview(b"".join(kept)), np.array([0, *accumulate(map(len, kept))])
        return Admitted(_parcels(events, bounds), len(bounds) - 1, rejections)

    def _is_sound(self, encoded: memoryview) -> bool:
        with suppress(ValueError, Rejected):
            event = parcels.decode_event(encoded)
            if packer := self._packers.get(event.stream):
                packer.check(event)
                return len(encoded) <= MAX_EVENT_BYTES
        return False

    def _tidied(self, encoded: memoryview) -> bytes:
        """The careful way forgives some faults, such as a name that is too long, and explains the others."""
        try:
            values = msgspec.msgpack.decode(encoded)
        except UnicodeDecodeError:
            raise ValueError("a text in it is not valid UTF-8") from None
        if values is None:
            raise ValueError("the event is empty, but it must be a flow, login, click or vitals")
        event = checked(parcels.TYPES[values[0]](*values[1:]))
        if packer := self._packers.get(event.stream):
            packer.check(event)
        if len(tidy := msgspec.msgpack.encode((values[0], *astuple(event)))) > MAX_EVENT_BYTES:
            raise ValueError(f"the event is larger than {MAX_EVENT_BYTES} bytes")
        return tidy


def _parcels(events: memoryview, bounds: NDArray[np.int64]) -> list[bytes]:
    wrapped, first = [], 0
    while first < len(bounds) - 1:
        last = min(int(bounds.searchsorted(bounds[first] + PARCEL_BYTES)), len(bounds) - 1)
        wrapped.append(parcels.wrap(last - first, events[bounds[first] : bounds[last]]))
        first = last
    return wrapped
