import json
import random
import time

import msgspec
import pytest

from tests.providers import LOGINS
from tests.traffic import events_of, flow, parsed, read
from tests.unit.test_formats import ENVELOPES, LOGS, ZEEK, row
from tocsin.config import InputSettings
from tocsin.events import to_native
from tocsin.formats.reader import Reader


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (flow(port=93145), "dst_port is 93145, but a port is a whole number from 0 to 65535"),
        (flow(port=-1), "dst_port is -1"),
        (flow(port=1.5), "dst_port is 1.5"),
        (flow(port=True), "dst_port is true"),
        (flow(src="10.0.0.256"), 'src_ip is "10.0.0.256", but an address is IPv4 or IPv6'),
        (flow(dst="10.0.0.1\0"), "dst_ip is"),
        (flow(dst=None), "dst_ip is missing"),
        (flow(protocol="tpc"), 'protocol is "tpc"'),
        (flow(state="closed"), "conn_state values"),
        (flow(duration="NaN"), "a duration is a number"),
        (flow(duration=float("inf")), "no NaN or Infinity"),
        (flow(src_bytes=10**30), "a count is a whole number"),
        (flow(src_bytes="1,000"), "thousands or decimals"),
        (flow(time=-5), "a time is epoch seconds or RFC 3339"),
        (flow(time="1969-12-31T23:59:59Z"), "not before 1970"),
        (flow(time="01/02/2024 10:00"), "a time is epoch seconds or RFC 3339"),
        (flow(time="2024-02-01 10:00:00"), "set input.timezone"),
        (flow(type="packet"), 'type is "packet"'),
        (flow(service="\x1b[2J", src="\x1b[2J\x9b"), r'src_ip is "\u001b[2J\x9b"'),
        (flow()[:-9], "the JSON is broken"),
        (flow(unused="?").replace(b"?", b"\xff"), "not valid UTF-8"),
        (
            flow(unused=0).replace(b'"unused": 0', b'"unused": %b' % (b"[" * 300 + b"]" * 300)),
            "nested more than",
        ),
        (flow(unused="x" * 600_000), "larger than input.max_record_bytes"),
        (None, "tombstone"),
        (flow(protocol=10**30), "a protocol is a name"),
        (
            json.dumps({"message": flow(x=0).decode().replace("0}", "[" * 989 + "]" * 989 + "}")}).encode(),
            "nested more",
        ),
        (b'{"hello": "world"}', "describe it in input.mappings"),
        (b"hello world", "in none of the formats"),
        (b"1,10.0.0.1,10.0.0.2,tcp", "set input.columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_record_is_rejected_alone_with_its_reason(record, reason):
    reading = read([flow(1), record, flow(2)])
    assert events_of(reading)["offset"].tolist() == [0, 2]
    ((skip),) = reading.skips
    assert (skip.position, skip.rejected, skip.record) == (1, True, record)
    assert reason in str(skip.cause)


def test_last_day_of_the_calendar_is_clamped_like_any_future_time():
    assert read([flow(time="9999-12-31T23:59:59-05:00")] * 3).clamped == 3


def test_time_rounded_by_a_spreadsheet_is_rejected():
    rows = [f"{time},10.0.0.1,10.0.0.2,tcp" for time in ("1545400000", "1.5454E+09")]
    assert "a spreadsheet has rounded it" in str(read(["time,src_ip,dst_ip,protocol", *rows]).skips[1].cause)


def test_conn_log_without_a_needed_column_is_rejected_not_ignored():
    _, skip = read(["#fields\tts\tid.orig_h\tid.resp_h\tconn_state", "1\t10.0.0.1\t10.0.0.2\tSF"]).skips
    assert (skip.rejected, "its header lacks a column" in str(skip.cause)) == (True, True)


@pytest.mark.parametrize("stray", [["x"], ["ts", "uid", *map(str, range(19))]], ids=["tiny", "another log, as wide"])
def test_stray_header_hides_no_flows(stray):
    assert len(parsed(["\t".join(["#fields", *ZEEK]), row(ZEEK), "\t".join(["#fields", *stray]), row(ZEEK)])) == 2


def test_record_of_endless_junk_lines_gives_a_bounded_number_of_rejects():
    assert len(read([b"x\n" * 100_000]).skips) == 1001


def test_short_row_is_rejected_not_padded():
    (_, skip) = read(["\t".join(["#fields", *ZEEK]), row(ZEEK), row(ZEEK)[:-20]]).skips
    assert "but its header names 21" in str(skip.cause)


def test_brackets_in_text_are_not_nesting():
    assert len(parsed([flow(unused="[{" * 900)])) == 1


def test_time_without_a_zone_takes_the_configured_one():
    (event,) = parsed([flow(time="2024/7/1 9:30:00")], timezone="Europe/Prague")
    assert event["time"] == "2024-07-01T07:30:00Z"


def test_future_event_is_clamped_and_counted():
    reading = Reader(InputSettings(), clock=lambda: 1000.0).read([flow(time=1200), flow(time="2099-01-01T00:00:00Z")])
    assert (events_of(reading)["time"].tolist(), reading.clamped) == ([1200, 1000], 1)


@pytest.mark.parametrize("form", [b"[%b, 7, %b]", b"%b\nhello\r\n%b\n"], ids=["array", "lines"])
def test_parts_of_one_record_are_counted_and_numbered(form):
    reading = read([flow(), form % (flow(1), flow(2)), flow()])
    assert events_of(reading)[["offset", "index"]].tolist() == [(0, 0), (1, 0), (1, 2), (2, 0)]
    assert [(skip.position, skip.index) for skip in reading.skips] == [(1, 1)]


def test_indented_record_is_one_record():
    assert len(parsed([json.dumps(ZEEK, indent=2)] * 2)) == 2


def damaged(record, pick):
    at = pick.randrange(len(record))
    junk = pick.choice([b"", b"-", b'"', b"\\", b"\t", b",", b" ", b"9", b"\xc3", b"null", b"{", b".", b"\r", b"#"])
    return record[:at] + junk + record[at + pick.choice([0, 1, 1, 4]) :]


SOUND = LOGS | {form: ([], record) for form, record in LOGINS.items()}


@pytest.mark.parametrize("envelope", ["bare", "filebeat"])
@pytest.mark.parametrize("log", SOUND)
def test_fast_decoder_agrees_with_the_careful_way_on_damaged_records(log, envelope):
    header, record = (
        [ENVELOPES[envelope](line).encode() for line in lines] for lines in (SOUND[log][0], SOUND[log][1:])
    )
    pick, now = random.Random(log), time.time()

    def outcome(*records):
        reading = Reader(InputSettings(), clock=lambda: now).read([*header, *records])
        last = len(header) + len(records) - 1
        events = msgspec.to_builtins(
            [
                to_native(one[one.events["offset"] == last])
                for one in reading.batches.values()
                if last in one.events["offset"]
            ]
        )
        skips = [skip.rejected for skip in reading.skips if skip.position == last]
        assert events or skips
        return events, skips

    for _ in range(150):
        bad = damaged(record[0], pick)
        assert outcome(record[0], bad) == outcome(bad), bad
