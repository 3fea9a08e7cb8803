"""Bytes that users store. If a test here fails, the format needs a new version and a migration."""

import hashlib

import msgspec
import numpy as np
import pytest

from tests.traffic import T0, batch_of, flow, login
from tests.typists import typed_logins
from tests.visitors import click
from tests.ward import readings
from tocsin.config import Settings
from tocsin.detectors import clicks, logins
from tocsin.detectors.clicks.crowd import UNFITTED, with_hmm
from tocsin.detectors.network import SOURCE, TARGET
from tocsin.detectors.vitals import PATIENT
from tocsin.engine import blocks, routing
from tocsin.engine.blocks import Progress
from tocsin.engine.checkpoints import Checkpoint
from tocsin.engine.fleet import Report
from tocsin.engine.pipeline import detect
from tocsin.errors import TocsinError
from tocsin.methods.compression import Basis

RECORDS = [flow(at, dst=f"10.0.0.{at % 3}", port=at % 25, state="S0", service="ssh") for at in range(99)]
LOGINS = [
    login(at * 999, ["success", "failure", "logout"][at % 3], f"u{at % 4}", f"192.0.2.{at % 5}", **more)
    for at in range(99)
    for more in [{"session": at // 3, "device": "d", "user_agent": "a/1", "country": "NO", "asn": 1, "keystrokes": [1]}]
]
CLICKS = [
    click(at * 99, ["/", f"/item/{at}", "/login", "/password", "Played"][at % 5], user, ip=f"192.0.2.{at % 2}", **more)
    for at in range(400)
    for user, more in [(f"u{at % 9}" if at % 7 else None, {"session": at // 50, "status": 200, "user_agent": "a/1"})]
]
SOURCES = [Progress(0, "raw", 0, T0)]


def digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def routed():
    return [one for wave in routing.waves(batch_of(RECORDS), {SOURCE: 8, TARGET: 8}, SOURCES, T0) for one in wave]


def test_blocks_and_their_partitions_are_version_1():
    assert [one.partition for one in routed()] == [6, 0, 6]
    assert digest(one.record for one in routed()) == "b7476ef173424a74"


@pytest.mark.parametrize(
    ("view", "expected"), [(SOURCE, "950ff840a41d9ca6"), (TARGET, "e393c906b3dc015c")], ids=["source", "target"]
)
def test_entity_states_are_version_1(view, expected):
    detector = view.detector(Settings(), 64)
    detect(detector, None, batch_of(RECORDS))
    assert digest(detector.changes().states) == expected


@pytest.mark.parametrize(
    ("view", "expected"),
    list(zip(logins.VIEWS, ["70db2be4f1b2a1f3", "124cb2010e3016a9", "d12113c32a58c41a"], strict=False)),
    ids=["user", "source", "site"],
)
def test_login_states_and_blocks_are_version_1(view, expected):
    batch, detector = batch_of(LOGINS), view.detector(Settings(), 64)
    detect(detector, None, batch[view.chosen(batch)])
    records = [one.record for wave in routing.waves(batch, {view: 8}, SOURCES, T0) for one in wave]
    assert digest([*detector.changes().states, *records]) == expected


@pytest.mark.parametrize(
    ("view", "expected"),
    list(zip(clicks.VIEWS, ["10c1a3b00732aecf", "c7825e149e964fbf"], strict=True)),
    ids=["user", "source"],
)
def test_click_states_and_blocks_are_version_1(view, expected):
    batch, detector = batch_of(CLICKS), view.detector(Settings(), 64)
    detect(detector, None, batch[view.chosen(batch)])
    records = [one.record for wave in routing.waves(batch, {view: 8}, SOURCES, T0) for one in wave]
    assert digest([*detector.changes().states, *records]) == expected


def test_population_of_clicks_is_version_1():
    population = with_hmm(clicks.USER.census(batch_of(CLICKS).events), UNFITTED)
    assert digest(population.files().values()) == "8e8cb9bc16374a40"


def test_population_is_version_1():
    assert digest(logins.USER.census(batch_of(LOGINS).events).files().values()) == "e952aa82e3c18e04"


def test_typing_states_are_version_1():
    detector = logins.TYPING.detector(Settings(), 256)
    detect(detector, None, batch_of(typed_logins()))
    assert digest(detector.changes().states) == "7dcfc5b696ebdf50"


def test_readings_and_a_patients_state_are_version_1():
    """With so few readings, of whole numbers, no processor rounds the state differently."""
    values = np.array([[70, 71, 97, 16, 37, 120, 60, 80], [74, 73, 97, np.nan, 37, 126, 66, 86]])
    batch, detector = batch_of(readings(values, device="m1")), PATIENT.detector(Settings(), 64)
    ((block,),) = routing.waves(batch, {PATIENT: 8}, SOURCES, T0)
    detect(detector, None, batch)
    assert (block.partition, digest([block.record]), digest(detector.changes().states)) == (
        2,
        "a61ec64a5448ea1e",
        "9316dccbfedd080d",
    )


def test_a_fleets_summary_and_basis_are_version_1():
    stored = Report(1, [2.0], [3.0], [4.0], [5.0], [6.0]), Basis(1, [2.0], [3.0], [4.0], [5.0])
    assert digest(map(msgspec.msgpack.encode, stored)) == "47428ee757521670"


def test_checkpoint_is_version_1():
    checkpoint = Checkpoint.load(None, "id")
    checkpoint.hear(blocks.decode(routed()[0].record, SOURCE, 8))
    assert digest([checkpoint.dump()]) == "d169f6891ff0c726"


def test_later_versions_are_refused_not_skipped():
    with pytest.raises(TocsinError, match="block of version 2"):
        blocks.decode(blocks.encode([2, "any", "layout"]), SOURCE, 8)
    with pytest.raises(TocsinError, match="checkpoint of version 2"):
        Checkpoint.load(blocks.encode({"version": 2}), "id")


@pytest.mark.parametrize("record", [None, b"", b"a stray line", blocks.encode([1, 8, 0.0, [], np.zeros(5).data])])
def test_foreign_records_are_not_blocks(record):
    with pytest.raises(blocks.NotABlock):
        blocks.decode(record, SOURCE, 8)
