"""Records that hold several: a JSON array, a cloud service's batch, a FHIR Bundle, a parcel, or several lines."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec

from tocsin.formats import parcels, segment

_BOM = b"\xef\xbb\xbf"
# Event Hubs and Microsoft Graph.
MAX_BATCH_BYTES = 32 << 20
_BATCH_KEYS = ("records", "value")
_BUNDLE = re.compile(rb'"resourceType"\s*:\s*"Bundle"')
# A message or a batch of them, perhaps still in the frame that MLLP sends it in.
_HL7 = re.compile(rb"\s*(?:MSH|[FB]HS)[^\w\s]{4}")
_MESSAGE = re.compile(rb"[\r\n\x0b](?=MSH[^\w\s])")
_BATCH = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"@odata[^"]*+"\s*:\s*(?:"[^"]*+"|\d++)\s*,\s*)*+"(?:records|value)"\s*:\s*\['
)


class _Entry(msgspec.Struct):
    resource: msgspec.Raw = msgspec.Raw()


class _Bundle(msgspec.Struct, rename={"kind": "resourceType"}):
    kind: Literal["Bundle"]
    entry: list[_Entry] = []


class _Dated(msgspec.Struct, rename={"time": "effectiveDateTime"}):
    time: Any = None


_decode_bundle, _decode_dated = msgspec.json.Decoder(_Bundle).decode, msgspec.json.Decoder(_Dated).decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_hl7(start: bytes) -> bool:
    return bool(_HL7.match(start))


def _time(resource: bytes) -> str:
    return str(_decode_dated(resource).time)


def _resources(bundle: bytes) -> list[bytes]:
    """Those of a FHIR Bundle. A search often gives the newest first, but readings are taken in order."""
    resources = [bytes(entry.resource) for entry in _decode_bundle(bundle).entry if entry.resource]
    times = [time for time in map(_time, resources) if time != "None"]
    is_backwards = times and times[0] > times[-1] and times == sorted(times, reverse=True)
    return resources[:: -1 if is_backwards else 1] or [b'{"resourceType":"Bundle"}']


def is_batch(start: bytes) -> bool:
    return bool(_BATCH.match(start) or _BUNDLE.search(start, 0, 4096))


def size_limit(start: bytes, max_record_bytes: int) -> int:
    """For a record that begins like this. Nobody chooses the size of a cloud service's batch."""
    return MAX_BATCH_BYTES if is_batch(start) else max_record_bytes


def split(record: bytes) -> list[bytes]:
    if parcels.is_parcel(record):
        return [msgspec.json.encode(parcels.native(event)) for event in parcels.unwrap(record)]
    record = record.removeprefix(_BOM)
    text = record.strip()
    if is_hl7(text):
        return _MESSAGE.split(text)
    with suppress(msgspec.DecodeError, RecursionError):
        if _BATCH.match(text):
            members = _decode_object(text)
            text = bytes(next(members[key] for key in _BATCH_KEYS if key in members))
        elif text[:1] == b"{" and b'"batch"' in text and (calls := segment.calls_of_batch(text)):
            return calls
        if text[:1] == b"{" and _BUNDLE.search(text):
            return _resources(text)
        if text[:1] == b"[":
            return list(map(bytes, _decode_array(text))) or [b""]
    if b"\n" in text and not (text[:1] == b"{" and not text.partition(b"\n")[0].rstrip().endswith(b"}")):
        return record.strip(b"\r\n").splitlines()
    return [record]
