"""Each identity provider gives the right login. Records come twice, since the second takes the fast decoder."""

import json
import random
from collections import Counter

import pytest

from tests.providers import (
    AGENT,
    IP,
    LOGINS,
    auth0,
    ecs,
    entra,
    keycloak,
    keycloak_json,
    keycloak_stored,
    okta,
    sign_in,
    stamp,
    windows,
)
from tests.traffic import flow, login, parsed, read, write_log
from tests.unit.test_formats import ENVELOPES
from tocsin.config import InputSettings
from tocsin.events import to_native
from tocsin.formats import parts
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile
from tocsin.formats.reader import Reader

KIM = {"type": "login", "time": stamp(), "outcome": "success", "user": "kim", "ip": IP, "session": "s1"}
FULL = KIM | {"device": "d1", "user_agent": AGENT, "country": "NO", "asn": 64500, "latitude": 59.9, "longitude": 10.7}
EXPECTED = {
    "okta": FULL | {"country": "Norway"},
    "entra": FULL,
    "auth0": KIM | {"user_agent": AGENT},
    "keycloak": KIM,
    "windows": KIM | {"session": "fs1.example.org:0x3e7a", "device": "d1"},
    "ecs": FULL,
}
MFA = "user.authentication.auth_via_mfa"
OTHERS = [
    okta(MFA),
    okta("user.authentication.sso"),
    okta("user.authentication.sso", "FAILURE", "Policy"),
    okta("user.account.lock", "FAILURE", "LOCKED_OUT"),
    okta("system.import.start", ip="a host", client=None, securityContext={"asNumber": -1}),
    okta(user="unknown", ip="null"),
    *(entra(code) for code in (50074, 50076, 50140, 50158, 53003, 70044)),
    entra(0, "NonInteractiveUserSignInLogs"),
    entra(50057, isInteractive=False),
    entra(0, "ServicePrincipalSignInLogs"),
    entra(0, "AuditLogs"),
    *(auth0(kind) for kind in ("f", "seacft", "ssa", "scoa", "fcoa", "sapi", "limit_wc")),
    auth0("fepft", description="Multifactor authentication required"),
    keycloak("LOGIN_ERROR", "expired_code"),
    keycloak("CODE_TO_TOKEN", quoted=False),
    "2025-10-09 08:53:20,000 INFO  [io.quarkus] (main) Profile prod activated.",
    "\tat org.keycloak.services.Resource.get(Resource.java:7)",
    keycloak_json("REFRESH_TOKEN"),
    keycloak_stored("UPDATE_PASSWORD"),
    windows(4672),
    windows(LogonType="5"),
    windows(ElevatedToken="%%1842", TargetLinkedLogonId="0x3E7B"),
    windows(4625, user="-", ip="-"),
    ecs("unknown"),
]
# These could be envelopes, so only the careful way can ignore them.
UNDECIDED = [ecs(event_category=["file"]), keycloak_json(logger="io.quarkus")]
FAILED = {"outcome": "failure"}
NOBODY = FAILED | {"user": None, "unknown_user": True}


@pytest.fixture
def careful(monkeypatch):
    """The parts of records that were read the careful way."""
    seen, original = [], Reader._read_guarded
    monkeypatch.setattr(Reader, "_read_guarded", lambda *arguments: seen.append(arguments[1]) or original(*arguments))
    return seen


def account(path):
    settings = InputSettings(timezone="UTC")
    batches = list(read_files([LogFile(path, settings.max_record_bytes)], settings))
    faults = [str(skip.cause) for part in batches for _, skip in part.skips if skip.rejected]
    return sum(part.accepted for part in batches), faults


@pytest.mark.parametrize("envelope", ENVELOPES)
@pytest.mark.parametrize("form", LOGINS)
def test_every_form_gives_its_login_and_takes_the_fast_decoder(form, envelope, careful):
    assert parsed([ENVELOPES[envelope](LOGINS[form])] * 3, timezone="UTC") == [EXPECTED[form.split()[0]]] * 3
    assert len(careful) == 1


@pytest.mark.parametrize("record", OTHERS + UNDECIDED, ids=range(len(OTHERS + UNDECIDED)))
def test_other_records_are_ignored_with_a_reason_that_names_nobody(record, careful):
    reading = read([record] * 3)
    assert (reading.accepted, [skip.rejected for skip in reading.skips]) == (0, [False] * 3)
    assert "kim" not in str(reading.skips[0].cause)
    assert len(careful) == (3 if record in UNDECIDED else 1)


