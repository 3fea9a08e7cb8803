"""From protobuf requests to parcels, and from those to the router's rows."""

import random

import msgspec
import pytest
from google.protobuf.message import DecodeError

from tests import stubs
from tests.traffic import T0, parsed, read
from tocsin.config import InputSettings
from tocsin.formats import parcels
from tocsin.formats.admission import Admission
from tocsin.formats.native import checked
from tocsin.formats.shapes import type_name
from tocsin.formats.wire import transcribe
from tocsin.rpc.events_pb2 import Event
from tocsin.rpc.gateway_pb2 import IngestRequest

FULL = {
    "flow": {
        "time": T0 + 0.25,
        "src_ip": "10.0.0.1",
        "dst_ip": "10.0.0.2",
        "protocol": "tcp",
        "src_port": 50000,
        "dst_port": 0,
        "service": "http",
        "state": "SF",
        "duration": 1.5,
        "src_bytes": 2**40,
        "dst_bytes": 200,
        "src_packets": 3,
        "dst_packets": 127,
    },
    "login": {
        "time": T0,
        "outcome": "failure",
        "user": "Kim",
        "ip": "198.51.100.7",
        "session": "s",
        "device": "d",
        "user_agent": "x" * 300,
        "country": "NO",
        "asn": 2**32 - 1,
        "latitude": -33.5,
        "longitude": 0.0,
        "keystrokes": [95.0, -12.5],
        "unknown_user": True,
        "proxy": True,
        "passwordless": True,
    },
    "click": {
        "time": T0,
        "action": "/a b",
        "user": "kim",
        "ip": "10.0.0.1",
        "session": "s",
        "status": 200,
        "user_agent": "curl",
    },
    "vitals": {
        "time": T0,
        "patient": "p1",
        "device": "d",
        "heart_rate": 60.0,
        "pulse": 61.0,
        "spo2": 98.0,
        "respiration": 12.0,
        "temperature": 36.6,
        "systolic": 120.0,
        "diastolic": 80.0,
        "mean_pressure": 93.0,
    },
}
TEXTS = [
    "",
    "-",
    " ",
    "N/A",
    " kim ",
    "Åse",
    "\0",
    "x" * 513,
    "y" * 70_000,
    "::1",
    "10.0.0.256",
    "01.2.3.4",
    "UDP",
    "S0",
]
ODD = {
    str: [*TEXTS, "success", "256"],
    int: [0, 128, 1000, 65536, 2**32 - 1, 2**53, 2**53 + 1, 2**64 - 1],
    float: [0.0, -1.0, 90.5, 1e7, 1e12, 1e20, float("nan"), float("inf")],
    list: [[1.0] * 256, [1.0] * 257, [float("nan")], [2e9]],
    bool: [False],
}


def request_of(*events):
    return IngestRequest(events=events).SerializeToString()


def admit(*events):
    return Admission(InputSettings()).admit(transcribe(request_of(*events), 100_000))


def odd_events(count):
    chance = random.Random(0)
    while count:
        kind = chance.choice(list(FULL))
        fields = {name: value for name, value in FULL[kind].items() if chance.random() < 0.9}
        for name in chance.sample(list(FULL[kind]), chance.randrange(3)):
            fields[name] = chance.choice(ODD[float if name == "time" else type(FULL[kind][name])])
        try:
            yield Event(**{kind: fields})
        except ValueError:
            continue  # Too large for its field.
        count -= 1


def native_of(event):
    ((kind, message),) = event.ListFields()
    fields = {one.name: tuple(value) if one.is_repeated else value for one, value in message.ListFields()}
    native = parcels.TYPES[kind.number]
    return native(**dict.fromkeys(native.__struct_fields__) | fields)


def test_stubs_are_those_of_the_protos():
    generated = stubs.modules()
    assert {path: path.read_text() for path in stubs.RPC.glob("*_pb2*")} == generated, "run: make stubs"


def test_protos_have_the_native_fields_in_their_order():
    kinds = Event.DESCRIPTOR.fields
    assert {one.number: one.name for one in kinds} == {n: type_name(native) for n, native in parcels.TYPES.items()}
    for kind in kinds:
        numbered = list(enumerate(parcels.TYPES[kind.number].__struct_fields__, 1))
        assert [(one.number, one.name) for one in kind.message_type.fields] == numbered
        assert list(FULL[kind.name]) == [name for _, name in numbered]


