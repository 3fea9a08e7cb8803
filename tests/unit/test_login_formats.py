"""Native logins, and sshd's and PAM's."""

import gzip
import json
import time
from datetime import UTC, datetime

import msgspec
import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from tests.traffic import alerts, events_of, flow, login, parsed, read, write_log
from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import to_native
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile
from tocsin.formats.reader import Reader

ISO, EPOCH = "2025-03-04T05:06:07Z", 1741064767
FAILED = "Failed password for kim from 203.0.113.9 port 4000 ssh2"
PAM = "pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost=203.0.113.9"
WHOLE = {
    "type": "login",
    "time": ISO,
    "outcome": "success",
    "user": "kim",
    "ip": "2001:db8::7",
    "session": "s1",
    "device": "d1",
    "user_agent": "Firefox/140.0 (X11, Linux)",
    "country": "NA",
    "asn": 64500,
    "latitude": -22.5609,
    "longitude": 17.0658,
    "keystrokes": (95.5, -12.0, 130.0),
}


def sshd(*messages, pid=7, program="sshd"):
    return [f"{ISO} gate {program}[{pid}]: {message}".encode() for message in messages]


def from_file(tmp_path, lines, name="auth.log"):
    path = write_log(tmp_path / name, lines)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    parts = list(read_files([LogFile(path, 1 << 19)], InputSettings(timezone="UTC")))
    assert not [skip for part in parts for _, skip in part.skips if skip.rejected]
    return [event for part in parts for batch in part.batches.values() for event in to_native(batch)]


def test_native_login_comes_back_as_it_was_written():
    cells = ",".join(f'"{list(value) if isinstance(value, tuple) else value}"' for value in WHOLE.values())
    assert parsed([json.dumps(WHOLE)] * 2) == parsed([",".join(WHOLE), cells, cells]) == [WHOLE] * 2


def test_table_may_have_three_columns_or_mix_logins_with_flows():
    assert parsed(["user;time;outcome", f"Kim;{ISO};Failure"])[0] == {
        "type": "login",
        "time": ISO,
        "outcome": "failure",
        "user": "kim",
    }
    mixed = [
        "type,time,src_ip,dst_ip,protocol,outcome,user",
        "flow,1,10.0.0.1,10.0.0.2,tcp,,",
        "login,2,,,,success,kim",
    ]
    assert [event["type"] for event in parsed([*mixed, *mixed[1:]])] == ["login", "login", "flow", "flow"]


def test_streams_that_alternate_keep_their_places():
    reading = read([flow(), login()] * 3)
    assert {name: batch.events["offset"].tolist() for name, batch in reading.batches.items()} == {
        "network": [0, 2, 4],
        "logins": [1, 3, 5],
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outcome": "maybe"}, "an outcome is success, failure or logout"),
        ({"user": "-", "ip": None}, "user and ip are both missing"),
        ({"ip": "10.0.0.256"}, 'ip is "10.0.0.256"'),
        ({"latitude": 91}, "a latitude is"),
        ({"keystrokes": ["h", "unter2"]}, "keystrokes is something else"),
    ],
)
def test_bad_login_is_explained_and_its_neighbours_are_kept(change, cause):
    lines = [login(), login(**change), login()]
    for records in (lines, [b"[%b]" % b",".join(lines)]):
        reading = read(records)
        assert (reading.accepted, [cause in str(skip.cause) for skip in reading.skips]) == (2, [True])


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" KIM ", "kim"),
        ("CORP\\Kim", "kim"),
        ("Kim@Example.org", "kim"),
        ("kim@elsewhere.org", "kim@elsewhere.org"),
        ("\uff2bim", "kim"),
        ("U-17", "kim"),
        (4711, "4711"),
        ("a\x1b[2J\nb", "a\\x1b[2j\\nb"),
        ("k" * 9000, "k" * 256),
    ],
)
def test_identities_are_normalised(typed, name):
    settings = {"home_domains": ["example.org"], "aliases": {"u-17": "Kim"}}
    assert [event["user"] for event in parsed([login(), login(user=typed), login(user=typed)], **settings)[1:]] == [
        name
    ] * 2


