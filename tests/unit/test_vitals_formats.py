import json

import pytest

from tests.traffic import parsed, read
from tocsin.config import InputSettings
from tocsin.events import to_native
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile

NOON = "2025-01-31T12:00:00Z"
WHO = {"type": "vitals", "time": NOON, "patient": "p1"}


def coded(code, value=None, unit=None):
    quantity = {} if value is None else {"valueQuantity": {"value": value, "code": unit}}
    return {"code": {"coding": [{"system": "http://loinc.org", "code": code}]}} | quantity


def observation(code, value=None, unit=None, **more):
    about = {"subject": {"reference": "Patient/p1"}, "effectiveDateTime": NOON}
    return {"resourceType": "Observation", "status": "final"} | about | coded(code, value, unit) | more


def bundle(*resources):
    return json.dumps({"resourceType": "Bundle", "entry": [{"resource": one} for one in resources]}, indent=1)


def oru(*results, sent="20250131130000+0100", kind="ORU^R01", patient="p1^^^WARD^MR"):
    segments = [f"MSH|^~\\&|MON|ICU|||{sent}||{kind}|1|P|2.6", f"PID|||{patient}", "OBR|1"]
    return "\r".join([*segments, *(f"OBX|1|NM|{result}" for result in results)])


def channels(records, **settings):
    return [{name: value for name, value in event.items() if name not in WHO} for event in parsed(records, **settings)]


def cause(*records):
    skip = read(records).skips[-1]
    return "rejected" if skip.rejected else "ignored", str(skip.cause)


def from_files(*paths):
    parts = list(read_files([LogFile(path, 9999) for path in paths], InputSettings()))
    assert [str(skip.cause) for part in parts for _, skip in part.skips if skip.rejected] == []
    return [event for part in parts for batch in part.batches.values() for event in to_native(batch)]


def test_a_native_reading_comes_back_as_it_was_but_for_its_zeros():
    reading = WHO | {"device": "m2", "heart_rate": 71.3, "temperature": 36.6}
    assert parsed([json.dumps(reading | {"spo2": 0, "pulse": -1})] * 2) == [reading] * 2
    assert parsed(["time,patient,device,heart_rate,temperature", f"{NOON},p1,m2,71.3,36.6"]) == [reading]


@pytest.mark.parametrize("patient", ["", "N/A", "é" * 65])
def test_a_reading_needs_a_patient_and_no_message_quotes_one(patient):
    outcome, message = cause(json.dumps(WHO), json.dumps(WHO | {"patient": patient}))
    assert (outcome, "patient" in message, "é" in message or "xe9" in message) == ("rejected", True, False)


@pytest.mark.parametrize(
    ("code", "value", "unit", "expected"),
    [
        ("8310-5", 98.6, "[degF]", {"temperature": 37}),
        ("8310-5", 310.15, "K", {"temperature": 37}),
        ("8310-5", 310.15, None, {"temperature": 37}),
        ("8310-5", 0, "[degF]", {}),
        ("8867-4", 70, "{beats}/min", {"heart_rate": 70}),
        ("8889-8", 1.5, "Hz", {"pulse": 90}),
        ("59408-5", 0.97, "1", {"spo2": 97}),
        ("8478-0", 10, "kPa", {"mean_pressure": 75.0062}),
    ],
)
def test_fhir_units_are_converted(code, value, unit, expected):
    assert channels([json.dumps(observation(code, value, unit))] * 2) == [expected] * 2


def test_fhir_pressures_are_components_of_a_systemic_panel_only():
    parts = [coded("8480-6", 120, "mm[Hg]"), coded("8462-4") | {"dataAbsentReason": {"text": "not performed"}}]
    assert channels([json.dumps(observation("85354-9", component=parts))]) == [{"systolic": 120}]
    assert cause(json.dumps(observation("76284-9", component=parts)))[0] == "ignored"


@pytest.mark.parametrize(
    ("change", "outcome", "word"),
    [
        ({"status": "entered-in-error"}, "ignored", "entered-in-error"),
        ({"valueQuantity": None}, "ignored", "no value"),
        ({"valueQuantity": {"value": 70, "unit": "kg"}}, "rejected", "kg"),
        ({"valueQuantity": {"value": "high"}}, "rejected", "valueQuantity.value"),
        ({"subject": None}, "rejected", "subject"),
        ({"effectiveDateTime": "2025"}, "rejected", "day"),
    ],
)
def test_fhir_that_gives_no_reading_says_why(change, outcome, word):
    sound = observation("8867-4", 70, "/min")
    found, message = cause(json.dumps(sound), json.dumps(sound | change))
    assert (found, word in message) == (outcome, True)


def test_a_bundle_is_read_oldest_first_and_all_references_to_a_patient_are_alike():
    versioned = {"reference": "https://fhir.example.org/r4/Patient/p1/_history/3"}
    later = observation("8867-4", 72, "/min", effectiveDateTime="2025-01-31T12:01:00Z", subject=versioned)
    events = parsed([bundle(later, {"resourceType": "Patient"}, observation("8867-4", 70, "/min"))])
    assert [(event["patient"], event["heart_rate"]) for event in events] == [("Patient/p1", 70), ("Patient/p1", 72)]
    assert cause(bundle())[0] == "ignored"


def test_an_oru_message_is_one_reading_and_the_arterial_line_goes_before_the_cuff():
    message = oru(
        "147842^MDC_ECG_HEART_RATE^MDC||71|264864^MDC_DIM_BEAT_PER_MIN^MDC",
        "150301^MDC_PRESS_CUFF_SYS^MDC||140|266016^^MDC",
        "150037^MDC_PRESS_BLD_ART_ABP_SYS^MDC||118|266016^^MDC",
        "8310-5^^LN||98.6|[degF]",
        "17^SpO2^L||96|%",
        "RR||99|/min|||||X",
        "29463-7^Weight^LN||heavy",
    )
    assert parsed([message]) == [WHO | {"heart_rate": 71, "spo2": 96, "temperature": 37, "systolic": 118}]
    assert channels([oru("BP||120/80|mmHg")]) == [{"systolic": 120, "diastolic": 80}]


