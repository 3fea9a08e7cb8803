"""What a patient's findings are made from: the sensors' verdicts, their silences, and the signs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.vitals.lane import N_CHANNELS, N_SENSORS, RATE_GAP, quantity_of
from tocsin.detectors.vitals.series import Floats, paced
from tocsin.detectors.vitals.signs import N_SIGNS
from tocsin.events import Bytes, Row, Rows
from tocsin.events.rows import STAMP
from tocsin.events.vitals import MAX_DEVICE_BYTES, MAX_PATIENT_BYTES, PRESSURE, PULSE, SENSORS, SPO2
from tocsin.methods.compiled import uncounted
from tocsin.methods.msgpack import read_text

KINDS = ("spike", "stuck", "drift", "offset", "replay")
SPIKE, STUCK, DRIFT, OFFSET, REPLAY = range(len(KINDS))
N_KINDS = len(KINDS)
CLASSES = ("sound", *(f"{sensor} {kind}" for sensor in SENSORS for kind in KINDS))
FAULT, SILENT, DETERIORATION = 1, 2, 4

# A jump is a spike if it is over within so many readings. Its finding waits to see, but only for so long.
SPIKE_READINGS, WAIT_SECONDS = 3, 300
# A sensor is missed once it has given so many readings.
EXPECTED_AFTER = 5
# The model has learnt only of SpO2 that reads too low. No rounding or noise takes a true one above this.
IMPOSSIBLE_SPO2 = 105
MOST_PER_EVENT = 2 * N_SENSORS + N_SIGNS + 1


class Limits(NamedTuple):
    enabled: int
    cooldown: float
    silence: float
    intervals: float


LIMITS = np.dtype([("enabled", "<i8"), ("cooldown", "<f8"), ("silence", "<f8"), ("intervals", "<f8")])
TRACE = np.dtype([*STAMP, ("device", "<u4"), ("values", "<f4", (N_CHANNELS,))])
FIGURES = ("score", "threshold", "value", "usual", "spread", "jump", "noise", "flat", "longest_flat", "echo", "gap")
MODEL_BYTES = 24
_MODEL = "model", "u1", (MODEL_BYTES,)
# One finding, as numbers. `kind` is that of a fault, a sign, or as bits the sensors that are silent.
CLAIM = np.dtype(
    [("trace", TRACE), ("rule", "u1"), ("sensor", "u1"), ("kind", "<u2"), *((name, "<f4") for name in FIGURES), _MODEL]
)
_DEVICE, _PATIENT = ("device", "u1", (MAX_DEVICE_BYTES,)), ("patient", "u1", (MAX_PATIENT_BYTES,))
ALERT = np.dtype([("claim", CLAIM), _PATIENT, _DEVICE])
_SENSOR = np.dtype(
    [
        ("heard", TRACE, (1,)),  # Its latest reading.
        ("waiting", CLAIM, (1,)),
        ("reported", "<f8"),
        ("interval", "<f4"),
        ("readings", "u1"),  # Since it was last missed.
        ("run", "u1"),  # Readings of the jump that is waiting.
        ("faulty", "u1"),  # As bits, the lanes that hold it to be.
        ("is_told", "?"),  # The fault has had its finding.
        _DEVICE,
    ]
)
# `deadline` is when a tick next has something to do, or 0.
ALARMS = np.dtype([("deadline", "<f8"), ("sensors", _SENSOR, (N_SENSORS,)), _PATIENT])


class Judged(NamedTuple):
    """A batch, as `observe` and the model have left it."""

    readings: Rows
    texts: Bytes
    slots: NDArray[np.int64]
    outcomes: Rows
    features: Rows
    rows: NDArray[np.int64]
    """Each event's row of `probabilities`, or -1."""
    probabilities: Floats
    thresholds: Floats
    model: Bytes
    suspects: NDArray[np.uint8]


class Outbox(NamedTuple):
    alerts: Rows
    used: NDArray[np.int64]


@uncounted
def _copy(source: Bytes, start: int, end: int, name: Bytes) -> None:
    for at in range(len(name)):
        name[at] = source[start + at] if start + at < end else 0


@uncounted
def _post(alarms: Row, sensor: int, outbox: Outbox) -> Row:
    """The claim of a new alert, which cites the sensor's latest reading."""
    alert, own = outbox.alerts[outbox.used[0]], alarms.sensors[sensor]
    outbox.used[0] += 1
    _copy(alarms.patient, 0, MAX_PATIENT_BYTES, alert.patient)
    _copy(own.device, 0, MAX_DEVICE_BYTES, alert.device)
    alert.claim.trace, alert.claim.sensor = own.heard[0], sensor
    return alert.claim