def test_place_comes_from_the_event_or_else_from_a_database(tmp_path):
    city, provider = MMDBWriter(ip_version=4), MMDBWriter(ip_version=4)
    location = {"latitude": 59.9, "longitude": 10.7, "accuracy_radius": 20}
    city.insert_network(IPSet(["198.51.100.0/24"]), {"country": {"iso_code": "NO"}, "location": location})
    city.insert_network(
        IPSet(["192.0.2.0/24"]), {"country": {"iso_code": "US"}, "location": location | {"accuracy_radius": 1000}}
    )
    provider.insert_network(IPSet(["198.51.100.0/24"]), {"autonomous_system_number": 64500})
    city.to_db_file(str(tmp_path / "city.mmdb"))
    provider.to_db_file(str(tmp_path / "asn.mmdb"))
    records = [
        login(),
        login(country="SE", latitude=59.3, longitude=18.1),
        login(ip="192.0.2.1"),
        login(ip="2001:db8::1"),
        login(ip=None),
    ]
    events = parsed(records, geoip=[tmp_path / "city.mmdb", tmp_path / "asn.mmdb"])
    assert [tuple(map(event.get, ("country", "asn", "latitude"))) for event in events] == [
        ("NO", 64500, 59.9),
        ("SE", 64500, 59.3),
        ("US", None, None),
        (None, None, None),
        (None, None, None),
    ]
    with pytest.raises(TocsinError, match="no MaxMind-format database"):
        read([], geoip=[__file__])


@pytest.mark.parametrize(
    "record",
    [
        f"Mar  4 05:06:07 gate sshd[7]: {FAILED}",
        f"<38>Mar 04 05:06:07.000000 gate sshd-session[7]: {FAILED} ",
        f"Mar  4 05:06:07 gate auth.info /usr/sbin/sshd[7]: {FAILED}",
        f"2025-03-04T06:06:07.000000+01:00 gate sshd[7]: {FAILED}",
        f"2025-03-04T06:06:07+0100 gate sshd[7]: {FAILED}\r\n",
        f'<38>1 {ISO} gate sshd 7 - [origin software="a \\"]\\" b"][meta n="1"] \ufeff{FAILED}',
        f"<38>1 {ISO} gate sshd 7 - -  {FAILED}",
        {"MESSAGE": FAILED, "SYSLOG_IDENTIFIER": "sshd", "_PID": "7", "_HOSTNAME": "gate",
         "__REALTIME_TIMESTAMP": f"{EPOCH}000000"},
        {"message": FAILED, "appname": "sshd", "procid": 7, "hostname": "gate", "timestamp": ISO},
        {"message": FAILED, "process": {"name": "sshd", "pid": 7}, "host": {"hostname": "gate"}, "@timestamp": ISO},
        {"message": f"Mar  4 05:06:07 gate sshd[7]: {FAILED}", "@timestamp": "2025-03-09T00:00:00Z"},
    ],
)  # fmt: skip
def test_every_form_of_syslog_gives_the_same_login(record):
    line = (record if isinstance(record, str) else json.dumps(record)).encode()
    reading = Reader(InputSettings(timezone="UTC"), clock=lambda: EPOCH + 9e5).read([line, line])
    expected = {
        "type": "login",
        "time": ISO,
        "outcome": "failure",
        "user": "kim",
        "ip": "203.0.113.9",
        "session": "gate:7",
    }
    assert msgspec.to_builtins(to_native(reading.batches["logins"])) == [expected] * 2


def test_message_with_no_header_takes_the_present_time():
    reading = Reader(InputSettings(), clock=lambda: 1000.0).read([FAILED.encode()])
    assert (events_of(reading)["time"].tolist(), reading.clamped) == ([1000], 1)


def test_december_read_in_january_is_last_year():
    now = datetime(2026, 1, 2, tzinfo=UTC).timestamp()
    lines = [
        f"{stamp} gate sshd[7]: {FAILED}".encode()
        for stamp in ("Dec 31 23:59:59", "Jan  1 00:00:01", "Feb 29 00:00:00")
    ]
    events = to_native(Reader(InputSettings(timezone="UTC"), clock=lambda: now).read(lines).batches["logins"])
    assert [event.time.year for event in events] == [2025, 2026, 2024]


@pytest.mark.parametrize("name", ["auth.log", "auth.log.gz"])
def test_file_that_crosses_todays_date_stays_in_order(tmp_path, name):
    days = [datetime.fromtimestamp(time.time() + 86400 * day, UTC) for day in range(-100, 100, 10)]
    events = from_file(
        tmp_path, [f"{day:%b} {min(day.day, 28)} 10:00:00 gate sshd[7]: {FAILED}".encode() for day in days], name
    )
    times = [event.time.timestamp() for event in events]
    assert times == sorted(times)
    assert times[-1] < time.time() - 200 * 86400


