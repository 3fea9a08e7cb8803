"""The conformance suite. Every view must pass it; a new stream adds its traffic to `LOGS`."""

import random
from datetime import datetime
from itertools import pairwise

import msgspec
import numpy as np
import pytest

from tests.traffic import batch_of, office, staff
from tests.typists import typed_logins
from tests.visitors import shop
from tests.ward import ward
from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.errors import TocsinError

LOGS = {"network": office, "logins": staff, "clicks": shop, "vitals": ward}
SETTINGS = Settings(state={"idle_seconds": 1800}, logins={"idle_seconds": 86400}, clicks={"idle_seconds": 86400})
ROOMY, CRAMPED = 1 << 16, 32
# Views that hold the whole site as one entity, and the most that an entity of each view may take in the store.
WHOLE = {"logins-site"}
STATE_BYTES = {
    "logins-user": 1600,
    "logins-site": 34_000,
    "logins-typing": 3800,
    "vitals-patient": 8192,
    "clicks-user": 16_384,
}

pytestmark = pytest.mark.parametrize("view", VIEWS, ids=lambda view: view.name)


def log_for(view):
    return (typed_logins if view.name == "logins-typing" else LOGS[view.stream])()


def tidy_log(view):
    batch = batch_of(log_for(view))
    return batch[view.chosen(batch)]


def untidy_log(view):
    """The stream's traffic, with some events late and a few dated years off."""
    batch, pick = tidy_log(view), np.random.default_rng(0)
    times = batch.events["time"]
    times -= pick.choice([0, 30, 900, 4e8, -4e8], len(times), p=[0.9, 0.07, 0.02, 0.005, 0.005])
    return batch


class Run:
    """A detector with a store behind it, as a worker has."""

    def __init__(self, view, capacity=ROOMY, bundle=None):
        self.view, self.capacity = view, capacity
        self.bundle = bundle or Library(SETTINGS.models).for_view(view)
        self.detector = view.detector(SETTINGS, capacity)
        self.store, self.findings, self.flagged, self.features, self.evicted = {}, [], [], b"", 0

    def feed(self, batch, start=0, end=None):
        result = detect(self.detector, self.bundle, batch[start:end])
        self.findings += msgspec.to_builtins(result.decision.findings)
        self.flagged += result.decision.flagged.tolist()
        self.features += result.observation.features.tobytes()
        self.evicted += result.observation.evicted
        return self

    def save(self):
        changes = self.detector.changes()
        for key in changes.removed:
            del self.store[key]
        self.store |= zip(changes.keys, changes.states, strict=True)
        return self

    def reload(self, shuffler):
        self.detector = self.view.detector(SETTINGS, self.capacity)
        self.detector.restore(shuffler.sample(list(self.store.values()), len(self.store)))

    def outcome(self):
        return self.findings, self.flagged, self.features, self.evicted, self.save().store


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("capacity", [ROOMY, CRAMPED])
@pytest.mark.parametrize("reloads", [False, True], ids=["cached", "reloaded"])
def test_nothing_depends_on_where_batches_are_cut(view, reloads, capacity, seed):
    batch, pick = untidy_log(view), random.Random(seed)
    size = len(batch.events)
    ticks = {at: float(np.median(batch.events["time"][at - 9 : at])) for at in pick.sample(range(9, size), 5)}
    single_steps = range(start := pick.randrange(size - 20), start + 20)

    def run(cuts, reloads):
        run = Run(view, capacity)
        for start, end in pairwise(sorted({0, *cuts, *ticks, size})):
            run.feed(batch, start, end)
            if end in ticks:
                run.findings += run.detector.advance(ticks[end])
            if cuts:
                run.save()
            if reloads:
                run.reload(pick)
        return run

    whole = run([], reloads=False)
    assert whole.findings
    assert (whole.evicted > 0) == (capacity == CRAMPED and view.name not in WHOLE)
    assert run([*pick.sample(range(size), 40), *single_steps], reloads).outcome() == whole.outcome()


