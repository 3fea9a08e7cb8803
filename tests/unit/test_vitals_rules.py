import json

import numpy as np
import pytest

from tests.traffic import T0, batch_of
from tests.ward import apart, readings, scanned, steady, summaries
from tocsin.config import Settings
from tocsin.detectors.vitals import PATIENT
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.errors import TocsinError
from tocsin.events.vitals import HEART_RATE, MEAN_PRESSURE, PRESSURE, PULSE, RESPIRATION, SPO2, TEMPERATURE

PRESSURES, RATES = slice(PRESSURE, None), [HEART_RATE, PULSE]


def altered(columns, change, start=150, end=190, length=220):
    values = steady(length)
    values[start:end, columns] = change(values[:, columns], slice(start, end))
    return values


def plus(amount):
    return lambda values, span: values[span] + amount


def ramp(amount):
    return lambda values, span: (values[span].T + np.linspace(0, amount, span.stop - span.start)).T


def held(values, span):
    return values[span.start - 1]


def replayed(values, span):
    return values[span.start - 90 : span.stop - 90]


def each_second(values):
    """Whole numbers that flicker around each minute's value."""
    seconds = values.repeat(60, axis=0)
    return (seconds + np.random.default_rng(0).normal(0, 0.3, seconds.shape) * (np.arange(8) != TEMPERATURE)).round()


def test_a_steady_patient_raises_nothing_and_is_scored_once_known():
    result = scanned(readings(steady(300)))
    assert (result.findings, result.flagged.any()) == ([], False)
    assert np.isnan(result.scores["sensor"]).tolist() == [True] * 8 + [False] * 292


