"""Events: the native form that people read and write, and the fixed-width rows that detectors fold."""

import ipaddress
import math
import socket
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import repeat
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[Any]
"""An array with a structured dtype."""
Row: TypeAlias = Any
"""One element of `Rows`. Compiled code reads its fields as attributes."""

Time: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1e19)] | Annotated[datetime, msgspec.Meta(tz=True)]
Port: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=2**32)]


class Flow(msgspec.Struct, tag="flow", omit_defaults=True, gc=False):
    """One connection, or attempt at one. For ICMP the two ports hold the type and the code."""

    time: Time
    src_ip: str
    dst_ip: str
    protocol: str | int
    src_port: Port | None = None
    dst_port: Port | None = None
    service: str | None = None
    state: str | None = None
    duration: Seconds | None = None
    src_bytes: Count | None = None
    dst_bytes: Count | None = None
    src_packets: Count | None = None
    dst_packets: Count | None = None


# Rows store a state as its position here, so new states go at the end.
STATES = (None, "S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH")
PROTOCOLS = {
    1: "icmp", 2: "igmp", 4: "ipip", 6: "tcp", 17: "udp", 33: "dccp", 41: "ipv6", 47: "gre", 50: "esp",
    51: "ah", 88: "eigrp", 89: "ospf", 103: "pim", 112: "vrrp", 115: "l2tp", 132: "sctp", 255: "unknown",
}  # fmt: skip
FLOW_NUMBERS = ("src_port", "dst_port", "duration", "src_bytes", "dst_bytes", "src_packets", "dst_packets")

# The high and low halves of an IPv6 address. IPv4 is mapped into ::ffff:0:0/96.
ADDRESS = np.dtype(("<u8", (2,)))

# When an event happened and where it was read. The rows of every stream begin with these fields.
STAMP = [("time", "<f8"), ("source", "<u8"), ("offset", "<i8"), ("index", "<u4")]

# Keyed topics store these bytes: a change needs a new block version. An absent number is NaN.
FLOW = np.dtype(
    [
        *STAMP,
        ("src_port", "<f4"),
        ("src_ip", ADDRESS),
        ("dst_ip", ADDRESS),
        ("duration", "<f8"),
        ("src_bytes", "<f8"),
        ("dst_bytes", "<f8"),
        ("src_packets", "<f8"),
        ("dst_packets", "<f8"),
        ("dst_port", "<f4"),
        ("protocol", "u1"),
        ("state", "u1"),
        ("service", "S42"),
    ]
)


class Source(msgspec.Struct, frozen=True):
    """A file, or one partition of a raw topic."""

    name: str
    partition: int | None = None

    def origin(self, offset: int, index: int) -> dict[str, str | int]:
        """Where a person can find the record. A file's offsets are its line numbers."""
        if self.partition is None:
            return {"file": self.name, "line": offset}
        return {"topic": self.name, "partition": self.partition, "offset": offset, "index": index}


@dataclass(frozen=True)
class Batch:
    """Events in log order, and the sources that their stamps refer to."""

    events: Rows
    sources: Mapping[int, Source]


def join_rows(parts: Iterable[Any], dtype: np.dtype[Any]) -> Rows:
    """Join arrays or buffers of rows. `np.concatenate` would copy them field by field."""
    return np.frombuffer(bytearray().join(parts), dtype)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def address_halves(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> tuple[int, int]:
    return divmod(int(address) | (0xFFFF << 32 if address.version == 4 else 0), 1 << 64)


@lru_cache(maxsize=4096)
def address_text(high: int, low: int) -> str:
    if high == 0 and low >> 32 == 0xFFFF:
        return socket.inet_ntoa((low & 0xFFFFFFFF).to_bytes(4))
    return str(ipaddress.IPv6Address(high << 64 | low))


def _optional(number: type) -> Callable[[float], Any]:
    return lambda value: None if math.isnan(value) else number(value)


_NATIVE: dict[str, Callable[[Any], Any]] = {
    "time": to_datetime,
    "src_ip": lambda halves: address_text(*halves),
    "dst_ip": lambda halves: address_text(*halves),
    "protocol": lambda number: PROTOCOLS.get(number) or str(number),
    "service": lambda text: text.decode(errors="ignore") or None,
    "state": STATES.__getitem__,
    **dict.fromkeys(FLOW_NUMBERS, _optional(int)),
    "duration": _optional(float),
}


def to_flows(rows: Rows) -> list[Flow]:
    """The native form of `FLOW` rows, or of rows with only some of those fields."""
    held = rows.dtype.names or ()
    columns = (
        map(_NATIVE[name], rows[name].tolist()) if name in held else repeat(None) for name in Flow.__struct_fields__
    )
    return list(map(Flow, *columns))