def test_partitions_together_find_what_one_detector_finds(view):
    batch = untidy_log(view)
    homes = view.key_hashes(batch.events) % np.uint64(5)
    parts = [Run(view).feed(batch[homes == home]).save() for home in np.unique(homes)]
    whole = Run(view).feed(batch).save()
    assert {one["id"]: one for part in parts for one in part.findings} == {one["id"]: one for one in whole.findings}
    assert {key: state for part in parts for key, state in part.store.items()} == whole.store


def test_features_and_ids_do_not_depend_on_the_model(view):
    class Contrary:
        @property
        def population(self):
            return usual.bundle.population

        def score(self, observation):
            scores = usual.bundle.score(observation)
            flipped = None if scores.probabilities is None else scores.probabilities[:, ::-1]
            return type(scores)(
                **vars(scores) | {"values": 1 - scores.values, "probabilities": flipped, "model": "contrary"}
            )

    batch = untidy_log(view)
    usual = Run(view).feed(batch)
    other = Run(view, bundle=usual.bundle and Contrary()).feed(batch)
    assert other.features == usual.features
    assert [one for one in other.findings if not one["model"]] != [] or view.stream == "clicks"
    assert [one["id"] for one in other.findings if not one["model"]] == [
        one["id"] for one in usual.findings if not one["model"]
    ]


def test_every_finding_explains_itself(view):
    batch, whole = tidy_log(view), batch_of(log_for(view))
    findings = Run(view).feed(batch).findings
    assert len({finding["id"] for finding in findings}) == len(findings) > 0
    for finding in findings:
        assert finding["stream"] == view.stream
        assert 0 < finding["confidence"] <= 1
        assert finding["summary"].endswith(".")
        assert finding["entities"][finding["subject"]] in finding["summary"]
        assert any(not one["usual"][0] <= one["observed"] <= one["usual"][1] for one in finding["reasons"])
        assert finding["evidence"][-1]["event"]["time"] == finding["time"]
        for evidence in finding["evidence"]:
            cited = whole.events[evidence["origin"]["line"]]
            assert datetime.fromisoformat(evidence["event"]["time"]).timestamp() == pytest.approx(
                cited["time"], abs=1e-5
            )


def test_entities_and_their_states_are_bounded(view):
    run = Run(view, CRAMPED).feed(untidy_log(view)).save()
    assert len(run.store) == len(run.detector) <= CRAMPED
    assert max(map(len, run.store.values())) <= STATE_BYTES.get(view.name, 1024)


def test_idle_entities_leave_memory_and_the_store(view):
    batch = tidy_log(view)
    run, end = Run(view).feed(batch).save(), batch.events["time"].max()
    before = len(run.store)
    run.detector.advance(end)
    after = len(run.save().store)
    assert 0 < len(run.detector) == after < before + (view.name in WHOLE)
    run.detector.advance(end + 9e6)
    assert len(run.detector) == after, "a pause in the whole stream is no reason to forget"


def test_lowering_the_cap_shrinks_the_store(view):
    run = Run(view).feed(untidy_log(view)).save()
    run.capacity = CRAMPED
    run.reload(random.Random(0))
    assert len(run.save().store) == len(run.detector) == (1 if view.name in WHOLE else CRAMPED)


def test_state_that_is_damaged_or_of_an_unknown_version_is_refused(view):
    state = next(iter(Run(view).feed(untidy_log(view)).save().store.values()))
    with pytest.raises(TocsinError, match="version 255"):
        view.detector(SETTINGS, ROOMY).restore([b"\xff" + state[1:]])
    for damaged in (state[:-8], state[:-1], state[:8], state + bytes(8)):
        with pytest.raises(TocsinError, match="damaged"):
            view.detector(SETTINGS, ROOMY).restore([damaged])
