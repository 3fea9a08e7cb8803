"""Parcels: the raw records that the gateway writes, each holding many native events.

After `MARK` and a byte for the version comes a MessagePack array of events. An event is an array of its type's
number and then its fields, in the order of its struct, where new fields can only go at the end.
"""

from functools import reduce
from operator import or_
from typing import Any

import msgspec
from msgspec.structs import astuple

from tocsin.events import Click, Event, Flow, Login, Vitals
from tocsin.formats.outcomes import Rejected

FORMAT_VERSION = 1
# No text begins with this byte, in UTF-8 or as MessagePack.
MARK = b"\xc1tocsin"
TYPES: dict[int, type[Event]] = {1: Flow, 2: Login, 3: Click, 4: Vitals}

_ARRAY32 = b"\xdd"
_LISTED: Any = reduce(
    or_,
    (msgspec.defstruct(one.__name__, [], bases=(one,), tag=number, array_like=True) for number, one in TYPES.items()),
)
_decode = msgspec.msgpack.Decoder(list[_LISTED]).decode
decode_event = msgspec.msgpack.Decoder(_LISTED).decode


def is_parcel(record: bytes) -> bool:
    return record.startswith(MARK)


def wrap(count: int, events: bytes | memoryview) -> bytes:
    """`events` are so many encoded events, one after the other."""
    return b"".join([MARK, bytes([FORMAT_VERSION]), _ARRAY32, count.to_bytes(4), events])


def unwrap(record: bytes) -> list[Any]:
    """Their types and ranges are checked. What their texts mean is left to their packer."""
    if (version := int.from_bytes(record[len(MARK) :][:1])) != FORMAT_VERSION:
        raise Rejected(
            f"the record is a parcel of version {version}, but this release reads {FORMAT_VERSION}; "
            "upgrade routers before gateways"
        )
    try:
        return _decode(memoryview(record)[len(MARK) + 1 :])
    except ValueError as error:
        raise Rejected(f"the record is a damaged parcel ({error})") from None


def native(event: Any) -> Event:
    """The plain form of an event from a parcel."""
    return TYPES[event.__struct_config__.tag](*astuple(event))
