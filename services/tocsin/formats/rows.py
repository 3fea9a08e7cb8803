"""Packing decoded flows into rows.

Python would touch each field of each flow. Instead msgspec writes them all into one buffer, and compiled code
fills the rows from that. It knows only the commonest spellings of texts, and leaves the rest to `CODES`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.events import FLOW, PROTOCOLS, STATES, Row, Rows
from tocsin.formats.codes import CODES, LARGEST_EPOCH, epoch_seconds
from tocsin.formats.msgpack import Bytes, big_endian, enter_array, read_number, read_text
from tocsin.methods.compiled import compiled

_DOT, _ZERO, _COMMA, _UNDERSCORE, _A, _Z = b".0,_az"
_WORD = np.dtype([("text", "<i8"), ("code", "<i8")])
_MAX_WORD_BYTES = 7
# For each flow, the fields that the compiled code has left undone.
_LEFT = np.dtype([(name, "?") for name in ("time", *CODES)])


def _words(field: str, spellings: Iterable[str]) -> Rows:
    short = [text for text in spellings if len(text) <= _MAX_WORD_BYTES]
    return np.array([(int.from_bytes(text.encode()) << 3 | len(text), CODES[field][text]) for text in short], _WORD)


_PROTOCOL_WORDS = _words("protocol", ["tcp", "udp", "TCP", "UDP", "6", "17", "ICMP", *PROTOCOLS.values()])
_STATE_WORDS = _words("state", [state or "" for state in STATES])


@compiled
def _code(data: Bytes, start: int, end: int, words: Rows) -> int:
    """-1 for any other text."""
    if start >= 0 and end - start <= _MAX_WORD_BYTES:
        text = big_endian(data, start, end - start) << 3 | end - start
        for word in range(len(words)):
            if words[word].text == text:
                return int(words[word].code)
    return -1


@compiled
def _ipv4(data: Bytes, start: int, end: int) -> int:
    """The low half of a plain dotted quad, or 0."""
    address, dots, octet, digits, plain = 0xFFFF, 0, 0, 0, 7 <= end - start <= 15
    for at in range(start, end if plain else start):
        if data[at] == _DOT:
            plain &= digits > 0
            address, dots, octet, digits = address << 8 | octet, dots + 1, 0, 0
        else:
            plain &= _ZERO <= data[at] <= _ZERO + 9 and (digits == 0 or octet > 0)
            octet, digits = 10 * octet + data[at] - _ZERO, digits + 1
            plain &= octet <= 255
    return address << 8 | octet if plain and dots == 3 and digits else 0


@compiled
def _copy_service(data: Bytes, start: int, end: int, service: Bytes) -> bool:
    """Takes names such as `http` and `krb_tcp,smb`. It leaves `null`, and all else that may mean none."""
    plain = end - start <= len(service) and (start == end or data[end - 1] != ord("l") or data[start] != ord("n"))
    for at in range(start, end if plain else start):
        service[at - start] = byte = data[at]
        plain &= _A <= byte <= _Z or _ZERO <= byte <= _ZERO + 9 or byte in (_COMMA, _UNDERSCORE)
    return bool(plain)


@compiled
def _fill_numbers(data: Bytes, at: int, row: Row) -> int:
    row.time, at = read_number(data, at)
    row.src_port, at = read_number(data, at)
    row.dst_port, at = read_number(data, at)
    row.duration, at = read_number(data, at)
    row.src_bytes, at = read_number(data, at)
    row.dst_bytes, at = read_number(data, at)
    row.src_packets, at = read_number(data, at)
    row.dst_packets, at = read_number(data, at)
    return at


@compiled
def _fill(data: Bytes, rows: Rows, services: NDArray[np.uint8], lefts: Rows) -> None:
    at = enter_array(data, 0)
    for flow in range(len(rows)):
        row, left = rows[flow], lefts[flow]
        at = _fill_numbers(data, enter_array(data, at), row)
        start, at = read_text(data, at)
        row.src_ip[1] = _ipv4(data, start, at)
        start, at = read_text(data, at)
        row.dst_ip[1] = _ipv4(data, start, at)
        start, at = read_text(data, at)
        row.protocol = protocol = _code(data, start, at, _PROTOCOL_WORDS)
        start, at = read_text(data, at)
        row.state = state = _code(data, start, at, _STATE_WORDS)
        start, at = read_text(data, at)
        left.service = not _copy_service(data, start, at, services[flow])
        left.time = not 0 <= row.time < LARGEST_EPOCH
        left.src_ip, left.dst_ip = row.src_ip[1] == 0, row.dst_ip[1] == 0
        left.protocol, left.state = protocol < 0, state < 0


def _encode(values: list[Any]) -> bytes:
    try:
        return msgspec.msgpack.encode(values)
    except OverflowError:
        # A date whose zone takes it past the year 9999, or a protocol number of more than 64 bits.
        return msgspec.msgpack.encode([(epoch_seconds(one[0]), *one[1:10], str(one[10]), *one[11:]) for one in values])


def pack(flows: Sequence[Any]) -> Rows:
    """Rows for objects with the attributes of a `Flow`. Raises ValueError unless all are `packable`."""
    values = [
        (
            one.time, one.src_port, one.dst_port, one.duration, one.src_bytes, one.dst_bytes, one.src_packets,
            one.dst_packets, one.src_ip, one.dst_ip, one.protocol, one.state, one.service,
        )
        for one in flows
    ]  # fmt: skip
    data = np.frombuffer(_encode(values), np.uint8)
    rows, lefts = np.zeros(len(flows), FLOW), np.empty(len(flows), _LEFT)
    _fill(data, rows, rows["service"][:, None].view(np.uint8), lefts)
    for name in _LEFT.names or ():
        if undone := np.flatnonzero(lefts[name]).tolist():
            convert = epoch_seconds if name == "time" else CODES[name].__getitem__
            rows[name][undone] = np.array([convert(getattr(flows[at], name)) for at in undone], FLOW[name].base)
    return rows


def packable(flow: Any) -> bool:
    try:
        epoch_seconds(flow.time)
        for name, codes in CODES.items():
            codes[getattr(flow, name)]
    except ValueError:
        return False
    return True
