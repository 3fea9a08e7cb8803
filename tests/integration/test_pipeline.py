import gzip
import json
import random

import pytest

from tests.providers import sign_in
from tests.servers.processes import wait_for
from tests.traffic import RECENTLY, flow, office, write_log
from tocsin.training.simulation import office_log

MIRAI, NMAP = "network/iot23/34-1-mirai.conn.log.labeled.gz", "network/ctu-malware/nmap-scans.conn.json.gz"


def rules_on_entities(findings):
    return {(one["rule"], one["severity"], json.dumps(one["entities"], sort_keys=True)) for one in findings}


def assert_backlog_matches_scan(deployment, records, partition):
    deployment.publish(records, partition)
    deployment.start("all")
    expected = deployment.json_lines("scan", write_log(deployment.folder / "conn.log", records), "-o", "findings")
    deployment.wait_stored()
    assert {"port_scan", "failed_retries", "flood", "flow_model"} <= {finding["rule"] for finding in expected}
    assert rules_on_entities(deployment.json_lines("incidents", "-o", "findings")) == rules_on_entities(expected)
    assert deployment.read("dead-letters") == []


@pytest.mark.parametrize("names", [(MIRAI, NMAP), (NMAP, MIRAI)], ids=["in order", "newer first"])
def test_unkeyed_backlog_of_real_captures_matches_scan(deployment, data, names):
    records = [line for name in names for line in gzip.decompress((data / name).read_bytes()).splitlines()]
    dealer = random.Random(1)
    assert_backlog_matches_scan(deployment, records, lambda position: dealer.randrange(3))


def test_unkeyed_backlog_of_generated_traffic_matches_scan(deployment):
    # A third of the flood, which is all that any one partition holds, would stay under this threshold.
    deployment.configure(network={"flood": {"flows": 1500}})
    records = office() + office_log(RECENTLY - 30 * 86400, hosts=5, seed=2, attacks=False)
    assert_backlog_matches_scan(deployment, records, lambda position: position % 3)


def test_sent_file_gives_the_findings_incidents_and_metrics_of_a_scan(deployment):
    log = write_log(deployment.folder / "conn.log", office())
    router, network, notifier = map(deployment.start, ["router", "network", "notifier"])
    sending = deployment.run("send", log)
    assert (sending.returncode, sending.stderr) == (
        0,
        f"{len(office())} records sent to {deployment.topic('raw')}\n",
    )
    findings, incidents = (deployment.json_lines("scan", log, "-o", kind) for kind in ("findings", "incidents"))
    deployment.wait_stored()

    stored = deployment.json_lines("incidents", "-o", "findings")
    by_line = {one["id"]: [cited["origin"]["line"] for cited in one.pop("evidence")] for one in findings}
    by_offset = {one["id"]: [cited["origin"]["offset"] + 1 for cited in one.pop("evidence")] for one in stored}
    assert by_offset == by_line
    assert stored == sorted(findings, key=lambda finding: finding["id"])
    assert {one["subject"]: one | {"id": ""} for one in deployment.json_lines("incidents", "-o", "incidents")} == {
        one["subject"]: one | {"id": ""} for one in incidents
    }
    assert "was flooded by 10.0.2.66" in deployment.run("incidents").stdout

    wait_for(lambda: notifier.metric("tocsin_stored_findings_total") == len(findings), "the notifier's count")
    assert router.metric("tocsin_records_total", outcome="accepted") == len(office())
    assert network.metric("tocsin_events_total", view="network-target") == len(office())
    assert network.metric("tocsin_findings_total", rule="flood", severity="high") == 1
    assert notifier.metric("tocsin_incidents_total", severity="high") == 1
    for service in (router, network, notifier):
        assert service.get("/healthz")[0] == service.get("/readyz")[0] == 200
        assert "10.0." not in service.get("/metrics")[1].replace('le="10.0"', "")
        assert service.stop() == 0
        assert service.logs()[-1]["message"] == "stopped"
        assert {entry["level"] for entry in service.logs()} <= {"INFO", "WARNING"}