@pytest.mark.parametrize("arrange", [list, apart], ids=["together", "apart"])
@pytest.mark.parametrize(
    ("values", "sensor", "kind"),
    [
        (altered(HEART_RATE, plus(30), end=152), "heart_rate", "spike"),
        (altered(PULSE, plus(-25)), "pulse", "offset"),
        (altered(PRESSURES, plus(25)), "pressure", "offset"),
        (altered(TEMPERATURE, plus(-2)), "temperature", "offset"),
        (altered(RESPIRATION, held), "respiration", "stuck"),
        (altered(HEART_RATE, ramp(30)), "heart_rate", "drift"),
        (altered(PRESSURES, replayed), "pressure", "replay"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_once_with_its_sensor_and_kind(values, sensor, kind, arrange):
    (summary,) = summaries(arrange(readings(values)))
    assert summary.startswith(f"The {sensor} sensor of bed-7 looks faulty ({kind})")


def test_channels_in_separate_records_are_scored_as_if_they_came_together():
    records = readings(steady(60))
    whole, parts = scanned(records).scores["sensor"], scanned(apart(records)).scores["sensor"]
    assert np.median(np.abs(parts[7::8] / whole - 1)[20:]) < 0.2, "only the first moments were taken apart"
    assert np.isnan(np.delete(parts.reshape(-1, 8)[20:], 7, axis=1)).all()


def test_a_record_that_never_comes_delays_the_verdict_but_does_not_lose_it():
    values = altered(HEART_RATE, plus(40), end=151)
    values[150, MEAN_PRESSURE] = np.nan
    (finding,) = scanned(apart(readings(values))).findings
    assert finding.evidence[-1].event.heart_rate == pytest.approx(values[150, HEART_RATE])


def test_a_jump_in_the_last_reading_is_still_reported():
    assert len(summaries(readings(altered(HEART_RATE, plus(40), end=151, length=151)), "sensor_fault")) == 1


def test_at_1_hz_both_a_spike_and_a_stuck_sensor_show():
    values = each_second(steady(100))
    values[1000, HEART_RATE] += 45
    values[4200:, PULSE] = values[4200, PULSE]
    found = [summary.split(":")[0] for summary in summaries(readings(values, every=1))]
    assert found == [
        "The heart_rate sensor of bed-7 looks faulty (spike)",
        "The pulse sensor of bed-7 looks faulty (stuck)",
    ]


@pytest.mark.parametrize(
    ("values", "sign"),
    [
        (altered(PRESSURES, lambda values, span: values[span] * 0.6), "hypotension"),
        (altered(SPO2, plus(-12)), "hypoxaemia"),
        (altered(RATES, plus(60)), "tachycardia"),
        (altered(RATES, plus(-48)), "bradycardia"),
        (altered(RESPIRATION, plus(22)), "tachypnoea"),
        (altered(TEMPERATURE, plus(3)), "high fever"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sustained_sign_is_a_deterioration_and_a_brief_one_is_not(values, sign):
    (finding,) = (one for one in scanned(readings(values)).findings if one.rule == "patient_deterioration")
    assert (f"has had {sign}" in finding.summary, finding.severity) == (True, "high")
    assert finding.time.timestamp() == T0 + 60 * 165
    values[160:] = steady(220)[160:]
    assert summaries(readings(values), "patient_deterioration") == []


def test_a_temperature_that_no_body_has_is_no_fever():
    assert summaries(readings(altered(TEMPERATURE, plus(61))), "patient_deterioration") == []


def test_a_patient_who_slides_into_shock_has_no_faulty_sensor():
    values, course = steady(260), np.clip((np.arange(260) - 150) / 60, 0, 1)[:, None]
    values[:, RATES] += 35 * course
    values[:, PRESSURES] *= 1 - 0.35 * course
    findings = scanned(readings(values)).findings
    assert {one.rule for one in findings} == {"patient_deterioration"}
    assert "declining" in findings[0].summary
    assert any("hypotension" in one.summary for one in findings)


def test_a_suspected_fault_does_not_suppress_a_deterioration():
    values = altered(PRESSURES, plus(-35))
    assert "pressure sensor" in summaries(readings(values), "sensor_fault")[0]
    assert "may be faulty" in summaries(readings(values), "patient_deterioration")[0]


def test_a_lively_pulse_belies_a_racing_heart_rate_but_a_stuck_one_does_not():
    values = altered(HEART_RATE, plus(60))
    assert summaries(readings(values), "patient_deterioration") == []
    values[140:, PULSE] = values[140, PULSE]
    assert "tachycardia" in summaries(readings(values), "patient_deterioration")[0]


def test_hourly_hypotension_needs_two_readings_in_a_row():
    values = steady(30)
    values[[10, 20, 21], PRESSURES] *= 0.6
    findings = scanned(readings(values, every=3600)).findings
    assert [one.time.timestamp() for one in findings if one.rule == "patient_deterioration"] == [T0 + 21 * 3600]


def test_a_sensor_that_reads_0_is_silent_while_the_others_go_on():
    (finding,) = scanned(readings(altered(SPO2, lambda *_: 0))).findings
    assert finding.summary == "No signal has come from the spo2 sensor of bed-7 for 10 minutes."
    assert (finding.severity, finding.evidence[-1].origin["line"]) == ("low", 149)


@pytest.mark.parametrize(("every", "patience"), [(1, 600), (60, 600), (3600, 6 * 3600)])
def test_ticks_miss_a_patient_once_even_across_a_restart(every, patience):
    batch, before = batch_of(readings(steady(20), every=every)), PATIENT.detector(Settings(), 16)
    detect(before, None, batch)
    due, states = T0 + 19 * every + patience, before.changes().states
    (detector := PATIENT.detector(Settings(), 16)).restore(states)
    assert detector.advance(due - 1, batch.sources) == []
    (finding,) = detector.advance(due, batch.sources)
    assert (finding.rule, finding.severity, finding.entities) == ("sensor_silent", "medium", {"patient": "bed-7"})
    assert finding.evidence[-1].origin == {"file": "test.log", "line": 19}
    (after := PATIENT.detector(Settings(), 16)).restore(detector.changes().states)
    assert (len(after), after.advance(due + 86400)) == (1, [])


def test_the_end_of_a_scan_misses_only_those_who_stopped_before_it():
    records = readings(steady(20), "left") + readings(steady(60), "stayed")
    assert summaries(records) == ["No signal has come from any sensor of left for 10 minutes."]


def test_records_that_are_sent_again_are_scored_but_change_nothing():
    records = readings(steady(200))
    again = scanned(records[:150] + records[120:150] + records[150:])
    assert again.findings == []
    assert not np.isnan(again.scores["sensor"][150:180]).any()
    assert again.scores["sensor"][180:] == pytest.approx(scanned(records).scores["sensor"][150:], abs=1e-5)


def test_an_older_log_after_a_newer_one_is_still_searched():
    older = readings(altered(PULSE, plus(-25)), start=T0 - 86400)
    assert len(summaries(readings(steady(30)) + older, "sensor_fault")) == 1


def test_each_sensor_is_reported_with_its_own_device():
    records = [json.loads(record) for record in apart(readings(altered(RESPIRATION, held)))]
    records = [json.dumps(one | {"device": "belt" if "respiration" in one else "monitor"}) for one in records]
    assert [one.entities for one in scanned(records).findings] == [{"patient": "bed-7", "device": "belt"}]


@pytest.mark.parametrize("rule", ["sensor_fault", "sensor_silent", "patient_deterioration"])
def test_a_rule_can_be_turned_off(rule):
    values = altered(PRESSURES, plus(-35))
    values[50:80, SPO2] = 0
    assert summaries(readings(values), rule)
    assert summaries(readings(values), rule, vitals={rule: {"enabled": False}}) == []


def test_the_papers_model_can_be_chosen():
    records = readings(altered(slice(None), lambda values, span: values[span] * 3))
    shipped, paper = (scanned(records, models={"use": {"sensor": version}}) for version in ("shipped", "paper"))
    assert not np.allclose(shipped.scores["sensor"][8:], paper.scores["sensor"][8:], atol=0.1)
    assert (
        Library(Settings(models={"use": {"sensor": "paper"}}).models).active("sensor").manifest.method == "pca-logistic"
    )
    with pytest.raises(TocsinError, match="versions are shipped, paper"):
        scanned(records, models={"use": {"sensor": "papr"}})


@pytest.mark.parametrize(("end", "kind"), [(151, "spike"), (190, "offset")])
def test_an_impossible_saturation_is_a_fault(end, kind):
    (summary,) = summaries(readings(altered(SPO2, lambda *_: 127, end=end, length=190)))
    assert summary.startswith(f"The spo2 sensor of bed-7 looks faulty ({kind})")
