"""Snowplow's enriched events, as rows of 131 columns or as the JSON that its SDKs make of them."""

import re
from datetime import UTC
from typing import Any

from tocsin.events import Click
from tocsin.events.rows import MAX_TEXT, Name, Text, given
from tocsin.formats.outcomes import Ignored, Rejected
from tocsin.formats.shapes import Decode, Field, Format, Shape
from tocsin.formats.wall_clock import WallClock

WIDTH = 131
# Each column's place in a row, and its type.
_COLUMNS: dict[str, tuple[int, Any]] = {
    "collector_tstamp": (3, str),
    "event": (5, Text),
    "user_id": (12, Name),
    "user_ipaddress": (13, str),
    "domain_userid": (15, Name),
    "page_url": (29, str),
    "page_urlpath": (35, str),
    "se_category": (53, Text),
    "se_action": (54, Text),
    "useragent": (77, Text),
    "domain_sessionid": (123, Name),
    "derived_tstamp": (124, str),
    "event_name": (126, Text),
}
_REQUIRED = ("collector_tstamp", "event")
_START = re.compile(r"(?:[^\t]*\t){5}[a-z_]+\t[\da-fA-F-]{36}\t")
# The trackers send these by a timer, not for anything that the user does.
_TIMED = ("page_ping", "ping_event", "percent_progress_event", "web_vitals")
_CLOCK = WallClock(UTC, lambda: 0)


def _click(record: Any) -> Click:
    name = given(record.event_name) or record.event
    if name in _TIMED:
        raise Ignored(f"Snowplow's {name} is no click")
    if record.event == "page_view":
        name = given(record.page_urlpath) or given(record.page_url) or name
    elif record.event == "struct":
        name = " ".join(filter(None, map(given, (record.se_category, record.se_action)))) or name
    time = _CLOCK.iso((given(record.derived_tstamp) or record.collector_tstamp).strip())
    if time < 0:
        raise Rejected("its time is before 1970")
    # The enrichments that anonymise an address put x in its last parts, or hash it.
    ip = given(record.user_ipaddress)
    ip = ip if ip and "x" not in ip and ("." in ip or ":" in ip) else None
    user = given(record.user_id) or given(record.domain_userid)
    return Click(time, name[:MAX_TEXT], user, ip, record.domain_sessionid, None, record.useragent)


_EVENT = Shape(
    tuple(Field(name, (name,), kind, name in _REQUIRED) for name, (_, kind) in _COLUMNS.items()),
    finish=_click,
    native=Click,
)


def _row(line: bytes) -> Any:
    if not _START.match(text := line.decode().rstrip("\r\n")):
        raise ValueError("a line of another kind")
    if len(cells := text.split("\t")) < WIDTH:
        raise Rejected(f"the row has {len(cells)} columns, but Snowplow's enriched events have {WIDTH}")
    return _EVENT.read([cells[at] for at, _ in _COLUMNS.values()], None)


class Snowplow(Format):
    name = "snowplow"

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        return _EVENT if document.keys() >= set(_REQUIRED) else None

    def line_decoder(self, line: str) -> Decode | None:
        return _row if _START.match(line) else None
