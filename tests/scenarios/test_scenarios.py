"""Each folder here holds a log, and in `expected.yaml` what must come of it."""

from collections import Counter
from pathlib import Path

import pytest
import yaml

from tocsin.config import Settings
from tocsin.engine.scanner import Scanner
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile
from tocsin.training.evaluate_logins import evaluate_logins
from tocsin.training.results import untracked


def run(paths, settings):
    scanner, counts, findings = Scanner(settings), Counter(accepted=0, ignored=0, rejected=0), []
    for part in read_files([LogFile(path, settings.input.max_record_bytes) for path in paths], settings.input):
        counts["accepted"] += part.accepted
        counts.update("rejected" if skip.rejected else "ignored" for _, skip in part.skips)
        findings += [finding for batch in part.batches.values() for finding in scanner.scan(batch).findings]
    return counts, findings


@pytest.mark.parametrize(
    "expected", sorted(Path(__file__).parent.glob("*/expected.yaml")), ids=lambda path: path.parent.name
)
def test_scenario(expected):
    wanted = yaml.safe_load(expected.read_text())
    counts, findings = run(expected.parent.glob("input.*"), Settings(**wanted.get("settings", {})))
    assert counts == wanted["records"]
    assert [
        {"rule": finding.rule, "severity": finding.severity, **finding.entities}
        for finding in findings
        if not finding.model or finding.stream == "clicks"
    ] == wanted["findings"]


def test_real_benign_networks_raise_nothing_above_low(data):
    for capture in sorted((data / "network/benign").iterdir()):
        counts, findings = run([capture], Settings())
        serious = [one.summary for one in findings if one.severity not in ("info", "low")]
        assert (counts["accepted"] > 0, counts["rejected"], serious) == (True, 0, []), capture


@pytest.mark.parametrize(
    ("capture", "host", "expected"),
    [
        (
            "iot23/34-1-mirai.conn.log.labeled.gz",
            "192.168.1.195",
            {("flood", "high"), ("failed_retries", "medium"), ("beacon", "medium")},
        ),
        ("ctu-malware/nmap-scans.conn.json.gz", "172.16.1.11", {("port_scan", "medium")}),
        ("ctu-malware/iot-scanner-test7.conn.log.labeled.gz", "192.168.2.16", {("port_scan", "medium")}),
        ("suricata/iot-scanner-test7.eve.json.gz", "192.168.2.16", {("port_scan", "medium")}),
        ("ctu-malware/android-rat01.conn.log.gz", "10.8.0.61", {("exfiltration", "medium")}),
        ("unlabelled/rita-cloud-server-72h.conn.log.gz", None, set()),
    ],
)
def test_real_captures_raise_their_attacks_and_no_more(data, capture, host, expected):
    counts, findings = run([data / "network" / capture], Settings())
    serious = {
        (one.entities.get("ip"), one.rule, one.severity) for one in findings if one.severity not in ("info", "low")
    }
    assert counts["rejected"] == 0
    assert serious == {(host, *pair) for pair in expected}


@pytest.mark.parametrize(
    ("sample", "accepted", "rejected"),
    [
        ("zeek-conn-json/beats_epoch.log", 3, 1),
        ("zeek-conn-tsv/rita_no_header.log", 58, 1),
        ("zeek-conn-tsv/zeek_ipv6_masked_ts.log", 0, 6),
        ("zeek-corelight/conn.json", 1, 0),
        ("zeek-kafka-tagged/metron_tagged.log", 3, 0),
        ("suricata-eve/beats_eve-small.log", 1, 0),
        ("kafka-envelopes/constructed_fluentbit.ndjson", 6, 0),
    ],
)
def test_other_projects_samples(data, sample, accepted, rejected):
    counts, _ = run([data / "formats" / sample], Settings())
    assert (counts["accepted"], counts["rejected"]) == (accepted, rejected)


@pytest.mark.parametrize(
    ("log", "accepted"),
    [("loghub/OpenSSH_2k.log.gz", 533), ("loghub/Linux_full.log.gz", 3590), ("elastic-auth/auth.log.gz", 1606)],
)
def test_real_auth_logs_are_read_whole(data, log, accepted):
    counts, _ = run([data / "logins" / log], Settings())
    assert (counts["accepted"], counts["rejected"]) == (accepted, 0)


def test_logins_meet_their_targets_on_a_small_site(data):
    figures = evaluate_logins(data, 1, untracked, users=1000).figures
    assert figures["sshd_sources_found"] == figures["sshd_sources"] == 11
    assert figures["false_high_per_1000_users_a_day"] <= 1.5
    assert min(figures["recall"].values()) >= 0.8
