"""Okta's System Log, from the Classic Engine and the Identity Engine."""

from typing import Any

from tocsin.events.logins import LoggedLogin
from tocsin.formats.outcomes import Ignored
from tocsin.formats.providers import Provider, address, is_true, login, place, shape, text
from tocsin.methods.attempts import CLOSED, EXCEEDED, FAILED, INTERACTIVE, INVALID, PAM

_START, _SSO = "user.session.start", "user.authentication.sso"
# These let a client in with no session.
_RADIUS, _RICH_CLIENT = "user.authentication.auth_via_radius", "user.authentication.auth_via_richclient"
_SUCCESSES = {_START: "success", _RADIUS: "success", _RICH_CLIENT: "success", "user.session.end": "logout"}
# Which of these a wrong password writes depends on the engine and on the directory, and it may write several.
# Each is a kind of line, so those of one transaction count once.
_FAILURES = {
    _START: FAILED,
    "user.authentication.auth_via_mfa": INTERACTIVE,
    "user.authentication.auth_via_AD_agent": PAM,
    "user.authentication.auth_via_LDAP_agent": PAM,
    _RADIUS: INVALID,
    _RICH_CLIENT: EXCEEDED,
    _SSO: CLOSED,
}
_KEYS = ("SIGNED_NONCE", "FIDO_WEBAUTHN")


def _account(record: Any) -> tuple[str | None, str | None]:
    """Its name and id. In a federated login the actor is Okta itself."""
    if text(record.actor_type) != "SystemPrincipal":
        return text(record.actor), text(record.actor_id)
    for target in record.targets if isinstance(record.targets, list) else ():
        if isinstance(target, dict) and target.get("type") == "User":
            return text(target.get("alternateId")), text(target.get("id"))
    return None, None


def _login(record: Any) -> LoggedLogin:
    kind, result = text(record.kind), text(record.result)
    if result == "SUCCESS" and kind in _SUCCESSES:
        one = login(record.time, _SUCCESSES[kind], _account(record)[0], address(record.source), text(record.session))
        one.passwordless = text(record.factor) in _KEYS
    elif result == "FAILURE" and kind in _FAILURES and (kind != _SSO or text(record.reason) == "INVALID_CREDENTIALS"):
        user, known_as = _account(record)
        one = login(record.time, "failure", user, address(record.source), text(record.transaction))
        one.line, one.unknown_user = _FAILURES[kind], not known_as or text(record.reason) == "UNKNOWN_USER"
    else:
        raise Ignored("an Okta event that is no start or end of a session, and no failed attempt")
    one.device, one.user_agent = text(record.browser) or text(record.device), text(record.user_agent)
    one.proxy = is_true(record.proxy)
    return place(one, record.country, record.asn, record.latitude, record.longitude)


_PATHS = {
    "time": "published",
    "kind": "eventType",
    "result": "outcome.result",
    "reason": "outcome.reason",
    "actor": "actor.alternateId",
    "actor_id": "actor.id",
    "actor_type": "actor.type",
    "targets": "target",
    "source": "client.ipAddress",
    "session": "authenticationContext.externalSessionId",
    "transaction": "transaction.id",
    "browser": "debugContext.debugData.dtHash",
    "factor": "debugContext.debugData.factor",
    "device": "device.id",
    "user_agent": "client.userAgent.rawUserAgent",
    "country": "client.geographicalContext.country",
    "latitude": "client.geographicalContext.geolocation.lat",
    "longitude": "client.geographicalContext.geolocation.lon",
    "asn": "securityContext.asNumber",
    "proxy": "securityContext.isProxy",
}


class Okta(Provider):
    name = "okta"
    shapes = (shape(_login, _PATHS, having=["eventType", "published"]),)