def test_every_field_arrives_and_tidy_events_are_not_doubted():
    events = [Event(**{kind: fields}) for kind, fields in FULL.items()]
    assert transcribe(request_of(*events), 9).plain.all()
    (parcel,) = admit(*events).parcels
    assert list(map(parcels.native, parcels.unwrap(parcel))) == list(map(native_of, events))


@pytest.mark.parametrize("kind", ["flow", "login"])
def test_parcel_reads_like_json_whatever_format_is_set(kind):
    assert parsed(admit({kind: FULL[kind]}).parcels, format="zeek") == parsed([msgspec.json.encode(FULL[kind])])


def test_router_accepts_all_that_is_admitted_and_sound_events_are_never_rejected():
    events = list(odd_events(4000))
    records, accepted, rejections = admit(*events)
    reading = read(records)
    assert [str(skip.cause) for skip in reading.skips if skip.rejected] == []
    assert reading.accepted + len(reading.skips) == accepted == len(events) - len(rejections)
    assert 1000 < accepted < 3500
    for index, reason in rejections:
        if "larger than" not in reason:
            with pytest.raises(ValueError, match=reason.split()[0]):
                checked(native_of(events[index]))
    for index in transcribe(request_of(*events), len(events)).plain.nonzero()[0].tolist():
        checked(native_of(events[index]))


def test_rejections_name_the_event_and_the_field():
    flow, login = FULL["flow"], FULL["login"]
    admitted = admit(
        {"flow": flow | {"dst_port": 70000}},
        {"flow": flow | {"dst_ip": "2001:db8::1"}},
        {},
        {"login": {"time": T0, "outcome": "success"}},
        {"login": login | {"user": "x" * 600, "unknown_user": False}},
        {"vitals": {"patient": "p"}},
    )
    assert admitted.rejections == [
        (0, "dst_port is 70000, but a port is a whole number from 0 to 65535"),
        (2, "the event is empty, but it must be a flow, login, click or vitals"),
        (3, "user and ip are both missing, but the event needs one of them"),
        (5, "time is missing, but every vitals needs one"),
    ]
    assert sorted(event["type"] for event in parsed(admitted.parcels)) == ["flow", "login"]


def test_large_request_is_cut_into_records_that_brokers_take():
    records = admit(*({"login": FULL["login"] | {"time": T0 + n}} for n in range(5000))).parcels
    assert len(records) > 2
    assert max(map(len, records)) < 500_000
    assert read(records).batches["logins"].events["time"].tolist() == list(range(T0, T0 + 5000))


def test_damaged_bytes_are_read_as_protobuf_reads_them_or_not_at_all():
    chance, admission, compared = random.Random(0), Admission(InputSettings()), 0
    sound = request_of(
        *({kind: fields | ({"user_agent": "x"} if kind == "login" else {})} for kind, fields in FULL.items())
    )
    for _ in range(5000):
        request = bytearray(sound[: chance.choice([len(sound), len(sound), chance.randrange(1, len(sound))])])
        request[chance.randrange(len(request))] = chance.randrange(256)
        transcribed = transcribe(bytes(request), 99)
        try:
            message = IngestRequest.FromString(request)
        except DecodeError:
            assert transcribed is None or admission.admit(transcribed).rejections
            continue
        message.DiscardUnknownFields()
        regular = transcribe(message.SerializeToString(), 99)
        assert regular
        if transcribed:
            assert admission.admit(transcribed).accepted == admission.admit(regular).accepted
            compared += 1
    assert compared > 1000


def test_parcels_are_version_1():
    (parcel,) = admit({"click": {"time": 1, "action": "/", "user": "k", "status": 200}}).parcels
    assert parcel == b"\xc1tocsin\x01" + bytes.fromhex(
        "dd00000001 dc0008 03 cb3ff0000000000000 d9012f d9016b c0 c0 ce000000c8 c0"
    )


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (parcels.MARK + b"\x02\x90", "parcel of version 2"),
        (parcels.wrap(2, b"\x91\x09"), "damaged parcel"),
        (parcels.wrap(1, msgspec.msgpack.encode([1, T0, "10.0.0.1", "nowhere", "tcp"])), 'dst_ip is "nowhere"'),
    ],
)
def test_parcel_that_cannot_be_read_becomes_a_dead_letter(record, reason):
    (skip,) = read([record]).skips
    assert (skip.rejected, skip.record) == (True, record)
    assert reason in str(skip.cause)
