"""Keycloak's events: in its text log, in its JSON log, or from its admin REST API.

The client chooses its user name and its client id, and either may imitate the other pairs of a message.
"""

import re
from collections.abc import Sequence
from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.mapped import Mapped
from tocsin.formats.outcomes import Ignored, Rejected
from tocsin.formats.providers import Provider, address, login, shape, text
from tocsin.formats.shapes import Decode
from tocsin.formats.wall_clock import WallClock

_OUTCOMES = {"LOGIN": "success", "LOGIN_ERROR": "failure", "LOGOUT": "logout"}
_NO_ACCOUNT = "user_not_found"
# Other errors, such as expired_code, come of a stale page or a faulty client.
_FAILURES = (_NO_ACCOUNT, "invalid_user_credentials", "user_disabled", "user_temporarily_disabled")
_NO_LOGIN = "a Keycloak record that is no login, logout or failed attempt"

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LINE = re.compile(
    r"(\d{4}-\d\d-\d\d[ T])?(\d\d:\d\d:\d\d[,.]\d+(?:Z|[+-]\d\d:?\d\d)?) [A-Z]{4,7} +(?:traceId=[^\[]*)?"
    r"\[([\w.$]+)\] \(.*?\)(?: |$)"
)
_STACK_TRACE = re.compile(r"\s+(?:at [\w.$/@<>-]+\(.*\)|\.\.\. \d+ more)\s*$|(?:Caused by: )?(?:\w+\.)+\w*Exception\b")
_TYPE = re.compile(r"""type=(["']?)(LOGIN|LOGIN_ERROR|LOGOUT)\1, """)
# Since version 24, a quote within a value follows a backslash, so `="` opens only a real value.
_QUOTED = {quote: re.compile(rf"{quote}, (\w+)={quote}") for quote in "\"'"}
# Before that, these pairs come first, and a later value with a space in it stands in quotes, but is not escaped.
_HEAD = re.compile(
    r", clientId=[^,]*, userId=(?P<userId>[^,]*)(?:, sessionId=(?P<sessionId>[^,]*))?"
    r", ipAddress=(?P<ipAddress>[^,]*)(?:, error=(?P<error>\w+))?"
)
_PLAIN = re.compile(r", (username|code_id|authSessionParentId|credential_type)=(\S*?)(?=, |$)")


def _login(time: Any, kind: str | None, pairs: dict[str, Any]) -> LoggedLogin:
    error = text(pairs.get("error"))
    if kind not in _OUTCOMES or (kind == "LOGIN_ERROR" and error not in _FAILURES):
        raise Ignored(_NO_LOGIN)
    user = text(pairs.get("username")) or text(pairs.get("userId"))
    one = login(time, _OUTCOMES[kind], user, address(pairs.get("ipAddress")))
    if kind == "LOGIN_ERROR":
        one.unknown_user = error == _NO_ACCOUNT or not text(pairs.get("userId"))
    else:
        one.session = text(pairs.get("sessionId")) or text(pairs.get("code_id") or pairs.get("authSessionParentId"))
        one.passwordless = pairs.get("credential_type") == "webauthn-passwordless"
    return one


def _quoted_pairs(message: str, quote: str) -> dict[str, Any]:
    """Of two pairs with one key, the first holds."""
    pieces = _QUOTED[quote].split(message.removesuffix(quote))
    pairs = dict(zip(pieces[-2:0:-2], pieces[:0:-2], strict=True))
    if "\\" in pairs.get("username", ""):
        pairs["username"] = pairs["username"].replace(f"\\{quote}", quote)
    return pairs


def _plain_pairs(message: str) -> dict[str, Any]:
    head = _HEAD.match(message, message.find(", clientId="))
    # No quote closes what follows an unknown client's id, so that id is all that can have come before it.
    if not head or ", error=client_not_found" in message.rpartition("'")[2]:
        raise Ignored(_NO_LOGIN)
    before, quote, rest = message[head.end() :].partition("='")
    inside, _, after = rest.rpartition("'")
    pairs = dict(_PLAIN.findall(before.rpartition(", ")[0] + after if quote else before))
    if quote and "username" not in pairs:
        _, found, name = f"{before}{quote}{inside}".partition(", username=")
        # Where several values stand in quotes, nobody can tell where the name ends. The id is certain.
        if found and (name.startswith("'") and ("='" not in name or not text(head["userId"]))):
            pairs["username"] = name[1:]
        elif found and ", username=" not in name and not name.startswith("'"):
            pairs["username"] = name.partition(", ")[0]
    return pairs | head.groupdict()


def _event(logger: str, message: str) -> tuple[str, dict[str, Any]]:
    if not (logger.endswith(".events") and (found := _TYPE.match(message))):
        raise Ignored(_NO_LOGIN)
    return found[2], _quoted_pairs(message, found[1]) if found[1] else _plain_pairs(message)


def _is_own(logger: Any) -> bool:
    return (text(logger) or "").startswith("org.keycloak")


def _entry(record: Any) -> LoggedLogin:
    if not _is_own(record.logger):
        raise Rejected("its message may be a record in another format")
    return _login(record.time, *_event(record.logger.strip(), str(record.message).strip()))


def _stored(record: Any) -> LoggedLogin:
    own = {"userId": record.user_id, "ipAddress": record.source, "sessionId": record.session, "error": record.error}
    return _login(record.time, text(record.kind), (record.details if isinstance(record.details, dict) else {}) | own)


_STORED = {
    "time": "time",
    "kind": "type",
    "user_id": "userId",
    "source": "ipAddress",
    "session": "sessionId",
    "error": "error",
    "details": "details",
}
_LOGGERS = {"loggerName": "timestamp", "log.logger": "@timestamp"}


class Keycloak(Provider):
    name = "keycloak"
    shapes = (
        *(
            shape(_entry, {"time": time, "logger": (key,), "message": "message"}, [(key,)], ["event.category"])
            for key, time in _LOGGERS.items()
        ),
        shape(_stored, _STORED, having=["realmId", "time"], lacking=["outcome", "src_ip", "loggerName"]),
    )

    def __init__(self, mappings: Sequence[Mapped], clock: WallClock) -> None:
        super().__init__(mappings)
        self._clock = clock

    def claims(self, document: dict[str, Any]) -> bool:
        return all(_is_own(document[key]) for key in _LOGGERS if key in document)

    def other_entry(self, document: dict[str, Any]) -> str | None:
        return _NO_LOGIN if "loggerName" in document or document.get("service.name") == "Keycloak" else None

    def line_decoder(self, line: str) -> Decode | None:
        return self._line if _LINE.match(_COLOUR.sub("", line)) or _STACK_TRACE.match(line) else None

    def _line(self, raw: bytes) -> LoggedLogin:
        line = raw.decode().rstrip("\r\n")
        # Only a stack trace may be joined to its line.
        if "\n" in line and (".events] " in line or not _STACK_TRACE.match(line.rpartition("\n")[2])):
            raise Rejected("the message holds several lines; have the shipper send each by itself")
        if not (head := _LINE.match(plain := _COLOUR.sub("", line) if "\x1b" in line else line)):
            raise Ignored(_NO_LOGIN) if _STACK_TRACE.match(line) else ValueError("a line of another kind")
        day, time, logger = head.groups()
        one = _login(0, *_event(logger, plain[head.end() :].rstrip()))
        if not day:
            raise Rejected("the line has no date; add %d{yyyy-MM-dd HH:mm:ss,SSS} to Keycloak's log format")
        one.time = self._clock.iso(day + time)
        return one
