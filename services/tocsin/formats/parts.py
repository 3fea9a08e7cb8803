"""Records that hold several: a JSON array, a cloud service's batch, or several lines."""

import re
from contextlib import suppress
from typing import Any, Literal

import msgspec

_BOM = b"\xef\xbb\xbf"
# Event Hubs and Microsoft Graph.
_BATCH_KEYS = ("records", "value")
_BATCH = re.compile(rb'\{\s*(?:"@odata[^"]*+"\s*:\s*"[^"]*+"\s*,\s*)*+"(?:records|value)"\s*:\s*\[')
_BUNDLE = re.compile(rb'"resourceType"\s*:\s*"Bundle"')
# A message or a batch of them, perhaps still in the frame that MLLP sends it in.
_HL7 = re.compile(rb"\s*(?:MSH|[FB]HS)[^\w\s]{4}")
_MESSAGE = re.compile(rb"[\r\n\x0b](?=MSH[^\w\s])")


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
    return resources[:: -1 if is_backwards else 1] or [b'{"resourceType":"Bundle with no resource"}']


def split(record: bytes) -> list[bytes]:
    record = record.removeprefix(_BOM)
    text = record.strip()
    if is_hl7(text):
        return _MESSAGE.split(text)
    with suppress(msgspec.DecodeError):
        if _BATCH.match(text):
            members = _decode_object(text)
            text = bytes(next(members[key] for key in _BATCH_KEYS if key in members))
        if text[:1] == b"{" and _BUNDLE.search(text):
            return _resources(text)
        if text[:1] == b"[":
            return list(map(bytes, _decode_array(text))) or [b""]
    if b"\n" in text and not (text[:1] == b"{" and not text.partition(b"\n")[0].rstrip().endswith(b"}")):
        return record.strip(b"\r\n").splitlines()
    return [record]