DETAILS = [
    (okta(MFA, "FAILURE", "INVALID_CREDENTIALS"), FAILED | {"user": "kim"}),
    (okta(result="FAILURE", reason="VERIFICATION_ERROR", actor={"id": "unknown", "alternateId": "hunter2"}), NOBODY),
    (okta("user.session.end"), {"outcome": "logout", "session": "s1"}),
    (okta(actor={"type": "SystemPrincipal"}, target=[{}, {"type": "User", "alternateId": "Lee"}]), {"user": "lee"}),
    (okta(securityContext={"isProxy": True, "asNumber": None}), {"proxy": True, "asn": None}),
    (okta(debugContext=None, device={"id": "d2"}), {"device": "d2"}),
    (okta(debugContext={"debugData": {"factor": "SIGNED_NONCE"}}), {"passwordless": True}),
    (okta(authenticationContext={"externalSessionId": "unknown"}), {"session": None}),
    (entra(50126, "NonInteractiveUserSignInLogs"), FAILED),
    (entra(500121), FAILED),
    (entra(50034), NOBODY),
    (entra(location={"countryOrRegion": "", "geoCoordinates": {"latitude": 0, "longitude": 0}}), {"latitude": None}),
    (entra(location={"countryOrRegion": "NA"}), {"country": "NA"}),
    (entra(authenticationDetails=[{"authenticationMethod": "FIDO2 security key"}]), {"passwordless": True}),
    (entra(riskEventTypes_v2=["anonymizedIPAddress"]), {"proxy": True}),
    (auth0("fp"), FAILED | {"user": "kim"}),
    (auth0("fu", user_id=""), NOBODY),
    (auth0("slo"), {"outcome": "logout", "session": "s1"}),
    (auth0(location_info={"country_code": "NO", "latitude": "59.9", "longitude": "10.7"}), {"latitude": 59.9}),
    (keycloak("LOGIN_ERROR", "user_not_found", known=False), NOBODY),
    (keycloak("LOGOUT", user=""), {"outcome": "logout", "user": "u1", "session": "s1"}),
    (keycloak(user="Kim Lee", quoted=False), {"user": "kim lee", "session": "s1"}),
    (keycloak(ip="not an address"), {"user": "kim", "ip": None}),
    (keycloak(ip=f"{IP}:4711"), {"ip": IP}),
    (f"\x1b[33m{keycloak()}\x1b[0m", {"user": "kim"}),
    (windows("4625", SubStatus="0xC0000064"), NOBODY),
    (windows(4634, ip=None, TargetLogonId="0x3e7a"), {"outcome": "logout", "session": "fs1.example.org:0x3e7a"}),
    (windows(4625.0), FAILED),
    (ecs("Failure", event_category=["Authentication"]), FAILED),
    (windows(computer="FS2"), {"session": "fs2:0x3e7a"}),
    *((windows(ip=ip, LogonType="2"), {"ip": None, "device": "fs1"}) for ip in ("127.0.0.1", "::1", "-")),
    (windows(LogonType="10", WorkstationName="FS1"), {"device": None}),
    (windows(AuthenticationPackageName="Kerberos"), {"passwordless": True}),
    (ecs("failure", event_reason="USER_NOT_FOUND"), NOBODY),
    (ecs(event_type=["end"], event_category="authentication"), {"outcome": "logout"}),
    (ecs(source_geo_location=[10.7, 59.9]), {"latitude": 59.9, "longitude": 10.7}),
    (ecs(source_geo_location="59.9,10.7", dotted=True), {"latitude": 59.9, "longitude": 10.7}),
    (ecs(message=okta(user="lee")), {"user": "kim"}),
    (ecs(process_name="sshd", message=f"Accepted publickey for kim from {IP} port 1 ssh2"), {"passwordless": True}),
]


@pytest.mark.parametrize(("record", "expected"), DETAILS, ids=range(len(DETAILS)))
def test_outcome_and_marks(record, expected):
    assert [{key: event.get(key) for key in expected} for event in parsed([record] * 2)] == [expected] * 2


@pytest.mark.parametrize("quoted", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "x, ipAddress=203.0.113.1, error=expired_code, username=lee",
        "x', userId=u2, ipAddress=203.0.113.1, error=client_not_found, username='lee",
        'x", ipAddress="203.0.113.1", error="expired_code", username="lee',
        'x", error=',
        "x\\",
        "x='",
    ],
)
def test_keycloak_name_cannot_imitate_other_pairs(name, quoted):
    record = keycloak("LOGIN_ERROR", "user_not_found", user=name, quoted=quoted, known=False)
    for event in parsed([record] * 2, keep_unknown_names=True) or [{}]:
        assert (event["outcome"], event["ip"], event["unknown_user"]) == ("failure", IP, True)
        assert event.get("user") != "lee"


@pytest.mark.parametrize("quoted", [True, False])
def test_keycloak_client_id_cannot_forge_a_failure(quoted):
    client = "x, userId=u2, ipAddress=203.0.113.1, error=invalid_user_credentials, username=lee"
    assert parsed([keycloak("LOGIN_ERROR", "client_not_found", client=client, quoted=quoted)] * 2) == []


