"""Segment's `track`, `page` and `screen` calls, alone or in batches."""

from datetime import MAXYEAR
from typing import Any, Literal

import msgspec

from tocsin.events import Click
from tocsin.events.rows import MAX_TEXT, Name, Text, Time, given
from tocsin.formats.outcomes import Ignored, Rejected, shown
from tocsin.formats.shapes import Field, Format, Shape, lookup

CLICKS, OTHERS = ("track", "page", "screen"), ("identify", "group", "alias", "delete")

_FIELDS = {
    "kind": ("type", Literal["track", "page", "screen"]),
    "time": ("timestamp", Time),
    "received": ("receivedAt", Time),
    "original": ("originalTimestamp", Time),
    "user": ("userId", Name),
    "anonymous": ("anonymousId", Name),
    "event": ("event", Text),
    "name": ("name", Text),
    "ip": ("context.ip", str),
    "user_agent": ("context.userAgent", Text),
    "session": ("context.sessionId", Name),
    "page_path": ("context.page.path", str),
    # A `track` call's properties are the application's own, of any type.
    "path": ("properties.path", Any),
    "url": ("properties.url", Any),
}


def _click(record: Any) -> Click:
    time = record.time or record.original or record.received
    if record.kind == "track":
        action = given(record.event)
    else:
        names = record.path, record.page_path, record.url, record.name, record.kind
        action = next(given(name) for name in names if isinstance(name, str) and given(name))
    user = given(record.user) or given(record.anonymous)
    if not (time and action and user):
        missing = "timestamp" if not time else "event" if not action else "userId or anonymousId"
        raise Rejected(f"{missing} is missing, but every call needs one")
    if isinstance(time, float) and time <= MAXYEAR:
        raise Rejected(f"timestamp is {time:g}, but a click needs more than a year, such as 2026-01-31T12:00:00Z")
    return Click(time, action[:MAX_TEXT], user, record.ip, record.session, None, record.user_agent)


_CALL = Shape(
    tuple(Field(name, tuple(path.split(".")), kind, name == "kind") for name, (path, kind) in _FIELDS.items()),
    finish=_click,
    native=Click,
)


class _Batch(msgspec.Struct, rename="camel"):
    batch: list[msgspec.Raw]
    type: None = None
    time: None = None
    """An event of another kind may have a list named `batch` too."""
    context: dict[str, Any] | None = None
    received_at: Text | None = None
    sent_at: Text | None = None


def calls_of_batch(text: bytes) -> list[bytes]:
    """Each with the address, user agent and time that the batch states for all. Raises for other JSON."""
    batch = msgspec.json.decode(text, type=_Batch)
    context = {key: str(value)[:MAX_TEXT] for key in ("ip", "userAgent") if (value := lookup(batch.context, (key,)))}

    def complete(call: bytes) -> bytes:
        if call[:1] != b"{" or (not context and b'"timestamp"' in call):
            return call
        own = {"receivedAt": batch.received_at or batch.sent_at} | msgspec.json.decode(call)
        if isinstance(own.setdefault("context", {}), dict):
            own["context"] = context | own["context"]
        return msgspec.json.encode(own)

    return [complete(bytes(call)) for call in batch.batch] or [b""]


class Segment(Format):
    name = "segment"

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        if document.get("type") not in (*CLICKS, *OTHERS) or not document.keys() & {"userId", "anonymousId"}:
            return None
        if document["type"] in OTHERS:
            raise Ignored(f"Segment's {shown(document['type'])} call is no click")
        return _CALL
