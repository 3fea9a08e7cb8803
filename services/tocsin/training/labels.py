"""The labels of a user's log: from one of its columns, or from a file beside it."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tocsin.errors import TocsinError
from tocsin.events.rows import ABSENT
from tocsin.formats.batches import FileBatch
from tocsin.formats.envelopes import open_envelope
from tocsin.formats.outcomes import shown
from tocsin.formats.shapes import lookup
from tocsin.formats.tables import MIN_COLUMNS, SEPARATORS, column_key, split_cells
from tocsin.training.examples import Indexes

BENIGN, ATTACK, SCRIPT, UNSCORED = 0, 1, 2, -1
_SHOWN = 12

_UNSCORED = re.compile(r"(\?|nan|none|null|n/a)$|.*(unknown|background|unlabel)")
_BENIGN = re.compile(r"(0|0\.0|false|no|negative|good|clean|owner|human|(non|not|no)[-_ ]?(malicious|attack))$")
_SCRIPT = re.compile(r"(?<![a-z])(ro)?bots?(?![a-z])|script|automat|scrap|crawl")
_SOUNDS_BENIGN = re.compile(r"benign|(?<!ab)normal|legit")
_SOUNDS_HOSTILE = re.compile(r"malicious|attack|botnet|(non|not)[-_ ]?(benign|normal)")


def _meaning(label: str, has_scripts: bool) -> int:
    """Any other label is taken as the name of an attack."""
    text = label.lower()
    if text == "-1":
        raise TocsinError("the label -1 means benign to some tools and attack to others; use 0 and 1, or words")
    if _BENIGN.match(text):
        return BENIGN
    if has_scripts and _SCRIPT.search(text):
        return SCRIPT
    if _SOUNDS_HOSTILE.search(text):
        return ATTACK
    if label in ABSENT or _UNSCORED.match(text):
        return UNSCORED
    return BENIGN if _SOUNDS_BENIGN.search(text) else ATTACK


def interpret(values: Sequence[Any], classes: Sequence[str] = ("benign", "attack")) -> tuple[Indexes, str]:
    """The labels as numbers, and an account of how the commonest were understood."""
    texts = ["" if value is None else str(value).strip(' ".') for value in values]
    counts = Counter(texts)
    meanings, words = (
        {text: _meaning(text, len(classes) > SCRIPT) for text in counts},
        {**dict(enumerate(classes)), UNSCORED: "left out"},
    )
    account = ", ".join(f"{shown(text)} is {words[meanings[text]]} ({n:,})" for text, n in counts.most_common(_SHOWN))
    return np.array([meanings[text] for text in texts], np.intp), account


def _unwrapped(record: bytes, column: str) -> tuple[str | None, Any]:
    """A record's line of text, or if it is JSON, its value for the column."""
    payload: Any = record.decode(errors="replace")
    while True:
        if isinstance(payload, str):
            try:
                payload = msgspec.json.decode(payload, type=dict[str, Any])
            except (msgspec.DecodeError, RecursionError):
                return payload, None
        for document in (payload, payload.get("conn")):
            if (value := lookup(document, (column,))) is not None or (
                value := lookup(document, tuple(column.split(".")))
            ) is not None:
                return None, value
        if not (envelope := open_envelope(payload)):
            return None, None
        payload = envelope.payload


def _cells(line: str, separator: str) -> list[str]:
    # IoT-23 appends its label columns to Zeek's with three spaces.
    return split_cells(re.sub("   +", "\t", line) if separator == "\t" else line, separator)


def from_column(parts: Sequence[FileBatch], column: str) -> list[Any]:
    """The value that each event's record has. A line that gave no event may be the header that places it."""
    values, at, separator = [], None, ""
    for part in parts:
        events = Counter(position for own in part.positions.values() for position in own.tolist())
        for position, record in enumerate(part.records):
            text, value = _unwrapped(record, column)
            if position in events:
                cell = value if text is None or at is None else "".join(_cells(text, separator)[at : at + 1])
                values += [cell] * events[position]
            elif text is not None:
                for candidate in SEPARATORS:
                    names = [column_key(name) for name in _cells(re.sub(r"^#fields\W|^# *", "", text), candidate)]
                    if len(names) >= MIN_COLUMNS and column_key(column) in names:
                        at, separator = names.index(column_key(column)), candidate
                        break
    if all(value is None for value in values):
        raise TocsinError(f"{parts[0].file.name} has no column or key named {column!r}")
    return values


def from_file(path: Path, events: int) -> list[str]:
    """One label a line, for the events in the order in which `tocsin parse` prints them."""
    try:
        labels = path.read_text(encoding="utf-8-sig").rstrip().splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise TocsinError(f"cannot read the labels in {path}: {error}") from None
    if labels and column_key(labels[0]) in ("label", "labels"):
        del labels[0]
    if len(labels) != events:
        raise TocsinError(f"{path} has {len(labels)} labels, but the logs have {events} events; give one a line")
    return labels