@uncounted
def _release(alarms: Row, sensor: int, outbox: Outbox) -> None:
    own = alarms.sensors[sensor]
    _post(alarms, sensor, outbox)
    outbox.alerts[outbox.used[0] - 1].claim = own.waiting[0]
    own.run = 0


@uncounted
def _hear(alarms: Row, reading: Row, texts: Bytes) -> None:
    for sensor in range(N_SENSORS):
        own = alarms.sensors[sensor]
        heard, values = own.heard[0], reading.values
        is_absent = np.isnan(values[sensor]) and (sensor != PRESSURE or (np.isnan(values[-2]) and np.isnan(values[-1])))
        if is_absent:
            continue
        if heard.device != reading.device:
            start, end = read_text(texts, read_text(texts, reading.text_start)[1])
            _copy(texts, start, end, own.device)
        if reading.time > heard.time:
            own.interval = paced(own.interval, reading.time - heard.time) if heard.time else 0
            own.readings = min(own.readings + 1, EXPECTED_AFTER)
        heard.time, heard.source, heard.offset, heard.index = (
            reading.time,
            reading.source,
            reading.offset,
            reading.index,
        )
        heard.device = reading.device
        for channel in range(N_CHANNELS):
            heard.values[channel] = values[channel]


@uncounted
def _missed_at(own: Row, limits: Row) -> float:
    if own.readings < EXPECTED_AFTER or not limits.enabled & SILENT:
        return np.inf
    return float(own.heard[0].time + max(limits.silence, limits.intervals * own.interval))


@uncounted
def _set_deadline(alarms: Row, limits: Row) -> None:
    deadline = np.inf
    for sensor in range(N_SENSORS):
        own = alarms.sensors[sensor]
        deadline = min(
            deadline, _missed_at(own, limits), own.waiting[0].trace.time + WAIT_SECONDS if own.run else np.inf
        )
    alarms.deadline = deadline if deadline < np.inf else 0


@uncounted
def _time_out(alarms: Row, time: float, is_over: bool, limits: Row, outbox: Outbox) -> None:
    """A sensor is missed once. It must give readings again before it can be missed anew."""
    silent, latest, is_whole = 0, -1, True
    for sensor in range(N_SENSORS):
        own = alarms.sensors[sensor]
        if own.run and (is_over or time >= own.waiting[0].trace.time + WAIT_SECONDS):
            _release(alarms, sensor, outbox)
        if time >= _missed_at(own, limits):
            silent |= 1 << sensor
            if latest < 0 or own.heard[0].time > alarms.sensors[latest].heard[0].time:
                latest = sensor
            own.readings, own.faulty, own.is_told = 0, 0, False
        is_whole &= own.readings == 0
    if silent:
        own = alarms.sensors[latest]
        claim = _post(alarms, latest, outbox)
        claim.rule, claim.kind, claim.score, claim.usual = SILENT, silent, is_whole, own.interval
        claim.value = max(limits.silence, limits.intervals * own.interval)


@uncounted
def _accuse(own: Row, sensor: int, kind: int, score: float, threshold: float, features: Row) -> None:
    claim, block = own.waiting[0], features.blocks[sensor]
    claim.trace, claim.rule, claim.sensor, claim.kind = own.heard[0], FAULT, sensor, kind
    claim.score, claim.threshold, claim.value = score, threshold, block.value
    claim.usual, claim.spread = block.value - block.departure, block.spread
    # A step may be noticed only a reading or two after it.
    claim.jump = block.jump if abs(block.jump) > abs(block.step_held) / 2 else block.step_held
    claim.noise = block.noise
    claim.flat, claim.longest_flat, claim.echo = block.flat, block.longest_flat, block.echo
    gap = quantity_of(features.channels, RATE_GAP) if sensor <= PULSE else features.mean_gap
    claim.gap = gap if sensor <= PULSE or sensor == PRESSURE else np.nan


@uncounted
def _verdict(probabilities: Floats, sensor: int) -> tuple[float, int]:
    """The sensor's score, and its likeliest kind of fault."""
    first, score, best = 1 + sensor * N_KINDS, 0.0, 0
    for kind in range(N_KINDS):
        score += probabilities[first + kind]
        if probabilities[first + kind] > probabilities[first + best]:
            best = kind
    return score, best


