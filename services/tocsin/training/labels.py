"""The labels of a user's log: from one of its columns, or from a file beside it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tocsin.errors import TocsinError
from tocsin.formats.envelopes import open_envelope
from tocsin.formats.files import LogFile
from tocsin.formats.shapes import lookup
from tocsin.formats.tables import SEPARATORS, column_key, split_cells
from tocsin.training.examples import Indexes

BENIGN, ATTACK, UNSCORED = 0, 1, -1
_BENIGN = {"benign", "normal", "0", "0.0", "false", "no", "good", "clean", "legitimate"}
_UNSCORED = {"", "-", "(empty)", "?", "none", "null", "unknown", "background", "unlabelled", "unlabeled"}


def _meaning(label: Any) -> int:
    """Any other label is taken as the name of an attack."""
    text = str(label).strip(' ".').lower()
    return BENIGN if text in _BENIGN else UNSCORED if text in _UNSCORED else ATTACK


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


def _values(file: LogFile, column: str, lines: list[int]) -> Iterator[Any]:
    """For each accepted record. `lines` is in order, and repeats a line that starts several records."""
    wanted, at, separator = iter(lines), None, ""
    due = next(wanted, None)
    for chunk in file.chunks():
        for line, record in zip(chunk.lines.tolist(), chunk.records, strict=True):
            text, value = _unwrapped(record, column)
            if line == due:
                due = next(wanted, None)
                yield value if text is None or at is None else "".join(_cells(text, separator)[at : at + 1])
            elif text is not None:
                for candidate in SEPARATORS:
                    names = [column_key(name) for name in _cells(re.sub(r"^#fields\W|^# *", "", text), candidate)]
                    if len(names) > 3 and column_key(column) in names:
                        at, separator = names.index(column_key(column)), candidate
                        break


def from_column(file: LogFile, column: str, lines: list[int]) -> Indexes:
    values = list(_values(file, column, lines))
    if len(values) != len(lines):
        raise TocsinError(f"the labels of {file.name} cannot be matched to its events; save it with one record a line")
    if all(value is None for value in values):
        raise TocsinError(f"{file.name} has no column or key named {column!r}")
    return np.array(list(map(_meaning, values)), np.intp)


def from_file(path: Path, events: int) -> Indexes:
    """One label a line, for the events in the order in which `tocsin parse` prints them."""
    try:
        labels = path.read_text(encoding="utf-8-sig").rstrip().splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise TocsinError(f"cannot read the labels in {path}: {error}") from None
    if labels and column_key(labels[0]) in ("label", "labels"):
        del labels[0]
    if len(labels) != events:
        raise TocsinError(f"{path} has {len(labels)} labels, but the logs have {events} events; give one a line")
    return np.array(list(map(_meaning, labels)), np.intp)
