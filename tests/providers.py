"""Made-up records of each identity provider. Each tells of kim at 198.51.100.7, unless asked otherwise."""

import json
from datetime import UTC, datetime

from tests.traffic import T0

IP, AGENT = "198.51.100.7", "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"


def stamp(at=0):
    return datetime.fromtimestamp(T0 + at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def okta(kind="user.session.start", result="SUCCESS", reason=None, *, at=0, user="kim", ip=IP, **more):
    place = {"country": "Norway", "geolocation": {"lat": 59.9, "lon": 10.7}}
    record = {
        "published": stamp(at),
        "eventType": kind,
        "outcome": {"result": result, "reason": reason},
        "actor": {"id": "00u1", "type": "User", "alternateId": user},
        "client": {"ipAddress": ip, "userAgent": {"rawUserAgent": AGENT}, "geographicalContext": place},
        "device": None,
        "authenticationContext": {"externalSessionId": "s1"},
        "securityContext": {"asNumber": 64500, "isProxy": False},
        "debugContext": {"debugData": {"dtHash": "d1"}},
        "transaction": {"id": f"t{at}"},
        "target": None,
    }
    return json.dumps(record | more)


def sign_in(code=0, *, at=0, user="kim", ip=IP, **more):
    return {
        "createdDateTime": stamp(at).replace("Z", ".0000000+00:00"),
        "userPrincipalName": user,
        "ipAddress": ip,
        "status": {"errorCode": code},
        "isInteractive": True,
        "sessionId": "s1",
        "userAgent": AGENT,
        "deviceDetail": {"deviceId": "d1"},
        "location": {"countryOrRegion": "NO", "geoCoordinates": {"latitude": 59.9, "longitude": 10.7}},
        "autonomousSystemNumber": 64500,
    } | more


def entra(code=0, category="SignInLogs", **more):
    record = {"time": stamp(900), "operationName": "Sign-in activity", "category": category, "tenantId": "t"}
    return json.dumps(record | {"resultType": str(code), "properties": sign_in(code, **more)})


def log_analytics():
    names = {"ipAddress": "IPAddress", "location": "LocationDetails"}
    row = {names.get(key, key[0].upper() + key[1:]): value for key, value in sign_in().items()}
    return json.dumps(row | {"Category": "SignInLogs", "ResultType": "0"})


def auth0_data(kind="s", *, at=0, user="kim", ip=IP, **more):
    record = {"log_id": "9", "date": stamp(at), "type": kind, "ip": ip, "user_name": user, "user_id": "auth0|1"}
    return record | {"user_agent": AGENT, "details": {"session_id": "s1"}} | more


def auth0(kind="s", **more):
    return json.dumps({"log_id": "9", "data": auth0_data(kind, **more)})


def keycloak_message(kind="LOGIN", error=None, *, user="kim", ip=IP, quoted=True, client="shop", known=True):
    head = {"type": kind, "realmId": "r", "clientId": client, "userId": "u1" if known else "null", "ipAddress": ip}
    head |= {"error": error} if error else {}
    details = {"auth_method": "openid-connect", "code_id": "s1", "username": user, "authSessionTabId": "x"}
    if quoted:
        return ", ".join('{}="{}"'.format(key, value.replace('"', '\\"')) for key, value in (head | details).items())
    details = {key: f"'{value}'" if " " in value else value for key, value in details.items()}
    if error == "client_not_found":
        details = {}
    return ", ".join(f"{key}={value}" for key, value in (head | details).items())


def keycloak(*kind, at=0, **more):
    time = stamp(at).replace("T", " ").replace("Z", ",000")
    return f"{time} WARN  [org.keycloak.events] (executor-thread-1) {keycloak_message(*kind, **more)}"


def keycloak_json(*kind, keys=("timestamp", "loggerName"), logger="org.keycloak.events"):
    return json.dumps({keys[0]: stamp(), keys[1]: logger, "message": keycloak_message(*kind)})


def keycloak_stored(kind="LOGIN"):
    record = {"time": T0 * 1000, "type": kind, "realmId": "r", "userId": "u1", "sessionId": "s1", "ipAddress": IP}
    return json.dumps(record | {"details": {"username": "kim"}})


def windows(event=4624, *, at=0, user="kim", ip=IP, computer="FS1.example.org", **more):
    data = {"TargetUserName": user, "IpAddress": ip, "LogonType": "3", "TargetLogonId": "0x3E7A"}
    data |= {"SubjectUserName": "FS1$", "WorkstationName": "D1"} | more
    winlog = {"event_id": event, "computer_name": computer, "event_data": data}
    return json.dumps({"@timestamp": stamp(at), "winlog": winlog, "message": "An account was logged on."})


def ecs(outcome="success", *, at=0, user="kim", ip=IP, dotted=False, **more):
    flat = {
        "@timestamp": stamp(at),
        "event.category": ["authentication"],
        "event.outcome": outcome,
        "user.name": user,
        "source.ip": ip,
        "source.as.number": 64500,
        "source.geo.country_iso_code": "NO",
        "source.geo.location": {"lat": 59.9, "lon": 10.7},
        "session.id": "s1",
        "device.id": "d1",
        "user_agent.original": AGENT,
    } | {key.replace("_", "."): value for key, value in more.items()}
    nested = {}
    for keys, value in flat.items():
        *parents, last = keys.split(".")
        inner = nested
        for key in parents:
            inner = inner.setdefault(key, {})
        inner[last] = value
    return json.dumps(flat if dotted else nested)


LOGINS = {
    "okta": okta(),
    "okta eventbridge": json.dumps({"detail-type": "SystemLog", "detail": json.loads(okta())}),
    "entra": entra(),
    "entra graph": json.dumps(sign_in()),
    "entra log analytics": log_analytics(),
    "auth0": auth0(),
    "auth0 api": json.dumps(auth0_data()),
    "auth0 eventbridge": json.dumps({"time": stamp(60), "detail": json.loads(auth0())}),
    "keycloak": keycloak(),
    "keycloak unquoted": keycloak(quoted=False),
    "keycloak json": keycloak_json(),
    "keycloak ecs": keycloak_json(keys=("@timestamp", "log.logger")),
    "keycloak api": keycloak_stored(),
    "windows": windows(),
    "ecs": ecs(),
    "ecs dotted": ecs(dotted=True),
}
