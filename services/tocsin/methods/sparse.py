"""Storing rows without their zeros. Most entities are seen once or twice, and fill few of their slots.

A stored row is its first word, then a bit for each further word, then those words that are not 0.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from tocsin.methods.compiled import compiled

Words = NDArray[np.uint64]


@compiled
def _squeeze(rows: Words, out: Words, ends: NDArray[np.int64]) -> None:
    size, width = 0, rows.shape[1]
    for row in range(len(rows)):
        out[size], bits = rows[row, 0], size + 1
        size = bits + (width + 63) // 64
        out[bits:size] = 0
        for word in range(1, width):
            if rows[row, word]:
                out[bits + word // 64] |= np.uint64(1) << np.uint64(word % 64)
                out[size] = rows[row, word]
                size += 1
        ends[row] = 8 * size


@compiled
def _expand(stored: Words, ends: NDArray[np.int64], rows: Words) -> bool:
    size, width = 0, rows.shape[1]
    for row in range(len(rows)):
        first, bits, size = size, size + 1, size + 1 + (width + 63) // 64
        if 8 * size > ends[row]:
            return False
        rows[row, 0] = stored[first]
        for word in range(1, width):
            if stored[bits + word // 64] >> np.uint64(word % 64) & np.uint64(1):
                if 8 * (size + 1) > ends[row]:
                    return False
                rows[row, word] = stored[size]
                size += 1
        if 8 * size != ends[row]:
            return False
    return True


def squeeze(rows: Words) -> list[bytes]:
    out, ends = np.empty(rows.size + len(rows) * (rows.shape[1] // 64 + 1), np.uint64), np.zeros(len(rows), np.int64)
    _squeeze(rows, out, ends)
    stored = out[: ends.max(initial=0) // 8].tobytes()
    return [stored[start:end] for start, end in pairwise([0, *ends.tolist()])]


def expand(stored: Sequence[bytes], width: int) -> Words:
    """Raises ValueError unless each is a squeezed row of `width` words."""
    rows, ends = np.zeros((len(stored), width), np.uint64), np.array([*accumulate(map(len, stored))], np.int64)
    if not _expand(np.frombuffer(b"".join(stored), np.uint64), ends, rows):
        raise ValueError("a row is cut short or too long")
    return rows