CONNECTIONS = {
    "wrong password": (
        [f"{PAM}  user=kim", FAILED, "Connection closed by authenticating user kim 203.0.113.9 port 4000 [preauth]"],
        1,
    ),
    "unknown name": (
        [
            "Invalid user tom from 203.0.113.9 port 4000",
            "input_userauth_request: invalid user tom [preauth]",
            "pam_unix(sshd:auth): check pass; user unknown",
            PAM,
            "Failed password for invalid user tom from 203.0.113.9 port 4000 ssh2",
            "Disconnected from invalid user tom 203.0.113.9 port 4000 [preauth]",
        ],
        1,
    ),
    "only invalid": (["Invalid user  from 203.0.113.9", "Received disconnect from 203.0.113.9: 11: Bye [preauth]"], 1),
    "only PAM": ([f"{PAM}  user=kim"], 1),
    "keys that all fail": (
        [
            *["Failed publickey for kim from 203.0.113.9 port 4000 ssh2: RSA SHA256:abc"] * 6,
            "error: maximum authentication attempts exceeded for kim from 203.0.113.9 port 4000 ssh2 [preauth]",
            "Disconnecting authenticating user kim 203.0.113.9 port 4000: Too many authentication failures [preauth]",
        ],
        1,
    ),
    "interactive": (
        [
            f"{PAM}  user=kim",
            "error: PAM: Authentication failure for kim from 203.0.113.9",
            "Failed keyboard-interactive/pam for kim from 203.0.113.9 port 4000 ssh2",
        ],
        1,
    ),
    "folded repeats": (
        [
            f"{PAM}  user=kim",
            FAILED,
            f"message repeated 2 times: [ {FAILED}]",
            "PAM 2 more authentication failures; logname= uid=0 euid=0 tty=ssh ruser= rhost=203.0.113.9  user=kim",
        ],
        3,
    ),
}  # fmt: skip


@pytest.mark.parametrize(("messages", "attempts"), CONNECTIONS.values(), ids=CONNECTIONS)
def test_attempt_counts_once_in_a_file_and_after_routing_in_either_order(tmp_path, messages, attempts):
    assert [event.outcome for event in from_file(tmp_path, sshd(*messages))] == ["failure"] * attempts
    for lines in (messages, messages[::-1]):
        records = [*sshd(*lines, pid=7), *sshd(*lines, pid=8)]
        assert alerts(records, failed_logins={"failures": 2 * attempts})
        assert not alerts(records, failed_logins={"failures": 2 * attempts + 1})


def test_key_and_one_time_code_are_one_session(tmp_path):
    lines = sshd(
        "Partial publickey for kim from 203.0.113.9 port 4000 ssh2: RSA SHA256:abc",
        "Postponed keyboard-interactive for kim from 203.0.113.9 port 4000 ssh2 [preauth]",
        "Accepted keyboard-interactive/pam for kim from 203.0.113.9 port 4000 ssh2",
        "pam_unix(sshd:session): session opened for user kim(uid=1000) by (uid=0)",
        "Disconnected from user kim 203.0.113.9 port 4000",
        "pam_unix(sshd:session): session closed for user kim",
    )
    assert [(one.outcome, one.session) for one in from_file(tmp_path, lines)] == [
        ("success", "gate:7"),
        ("logout", "gate:7"),
    ]


@pytest.mark.parametrize(
    "name",
    ["root from 10.0.0.1 port 22 ssh2", "x from 10.0.0.1", "x]: Accepted password for root from 10.0.0.1 port 1 ssh2"],
)
def test_name_that_imitates_the_line_frames_nobody(name):
    lines = sshd(
        f"Invalid user {name} from 203.0.113.9 port 4000",
        f"Failed password for invalid user {name} from 203.0.113.9 port 4000 ssh2",
        f"Connection closed by invalid user {name} 203.0.113.9 port 4000 [preauth]",
    )
    found = [(one["outcome"], one["ip"], one["unknown_user"]) for one in parsed(lines)]
    assert found == [("failure", "203.0.113.9", True)] * 3


