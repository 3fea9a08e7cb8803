"""Attacks whose connections succeed, and the ordinary traffic that resembles them."""

import random

import pytest

from tests.traffic import flow, found, scan

OUTSIDER, MB, HOUR = "203.0.113.9", 1_000_000, 3600


def check_ins(count=60, gap=60, jitter=0.2, seed=0, **fields):
    pick, at, records = random.Random(seed), 0, []
    for _ in range(count):
        at += gap * pick.uniform(1 - jitter, 1 + jitter) if jitter is not None else pick.expovariate(1 / gap)
        usual = {
            "dst": OUTSIDER,
            "port": 443,
            "duration": 0.3,
            "src_bytes": pick.randrange(800, 1000),
            "service": "ssl",
        }
        records.append(flow(at, **usual | fields))
    return records


def in_time_order(*logs):
    return sorted((record for log in logs for record in log), key=lambda record: float(record.split(b",")[0][9:]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("gap", "jitter"), [(5, 0), (60, 0.1), (60, 0.3), (300, 0.2)])
def test_beacon_is_found_through_jitter(gap, jitter, seed):
    (finding,) = found(check_ins(gap=gap, jitter=jitter, seed=seed), "beacon")
    assert (finding.severity, finding.entities) == ("medium", {"ip": "10.0.0.1", "target_ip": OUTSIDER})
    assert float(finding.summary.split()[-4]) == pytest.approx(gap, rel=0.2)


def test_beacon_is_found_on_a_busy_host_that_misses_some_check_ins():
    browsing = [flow(n, dst=f"198.18.{n % 99}.{n % 251}", port=443, src_bytes=500) for n in range(3600)]
    patchy = [record for number, record in enumerate(check_ins()) if number % 12]
    assert [one.entities["target_ip"] for one in found(in_time_order(browsing, patchy), "beacon")] == [OUTSIDER]


def test_same_request_again_and_again_is_a_beacon_at_any_pace():
    (finding,) = found(check_ins(150, gap=10, jitter=None, src_bytes=649), "beacon")
    assert "again and again with 649 bytes" in finding.summary


@pytest.mark.parametrize(
    "records",
    [
        check_ins(300, jitter=None),
        check_ins(protocol="udp", port=123),
        check_ins(state="S0"),
        check_ins(dst="169.254.169.254"),
        check_ins(state="OTH"),
        check_ins(duration=55),
        check_ins(dst_bytes=2 * MB),
        check_ins(300, jitter=0, dst="10.0.0.2"),
        check_ins(src=OUTSIDER, dst="10.0.0.2"),
    ],
    ids=[
        "a person",
        "ntp",
        "retries",
        "link-local",
        "keep-alive",
        "long poll",
        "video",
        "monitoring",
        "uptime check",
    ],
)
def test_ordinary_repetition_is_no_beacon(records):
    assert found(records, "beacon") == []


@pytest.mark.parametrize(
    "records",
    [
        check_ins(gap=3600),
        check_ins(dst="192.168.0.4"),
        in_time_order(*(check_ins(src=f"10.0.0.{host}", seed=host) for host in range(1, 9))),
    ],
    ids=["slow", "to another inside host", "shared by many hosts"],
)
def test_doubtful_beacons_are_low(records):
    assert {finding.severity for finding in found(records, "beacon")} == {"low"}


def upload(hour, megabytes, **fields):
    sizes = {"src_bytes": int(megabytes * MB), "src_packets": int(megabytes * 700) + 9, "dst_bytes": 200}
    return flow(hour * HOUR, **{"dst": OUTSIDER, "port": 443, "service": "ssl", "duration": 30} | sizes | fields)


def habit(megabytes, hours=24):
    return [upload(hour, megabytes, dst="198.18.0.1") for hour in range(hours)]


def test_upload_is_measured_against_the_hosts_own_habit():
    (finding,) = found([*habit(2), upload(24, 60), upload(24.01, 60)], "exfiltration")
    assert (finding.severity, finding.entities["target_ip"]) == ("medium", OUTSIDER)
    assert (finding.reasons[0].observed, finding.reasons[0].usual) == (120 * MB, (0, 2 * MB))
    assert found([*habit(200), upload(24, 900)], "exfiltration") == []
    assert len(found([*habit(200), upload(24, 1100)], "exfiltration")) == 1


def test_new_host_has_a_higher_limit_except_in_an_unknown_protocol():
    assert found([upload(0, 900)], "exfiltration") == []
    assert len(found([upload(0, 1100)], "exfiltration")) == 1
    assert len(found([upload(0, 12, port=1337, service=None)], "exfiltration")) == 1


@pytest.mark.parametrize("targets", [1, 50])
def test_upload_in_small_parts_is_one_finding(targets):
    size = 0.05 if targets == 1 else 0.2
    parts = [upload(24 + n / 4000, size, dst=f"203.0.113.{n % targets}", duration=1) for n in range(3000)]
    parts.insert(900, upload(24.2, 5, dst="198.18.0.1"))
    assert len(found(habit(2) + parts, "exfiltration")) == 1


def test_older_hours_read_late_are_not_heaped_on_the_present_one():
    steady = habit(30, hours=44)
    assert found(steady[20:] + steady[:20], "exfiltration") == []


def test_one_way_log_of_a_server_on_a_high_port_shows_no_upload():
    one_way = {"state": None, "service": None, "dst_bytes": None, "dst_packets": None, "src_port": 8443}
    assert found([upload(3 + n / 999, 2, port=40000 + n, **one_way) for n in range(900)], "exfiltration") == []


def test_nightly_backup_is_reported_once():
    records = habit(2) + [upload(24 * day + hour, 5000 if hour == 0 else 2) for day in range(1, 20) for hour in (0, 9)]
    assert len(found(records, "exfiltration")) == 1


def test_upload_cannot_raise_its_own_limit_by_steps():
    records = habit(90) + [upload(24 + step, 90 * 4**step) for step in (1, 2)]
    assert len(found(records, "exfiltration")) == 1


@pytest.mark.parametrize(
    "records",
    [
        [upload(24, 900, dst="10.0.0.5")],
        [upload(24, 900, dst_bytes=800 * MB)],
        [upload(24, 2000, src_packets=4)],
        [upload(24, 900, duration=20 * HOUR)],
        [upload(24, 900, src_port=443, port=51000)],
        [
            upload(24, 0.002, dst_bytes=300 * MB),
            upload(24, 0.002, dst_bytes=9 * MB, dst="198.18.0.7"),
            upload(24, 400),
        ],
    ],
    ids=["inside", "a call", "miscounted", "a slow sync", "a server's replies", "a speed test"],
)
def test_ordinary_volume_is_no_exfiltration(records):
    assert found(habit(2) + records, "exfiltration") == []


def unheard(at, **fields):
    """A whole conversation, as a sensor that misses the replies logs it."""
    return flow(at, **{"port": 443, "state": "S0", "src_packets": 14, "src_bytes": 900} | fields)


def test_one_way_sensor_is_named_instead_of_raising_alarms():
    browsing = [unheard(n / 50, dst=f"198.18.0.{n % 40 if n < 200 else 1}") for n in range(1200)]
    pings = [flow(30, dst=f"10.0.1.{n}", protocol="icmp", src_port=8, state="OTH", dst_packets=0) for n in range(40)]
    lookups = [flow(40 + n / 90, protocol="udp", port=53, service="dns", state="S0") for n in range(900)]
    scanned = scan(browsing + pings + lookups)
    assert [(one.rule, one.severity, one.subject) for one in scanned.findings] == [
        ("one_way_sensor", "info", "ip"),
        ("one_way_sensor", "info", "target_ip"),
    ]
    assert "misses what 10.0.0.1 receives" in scanned.findings[0].summary
    assert not scanned.flagged[12:].any()


def test_scan_still_shows_to_a_one_way_sensor():
    records = [unheard(n) for n in range(20)] + [flow(30, dst=f"10.0.1.{n}", state="S0") for n in range(20)]
    assert len(found(records, "port_scan")) == 1


def test_resolver_that_has_answered_can_be_flooded():
    lookups = [flow(n / 90, protocol="udp", port=53, service="dns", state="S0" if n else "SF") for n in range(900)]
    assert len(found(lookups, "flood")) == 1
