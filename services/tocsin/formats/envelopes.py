"""The JSON that log shippers wrap around a line: Filebeat, Vector, Fluent Bit and Amazon EventBridge."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from tocsin.formats import limits
from tocsin.formats.shapes import Decode, Shape, lookup

_PAYLOAD_KEYS = ("message", "log", "json", "log_processed", "MESSAGE", "detail")
_SENDER_PATHS = (
    ("host", "name"),
    ("host",),
    ("hostname",),
    ("kubernetes", "pod_name"),
    ("log", "file", "path"),
    ("file",),
    ("path",),
)


@dataclass(frozen=True)
class Envelope:
    key: str
    payload: str | dict[str, Any]
    """The line, or an object if the shipper has parsed it."""
    sender: str
    """The host and file that it came from, as far as the shipper says."""


def open_envelope(document: dict[str, Any]) -> Envelope | None:
    for key in _PAYLOAD_KEYS:
        payload = document.get(key)
        # Filebeat's own `log` is an object that describes the file.
        if (isinstance(payload, str) and key != "detail") or (isinstance(payload, dict) and key != "log"):
            names = [lookup(document, path) for path in _SENDER_PATHS]
            return Envelope(key, payload, " ".join(name for name in names if isinstance(name, str)))
    return None


class _Event(msgspec.Struct, gc=False):
    category: None = None


class _Plain(msgspec.Struct, kw_only=True, gc=False):
    """An ECS event with a category may be read for itself, whatever its message holds."""

    event: _Event | str | None = None
    category: None = msgspec.field(default=None, name="event.category")


@lru_cache(maxsize=64)
def nested(key: str, shape: Shape) -> Shape:
    return shape.under(key)


@lru_cache(maxsize=64)
def unwrapping(key: str, decode: Decode) -> Decode:
    """A fast decoder for envelopes whose payload `decode` reads."""
    envelope = msgspec.defstruct("Envelope", [("payload", str)], bases=(_Plain,), rename={"payload": key}, gc=False)
    unwrap: Decode = msgspec.json.Decoder(envelope).decode
    return lambda record: decode(limits.shallow(unwrap(record).payload.encode()))
