"""Rewriting rows of separated values as JSON arrays, so that msgspec can convert and check their cells."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tocsin.methods.compiled import compiled

_BREAK = 0xFF  # Between rows. No UTF-8 text holds this byte.
_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE = b'"\\,[]'
_EXPONENT, _PLUS = b"E+"  # As in 1.5454E+12, which a spreadsheet may have rounded.
_NULL = tuple(b"null")

Bytes = NDArray[np.uint8]


@compiled
def _is_unset(text: Bytes, start: int, end: int, unset: Bytes) -> bool:
    same = end - start == len(unset)
    for at in range(len(unset) if same else 0):
        same &= text[start + at] == unset[at]
    return same or start == end


@compiled
def _write_cell(text: Bytes, start: int, end: int, unset: Bytes, out: Bytes, size: int) -> int:
    if _is_unset(text, start, end, unset):
        for at in range(4):
            out[size + at] = _NULL[at]
        size += 4
    else:
        out[size] = out[size + 1 + end - start] = _QUOTE
        for at in range(end - start):
            out[size + 1 + at] = text[start + at]
        size += 2 + end - start
    out[size] = _COMMA
    return size + 1


@compiled
def _rewrite(text: Bytes, separator: int, unset: Bytes, wanted: NDArray[np.bool_], out: Bytes) -> int:
    size, row_start, start, column, marks, sound = 1, 0, 0, 0, 0, True
    out[0] = _OPEN
    for at in range(len(text)):
        byte = text[at]
        if byte != separator and byte != _BREAK:
            marks += (byte == _QUOTE) | (byte == _BACKSLASH)
            continue
        quoted = marks == 2 and text[start] == _QUOTE and text[at - 1] == _QUOTE
        sound &= (marks == 0 or quoted) and column < len(wanted)
        if sound and wanted[column]:
            last = at - quoted - 1
            sound = not (last - start > 3 and text[last - 3] == _EXPONENT and text[last - 2] == _PLUS)
            size = _write_cell(text, start + quoted, at - quoted, unset, out, size)
        start, column, marks = at + 1, column + 1, 0
        if byte == _BREAK:
            out[size - 1] = _CLOSE
            size = size if sound and column == len(wanted) else row_start
            out[size], out[size + 1] = _BREAK, _OPEN
            size, row_start, column, sound = size + 2, size + 1, 0, True
    return row_start - 1


def as_arrays(rows: Sequence[bytes], separator: str, unset: str, wanted: NDArray[np.bool_]) -> list[bytes]:
    """Each row's wanted cells, as strings or null. A row of another width, or with escapes, becomes empty."""
    text = np.frombuffer(b"\xff".join(rows) + b"\xff", np.uint8)
    out = np.empty(7 * len(text) + 2, np.uint8)  # A row of one empty cell grows most, to "[null]".
    size = _rewrite(text, ord(separator), np.frombuffer(unset.encode(), np.uint8), wanted, out)
    return out[:size].tobytes().split(b"\xff")
