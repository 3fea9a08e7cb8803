"""Rewriting a protobuf `IngestRequest` as the events of a parcel, without making an object for any of them.

A field's number in `proto/` is its position in the native struct, from 1. The same pass picks out the events that
are plainly sound, by limits taken from the structs. It rejects nothing: the others are only doubted.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec.inspect as inspect
import numpy as np
from numpy.typing import NDArray

from tocsin.events import Bytes, Event, Row
from tocsin.events.flows import PROTOCOLS, STATES
from tocsin.events.logins import OUTCOMES
from tocsin.events.rows import ABSENT, MAX_TEXT
from tocsin.formats.parcels import TYPES
from tocsin.methods.compiled import uncounted
from tocsin.methods.msgpack import TRUE, read_ipv4, word_code, words

_FLAG, _WHOLE, _NUMBER, _NUMBERS, _TEXT, _ADDRESS, _WORD = range(7)
_VARINT, _FIXED64, _SIZED = range(3)
_NIL, _FLOAT, _UINT32, _UINT64, _STR8, _STR32, _ARRAY16, _ARRAY32 = b"\xc0\xcb\xce\xcf\xd9\xdb\xdc\xdd"
_SPACE, _TILDE = b" ~"
_EVENTS_TAG = 1 << 3 | _SIZED
# Reading may run this far past the end before that is noticed.
_PADDING = bytes(32)
_IRREGULAR = -1

_VOCABULARIES = {"protocol": ["tcp", "udp", *PROTOCOLS.values()], "state": STATES[1:], "outcome": OUTCOMES}
_FIELD = np.dtype(
    [
        *((name, "<i8") for name in ("tag", "kind", "vocabulary", "longest", "is_required", "is_subject")),
        ("low", "<f8"),
        ("high", "<f8"),
    ]
)


def _limits(name: str, kind: Any) -> tuple[int, int, int, float, float]:
    """A field's kind, wire type, greatest length, and lowest and highest value."""
    if isinstance(kind, inspect.UnionType):
        return _limits(name, kind.types[0])
    if isinstance(kind, inspect.VarTupleType):
        return _NUMBERS, _SIZED, kind.max_length or 0, *_limits(name, kind.item_type)[3:]
    if isinstance(kind, inspect.StrType):
        meaning = _WORD if name in _VOCABULARIES else _ADDRESS if name.split("_")[-1] == "ip" else _TEXT
        return meaning, _SIZED, kind.max_length or MAX_TEXT, 0, 0
    if isinstance(kind, inspect.BoolType):
        return _FLAG, _VARINT, 0, 0, 1
    if isinstance(kind, inspect.IntType):  # Above 2^53, two whole numbers can be one float.
        return _WHOLE, _VARINT, 0, kind.ge or 0, min(kind.le or (kind.lt or 0) - 1, 2**53 - 1)
    return _NUMBER, _FIXED64, 0, kind.ge, kind.le


def _fields(native: type[Event]) -> Iterator[tuple[float, ...]]:
    described: Any = inspect.type_info(native)
    for number, field in enumerate(described.fields, 1):
        kind, wire_type, longest, low, high = _limits(field.name, field.type)
        vocabulary = list(_VOCABULARIES).index(field.name) if kind == _WORD else 0
        is_subject = field.name in ("user", "ip")
        yield number << 3 | wire_type, kind, vocabulary, longest, field.required, is_subject, low, high


_FIELDS = np.array([field for native in TYPES.values() for field in _fields(native)], _FIELD)
# The fields of the type with the number n end here at n, and start at n - 1.
_ENDS = np.cumsum([0, *(len(native.__struct_fields__) for native in TYPES.values())])
_WORDS = words({str(word): number for number, known in enumerate(_VOCABULARIES.values()) for word in known})
_ABSENT_WORDS = words(dict.fromkeys(sorted(ABSENT), 0))


@uncounted
def _varint(data: Bytes, at: int) -> tuple[int, int]:
    value, shift = 0, 0
    while data[at] & 0x80 and shift < 63:
        value, shift, at = value | (int(np.int64(data[at])) & 0x7F) << shift, shift + 7, at + 1
    return value | int(np.int64(data[at])) << shift, at + 1


@uncounted
def _put(out: Bytes, to: int, kind: int, value: int, size: int) -> int:
    out[to] = kind
    for byte in range(size):
        out[to + size - byte] = value >> 8 * byte & 0xFF
    return to + 1 + size


@uncounted
def _copy_number(data: Bytes, at: int, out: Bytes, to: int, field: Row) -> bool:
    """This and the next return whether the value is plainly sound."""
    bits = 0
    for byte in range(8):
        bits |= int(np.int64(data[at + byte])) << 8 * byte
    _put(out, to, _FLOAT, bits, 8)
    return bool(field.low <= np.int64(bits).view(np.float64) <= field.high)