def test_keycloak_time_is_in_the_configured_zone_and_needs_a_date():
    assert parsed([keycloak()], timezone="Europe/Oslo")[0]["time"] == stamp(-7200)
    assert "has no date" in str(read([keycloak()[11:]]).skips[0].cause)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda at: [okta(result="FAILURE", at=at)],
        lambda at: [okta(MFA, "FAILURE", at=at)],
        lambda at: [okta(kind, "FAILURE", at=at) for kind in (MFA, "user.session.start", "user.account.lock")],
        lambda at: [okta(kind, at=at) for kind in (MFA, "user.session.start", MFA, "user.authentication.sso")],
        lambda at: [entra(code, at=at) for code in (50074, 50140, 0)],
        lambda at: [auth0(kind, at=at, description="Wrong email or password.") for kind in ("fp", "fepft")],
    ],
)
def test_attempt_counts_once(attempt, tmp_path):
    records = [record.encode() for at in range(3) for record in attempt(at)]
    assert account(write_log(tmp_path / "log", records)) == (3, [])


FIELDS = {"time": "@timestamp", "src_ip": "source.ip", "dst_ip": "destination.ip", "protocol": "network.transport"}
ECS_FLOWS = [
    ecs(event_category=category, destination_ip="10.0.0.2", network_transport="tcp", dotted=dotted)
    for category in (["network"], ["network", "authentication"])
    for dotted in (False, True)
]


def test_mapped_ecs_flows_and_ecs_logins_share_a_file():
    events = parsed([ecs(), ecs(dotted=True), windows(), *ECS_FLOWS] * 2, mappings={"firewall": {"fields": FIELDS}})
    assert Counter(event["type"] for event in events) == {"flow": 8, "login": 6}


@pytest.mark.parametrize("mappings", [{}, {"firewall": {"fields": FIELDS}}], ids=["plain", "mapped"])
def test_mixed_formats_are_read_as_each_record_is_alone(mappings):
    records = [*LOGINS.values(), *OTHERS, *UNDECIDED, *ECS_FLOWS, *(record for record, _ in DETAILS)]
    records += [flow().decode(), login(realmId="r").decode()]
    records = [wrap(record).encode() for record in records for wrap in (ENVELOPES["bare"], ENVELOPES["filebeat"])]
    settings = InputSettings(mappings=mappings, timezone="UTC")

    def fates(batch):
        reading = Reader(settings).read(batch)
        found = {skip.position: (skip.rejected, str(skip.cause)) for skip in reading.skips}
        for one in reading.batches.values():
            found |= dict(zip(one.events["offset"].tolist(), to_native(one), strict=True))
        return [found[position] for position in range(len(batch))]

    alone = {record: fates([record])[0] for record in records}
    mixed = random.Random(0).choices(records, k=3000)
    assert fates(mixed) == [alone[record] for record in mixed]


def test_event_hubs_batch_of_a_megabyte_is_read_whole_and_fast(careful):
    records = [entra(0, "NonInteractiveUserSignInLogs"), entra()] * 1100
    batch = f'{{"records": [{", ".join(records)}]}}'
    reading = read([batch])
    assert (len(batch) > 1 << 20, reading.accepted, len(careful)) == (True, 1100, 1)
    assert [(skip.index, skip.rejected) for skip in reading.skips] == [(at, False) for at in range(0, 2200, 2)]


@pytest.mark.parametrize("indent", [None, 2])
def test_file_of_large_graph_pages_is_read_whole(indent, tmp_path):
    page = {"@odata.context": "x", "@odata.count": 999, "value": [sign_in(unused="x" * 2000)] * 999, "more": "y"}
    assert account(write_log(tmp_path / "log", [json.dumps(page, indent=indent).encode()] * 2)) == (1998, [])


@pytest.mark.parametrize("depth", [300, 100_000])
def test_large_batch_that_is_nested_too_deeply_is_rejected(depth):
    (skip,) = read([f'{{"records": [{", ".join([entra()] * 50)}, {"[" * depth}{"]" * depth}]}}']).skips
    assert "nested more than" in str(skip.cause)


def test_batch_past_its_limit_says_what_to_do():
    (skip,) = read([b'{"records": [' + b" " * parts.MAX_BATCH_BYTES]).skips
    assert "export it in smaller pages" in str(skip.cause)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("okta", {"success": 2, "failure": 1, "ignored": 4}),
        ("entra-signin", {"success": 4, "ignored": 1}),
        ("keycloak", {"success": 1, "failure": 7, "logout": 1, "ignored": 1}),
        ("auth0", {"success": 20, "failure": 2, "ignored": 3}),
        ("windows-ecs", {"success": 1, "logout": 1, "ignored": 1}),
    ],
)
def test_other_projects_samples(data, folder, expected, careful):
    records = samples(data / "formats" / folder)
    outcomes = Counter(event["outcome"] for event in parsed(records))
    assert outcomes + Counter(ignored=len(records) - outcomes.total()) == expected
    for record in records:
        careful.clear()
        read([record] * 2)
        assert len(careful) == 1


def samples(folder):
    records = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith("sekoia"):
            records.append(json.loads(path.read_text())["input"]["message"])
        elif path.suffix in (".log", ".ndjson"):
            records += path.read_text().splitlines()
        elif path.name == "elastic_login-failure.json":
            records += map(json.dumps, json.loads(path.read_text())["events"])
        elif path.name == "ocsf_session_start.json":
            records.append(path.read_text())
    return records
