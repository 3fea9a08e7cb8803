import numpy as np
import pytest

from tests.traffic import RECENTLY, T0, batch_of, flow, found, scan
from tocsin.config import Settings
from tocsin.detectors.contract import Scores
from tocsin.detectors.network import SOURCE
from tocsin.training.simulation import office_log

OUTSIDER = "203.0.113.9"


def sweep(count, gap=1, start=0, **fields):
    return [flow(start + n * gap, **{"dst": f"10.0.1.{n}", "port": 445, "state": "S0"} | fields) for n in range(count)]


def flooding(count, seconds=20, **fields):
    return [flow(n * seconds / count, **{"dst": OUTSIDER, "state": "S0"} | fields) for n in range(count)]


def test_port_scan_fires_at_the_twentieth_target():
    assert found(sweep(19), "port_scan") == []
    (finding,) = found(sweep(25), "port_scan")
    assert (finding.severity, finding.entities, finding.time.timestamp()) == (
        "medium",
        {"ip": "10.0.0.1"},
        T0 + 19,
    )
    assert finding.summary == "10.0.0.1 probed at least 20 hosts on port 445 in vain within 15 minutes."
    assert [evidence.origin["line"] for evidence in finding.evidence] == [17, 18, 19]


def test_flows_are_flagged_even_during_the_cooldown():
    assert scan(sweep(25), flow_model={"enabled": False}).flagged.tolist() == [False] * 19 + [True] * 6


def test_scan_from_outside_is_low_and_belongs_to_its_target():
    (finding,) = found([flow(n, OUTSIDER, port=n + 1, state="REJ") for n in range(30)], "port_scan")
    assert (finding.severity, finding.subject_key) == ("low", "target_ip:10.0.0.2")


def test_home_networks_can_include_public_addresses():
    (finding,) = found(sweep(20, src=OUTSIDER), "port_scan", home_networks=["203.0.113.0/24"])
    assert finding.severity == "medium"


def test_ping_sweep_is_a_scan():
    records = sweep(20, protocol="icmp", src_port=8, port=0, state="OTH", dst_packets=0)
    assert "20 hosts by ping" in found(records, "port_scan")[0].summary


@pytest.mark.parametrize(
    "records",
    [
        sweep(60, gap=50),
        sweep(60, state="SF"),
        sweep(60, protocol="udp"),
        sweep(60, state="SH", src_packets=40, dst_packets=0),
        [record for failure in sweep(60, gap=0) for record in [failure, *[flow()] * 9]],
    ],
    ids=["slow", "connected", "unanswered udp", "one-sided sensor", "busy proxy"],
)
def test_ordinary_failures_are_no_scan(records):
    assert found(records, "port_scan") == []


def test_outside_ipv6_addresses_of_one_64_count_together():
    records = [flow(n, f"2001:db8:1:2::{n + 1:x}", port=n + 1, state="S0") for n in range(20)]
    assert found(records, "port_scan")[0].entities["ip"] == "2001:db8:1:2::/64"
    assert found([record.replace(b"2001:db8", b"fd00:db8") for record in records], "port_scan") == []


@pytest.mark.parametrize("stray", [-400 * 86400, 400 * 86400, -1000])
def test_wrongly_dated_flows_do_not_hide_attacks(stray):
    attack = sweep(21) + flooding(520)
    strays = [flow(stray, dst=OUTSIDER, state="S0")]
    records = [record for n, one in enumerate(attack) for record in [one] + strays * (n % 7 == 0)]
    assert {"port_scan", "flood"} <= {finding.rule for finding in scan(records).findings}


def test_older_log_after_a_newer_one_is_still_searched():
    assert len(found(sweep(40, start=86400) + sweep(40), "port_scan")) == 2


def test_cooldown_mutes_one_source_for_an_hour():
    records = sweep(20) + sweep(20, start=600) + sweep(20, start=700, src="10.0.0.7") + sweep(20, start=3700)
    assert [finding.entities["ip"] for finding in found(records, "port_scan")] == [
        "10.0.0.1",
        "10.0.0.7",
        "10.0.0.1",
    ]


def test_disabled_rule_neither_fires_nor_flags():
    scanned = scan(sweep(30), port_scan={"enabled": False}, flow_model={"enabled": False})
    assert (scanned.findings, scanned.flagged.any()) == ([], False)


def retries(states, gap=30, dst=OUTSIDER):
    return [flow(n * gap, dst=dst, port=6667, state={"x": "S0", ".": "SF"}[state]) for n, state in enumerate(states)]


@pytest.mark.parametrize(
    ("records", "severities"),
    [
        (retries("x" * 9), []),
        (retries("x" * 10), ["medium"]),
        (retries("xxxx.xxxxx"), ["medium"]),
        (retries("xxx.xxx.xxx.xxx."), []),
        (retries("." * 50 + "x" * 10), ["medium"]),
        (retries("x" * 30, gap=1000), []),
        (retries("x" * 10, dst="10.0.0.2"), ["low"]),
        (retries("x" * 10) + retries("x" * 10, dst="203.0.113.10"), ["medium", "medium"]),
    ],
)
def test_failed_retries(records, severities):
    assert [finding.severity for finding in found(records, "failed_retries")] == severities


