"""Records that hold several: a JSON array, a cloud service's batch, a parcel, or several lines."""

import re
from contextlib import suppress

import msgspec

from tocsin.formats import parcels, segment

_BOM = b"\xef\xbb\xbf"
# Event Hubs and Microsoft Graph.
MAX_BATCH_BYTES = 32 << 20
_BATCH_KEYS = ("records", "value")
_BATCH = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"@odata[^"]*+"\s*:\s*(?:"[^"]*+"|\d++)\s*,\s*)*+"(?:records|value)"\s*:\s*\['
)

_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_batch(start: bytes) -> bool:
    return bool(_BATCH.match(start))


def size_limit(start: bytes, max_record_bytes: int) -> int:
    """For a record that begins like this. Nobody chooses the size of a cloud service's batch."""
    return MAX_BATCH_BYTES if is_batch(start) else max_record_bytes


def split(record: bytes) -> list[bytes]:
    if parcels.is_parcel(record):
        return [msgspec.json.encode(parcels.native(event)) for event in parcels.unwrap(record)]
    record = record.removeprefix(_BOM)
    text = record.strip()
    with suppress(msgspec.DecodeError, RecursionError):
        if is_batch(text):
            members = _decode_object(text)
            text = bytes(next(members[key] for key in _BATCH_KEYS if key in members))
        elif text[:1] == b"{" and b'"batch"' in text and (calls := segment.calls_of_batch(text)):
            return calls
        if text[:1] == b"[":
            return list(map(bytes, _decode_array(text))) or [b""]
    if b"\n" in text and not (text[:1] == b"{" and not text.partition(b"\n")[0].rstrip().endswith(b"}")):
        return record.strip(b"\r\n").splitlines()
    return [record]
