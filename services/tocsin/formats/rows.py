"""Packing decoded flows into rows, a column at a time."""

import socket
from collections.abc import Callable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import FLOW, FLOW_NUMBERS, PROTOCOLS, STATES, Rows

ABSENT = frozenset(["", "-", "(empty)", "null", "NULL", "None", "N/A", "n/a", "NA"])

_PROTOCOL_NUMBERS = {name: number for number, name in PROTOCOLS.items()} | {
    "unknown_transport": 255,
    **dict.fromkeys(["58", "icmp6", "icmpv6", "ipv6-icmp"], 1),
}
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"


class Codes(dict[Any, bytes]):
    """Remembers the bytes that stand for a field's texts. A text that has none raises ValueError."""

    LIMIT = 200_000
    LONGEST = 64

    def __init__(self, encode: Callable[[str], bytes]) -> None:
        self._encode = encode

    def __missing__(self, value: Any) -> bytes:
        text = "" if value is None else str(value)
        code = self._encode(text.strip())
        if len(self) >= self.LIMIT:
            self.clear()
        if len(text) <= self.LONGEST:
            self[value] = code
        return code


def _address(text: str) -> bytes:
    try:
        if ":" in text:
            packed = socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0])
        else:
            packed = _MAPPED_IPV4 + socket.inet_pton(socket.AF_INET, text)
    except (OSError, ValueError):
        raise ValueError("an address is IPv4 or IPv6, with no port or mask") from None
    return packed[7::-1] + packed[:7:-1]


def _protocol(text: str) -> bytes:
    try:
        return bytes([_PROTOCOL_NUMBERS.get(text.lower()) or int(text)])
    except ValueError:
        raise ValueError("a protocol is a name such as tcp, or its number") from None


def _state(text: str) -> bytes:
    try:
        return bytes([0 if text in ABSENT else STATES.index(text.upper())])
    except ValueError:
        raise ValueError("a state is one of Zeek's conn_state values, such as SF") from None


def _service(text: str) -> bytes:
    width = FLOW["service"].itemsize
    return (b"" if text in ABSENT else text.encode())[:width].ljust(width, b"\0")


_addresses = Codes(_address)
CODES = {
    "src_ip": _addresses,
    "dst_ip": _addresses,
    "protocol": Codes(_protocol),
    "state": Codes(_state),
    "service": Codes(_service),
}


def epoch_seconds(time: float | datetime) -> float:
    if isinstance(time, datetime):
        if (seconds := time.timestamp()) < 0:
            raise ValueError("a time is not before 1970")
        return seconds
    # 1e11 seconds is the year 5138, and 1e11 ms is 1973: the size of a number settles its unit.
    while time >= 1e11:
        time /= 1000
    return time


def _times(flows: Sequence[Any]) -> NDArray[np.float64]:
    times = [flow.time for flow in flows]
    if set(map(type, times)) == {float} and (column := np.fromiter(times, np.float64)).max() < 1e11:
        return column
    return np.fromiter(map(epoch_seconds, times), np.float64, len(times))


def pack(flows: Sequence[Any]) -> Rows:
    """Rows for objects with the attributes of a `Flow`. Raises ValueError unless all are `packable`."""
    rows = np.zeros(len(flows), FLOW)
    rows["time"] = _times(flows)
    for name in FLOW_NUMBERS:
        rows[name] = np.fromiter(map(attrgetter(name), flows), np.float64, len(flows))
    for name, codes in CODES.items():
        rows[name] = np.frombuffer(b"".join(map(codes.__getitem__, map(attrgetter(name), flows))), FLOW[name])
    return rows


def packable(flow: Any) -> bool:
    try:
        epoch_seconds(flow.time)
        for name, codes in CODES.items():
            codes[getattr(flow, name)]
    except ValueError:
        return False
    return True
