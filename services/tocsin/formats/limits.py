"""Checks that every record passes before any decoder sees it."""

import re
from collections.abc import Sequence
from itertools import accumulate

from tocsin.formats import parts
from tocsin.formats.outcomes import Rejected

MAX_NESTING = 256
_LARGE = 1 << 14

_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def check(record: bytes | None, max_bytes: int) -> bytes:
    if record is None:
        raise Rejected("the record is a tombstone: it has no value")
    if len(record) > max_bytes and len(record) > parts.size_limit(record, max_bytes):
        if parts.is_batch(record):
            raise Rejected(f"the batch is larger than {parts.MAX_BATCH_BYTES >> 20} MiB; export it in smaller pages")
        raise Rejected(f"the record is larger than input.max_record_bytes ({max_bytes})")
    if not record.isascii():
        try:
            record.decode()
        except UnicodeDecodeError as error:
            raise Rejected(f"byte {error.start + 1} is not valid UTF-8; save the text as UTF-8") from None
    # A batch has too many brackets for the quick test, but each of its parts has few.
    for part in parts.split(record) if len(record) > _LARGE and parts.is_batch(record) else (record,):
        shallow(part)
    return record


def shallow(record: bytes) -> bytes:
    could_be_deep = len(record) > 2 * MAX_NESTING and record.count(b"[") + record.count(b"{") > MAX_NESTING
    if could_be_deep and _nesting(record) > MAX_NESTING:
        raise Rejected(f"the record is nested more than {MAX_NESTING} levels deep")
    return record


def _nesting(record: bytes) -> int:
    brackets = _JSON_STRING.sub(b"", record).translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def screen(records: Sequence[bytes | None], max_bytes: int) -> Sequence[bytes]:
    """The records, with an empty one in place of each that fails `check`."""
    # Valid JSON that is too deep has more than twice MAX_NESTING bytes, so most batches need no closer look.
    try:
        if max(map(len, records), default=0) <= 2 * MAX_NESTING and all(map(bytes.isascii, records)):  # type: ignore[arg-type]
            return records  # type: ignore[return-value]
    except TypeError:
        pass  # A tombstone.
    return [
        record if record and len(record) <= 2 * MAX_NESTING and record.isascii() else _passed(record, max_bytes)
        for record in records
    ]


def _passed(record: bytes | None, max_bytes: int) -> bytes:
    if record and len(record) > _LARGE and parts.is_batch(record):
        return b""  # No fast decoder reads one whole.
    try:
        return check(record, max_bytes)
    except Rejected:
        return b""
