"""Each format gives the right event. Records come twice, since the second goes through the fast decoder."""

import json

import pytest

from tests.traffic import parsed, read
from tocsin.errors import TocsinError

FLOW = {
    "type": "flow",
    "time": "2025-10-09T08:53:20.250000Z",
    "src_ip": "10.0.0.1",
    "dst_ip": "2001:db8::2",
    "protocol": "tcp",
    "src_port": 40000,
    "dst_port": 443,
    "service": "ssl",
    "state": "SF",
    "duration": 1.5,
    "src_bytes": 100,
    "dst_bytes": 2000,
    "src_packets": 7,
    "dst_packets": 9,
}
ZEEK = {
    "ts": 1760000000.25,
    "uid": "Cabc",
    "id.orig_h": "10.0.0.1",
    "id.orig_p": 40000,
    "id.resp_h": "2001:0DB8:0:0:0:0:0:2",
    "id.resp_p": 443,
    "proto": "tcp",
    "service": "ssl",
    "duration": 1.5,
    "orig_bytes": 100,
    "resp_bytes": 2000,
    "conn_state": "SF",
    "local_orig": "T",
    "local_resp": "F",
    "missed_bytes": 0,
    "history": "ShADadFf",
    "orig_pkts": 7,
    "orig_ip_bytes": 400,
    "resp_pkts": 9,
    "resp_ip_bytes": 2400,
    "tunnel_parents": "-",
}
EVE = {
    "timestamp": "2025-10-09T11:00:00.000000+0200",
    "flow_id": 1,
    "event_type": "flow",
    "src_ip": "10.0.0.1",
    "src_port": 40000,
    "dest_ip": "2001:db8::2",
    "dest_port": 443,
    "proto": "TCP",
    "app_proto": "ssl",
    "flow": {
        "pkts_toserver": 7,
        "pkts_toclient": 9,
        "bytes_toserver": 100,
        "bytes_toclient": 2000,
        "start": "2025-10-09T10:53:20.250000+0200",
        "end": "2025-10-09T10:53:21.750000+0200",
    },
    "tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"},
}
AWS_ROW = "2 123456789012 eni-0abc 10.0.0.1 10.0.0.2 40000 22 6 3 180 1760000000 1760000060 REJECT OK"
AWS_FLOW = {
    "type": "flow",
    "time": "2025-10-09T08:53:20Z",
    "src_ip": "10.0.0.1",
    "dst_ip": "10.0.0.2",
    "protocol": "tcp",
    "src_port": 40000,
    "dst_port": 22,
    "state": "REJ",
    "duration": 60,
    "src_bytes": 180,
    "src_packets": 3,
}

ENVELOPES = {
    "bare": lambda line: line,
    "filebeat": lambda line: json.dumps({"@timestamp": "x", "log": {"file": {"path": "/a"}}, "message": line}),
    "vector": lambda line: json.dumps({"host": "h", "file": "/a", "message": line, "source_type": "file"}),
    "fluent bit": lambda line: json.dumps({"@timestamp": 1.5, "log": line + "\n"}),
    "twice": lambda line: json.dumps({"log": json.dumps({"message": line})}),
}


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def row(record, separator="\t"):
    return separator.join(map(str, record.values()))


def nested_id(record):
    ends = {key.removeprefix("id."): value for key, value in record.items() if key.startswith("id.")}
    return without(record, *(f"id.{key}" for key in ends)) | {"id": ends}


BACKWARDS = dict(reversed(ZEEK.items()))
LOGS = {
    "zeek json": ([], json.dumps(ZEEK)),
    "zeek iso time": ([], json.dumps(ZEEK | {"ts": "2025-10-09T08:53:20.250000Z", "_path": "conn"})),
    "zeek milliseconds": ([], json.dumps(ZEEK | {"ts": 1760000000250})),
    "zeek tagged": ([], json.dumps({"conn": ZEEK})),
    "zeek underscores": ([], json.dumps({key.replace(".", "_"): value for key, value in ZEEK.items()})),
    "zeek nested id": ([], json.dumps(nested_id(ZEEK))),
    "zeek parsed by shipper": ([], json.dumps({"host": "h", "json": ZEEK})),
    "zeek tsv": (["#separator \\x09", "#path\tconn", "\t".join(["#fields", *ZEEK])], row(ZEEK)),
    "zeek tsv backwards": (["\t".join(["#fields", *BACKWARDS])], row(BACKWARDS)),
    "zeek other separator": (["#separator ~", "~".join(["#fields", *ZEEK])], row(ZEEK, "~")),
    "zeek bare header": (["|".join(BACKWARDS)], row(BACKWARDS, "|")),
    "zeek no header": ([], row(ZEEK)),
    "zeek no header, more columns": ([], row(ZEEK | {"ip_proto": 6})),
    "zeek no header, before local_resp": ([], row(without(ZEEK, "local_resp"))),
    "suricata": ([], json.dumps(EVE)),
    "native json": ([], json.dumps(FLOW)),
    "native json without type": ([], json.dumps(without(FLOW, "type") | {"protocol": 6, "dst_port": "443"})),
    "native csv": ([",".join(FLOW)], row(FLOW, ",")),
    "native csv, quoted": ([json.dumps(list(FLOW))[1:-1]], json.dumps(list(map(str, FLOW.values())))[1:-1]),
    "native csv from a spreadsheet": (
        [";".join(name.replace("_", " ").title() for name in FLOW) + ";;"],
        row(FLOW | {"duration": "1,5", "dst_bytes": "2 000", "protocol": "TCP ", "src_port": "40000.0"}, ";") + ";;",
    ),
}