def test_bad_records_become_dead_letters_and_the_partition_moves_on(deployment):
    bad = {
        b'{"ts": 17': "JSON is broken",
        flow(service="caf?").replace(b"?", b"\xe9"): "not valid UTF-8",
        None: "tombstone",
        flow(duration=float("nan")): "no NaN",
        flow(port=93145): "dst_port is 93145",
        b'{"a":' * 5000 + b"1" + b"}" * 5000: "nested more than",
        flow(service="x" * 600_000): "larger than input.max_record_bytes",
    }
    dns = b'{"dns": {"ts": 1760000000.5, "uid": "C1", "id.orig_h": "10.0.0.1", "query": "example.org"}}'
    records = [record for one in bad for record in (flow(), one)] + [dns, b"[%b, 7, %b]" % (flow(), flow())]
    deployment.publish(records, lambda position: 1)
    router = deployment.start("router")
    deployment.wait_consumed("router", "raw")

    letters = {int(dict(one.headers())["offset"]): one for one in deployment.read("dead-letters")}
    assert sorted(letters) == [1, 3, 5, 7, 9, 11, 13, 15]
    for offset, (record, reason) in zip(range(1, 14, 2), bad.items(), strict=True):
        headers = {name: value.decode() for name, value in letters[offset].headers()}
        assert reason in headers["reason"]
        assert (headers["topic"], headers["partition"]) == (deployment.topic("raw"), "1")
        assert letters[offset].value() == (record and record[:524_288])
    assert (letters[15].value(), dict(letters[15].headers())["index"]) == (b"7", b"1")
    wait_for(lambda: router.metric("tocsin_records_total") == 18, "all records to be counted")
    assert router.metric("tocsin_records_total", outcome="accepted") == 9
    assert router.metric("tocsin_records_total", outcome="ignored") == 1
    assert "93145" not in router.log_path.read_text()


def test_overlong_line_does_not_stop_a_send(deployment):
    result = deployment.run("send", write_log(deployment.folder / "log", [flow(), b"x" * 1_700_000, flow(1)]))
    assert result.returncode == 0
    assert [len(message.value()) for message in deployment.read("raw")] == [len(flow()), 524_289, len(flow(1))]


def test_batch_too_large_for_kafka_is_sent_record_by_record(deployment):
    records = [sign_in(at=at, unused="x" * 5000) for at in range(300)]
    log = write_log(deployment.folder / "log", [json.dumps({"value": records}).encode()])
    assert deployment.run("send", log).returncode == 0
    assert [json.loads(message.value()) for message in deployment.read("raw")] == records


def test_header_on_one_partition_serves_all_and_outlives_the_router(deployment):
    header = b"#fields\tproto\tid.resp_h\tid.orig_h\tconn_state\tts"
    rows = [b"tcp\t10.0.0.2\t10.0.0.1\tSF\t%d" % (RECENTLY + second) for second in range(30)]
    deployment.publish([*rows, header], lambda position: 2 if position == len(rows) else position % 2)
    for expected_total in (31, 30):
        router = deployment.start("router").wait_ready()
        deployment.wait_consumed("router", "raw")
        wait_for(lambda r=router, n=expected_total: r.metric("tocsin_records_total") == n, "the count")
        assert router.metric("tocsin_records_total", outcome="accepted") == 30
        assert router.stop() == 0
        deployment.publish(rows, lambda position: position % 3)


def test_partition_far_ahead_is_paused_and_still_read_whole(deployment):
    holding_little = "from tocsin.apps import router; router.HELD_EVENTS = 900; router.BATCH_RECORDS = 500; "
    launcher = [deployment.python, "-c", holding_little + "from tocsin.cli import main; main()"]
    records = office()
    # The first partition to be filled holds the end of the log.
    deployment.publish(records[8000:], lambda position: 0)
    deployment.publish(records[:8000], lambda position: 1 + position % 2)
    service = deployment.start("all", launcher)
    deployment.wait_detected()
    wait_for(lambda: service.metric("tocsin_events_total", view="network-source") == len(records), "every event")
    assert service.metric("tocsin_late_events_total") == 0
    assert service.metric("tocsin_repeated_events_total") == 0