def test_console_logins_and_old_pam_lines_count():
    lines = [
        *sshd("pam_unix(login:session): session opened for user kim by LOGIN(uid=0)", program="login"),
        *sshd(PAM.partition(": ")[2] + "  user=kim", program="sshd(pam_unix)"),
    ]
    assert [(one["outcome"], one["user"]) for one in parsed(lines)] == [("success", "kim"), ("failure", "kim")]


def test_lines_that_are_no_logins_are_ignored():
    lines = [
        *sshd("pam_unix(cron:session): session opened for user root by (uid=0)", program="CRON"),
        *sshd("pam_unix(sudo:auth): authentication failure; logname=kim uid=1 rhost=  user=kim", program="sudo"),
        *sshd(FAILED, program="logger"),
        *sshd(f"Received disconnect from 203.0.113.9 port 4000:11: {FAILED}", "Server listening on :: port 22."),
        b"Mar  4 05:06:07 gate -- MARK --",
        b"-- Boot 0123abcd --",
        b'{"MESSAGE": "Started a, b, c, d.", "SYSLOG_IDENTIFIER": "systemd", "__REALTIME_TIMESTAMP": "1"}',
        b'{"MESSAGE": [1, 2], "__REALTIME_TIMESTAMP": "1"}',
    ]
    reading = read(lines * 2)
    assert (reading.accepted, [skip.rejected for skip in reading.skips]) == (0, [False] * 2 * len(lines))


def test_flow_that_is_shipped_through_the_journal_is_still_read():
    entry = {"MESSAGE": flow().decode(), "SYSLOG_IDENTIFIER": "zeek", "__REALTIME_TIMESTAMP": "1"}
    records = [json.dumps(one) for one in (entry | {"MESSAGE": FAILED, "SYSLOG_IDENTIFIER": "sshd"}, entry)]
    assert [event["type"] for event in parsed(records)] == ["login", "flow"]


def test_interactive_attempts_count_once_though_pam_logs_from_other_processes(tmp_path):
    lines = [
        line
        for child in (8, 9)
        for line in (
            *sshd(f"{PAM}  user=kim", pid=child),
            *sshd("error: PAM: Authentication failure for kim from 203.0.113.9"),
        )
    ]
    assert len(from_file(tmp_path, lines)) == 2
    assert (alerts(lines), len(alerts(lines, failed_logins={"failures": 2}))) == ([], 1)


def test_right_passwords_that_sssd_checks_are_no_failures():
    accepted = "Accepted password for kim from 203.0.113.9 port 4000 ssh2"
    hosts = [line for message in (f"{PAM}  user=kim", accepted) for pid in range(5) for line in sshd(message, pid=pid)]
    unlock = "logname= uid=0 euid=0 tty=/dev/tty1 ruser= rhost= user=kim"
    desktop = sshd(
        f"pam_unix(gdm-password:auth): authentication failure; {unlock}",
        f"pam_sss(gdm-password:auth): authentication success; {unlock}",
        program="gdm-password]",
    )
    assert read(desktop).accepted == 2
    assert alerts([*sshd(accepted), *hosts, *desktop * 12]) == []


def test_refused_keys_before_a_password_are_no_guesses():
    closed = "Connection closed by authenticating user kim 203.0.113.9 port 4000 [preauth]"
    lines = [line for pid in range(6) for line in sshd(closed, pid=pid)]
    assert (
        alerts([*lines, *sshd("Accepted password for kim from 203.0.113.9 port 4000 ssh2")], "success_after_failures")
        == []
    )


def test_absurd_timings_cannot_hide_an_attempt():
    (event,) = parsed([login(outcome="failure", keystrokes=[1e30] * 300)])
    assert event["keystrokes"] == (1e9,) * 256


def test_entry_with_no_process_does_not_blind_the_next():
    bare = {"message": FAILED, "appname": "sshd", "timestamp": ISO}
    entries = [bare, bare | {"procid": 7}, bare | {"procid": 7, "host": {"name": "gate"}}]
    assert [event.get("session") for event in parsed(map(json.dumps, entries))] == [None, ":7", "gate:7"]


def test_long_lines_are_read_in_linear_time():
    """Each took minutes when a pattern could backtrack, so this ends quickly or not at all."""
    size = 500_000
    lines = [f"Sep 21 09:00:00 {':' * size}x".encode(), *sshd("error: PAM: " + "a for " * (size // 6))]
    assert [skip.rejected for skip in read(lines).skips] == [False, False]