def test_hl7_times_take_the_offset_of_the_message_or_else_the_setting():
    timed = oru("HR||72||||||F|||20250131125900", "HR||70||||||F|||20250131125800")
    assert [event["time"] for event in parsed([timed, timed])] == ["2025-01-31T11:58:00Z", "2025-01-31T11:59:00Z"] * 2
    assert parsed([oru("HR||70", sent="202501310700")], timezone="America/New_York")[0]["time"] == NOON


@pytest.mark.parametrize(
    ("message", "outcome", "word"),
    [
        (oru("HR||70", kind="ADT^A03"), "ignored", "ADT"),
        (oru("HR||"), "ignored", "no value"),
        (oru("HR||fast"), "rejected", "OBX-5"),
        (oru("HR||70", patient=""), "rejected", "PID-3"),
        (oru("HR||70", sent="31.01.2025"), "rejected", "time"),
    ],
)
def test_hl7_that_gives_no_reading_says_why(message, outcome, word):
    found, text = cause(oru("HR||70"), message)
    assert (found, word in text) == (outcome, True)


def test_the_hl7_library_logs_no_patient(caplog):
    assert len(parsed([oru("HR||70", patient="p1\\Q\\")])) == 1
    assert caplog.text == ""


@pytest.mark.parametrize(
    "text", ["{0}\r{1}\r", "\x0b{0}\r\x1c\r\x0b{1}\r\x1c\r", "FHS|^~\\&\rBHS|^~\\&\r{0}\r\r{1}\rBTS|2\rFTS|1"]
)
@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
def test_hl7_messages_are_found_however_they_are_framed(tmp_path, text, ending):
    text = text.format(oru("HR||70"), oru("HR||71")).replace("\r", ending)
    (path := tmp_path / "feed.hl7").write_bytes(text.encode())
    assert [event.heart_rate for event in from_files(path)] == [70, 71]
    assert channels([text]) == [{"heart_rate": 70}, {"heart_rate": 71}]


def test_a_monitors_columns_are_known_by_their_usual_names():
    header = "Patient ID,Timestamp,NBPSys,ABPSys,HR (bpm),SpO2 %,Temp (°F),HR_alarm,CVP"
    rows = [f"p1,{NOON},140,118,70,97,98.6,1,8", f"p1,{NOON},,0,NaN,---,,1,8"]
    assert channels([header, *rows]) == [{"heart_rate": 70, "spo2": 97, "temperature": 37, "systolic": 118}, {}]


def test_records_of_a_patient_with_no_known_channel_are_not_taken_for_readings():
    assert "rename" in cause(json.dumps(WHO), json.dumps(WHO | {"HR": 70}))[1]
    assert cause("time,patient,glucose,weight", f"{NOON},p1,5.5,70")[0] == "rejected"


def test_a_recording_that_names_no_patient_takes_its_files_name(tmp_path):
    paths = [tmp_path / name for name in ("bed1.csv", "a/night.csv", "b/night.csv")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("Time [s], HR, PULSE\n90,70,71\n")
    first, *others = from_files(*paths)
    assert (first.patient, first.time.timestamp(), first.pulse) == ("bed1", 90, 71)
    assert len({event.patient for event in others}) == 2
    assert "patient" in cause("Time [s], HR, PULSE", "90,70,71")[1]


@pytest.mark.parametrize("column", ["Patient Name", "PatientNo", "bed_id", "hadm_id", "icustay_id", "Encounter ID"])
def test_a_wards_patients_are_told_apart(tmp_path, column):
    (path := tmp_path / "ward.csv").write_text(f"time,PT,{column},HR,SpO2\n{NOON},12,a,70,97\n{NOON},12,b,140,90\n")
    assert [event.patient for event in from_files(path)] == ["a", "b"]


@pytest.mark.parametrize("other", ["ST|RR||APNEA", "NM|RR||800|ms", "NM|PR||160|msec"])
def test_a_word_or_an_ecg_interval_does_not_cost_a_message_its_readings(other):
    assert channels([oru("SpO2||71|%") + f"\rOBX|2|{other}"]) == [{"spo2": 71}]


def test_a_patient_with_no_arterial_line_is_read_by_the_cuff():
    rows = [f"{NOON},p1,118,140", f"{NOON},p1,,70", f"{NOON},p1,0,70"]
    assert channels(["time,patient,ABPSys,NBPSys", *rows]) == [{"systolic": 118}, {"systolic": 70}, {}]


def test_both_pressures_in_one_column_are_read_and_an_ecg_interval_is_not():
    header, rows = (
        "time,patient,heart_rate,BP (mmHg),RR (ms)",
        [f"{NOON},p1,70,{cell},800" for cell in ("70/40", "-/-")],
    )
    assert (
        channels([header, *rows * 2]) == [{"heart_rate": 70, "systolic": 70, "diastolic": 40}, {"heart_rate": 70}] * 2
    )
    assert "120/80" in cause(header, rows[0], f"{NOON},p1,70,7040,800")[1]


@pytest.mark.parametrize(("key", "name"), [("SpO2", "spo2"), ("MAP", "mean_pressure"), ("temp", "temperature")])
def test_a_misnamed_channel_is_not_dropped_in_silence_beside_a_sound_one(key, name):
    sound = WHO | {"heart_rate": 70}
    assert cause(json.dumps(sound), json.dumps(sound | {key: 40}))[1].endswith(f"rename it to {name}")
