"""Authentication events in the Elastic Common Schema. Each key may be nested or written with dots."""

from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.auth_messages import is_about_logins
from tocsin.formats.outcomes import Ignored, Rejected
from tocsin.formats.providers import Provider, address, login, place, shape, text
from tocsin.formats.shapes import Path, lookup

_LOGOUTS = ("logout", "logoff", "logged-out", "user_logout")
_KEYS = {
    "category": "event.category",
    "kind": "event.type",
    "action": "event.action",
    "result": "event.outcome",
    "reason": "event.reason",
    "user": "user.name",
    "email": "user.email",
    "user_id": "user.id",
    "source": "source.ip",
    "client": "client.ip",
    "session": "session.id",
    "device": "device.id",
    "user_agent": "user_agent.original",
    "country": "source.geo.country_iso_code",
    "asn": "source.as.number",
    "point": "source.geo.location",
}
_NO_ACCOUNT = ("unknown user", "invalid user", "user not found", "no such user")
_PATHS: dict[str, str | Path] = {
    **_KEYS,
    **{f"dotted_{name}": (keys,) for name, keys in _KEYS.items()},
    "latitude": ("source.geo.location.lat",),
    "longitude": ("source.geo.location.lon",),
    "time": "@timestamp",
    "message": "message",
    "program": "process.name",
    "syslog_program": "log.syslog.appname",
}


def _holds(value: Any, word: str) -> bool:
    words = value if isinstance(value, list) else (value,)
    return word in words or (value is not None and word in [str(one).strip().lower() for one in words])


def _is_own(category: Any, program: Any, message: Any) -> bool:
    """sshd's own reader knows which of its lines tell of one attempt."""
    program, message = text(program), text(message)
    return _holds(category, "authentication") and not (program and message and is_about_logins(program, message))


def _coordinates(point: Any) -> Any:
    if isinstance(point, dict):
        return point.get("lat"), point.get("lon")
    pair = point[::-1] if isinstance(point, list) else (text(point) or "").split(",")
    return pair if len(pair) == 2 else None


def _login(record: Any) -> LoggedLogin:
    if not _is_own(record.category or record.dotted_category, record.program or record.syslog_program, record.message):
        raise Rejected("it may be a record in another format")
    outcome = (text(record.result or record.dotted_result) or "").lower()
    if _holds(record.kind or record.dotted_kind, "end") or text(record.action or record.dotted_action) in _LOGOUTS:
        if outcome == "failure":
            raise Ignored("an ECS logout that failed")
        outcome = "logout"
    elif outcome not in ("success", "failure"):
        raise Ignored("an ECS authentication event that is neither a success nor a failure")
    user = (
        text(record.user or record.dotted_user)
        or text(record.email or record.dotted_email)
        or text(record.user_id or record.dotted_user_id)
    )
    ip = address(record.source or record.dotted_source) or address(record.client or record.dotted_client)
    one = login(record.time, outcome, user, ip, text(record.session or record.dotted_session))
    one.device, one.user_agent = (
        text(record.device or record.dotted_device),
        text(record.user_agent or record.dotted_user_agent),
    )
    if outcome == "failure" and (reason := text(record.reason or record.dotted_reason)):
        one.unknown_user = reason.lower().replace("_", " ").startswith(_NO_ACCOUNT)
    latitude, longitude = _coordinates(record.point or record.dotted_point) or (record.latitude, record.longitude)
    return place(one, record.country or record.dotted_country, record.asn or record.dotted_asn, latitude, longitude)


def _category(document: dict[str, Any]) -> Any:
    return lookup(document, ("event", "category")) or document.get("event.category")


class Ecs(Provider):
    name = "ecs"
    shapes = tuple(
        shape(_login, _PATHS, having=[keys], lacking=["winlog.event_id"])
        for keys in ("event.category", ("event.category",))
    )

    def claims(self, document: dict[str, Any]) -> bool:
        program = lookup(document, ("process", "name")) or lookup(document, ("log", "syslog", "appname"))
        return _is_own(_category(document), program, document.get("message"))

    def other_entry(self, document: dict[str, Any]) -> str | None:
        if _category(document):
            return "an ECS event that is not about authentication; if it is a flow, describe it in input.mappings"
        return None
