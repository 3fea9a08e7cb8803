"""Auth0's tenant log, from a log stream or the Management API."""

from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.outcomes import Ignored
from tocsin.formats.providers import Provider, address, login, place, shape, text
from tocsin.methods.attempts import FAILED, INTERACTIVE

# Type `f` is a fault of the application or of a rule. `scoa` and `fcoa` come beside an `s` or an `fp`.
_OUTCOMES = {
    **dict.fromkeys(["s", "sens", "sepft", "seoobft", "seotpft", "sercft"], "success"),
    **dict.fromkeys(["fp", "fu", "fepft", "gd_auth_failed", "gd_auth_rejected", "gd_recovery_failed"], "failure"),
    "slo": "logout",
}
# A wrong password in an exchange for a token may be written as both kinds of line.
_LINES = {"fp": FAILED, "fu": FAILED, "fepft": INTERACTIVE}


def _login(record: Any) -> LoggedLogin:
    kind = text(record.kind)
    if kind not in _OUTCOMES or (kind == "fepft" and not (text(record.description) or "").startswith("Wrong")):
        raise Ignored("an Auth0 event that is no login, logout or failed attempt")
    known_as, line = text(record.user_id), _LINES.get(kind, 0)
    session = None if line else text(record.session)
    one = login(record.time, _OUTCOMES[kind], text(record.user) or known_as, address(record.source), session)
    one.line, one.unknown_user = line, kind == "fu" or (kind == "fepft" and not known_as)
    one.user_agent = text(record.user_agent)
    return place(one, record.country, None, record.latitude, record.longitude)


_PATHS = {
    "time": "date",
    "kind": "type",
    "description": "description",
    "user": "user_name",
    "user_id": "user_id",
    "source": "ip",
    "session": "details.session_id",
    "user_agent": "user_agent",
    "country": "location_info.country_code",
    "latitude": "location_info.latitude",
    "longitude": "location_info.longitude",
}


class Auth0(Provider):
    name = "auth0"
    shapes = (
        shape(_login, {name: f"data.{keys}" for name, keys in _PATHS.items()}, ["log_id", "data.date", "data.type"]),
        shape(_login, _PATHS, having=["log_id", "date", "type"], lacking=["data"]),
    )
