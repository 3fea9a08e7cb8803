"""Packing decoded flows into rows.

Python would touch each field of each flow. Instead msgspec writes them all into one buffer, and compiled code
fills the rows from that. It knows only the commonest spellings of texts, and leaves the rest to `CODES`.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.events import FLOW, Batch, Bytes, Row, Rows
from tocsin.events.flows import PROTOCOLS, STATES
from tocsin.formats.codes import CODES, LARGEST_EPOCH, epoch_seconds
from tocsin.formats.packing import finish, require_codes
from tocsin.methods.compiled import compiled, uncounted
from tocsin.methods.msgpack import enter_array, read_ipv4, read_number, read_text, word_code, words

_ZERO, _COMMA, _UNDERSCORE, _A, _Z = b"0,_az"
_CODED = ("src_ip", "dst_ip", "protocol", "state", "service")
# For each flow, the fields that the compiled code has left undone.
_LEFT = np.dtype([(name, "?") for name in ("time", *_CODED)])


_PROTOCOL_WORDS = words(
    {text: CODES["protocol"][text] for text in ["tcp", "udp", "TCP", "UDP", "6", "17", "ICMP", *PROTOCOLS.values()]}
)
_STATE_WORDS = words({state or "": code for code, state in enumerate(STATES)})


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


@uncounted
def _fill(data: Bytes, rows: Rows, services: NDArray[np.uint8], lefts: Rows) -> None:
    at = enter_array(data, 0)
    for flow in range(len(rows)):
        row, left = rows[flow], lefts[flow]
        at = _fill_numbers(data, enter_array(data, at), row)
        start, at = read_text(data, at)
        row.src_ip[1] = read_ipv4(data, start, at)
        start, at = read_text(data, at)
        row.dst_ip[1] = read_ipv4(data, start, at)
        start, at = read_text(data, at)
        row.protocol = protocol = word_code(data, start, at, _PROTOCOL_WORDS)
        start, at = read_text(data, at)
        row.state = state = word_code(data, start, at, _STATE_WORDS)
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


class FlowPacker:
    def pack(self, flows: Sequence[Any]) -> Batch:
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
        finish(rows, lefts, flows)
        return Batch(rows)

    def check(self, flow: Any) -> None:
        require_codes(flow, _CODED)
