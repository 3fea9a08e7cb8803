"""Reading MessagePack's scalars from compiled code. Each function also returns where the next value starts."""

import numpy as np
from numpy.typing import NDArray

from tocsin.methods.compiled import compiled

Bytes = NDArray[np.uint8]

_NIL, _FLOAT, _UINT8, _INT64, _STR8, _STR32, _ARRAY16, _ARRAY32 = (
    0xC0,
    0xCB,
    0xCC,
    0xD3,
    0xD9,
    0xDB,
    0xDC,
    0xDD,
)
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
def read_number(data: Bytes, at: int) -> tuple[float, int]:
    """Nil is NaN, and a timestamp is epoch seconds. Integers are read as unsigned."""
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
