"""Reading MessagePack's scalars from compiled code."""

from collections.abc import Mapping

import numpy as np

from tocsin.events import Bytes, Rows
from tocsin.methods.compiled import compiled

TRUE = 0xC3
_NIL, _FLOAT, _UINT8, _INT64, _STR8, _STR32, _ARRAY16, _ARRAY32 = b"\xc0\xcb\xcc\xd3\xd9\xdb\xdc\xdd"
_DOT, _ZERO = b".0"
_WORD = np.dtype([("text", "<i8"), ("code", "<i8")])
_MAX_WORD_BYTES = 7
_TIME32, _TIME64, _TIME96 = 0xD6, 0xD7, 0xC7


@compiled
def big_endian(data: Bytes, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value = value << 8 | data[at + byte]
    return value


@compiled
def enter_array(data: Bytes, at: int) -> int:
    return at + (5 if data[at] == _ARRAY32 else 3 if data[at] == _ARRAY16 else 1)


@compiled
def array_length(data: Bytes, at: int) -> int:
    """0 for nil."""
    return int(data[at] & 0x0F) if data[at] <= _NIL else big_endian(data, at + 1, enter_array(data, at) - at - 1)


@compiled
def read_number(data: Bytes, at: int) -> tuple[float, int]:
    """The number, and where the next value starts. Nil is NaN, and a timestamp is epoch seconds.

    Integers are read as unsigned.
    """
    kind = data[at]
    if kind < 0x80 or kind >= 0xE0:
        return float(kind), at + 1
    if kind == _FLOAT:
        return float(np.int64(big_endian(data, at + 1, 8)).view(np.float64)), at + 9
    if _UINT8 <= kind <= _INT64:
        size = 1 << (kind & 3)
        return float(np.uint64(big_endian(data, at + 1, size))), at + 1 + size
    if kind == _TIME32:
        return float(big_endian(data, at + 2, 4)), at + 6
    if kind == _TIME64:
        nanoseconds = big_endian(data, at + 2, 4) >> 2
        return (big_endian(data, at + 5, 5) & (1 << 34) - 1) + nanoseconds / 1e9, at + 10
    if kind == _TIME96:
        return big_endian(data, at + 7, 8) + big_endian(data, at + 3, 4) / 1e9, at + 15
    return np.nan, at + 1


@compiled
def read_text(data: Bytes, at: int) -> tuple[int, int]:
    """Where its bytes start and end. Nil is empty, and a number starts at -1."""
    kind = data[at]
    if 0xA0 <= kind < _NIL:
        return at + 1, at + 1 + (kind & 0x1F)
    if _STR8 <= kind <= _STR32:
        size = 1 << (kind - _STR8)
        return at + 1 + size, at + 1 + size + big_endian(data, at + 1, size)
    return (at + 1, at + 1) if kind == _NIL else (-1, read_number(data, at)[1])


def words(codes: Mapping[str, int]) -> Rows:
    """A table for `word_code`, of those texts that are short enough."""
    short = [text for text in codes if len(text) <= _MAX_WORD_BYTES]
    return np.array([(int.from_bytes(text.encode()) << 3 | len(text), codes[text]) for text in short], _WORD)


@compiled
def word_code(data: Bytes, start: int, end: int, table: Rows) -> int:
    """-1 for any other text."""
    if start >= 0 and end - start <= _MAX_WORD_BYTES:
        text = big_endian(data, start, end - start) << 3 | end - start
        for word in range(len(table)):
            if table[word].text == text:
                return int(table[word].code)
    return -1


@compiled
def read_ipv4(data: Bytes, start: int, end: int) -> int:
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