def test_scan_does_not_push_out_the_retried_target():
    records = retries("xx") + sweep(100, gap=0) + retries("x" * 8)
    assert found(records, "failed_retries")[0].entities["target_ip"] == OUTSIDER


@pytest.mark.parametrize(("sources", "ports", "count"), [(10, 10, 1), (9, 30, 0), (30, 9, 0)])
def test_probed_host_needs_many_sources_and_many_ports(sources, ports, count):
    records = [flow(n * 60, f"203.0.113.{n % sources}", port=1 + n % ports, state="REJ") for n in range(30)]
    assert [(one.severity, one.entities) for one in found(records, "probed_host")] == [
        ("low", {"target_ip": "10.0.0.2"})
    ] * count


def test_inside_ipv6_hosts_probe_as_many_and_an_outside_64_as_one():
    for prefix, count in [("fd00::", 1), ("2001:db8::", 0)]:
        assert len(found([flow(n, f"{prefix}{n}", port=n, state="REJ") for n in range(1, 16)], "probed_host")) == count


def test_flood_by_one_insider_is_high_and_names_it():
    assert found(flooding(499, protocol="udp"), "flood") == []
    (finding,) = found(flooding(500, protocol="udp"), "flood")
    assert (finding.severity, finding.subject_key) == ("high", "ip:10.0.0.1")


def test_flood_from_many_sources_names_only_the_target():
    records = [flow(n / 50, f"198.18.{n // 250}.{n % 250}", state="S0") for n in range(600)]
    (finding,) = found(records, "flood")
    assert (finding.severity, finding.entities) == ("medium", {"target_ip": "10.0.0.2"})


@pytest.mark.parametrize(
    "records",
    [
        flooding(2000, seconds=300),
        flooding(2000, state="SF"),
        flooding(2000, protocol="udp", port=514),
        flooding(2000, protocol="udp", dst="224.0.0.251"),
        flooding(2000, protocol="udp", dst="10.0.0.255"),
        [flow(n / 100, OUTSIDER, port=1 + n // 2, state="S0") for n in range(2000)],
        [record for lost in flooding(600) for record in [lost, *[flow(1, dst=OUTSIDER)] * 3]],
    ],
    ids=["slow", "answered", "syslog", "multicast", "broadcast", "fast scan", "busy server"],
)
def test_heavy_ordinary_traffic_is_no_flood(records):
    assert found(records, "flood") == []


def test_retransmitted_syns_are_one_attempt():
    syns = [
        flow(n * 60 + delay, dst=OUTSIDER, state="S0", src_port=40000 + n) for n in range(10) for delay in (0, 7, 15)
    ]
    assert found(syns[:27], "failed_retries") == []
    assert len(found(syns, "failed_retries")) == 1


def test_connection_that_gets_through_to_a_retried_target_is_flagged():
    assert scan([*retries("x" * 10 + "."), flow(400)]).flagged.tolist()[-2:] == [True, False]


def test_flow_model_needs_a_run_of_suspicious_flows_and_a_longer_one_from_outside():
    for src, needed in [("10.0.0.1", 4), (OUTSIDER, 32)]:
        records = [flow(n, src) for n in range(needed)]
        assert [len(found(part, "flow_model", flow_model={"threshold": 0})) for part in (records[1:], records)] == [
            0,
            1,
        ]


def test_model_finding_names_the_features_that_drove_it():
    (finding,) = found(sweep(100), "flow_model")
    *drivers, score = finding.reasons
    assert finding.model.startswith("flow@")
    assert score.observed > score.usual[1]
    assert 1 <= len(drivers) <= 3
    assert any(not driver.usual[0] <= driver.observed <= driver.usual[1] for driver in drivers)


def flagged_by_scores(values, model="one", detector=None):
    detector, batch = (
        detector or SOURCE.detector(Settings(network={"flow_model": {"flows": 1}}), 64),
        batch_of([flow()] * len(values)),
    )
    scores = Scores(np.array(values, np.float32), model, 0.9, 0.6, lambda rows: [[]] * len(rows))
    return detector.decide(batch, detector.observe(batch), scores).flagged.tolist(), detector


@pytest.mark.parametrize(
    ("warm_up", "expected"),
    [
        ([0.1] * 50, [False, False, True, True]),
        ([0.1] * 200, [False, True, True, True]),
        ([0.1] * 195 + [0.99] * 5, [False, True, True, True]),
        ([0.1] * 150 + [0.95] * 50, [False, False, False, True]),
    ],
    ids=["population's until calibrated", "quiet host", "a few outliers", "noisy host"],
)
def test_model_calibrates_itself_on_each_source(warm_up, expected):
    assert flagged_by_scores([*warm_up, 0.55, 0.7, 0.95, 0.99])[0][-4:] == expected


def test_new_model_calibrates_anew():
    _, detector = flagged_by_scores([0.1] * 200)
    assert flagged_by_scores([0.7], "one", detector)[0] == [True]
    assert flagged_by_scores([0.7], "another", detector)[0] == [False]


@pytest.mark.parametrize("seed", range(3))
def test_simulated_office_without_attacks_raises_nothing_above_low(seed):
    findings = scan(office_log(RECENTLY, attacks=False, seed=seed)).findings
    assert {(finding.rule, finding.severity) for finding in findings} == {("probed_host", "low")}