@uncounted
def _copy_text(data: Bytes, start: int, end: int, out: Bytes, to: int, field: Row) -> bool:
    is_plain = 0 < end - start <= field.longest and data[start] != _SPACE and data[end - 1] != _SPACE
    for byte in range(end - start):
        out[to + byte] = character = data[start + byte]
        is_plain &= _SPACE <= character <= _TILDE
    if field.kind == _ADDRESS:
        return read_ipv4(data, start, end) != 0
    if field.kind == _WORD:
        return bool(word_code(data, start, end, _WORDS) == field.vocabulary)
    return bool(is_plain and word_code(data, start, end, _ABSENT_WORDS) < 0)


@uncounted
def _copy_value(data: Bytes, at: int, end: int, out: Bytes, to: int, field: Row) -> tuple[int, int, bool]:
    """Where reading and writing go on, and whether the value is plainly sound. Past `end`, it was broken."""
    if field.kind == _NUMBER:
        return at + 8, to + 9, _copy_number(data, at, out, to, field)
    value, at = _varint(data, at)
    if field.kind == _FLAG:
        return at, _put(out, to, TRUE if value else _NIL, 0, 0), True
    if field.kind == _WHOLE:
        if 0 <= value < 0x80:
            to = _put(out, to, value, 0, 0)
        else:
            to = _put(out, to, _UINT64, value, 8) if value >> 32 else _put(out, to, _UINT32, value, 4)
        return at, to, field.low <= value <= field.high
    if not 0 <= value <= end - at or (field.kind == _NUMBERS and value % 8):
        return end + 1, to, False
    if field.kind == _NUMBERS:
        to, is_plain = _put(out, to, _ARRAY32, value // 8, 4), value // 8 <= field.longest
        for number in range(value // 8):
            is_plain &= _copy_number(data, at + 8 * number, out, to + 9 * number, field)
        return at + value, to + value // 8 * 9, is_plain
    to = _put(out, to, _STR32, value, 4) if value >> 8 else _put(out, to, _STR8, value, 1)
    return at + value, to + value, _copy_text(data, at, at + value, out, to, field)


@uncounted
def _copy_event(data: Bytes, at: int, end: int, out: Bytes, to: int) -> tuple[int, bool]:
    """Where writing goes on, or `_IRREGULAR`, and whether the event is plainly sound. One with no type is nil."""
    if at == end:
        return _put(out, to, _NIL, 0, 0), False
    number, wire_type = int(np.int64(data[at])) >> 3, data[at] & 7
    size, at = _varint(data, at + 1)
    if wire_type != _SIZED or not 0 < number < len(_ENDS) or size != end - at or at > end:
        return _IRREGULAR, False
    to = _put(out, _put(out, to, _ARRAY16, 1 + _ENDS[number] - _ENDS[number - 1], 2), number, 0, 0)
    is_plain, needs_subject, has_subject = True, False, False
    for position in range(_ENDS[number - 1], _ENDS[number]):
        field = _FIELDS[position]
        needs_subject |= field.is_subject != 0
        tag, after = _varint(data, at) if at < end else (0, at)
        if tag == field.tag:
            at, to, is_sound = _copy_value(data, after, end, out, to, field)
            is_plain, has_subject = is_plain and is_sound, has_subject or field.is_subject != 0
        else:
            to, is_plain = _put(out, to, _NIL, 0, 0), is_plain and not field.is_required
    return to if at == end else _IRREGULAR, is_plain and has_subject == needs_subject


@uncounted
def _copy_events(data: Bytes, size: int, out: Bytes, ends: NDArray[np.int64], plain: NDArray[np.bool_]) -> int:
    at, count = 0, 0
    while at < size and count < len(plain):
        length, start = _varint(data, at + 1)
        if data[at] != _EVENTS_TAG or not 0 <= length <= size - start:
            return _IRREGULAR
        at, count = start + length, count + 1
        ends[count], plain[count - 1] = _copy_event(data, start, at, out, ends[count - 1])
        if ends[count] == _IRREGULAR:
            return _IRREGULAR
    return count


class Transcribed(NamedTuple):
    events: memoryview
    bounds: NDArray[np.int64]
    """Where each event starts, and then where the last ends."""
    plain: NDArray[np.bool_]


def transcribe(request: bytes, most: int) -> Transcribed | None:
    """Stops after `most` events. None unless all fields are known, packed and in order, as protobuf writes them."""
    most = min(most, len(request) // 2 + 1)
    # No value takes more than three times its room on the wire, and an absent one takes a byte.
    out = np.empty(3 * len(request) + (most + 1) * len(_FIELDS), np.uint8)
    bounds, plain = np.zeros(most + 1, np.int64), np.empty(most, bool)
    count = _copy_events(np.frombuffer(request + _PADDING, np.uint8), len(request), out, bounds, plain)
    return None if count == _IRREGULAR else Transcribed(out.data, bounds[: count + 1], plain[:count])
