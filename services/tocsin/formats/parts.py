"""Records that hold several: a JSON array, a cloud service's batch, a parcel, or several lines."""

import re
from contextlib import suppress

import msgspec

from tocsin.formats import parcels

_BOM = b"\xef\xbb\xbf"
# Event Hubs and Microsoft Graph.
_BATCH_KEYS = ("records", "value")
_BATCH = re.compile(rb'\{\s*(?:"@odata[^"]*+"\s*:\s*"[^"]*+"\s*,\s*)*+"(?:records|value)"\s*:\s*\[')

_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def split(record: bytes) -> list[bytes]:
    if parcels.is_parcel(record):
        return [msgspec.json.encode(parcels.native(event)) for event in parcels.unwrap(record)]
    record = record.removeprefix(_BOM)
    text = record.strip()
    with suppress(msgspec.DecodeError):
        if _BATCH.match(text):
            members = _decode_object(text)
            text = bytes(next(members[key] for key in _BATCH_KEYS if key in members))
        if text[:1] == b"[":
            return list(map(bytes, _decode_array(text))) or [b""]
    if b"\n" in text and not (text[:1] == b"{" and not text.partition(b"\n")[0].rstrip().endswith(b"}")):
        return record.strip(b"\r\n").splitlines()
    return [record]
