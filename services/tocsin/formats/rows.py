"""Packing decoded flows into rows, a column at a time."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import ADDRESS, FLOW, FLOW_NUMBERS, Rows
from tocsin.formats.codes import CODES, epoch_seconds
from tocsin.methods.compiled import compiled

_DOT, _ZERO, _END = b".0\n"


@compiled
def _parse_ipv4(text: NDArray[np.uint8], halves: NDArray[np.uint64]) -> int:
    """Fill in each line that is a plain dotted quad, and leave the others 0. Returns the number of lines."""
    line, address, dots, octet, digits, plain = 0, 0xFFFF, 0, 0, 0, True
    for byte in text:
        if _ZERO <= byte <= _ZERO + 9:
            plain &= digits < 3 and (digits == 0 or octet > 0)
            octet, digits = 10 * octet + byte - _ZERO, digits + 1
            continue
        plain &= digits > 0 and octet <= 255 and byte in (_DOT, _END)
        address, dots, octet, digits = address << 8 | octet, dots + 1, 0, 0
        if byte == _END:
            if plain and dots == 4 and line < len(halves):
                halves[line, 1] = address
            line, address, dots, plain = line + 1, 0xFFFF, 0, True
    return line


def _addresses(texts: list[str]) -> NDArray[np.uint64]:
    halves = np.zeros((len(texts), 2), np.uint64)
    if _parse_ipv4(np.frombuffer(("\n".join(texts) + "\n").encode(), np.uint8), halves) != len(texts):
        halves[:] = 0  # One of the texts held a line break.
    others = np.flatnonzero(halves[:, 1] == 0)
    halves[others] = np.frombuffer(b"".join([CODES["src_ip"][texts[at]] for at in others.tolist()]), ADDRESS)
    return halves


def _times(times: list[Any]) -> NDArray[np.float64]:
    try:
        if (column := np.fromiter(times, np.float64, len(times))).max(initial=0) < 1e11:
            return column
    except TypeError:
        pass  # There are dates among them.
    return np.fromiter(map(epoch_seconds, times), np.float64, len(times))


def _services(texts: list[str | None]) -> Rows:
    places = {text: place for place, text in enumerate(set(texts))}
    known = np.array([CODES["service"][text] for text in places], FLOW["service"])
    return known.take(np.fromiter(map(places.__getitem__, texts), np.intp, len(texts)))


def pack(flows: Sequence[Any]) -> Rows:
    """Rows for objects with the attributes of a `Flow`. Raises ValueError unless all are `packable`."""
    rows = np.zeros(len(flows), FLOW)
    protocols, states = CODES["protocol"], CODES["state"]
    rows["time"] = _times([flow.time for flow in flows])
    rows["src_ip"] = _addresses([flow.src_ip for flow in flows])
    rows["dst_ip"] = _addresses([flow.dst_ip for flow in flows])
    rows["protocol"] = bytearray(map(protocols.__getitem__, [flow.protocol for flow in flows]))
    rows["state"] = bytearray(map(states.__getitem__, [flow.state for flow in flows]))
    rows["service"] = _services([flow.service for flow in flows])
    for name in FLOW_NUMBERS:
        rows[name] = np.fromiter(map(attrgetter(name), flows), np.float64, len(flows))
    return rows


def packable(flow: Any) -> bool:
    try:
        epoch_seconds(flow.time)
        for name, codes in CODES.items():
            codes[getattr(flow, name)]
    except ValueError:
        return False
    return True
