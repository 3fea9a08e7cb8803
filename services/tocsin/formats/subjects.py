"""What the packers of logins and clicks share: both name a user, an address or both."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tocsin.events import Batch, Bytes, Rows
from tocsin.events.rows import ABSENT
from tocsin.formats.packing import encode_timed, finish
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.msgpack import big_endian, read_text, word_code, words

_ABSENT_WORDS = words(dict.fromkeys(sorted(ABSENT), 0))
_SPACE, _ZERO, _NINE, _DOT, _UNDERSCORE = b" 09._"
_LEFT = np.dtype([("time", "?"), ("ip", "?")])


@compiled
def hash_text(data: Bytes, at: int, skips_versions: bool) -> tuple[int, int]:
    """0 for a text that stands for no value."""
    start, end = read_text(data, at)
    after, hashed = end, np.uint64(0)
    if start < 0:
        return short_hash(1, big_endian(data, at, end - at)), after  # A number.
    while start < end and data[start] <= _SPACE:
        start += 1
    while start < end and data[end - 1] <= _SPACE:
        end -= 1
    if word_code(data, start, end, _ABSENT_WORDS) == 0:
        return 0, after
    for byte in data[start:end]:
        if not (skips_versions and (_ZERO <= byte <= _NINE or byte in (_DOT, _UNDERSCORE))):
            hashed = (hashed ^ np.uint64(byte)) * np.uint64(0x100000001B3)
    return short_hash(0, hashed), after


def pack_rows(
    events: Sequence[Any], values: list[Any], dtype: np.dtype[Any], fill: Callable[[Bytes, Rows, Rows], None]
) -> Batch:
    """`values` has a tuple for each event, its time first. `fill` reads them back, and marks what it leaves undone."""
    data = encode_timed(values)
    rows, lefts = np.zeros(len(events), dtype), np.empty(len(events), _LEFT)
    fill(data, rows, lefts)
    finish(rows, lefts, events)
    if not (rows["user"][:, 0] | rows["ip"][:, 0] | rows["ip"][:, 1]).all():
        raise ValueError("an event has no subject")
    return Batch(rows, texts=data)
