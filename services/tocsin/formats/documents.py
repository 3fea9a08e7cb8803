"""Finding the records of a JSON array, or of indented JSON, without holding the file in memory."""

import numpy as np
from numpy.typing import NDArray

from tocsin.methods.compiled import compiled

_NEWLINE, _QUOTE, _BACKSLASH, _OPEN, _CLOSE, _SPACE, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY = b'\n"\\{} ,[]'


@compiled
def _string_end(text: NDArray[np.uint8], at: int) -> int:
    """The closing quote of the string that opens at `at`, or the last byte of its line."""
    while at + 1 < len(text) and text[at + 1] != _NEWLINE:
        at += 1
        if text[at] == _QUOTE:
            break
        if text[at] == _BACKSLASH:
            at += 1
    return at


@compiled
def _record_end(text: NDArray[np.uint8], start: int, indent: int) -> int:
    """Where the record that begins at `start` ends, or -1 if the text ends first."""
    depth, line_start, at = 0, -1, start
    while at < len(text):
        byte = text[at]
        if byte == _NEWLINE:
            if depth == 0:
                return at  # Something other than an object.
            line_start = at + 1
        elif byte > _SPACE:
            if byte == _OPEN:
                # An object no further indented than this one is the next record: this one is broken.
                if at > start and (depth == 0 or (line_start >= 0 and at - line_start <= indent)):
                    return at
                depth += 1
            elif byte == _CLOSE:
                depth -= 1
                if depth <= 0:
                    return at + 1
            elif byte == _QUOTE:
                at = _string_end(text, at)
            line_start = -1
        at += 1
    return -1


@compiled
def find_records(text: NDArray[np.uint8], spans: NDArray[np.int64]) -> tuple[int, int]:
    """Fill `spans` with each whole record's start, end and line, counted from 0.

    Returns how many there are, and where the rest of the text starts, indentation included.
    """
    count, line, line_start, at, done = 0, 0, 0, 0, 0
    while at < len(text) and count < len(spans):
        end, byte = at + 1, text[at]
        if byte > _SPACE and byte not in (_COMMA, _OPEN_ARRAY, _CLOSE_ARRAY):
            end = _record_end(text, at, min(at - line_start, 8))
            if end < 0:
                break
            spans[count, 0], spans[count, 1], spans[count, 2] = at, end, line
            count += 1
        for passed in range(at, end):
            if text[passed] == _NEWLINE:
                line, line_start = line + 1, passed + 1
        at = end
        if byte > _SPACE or byte == _NEWLINE:
            done = end
    return count, done
