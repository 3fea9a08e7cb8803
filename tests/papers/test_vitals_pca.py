"""Yaseen, Hadad and Taha: fleet calibration, the model, and compression. Also the protocol that judges them."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tests.ward import steady
from tocsin.config.vitals import VitalsSettings
from tocsin.detectors.vitals.alarms import DRIFT, OFFSET, REPLAY, SPIKE, STUCK
from tocsin.engine.bundles import Graph
from tocsin.engine.fleet import ClusterHead, Encoder, MemoryStore, Report
from tocsin.events.vitals import HEART_RATE, MEAN_PRESSURE, PRESSURE, PULSE, RESPIRATION, SPO2
from tocsin.methods.compression import TOLERANCES, WHOLE, Basis, Packet, Trail, decode, encode
from tocsin.methods.pca import Summary, principal_axes
from tocsin.training.vitals import measures, paper
from tocsin.training.vitals.faults import LENGTHS, SIZES, Episode, Protocol, inject
from tocsin.training.vitals.recordings import Recording

NAN = np.nan


def recording(length, seed=0):
    return Recording(f"p{seed}", 60.0 * np.arange(length), steady(length, seed))


def patchy(length, seed):
    values = steady(length, seed) * (1 + seed / 10)
    values[np.random.default_rng(seed).random(values.shape) < 0.2] = NAN
    return values


FLEET = Summary.merged(Summary.of(steady(200, seed) + np.array([9, 9, -1, 2, 0, 6, 3, 4]) * seed) for seed in range(3))
BASIS = Basis.fitted(FLEET, VitalsSettings())


def round_trip(values, basis=BASIS):
    packet, _ = encode(60.0 * np.arange(len(values)), values, basis, Trail())
    return decode(packet, basis)[1], np.array(packet.masks) >= WHOLE


def test_a_summary_worked_by_hand():
    fleet = Summary.merged([Summary.of(np.array([[1, 2], [3, NAN]])), Summary.of(np.array([[5.0, 6]]))])
    assert (fleet.count.tolist(), fleet.mean.tolist()) == ([3, 2], [3, 4])
    assert (fleet.minimum.tolist(), fleet.maximum.tolist()) == ([1, 2], [5, 6])
    assert fleet.variance == pytest.approx([8 / 3, 4])
    assert fleet.covariance == pytest.approx(np.full((2, 2), 8 / 3))


def test_merged_summaries_are_exactly_the_pooled_statistics():
    nodes = [patchy(40 + 30 * seed, seed) for seed in range(4)] + [np.full((3, 8), NAN)]
    fleet, pooled = Summary.merged(Report.of(Summary.of(rows)).summary() for rows in nodes), np.vstack(nodes)
    assert fleet.mean == pytest.approx(np.nanmean(pooled, axis=0), rel=1e-12)
    assert fleet.variance == pytest.approx(np.nanvar(pooled, axis=0), rel=1e-9)
    assert (fleet.minimum, fleet.maximum) == (pytest.approx(np.nanmin(pooled, 0)), pytest.approx(np.nanmax(pooled, 0)))
    imputed = np.where(np.isnan(pooled), fleet.mean, pooled)
    assert fleet.covariance == pytest.approx(np.cov(imputed.T, bias=True), abs=1e-8)


def test_principal_axes_worked_by_hand():
    covariance = np.array([[5.0, 4], [4, 5]])  # Its eigenvalues are 9 and 1.
    assert principal_axes(covariance, 0.9) == pytest.approx(np.sqrt([[0.5, 0.5]]))
    assert len(principal_axes(covariance, 0.91)) == 2


def test_the_one_graph_is_the_papers_steps_on_pooled_rows():
    patients = [recording(400, seed) for seed in range(3)]
    model, pooled = paper.fit(patients, seed=0), np.vstack([one.values for one in patients])
    rows = patchy(50, 0)
    rows[0, HEART_RATE] = 400
    mean, reach = pooled.mean(axis=0), paper.NOISE_DEVIATIONS * pooled.std(axis=0)
    denoised = np.where(np.isnan(rows), mean, rows).clip(mean - reach, mean + reach).clip(pooled.min(0), pooled.max(0))
    scaler = MinMaxScaler().fit(pooled)
    standardiser = StandardScaler().fit(scaler.transform(pooled))
    pca = PCA(paper.EXPLAINED).fit(standardiser.transform(scaler.transform(pooled)))
    components = pca.transform(standardiser.transform(scaler.transform(denoised)))
    assert components.shape[1] < 8
    probabilities = Graph(model.graph())(rows.astype(np.float32))
    assert probabilities[:, 0] == pytest.approx(model.regression.predict_proba(components)[:, 0], abs=1e-4)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_compression_saves_numbers_and_keeps_to_the_tolerances():
    values = steady(300, 7)
    values[:, 4] = NAN
    times = 1_760_000_000.25 + np.cumsum(np.random.default_rng(0).integers(59_000, 61_000, 300)) / 1000
    packet, _ = encode(times, values, BASIS, Trail())
    restored_times, restored = decode(packet, BASIS)
    assert restored_times == pytest.approx(times, abs=1e-3, rel=0)
    assert np.array_equal(np.isnan(restored), np.isnan(values))
    assert 0 < np.nanmax(np.abs(restored - values) / TOLERANCES) <= 1 + 1e-6
    assert len(packet.numbers) < 0.95 * np.isfinite(values).sum()


@pytest.mark.parametrize(
    ("columns", "value"),
    [([PULSE], 110), ([HEART_RATE, PULSE], 135), ([SPO2], 85), ([MEAN_PRESSURE], 58), ([SPO2], NAN)],
)
def test_a_fault_or_an_emergency_is_sent_whole(columns, value):
    values = steady(40, 7)
    position = int(np.argmin(round_trip(values)[1]))
    values[position, columns] = value
    restored, is_whole = round_trip(values)
    assert position > 0
    assert is_whole[position]
    assert np.array_equal(restored[position], values[position], equal_nan=True)


def test_a_stuck_sensor_stays_exactly_stuck():
    values = steady(80, 7)
    values[20:60, RESPIRATION] = 17.3
    restored, is_whole = round_trip(values)
    assert not is_whole[20:60].all()
    assert set(restored[20:60, RESPIRATION]) == {17.3}


def test_a_replay_stays_exactly_a_replay_across_packets():
    values, trail, times = steady(180, 7), Trail(), 60.0 * np.arange(30)
    values[130:170, RESPIRATION] = values[40:80, RESPIRATION]
    restored = np.vstack([decode(encode(times, part, BASIS, trail)[0], BASIS)[1] for part in np.split(values, 6)])
    assert 0 < np.abs(restored - values)[134:170, RESPIRATION].max() <= TOLERANCES[RESPIRATION] + 1e-6
    assert np.array_equal(restored[134:170, RESPIRATION], restored[44:80, RESPIRATION])


@pytest.mark.parametrize(
    "packet",
    [
        Packet(0, [], 1, [], []),
        Packet(0, [], 1, [0], [1, 2]),
        Packet(0, [], 1, [WHOLE | 3], [1]),
        Packet(0, [], 9, [WHOLE | 1], [1]),
        Packet(0, [5], 1, [WHOLE | 1], [1]),
    ],
)
def test_a_packet_that_does_not_add_up_is_refused(packet):
    with pytest.raises(ValueError, match="it"):
        decode(packet, BASIS)


def test_the_basis_is_refitted_only_once_the_error_passes_the_threshold():
    head, encoder, versions = ClusterHead(VitalsSettings(), MemoryStore()), Encoder(), []

    def send(values):
        for part in np.split(values, len(values) // 50):
            encoder.encode(("p", ""), 60.0 * np.arange(50), part)
            encoder.count(part)
            if encoder.should_report:
                calibration = head.calibrate("ward", encoder.summary, encoder.version, encoder.error)
                encoder.adopt(calibration.basis, calibration.refit_error)
                versions.append(encoder.version)

    values = steady(1500, 1)
    values[:, 2:] = NAN
    values[:500, PULSE] = values[:500, HEART_RATE]
    send(values[:500])
    assert len(versions) == 1
    values[500:, PULSE] = steady(1000, 2)[:, PULSE] + np.random.default_rng(0).normal(0, 4, 1000).round(1)
    send(values[500:])
    assert len(set(versions)) == 2
    assert encoder.error < 0.5
    assert all(map(head.basis, versions)), "packets under way may still name an earlier basis"


def test_faults_are_injected_as_the_protocol_says():
    source = recording(12_000)
    altered, episodes = inject(source, Protocol(), np.random.default_rng(0))
    change, untouched = altered.values - source.values, np.ones(len(source), bool)
    assert 120 <= episodes[0].start <= 180
    assert all(60 <= after.start - before.end <= 180 for before, after in pairwise(episodes))
    assert {one.kind for one in episodes} == set(LENGTHS)
    for start, end, kind, (sensor,) in episodes:
        untouched[start:end], own, (least, most) = False, change[start:end, sensor], SIZES[sensor]
        values = altered.values[start:end, sensor]
        assert LENGTHS[kind][0] <= end - start <= LENGTHS[kind][1]
        assert np.abs(change[start:end]).any(axis=0).sum() == (3 if sensor == PRESSURE else 1)
        if kind in (SPIKE, OFFSET, DRIFT):
            assert least - 0.1 <= abs(own[-1]) / (1.5 if kind == SPIKE else 1) <= most + 0.1
            assert own[0] == pytest.approx(own[-1] / (len(own) if kind == DRIFT else 1), abs=0.11)
            assert sensor != SPO2 or own[-1] < 0
        earlier = {STUCK: [np.full(len(own), source.values[start - 1, sensor])]}
        earlier[REPLAY] = [source.values[start - lag : end - lag, sensor] for lag in range(60, 121)]
        assert any(np.array_equal(values, one) for one in earlier.get(kind, [values]))
    assert not change[untouched].any()


def test_the_protocols_measures_worked_by_hand():
    suspects = np.zeros(60, np.uint8)
    suspects[[11, 12, 31, 50]] = 1 << PULSE
    episodes = [Episode(10, 14, OFFSET, (PULSE,)), Episode(20, 22, SPIKE, (SPO2,)), Episode(30, 32, SPIKE, (SPO2,))]
    found = measures.rates(measures.tally(suspects, episodes))
    assert (found["recall"], found["right_sensor"], found["precision"], found["f1"]) == (2 / 3, 0.5, 0.75, 0.5)
    assert measures.alerts(np.arange(60) < 31) == 3
    patient = recording(100)
    patient.values[20:47, MEAN_PRESSURE], patient.values[60:86, MEAN_PRESSURE] = 60, 55
    assert measures.hypotension(patient) == [(17, 50)]
