"""Network flows."""

import math
from collections.abc import Callable
from itertools import repeat
from typing import Annotated, Any, ClassVar, TypeAlias

import msgspec
import numpy as np

from tocsin.events.rows import ADDRESS, STAMP, Rows, Time, address_text, to_datetime

Port: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=2**32)]


class Flow(msgspec.Struct, tag="flow", omit_defaults=True, gc=False):
    """One connection, or attempt at one. For ICMP the two ports hold the type and the code."""

    stream: ClassVar[str] = "network"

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
