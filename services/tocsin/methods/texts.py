"""Moving rows together with their texts."""

from collections.abc import Sequence

import numpy as np

from tocsin.events import Batch, Bytes, Rows, join_rows
from tocsin.methods.compiled import compiled


@compiled
def _gather(rows: Rows, texts: Bytes, out: Bytes, size: int) -> int:
    for event in range(len(rows)):
        row = rows[event]
        text = texts[row.text_start :][: row.text_size]
        room = out[size:][: len(text)]
        for at in range(len(text)):
            room[at] = text[at]
        row.text_start, row.text_size = size, len(text)
        size += len(text)
    return size


def joined(parts: Sequence[Batch]) -> Batch:
    """A copy that holds no texts but those of its rows, in their order."""
    rows = join_rows([part.events for part in parts], parts[0].events.dtype)
    if not any(len(part.texts) for part in parts):
        return Batch(rows, parts[0].sources)
    texts = np.empty(int(rows["text_size"].sum()), np.uint8)
    start = size = 0
    for part in parts:
        size = _gather(rows[start : start + len(part)], part.texts, texts, size)
        start += len(part)
    return Batch(rows, parts[0].sources, texts[:size])
