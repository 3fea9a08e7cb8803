"""nginx's and Apache's access logs: common, combined, either after a virtual host, and JSON."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from ipaddress import ip_address
from itertools import takewhile
from typing import Any

from tocsin.config.clicks import ClickInput
from tocsin.events import Click
from tocsin.events.clicks import Request, Status
from tocsin.events.rows import ABSENT, MAX_TEXT, Name, Text, Time
from tocsin.formats.actions import Actions
from tocsin.formats.codes import Codes
from tocsin.formats.outcomes import Ignored, Rejected, shown
from tocsin.formats.shapes import Decode, Field, Format, Shape, guard
from tocsin.formats.wall_clock import MONTHS

_STAMP = re.compile(rf"\[?(\d\d/(?:{'|'.join(MONTHS)})/\d{{4}}:\d\d:\d\d):(\d\d(?:\.\d+)?) ([+-]\d{{4}})\]?")
_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
# Servers escape quotes in what a client chooses, so the first bare one ends the head whatever name is in it.
_LINE = re.compile(
    rf'([^"\\]*+(?:(?:\\.|"" \[)[^"\\]*+)*+)(?<=\] ){_QUOTED} (\d{{3}}|-) \S++'
    r'(?: "[^"\\]*+(?:\\.[^"\\]*+)*+" "([^"\\]*+(?:\\.[^"\\]*+)*+)"?(.*+))?\s*+'
)
# A virtual host, the peer after any forwarded addresses, the ident, and the user.
_HEAD = re.compile(r"\s*(?:[^\s,]+ (?=\S*[.:]))?+((?:[^\s,]+, ?)*+[^\s,]+) ([^\s:]+)(?: (.*))? ")
_FORWARDED = re.compile(f" {_QUOTED}")
_PORT = re.compile(r"([\d.]+):\d+|\[(.*)\](?::\d+)?")
_ERROR = re.compile(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d \[\w+\] \d+#|\[\w{3} \w{3} [ \d]\d \d\d:[\d:.]+ \d{4}\] \[")

# What people call each part in a JSON log format. The first that a record has holds.
_PARTS: dict[str, tuple[Any, list[str]]] = {
    "time": (Time, ["msec", "time_iso8601", "@timestamp", "timestamp", "time", "ts", "time_local"]),
    "peer": (Text, ["remote_addr", "remote_ip", "remoteIP", "client_ip", "clientip", "remote_host", "client"]),
    "target": (str, ["request_uri", "request", "uri", "path", "url"]),
    "verb": (Text, ["request_method", "method"]),
    "status": (Status, ["status", "response", "status_code", "code"]),
    "user": (Name, ["user_id", "remote_user", "user", "auth"]),
    "session": (Name, ["session_id", "session"]),
    "user_agent": (Text, ["http_user_agent", "user_agent", "userAgent", "agent"]),
    "forwarded": (str, ["http_x_forwarded_for", "x_forwarded_for", "forwarded_for", "xff"]),
}
_NEEDED = ("time", "peer", "target", "status")


@lru_cache(maxsize=4096)
def _start_of_minute(minute: str, zone: str) -> float:
    day, month, rest = minute.split("/")
    try:
        return datetime.strptime(f"{day}/{MONTHS.index(month) + 1}/{rest}{zone}", "%d/%m/%Y:%H:%M%z").timestamp()
    except ValueError:
        raise Rejected(f"{minute} {zone} is no valid time") from None


def _seconds(text: str) -> float:
    if not (found := _STAMP.fullmatch(text)):
        raise Rejected(f"the time is {shown(text)}, but a server writes it as 31/Jan/2026:12:00:00 +0000")
    return _start_of_minute(found[1], found[3]) + float(found[2])


class AccessLog(Format):
    name = "access-log"

    def __init__(self, settings: ClickInput) -> None:
        self._proxies, self._actions = settings.trusted_proxies, Actions(settings)
        self._hops, self._heads, self._times = Codes(self._hop), Codes(self._head, 128), Codes(_seconds)
        self._shape = lru_cache(maxsize=64)(self._make_shape)

    def line_decoder(self, line: str) -> Decode | None:
        if _ERROR.match(line):
            raise Ignored("a line of the server's error log")
        with suppress(ValueError):
            return self._line if (found := _LINE.fullmatch(line)) and self._heads[found[1].rpartition("[")[0]] else None
        return None

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        scalars = {key for key, value in document.items() if not isinstance(value, dict | list)}
        keys = {name: next(filter(scalars.__contains__, keys), "") for name, (_, keys) in _PARTS.items()}
        if not all(keys[name] for name in _NEEDED):
            return None
        return self._shape(tuple(keys.values()), bool(_STAMP.fullmatch(str(document[keys["time"]]))))

    def _make_shape(self, keys: tuple[str, ...], is_local: bool) -> Shape:
        """A later record that has a better key for some part needs a shape of its own."""
        fields, guards = [], []
        for (name, (kind, known)), key in zip(_PARTS.items(), keys, strict=True):
            if key:
                fields.append(Field(name, (key,), str if is_local and name == "time" else kind, name in _NEEDED))
            guards += [guard((other,), [None], required=False) for other in takewhile(key.__ne__, known)]

        def finish(record: Any) -> Request:
            time = self._times[record.time] if is_local else record.time
            target = record.target if " " in record.target else f"{record.verb or '-'} {record.target}"
            hops = f"{record.forwarded or ''},{record.peer}"
            return self._request(
                time, target, record.user, self._client(hops), record.status, record.user_agent, record.session
            )

        return Shape(tuple(fields), tuple(guards), finish, Click, absent=tuple(_PARTS))

    def _line(self, line: bytes) -> Request:
        if not (found := _LINE.fullmatch(line.decode())):
            raise ValueError("a line of another kind")
        start, request, status, agent, rest = found.groups()
        head, _, stamp = start.rpartition("[")
        peer, client, user = self._heads[head]
        if rest and self._proxies and (forwarded := _FORWARDED.match(rest)):
            client = self._client(f"{forwarded[1]},{peer}")
        code = None if status == "-" else int(status)
        return self._request(self._times[stamp], request, user, client, code, agent and agent[:MAX_TEXT], None)

    def _request(
        self, time: Any, request: str, user: Any, ip: str | None, status: int | None, agent: str | None, session: Any
    ) -> Request:
        method, _, target = request.partition(" ")
        target = target.rpartition(" HTTP/")[0] or target
        if target in ABSENT:
            raise Ignored("a connection that made no valid request")
        if self._actions.is_asset(target):
            raise Ignored("a static asset; input.clicks.assets lists their extensions")
        if ip is None and (user is None or user in ABSENT):
            raise Rejected("the client is a host name, not an address, and there is no user; turn off name lookups")
        return Request(time, target[:MAX_TEXT], user, ip, session, status, agent, "GET" if method == "HEAD" else method)

    def _head(self, head: str) -> tuple[str, str | None, str | None]:
        """The addresses as written, the client among them, and the user."""
        found = _HEAD.fullmatch(head + " ")
        if not found or not ((client := self._client(found[1])) or found[2] == "-"):
            raise ValueError("a line of another kind")
        return found[1], client, None if found[3] in (None, '""') else found[3][:MAX_TEXT]

    def _client(self, hops: str) -> str | None:
        """The nearest address that is no trusted proxy. Whatever stands left of it is the client's own claim."""
        client = None
        for hop in reversed(hops.split(",")):
            address, is_proxy = self._hops[hop]
            client = address or client
            if not is_proxy:
                break
        return client

    def _hop(self, text: str) -> tuple[str | None, bool]:
        if text == "unix:":
            return None, True  # A socket of the server's own machine.
        try:
            address = ip_address(bare[1] or bare[2] if (bare := _PORT.fullmatch(text)) else text)
        except ValueError:
            return None, False
        address = getattr(address, "ipv4_mapped", None) or address
        return str(address), any(address in network for network in self._proxies)