@pytest.mark.parametrize("envelope", ENVELOPES)
@pytest.mark.parametrize("log", LOGS)
def test_every_spelling_gives_the_same_flow(log, envelope):
    header, record = LOGS[log]
    assert parsed(map(ENVELOPES[envelope], [*header, record, record])) == [FLOW, FLOW]


def test_formats_can_be_mixed_in_any_order():
    records = [record for header, record in LOGS.values() if not header]
    assert parsed(records + records[::-1]) == [FLOW] * 2 * len(records)


def test_configured_columns_name_rows_that_have_no_header():
    assert parsed([row(BACKWARDS, ",")] * 2, columns=list(BACKWARDS)) == [FLOW, FLOW]
    with pytest.raises(TocsinError, match=r"input\.columns must name"):
        read([], columns=["ts", "uid"])


def test_senders_keep_their_own_headers():
    def sent(host, line):
        return json.dumps({"host": host, "message": line})

    records = [
        sent("a", "time,src_ip,dst_ip,protocol"),
        sent("b", "time,dst_ip,src_ip,protocol"),
        *(sent(host, "1,10.0.0.1,10.0.0.2,udp") for host in "aabba"),
    ]
    assert [event["src_ip"][-1] for event in parsed(records)] == list("11221")


@pytest.mark.parametrize(("directive", "unset"), [("#unset_field\t-", "-"), ("#unset_field\t?", "?")])
def test_unset_cells_are_left_out(directive, unset):
    record = row(ZEEK | {"service": unset, "duration": unset, "orig_bytes": unset})
    expected = without(FLOW, "service", "duration", "src_bytes")
    assert parsed([directive, "\t".join(["#fields", *ZEEK]), record, record]) == [expected] * 2


@pytest.mark.parametrize(
    ("client", "server", "state"),
    [("02", "00", "S0"), ("02", "14", "REJ"), ("06", "12", "RSTO"), ("1a", "1a", "S1"), ("1b", "00", "OTH")],
)
def test_suricata_flags_become_zeek_states(client, server, state):
    record = json.dumps(EVE | {"tcp": {"tcp_flags_ts": client, "tcp_flags_tc": server}})
    assert parsed([record] * 2) == [FLOW | {"state": state}] * 2


def test_suricata_icmp_follows_zeek():
    ping = without(EVE, "src_port", "dest_port", "tcp") | {
        "proto": "IPv6-ICMP",
        "icmp_type": 128,
        "icmp_code": 0,
    }
    expected = FLOW | {"protocol": "icmp", "src_port": 128, "dst_port": 0, "state": "OTH"}
    assert parsed([json.dumps(ping)] * 2) == [expected] * 2


def test_aws_default_custom_and_json_records():
    names = "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end"
    record = dict(zip([*names.split(), "action", "log-status"], AWS_ROW.split(), strict=True))
    custom = dict(reversed(record.items())) | {
        "srcaddr": "10.9.9.9",
        "pkt-srcaddr": "10.0.0.1",
        "pkt-dstaddr": "-",
    }
    underscored = {name.replace("-", "_"): value for name, value in custom.items()}
    for header, line in [
        ([], AWS_ROW),
        ([" ".join(custom)], row(custom, " ")),
        ([], json.dumps(underscored)),
    ]:
        assert parsed([*header, line, line]) == [AWS_FLOW] * 2
    assert parsed([AWS_ROW.replace("REJECT", "ACCEPT")]) == [without(AWS_FLOW, "state")]


@pytest.mark.parametrize("nested", [False, True])
def test_mapping_reads_another_json_source(nested):
    fields = {"time": "at", "src_ip": "from.ip", "dst_ip": "to.ip", "dst_port": "to.port", "protocol": "l4"}
    mappings = {"firewall": {"fields": fields, "match": {"kind": "traffic"}}}
    ends = {"from.ip": "10.0.0.1", "to.ip": "10.0.0.2", "to.port": 22}
    if nested:
        ends = {"from": {"ip": "10.0.0.1"}, "to": {"ip": "10.0.0.2", "port": 22}}
    records = [json.dumps({"kind": kind, "at": 1760000000, "l4": "TCP"} | ends) for kind in ["traffic"] * 2 + ["vpn"]]
    expected = {key: AWS_FLOW[key] for key in ["type", *fields]}
    assert parsed(records, mappings=mappings) == [expected] * 2
    assert 'kind is "vpn"' in str(read(records, mappings=mappings).skips[0].cause)


DNS = {key: ZEEK[key] for key in list(ZEEK)[:7]} | {"query": "example.org"}


@pytest.mark.parametrize(
    "others",
    [
        [json.dumps(DNS)],
        [json.dumps({"dns": DNS})],
        [json.dumps(ZEEK | {"_path": "conn_long"})],
        ["\t".join(["#fields", *DNS]), row(DNS)],
        [json.dumps(EVE | {"event_type": "alert"})],
        ["2 123456789012 eni-0abc - - - - - - - 1760000000 1760000060 - NODATA"],
        ["", " \t", "#close\t2025-10-09"],
    ],
)
def test_records_of_other_kinds_are_ignored(others):
    for flow in (json.dumps(ZEEK), json.dumps(EVE), AWS_ROW):
        reading = read([flow, *others, flow])
        assert reading.accepted == 2
        assert [skip.rejected for skip in reading.skips] == [False] * len(others)


def test_chosen_format_rejects_the_others():
    reading = read([json.dumps(EVE), json.dumps(ZEEK)], format="zeek")
    assert (reading.accepted, reading.skips[0].rejected) == (1, True)
    with pytest.raises(TocsinError, match=r"choose from .*zeek, suricata"):
        read([], format="netflow")