@uncounted
def _judge(alarms: Row, batch: Judged, event: int, limits: Row, outbox: Outbox) -> None:
    """A fault begins at the first threshold, and lasts while its score stays at the second."""
    outcome, features, probabilities = (
        batch.outcomes[event],
        batch.features[event],
        batch.probabilities[batch.rows[event]],
    )
    for sensor in range(N_SENSORS):
        if not outcome.judged >> sensor & 1:
            continue
        own, bit = alarms.sensors[sensor], 1 << outcome.lane
        score, kind = _verdict(probabilities, sensor)
        if sensor == SPO2 and features.blocks[sensor].value > IMPOSSIBLE_SPO2:
            score, kind = 1.0, OFFSET
        threshold = batch.thresholds[1 if own.faulty & bit else 0]
        is_faulty, time = score >= threshold, own.heard[0].time
        own.faulty = own.faulty | bit if is_faulty else own.faulty & ~bit
        own.is_told &= own.faulty != 0
        if own.run:
            claim = own.waiting[0]
            is_back = abs(features.blocks[sensor].value - claim.value + claim.jump) < abs(claim.jump) / 2
            if is_back or own.run == SPIKE_READINGS:
                claim.kind = SPIKE if is_back else kind if is_faulty and kind != SPIKE else OFFSET
                _release(alarms, sensor, outbox)
            else:
                own.run += 1
        elif is_faulty and not own.is_told and abs(time - own.reported) >= limits.cooldown:
            _accuse(own, sensor, kind, score, threshold, features)
            _copy(batch.model, 0, len(batch.model), own.waiting[0].model)
            own.is_told, own.reported, own.run = True, time, 1
            if kind not in (SPIKE, OFFSET):
                _release(alarms, sensor, outbox)


@uncounted
def _report_signs(alarms: Row, outcome: Row, outbox: Outbox) -> None:
    for sign in range(N_SIGNS):
        if outcome.signs >> sign & 1:
            report = outcome.reports[sign]
            claim = _post(alarms, report.sensor, outbox)
            claim.rule, claim.kind, claim.score = DETERIORATION, sign, alarms.sensors[report.sensor].faulty != 0
            claim.value, claim.usual = report.value, report.usual


@uncounted
def _suspects(alarms: Row, reading: Row, outcome: Row) -> int:
    """As bits, the faulty sensors that the event gave a reading of, or a verdict on.

    A minute's verdict marks only the event that ends the minute.
    """
    suspects, lanes = 0, 1 | 1 << outcome.lane
    for sensor in range(N_SENSORS):
        own = alarms.sensors[sensor]
        heard = own.heard[0]
        is_own = heard.source == reading.source and heard.offset == reading.offset and heard.index == reading.index
        suspects |= (own.faulty & lanes != 0 and (is_own or outcome.judged >> sensor & 1 != 0)) << sensor
    return suspects


@uncounted
def decide(batch: Judged, start: int, patients: Rows, limits: Rows, outbox: Outbox) -> int:
    """Stops when the outbox may be too small for the next event, and returns where."""
    rules = limits[0]
    for event in range(start, len(batch.readings)):
        if outbox.used[0] + MOST_PER_EVENT > len(outbox.alerts):
            return event
        reading, outcome, alarms = batch.readings[event], batch.outcomes[event], patients[batch.slots[event]]
        is_judged = batch.rows[event] >= 0 and rules.enabled & FAULT != 0
        if outcome.is_afresh:
            patients[batch.slots[event]] = patients[-1]
            first, last = read_text(batch.texts, reading.text_start)
            _copy(batch.texts, first, last, alarms.patient)
        if outcome.is_late:
            for sensor in range(N_SENSORS if is_judged else 0):
                score = _verdict(batch.probabilities[batch.rows[event]], sensor)[0]
                batch.suspects[event] |= (score >= batch.thresholds[0]) << sensor
            continue
        if 0 < alarms.deadline <= reading.time:
            _time_out(alarms, reading.time, False, rules, outbox)
        if not outcome.is_overdue:
            _hear(alarms, reading, batch.texts)
        if is_judged:
            _judge(alarms, batch, event, rules, outbox)
        if rules.enabled & DETERIORATION:
            _report_signs(alarms, outcome, outbox)
        if outcome.is_overdue:
            _hear(alarms, reading, batch.texts)
        batch.suspects[event] = _suspects(alarms, reading, outcome)
        _set_deadline(alarms, rules)
    return len(batch.readings)


@uncounted
def time_out(patients: Rows, slots: NDArray[np.intp], time: float, is_over: bool, limits: Rows, outbox: Outbox) -> None:
    for slot in slots:
        _time_out(patients[slot], time, is_over, limits[0], outbox)
        _set_deadline(patients[slot], limits[0])
