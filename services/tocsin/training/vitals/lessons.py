"""What the sensors' networks learn from: real recordings as other monitors would give them, with injected faults."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.vitals.alarms import OFFSET, REPLAY, SPIKE, STUCK
from tocsin.events.vitals import (
    DIASTOLIC,
    HEART_RATE,
    MEAN_PRESSURE,
    PRESSURE,
    PULSE,
    RESPIRATION,
    SENSORS,
    SPO2,
    SYSTOLIC,
    TEMPERATURE,
)
from tocsin.training.vitals import recordings
from tocsin.training.vitals.faults import Episode, Protocol, inject
from tocsin.training.vitals.recordings import Recording

ROUNDS = 6
# Faults lie closer together than in the evaluation, begin earlier, and take in the thermometer.
DENSE = Protocol(tuple(range(len(SENSORS))), warm_up=(10, 150), apart=(20, 110), lags=(30, 120))
# In seconds, sound sensors stay flat and repeat themselves. The lane of minutes finds the slow faults.
BY_SECOND = replace(DENSE, kinds=(SPIKE, OFFSET), decimals=0)
BY_HOUR = replace(DENSE, kinds=(SPIKE, STUCK), warm_up=(10, 60), shortening=2)
UNKNOWN = -1
_ENDS = [SYSTOLIC, DIASTOLIC]


class Lesson(NamedTuple):
    """A recording, and for each reading and sensor 0 if it is sound, else its kind of fault plus 1."""

    recording: Recording
    labels: NDArray[np.int8]
    weight: float = 1
    """Of its sound readings."""
    is_whole: bool = False
    """All of its readings are kept."""


def _labels(length: int, episodes: Sequence[Episode]) -> NDArray[np.int8]:
    labels = np.zeros((length, len(SENSORS)), np.int8)
    for start, end, kind, sensors in episodes:
        labels[start:end, sensors] = kind + 1
        if kind in (STUCK, REPLAY):  # Nothing can tell these from their first readings.
            labels[start : start + 2, sensors] = UNKNOWN
    return labels


def _lesson(recording: Recording, protocol: Protocol, rng: np.random.Generator, weight: float = 1) -> Lesson:
    altered, episodes = inject(recording, protocol, rng)
    return Lesson(altered, _labels(len(recording), episodes), weight)


def _with_temperature(recording: Recording, rng: np.random.Generator) -> Recording:
    """A simulated one, since no public recording has it by the minute."""
    knots = np.arange(0, len(recording) + 1000, rng.integers(60, 600))
    course = np.interp(np.arange(len(recording)), knots, rng.normal(37.2, rng.uniform(0.1, 0.9), len(knots)))
    values = recording.values.copy()
    values[:, TEMPERATURE] = (course + rng.normal(0, rng.choice([0, 0.02, 0.05, 0.1]), len(course))).round(1)
    return replace(recording, values=values)


def _as_another_monitor(recording: Recording, rng: np.random.Generator) -> Lesson:
    """In whole numbers or not, less often, with fewer channels, or with a cuff whose value is carried forward."""
    decimals, step = int(rng.random() < 0.3), int(rng.choice([1, 1, 1, 2, 5, 15]))
    recording = recording[int(rng.integers(step)) :: step]
    values, sensors = recording.values.round(decimals), list(DENSE.sensors)
    values[:, TEMPERATURE] = recording.values[:, TEMPERATURE]
    values[values <= 0] = np.nan
    for lost in (
        [HEART_RATE],
        [PULSE],
        [SPO2],
        [RESPIRATION],
        [TEMPERATURE],
        [MEAN_PRESSURE],
        _ENDS,
        [*_ENDS, MEAN_PRESSURE],
    ):
        if rng.random() < 0.15:
            values[:, lost] = np.nan
    if step == 1 and rng.random() < 0.25:
        held = int(rng.choice([5, 15, 30, 60]))
        values[:, PRESSURE:] = values[np.arange(len(values)) // held * held, PRESSURE:]
        sensors.remove(PRESSURE)
    protocol = replace(DENSE, sensors=tuple(sensors), decimals=decimals, is_disguised=rng.random() < 0.1)
    return _lesson(replace(recording, values=values), protocol, rng)


def _varied(recording: Recording, rng: np.random.Generator) -> Recording:
    """Another patient much like this one: so few could otherwise be known by their levels."""
    rate, breath, pressure = rng.uniform(0.8, 1.25, 3)
    values = recording.values * [rate, rate, 1, breath, 1, pressure, pressure, pressure]
    values[:, SPO2] -= rng.choice([0, 0, 0, 1, 2])
    # What a body does backwards is as sound, and the networks have not seen it.
    return replace(recording, values=values.round(1)[:: -1 if rng.random() < 0.3 else 1])


def _worsening(recording: Recording, rng: np.random.Generator) -> Recording:
    """With simulated crises, in which the pressure falls or several sensors change together as a body's would."""
    values, minutes = recording.values.copy(), np.arange(len(recording))
    for start in range(int(rng.integers(20, 200)), len(values), 400):
        onset, stay, recovery = rng.choice([4, 10, 20, 30, 60, 90]), rng.integers(20, 120), rng.integers(20, 90)
        course = np.interp(minutes - start, np.cumsum([0, onset, stay, recovery]), [0, 1, 1, 0])[:, None]
        fall, is_alone = rng.uniform(0.15, 0.5), rng.random() < 0.25
        changes = np.zeros(values.shape[1])
        if not is_alone:
            changes[[HEART_RATE, PULSE]] = rng.uniform(10, 55) * rng.choice([1, 1, 1, -0.6])
            changes[[SPO2, RESPIRATION, TEMPERATURE]] = rng.uniform([-12, 3, 0], [-2, 15, 1.5]) * (rng.random(3) < 0.7)
        if is_alone or not changes[[SPO2, RESPIRATION]].all() or rng.random() < 0.8:
            values[:, PRESSURE:] *= 1 - course * fall * np.array([1, rng.uniform(0.85, 1.1), 1])
        values += course * changes
    return replace(recording, values=np.where(values >= 1, values.round(1), np.nan))


def _calm(rng: np.random.Generator) -> Recording:
    """A simulated patient whose readings are little more than noise, as under a pacemaker and a ventilator."""
    length, noise = 1200, rng.uniform(0.5, 2) * np.array([1.2, 0.8, 0.4, 0.8, 0.04, 2, 1.3, 0.5])
    knots = np.arange(0, length + 60, rng.integers(5, 60))
    courses = [np.interp(np.arange(length), knots, rng.normal(0, 1, len(knots))) for _ in noise]
    values = np.stack(courses, axis=1) * noise * rng.uniform(0, 2) + rng.normal(0, noise, (length, len(noise)))
    values += rng.normal([78, 0, 97, 16, 36.9, 120, 72, 0], [10, 0, 0.8, 2, 0.2, 10, 6, 0])
    values[:, PULSE] += values[:, HEART_RATE]
    values[:, MEAN_PRESSURE] += (values[:, SYSTOLIC] + 2 * values[:, DIASTOLIC]) / 3
    values[:, SPO2] = values[:, SPO2].clip(max=100)
    return Recording("calm", np.arange(0, 60 * length, 60, dtype=float), values.round(1))


def _by_minute(recording: Recording, rng: np.random.Generator) -> Iterator[Lesson]:
    for _ in range(ROUNDS):
        for own in (recording, _calm(rng)):
            crises = _worsening(own[-1500:], rng)
            yield _lesson(crises, replace(DENSE, apart=(100, 400)), rng)
        yield _lesson(_calm(rng), DENSE, rng) if rng.random() < 0.5 else _as_another_monitor(_calm(rng), rng)
        for number in range(11):
            own = recording if number % 3 == 0 else _varied(recording, rng)
            own = _with_temperature(own, rng) if rng.random() < 0.5 else own
            if number < 7:
                yield _lesson(
                    own, replace(DENSE, is_disguised=number == 5 or (number == 6 and rng.random() < 0.3)), rng
                )
            else:
                yield _as_another_monitor(own, rng)


def _by_second(recording: Recording, rng: np.random.Generator) -> Iterator[Lesson]:
    for _ in range(6 * ROUNDS):
        values = _with_temperature(recording, rng).values
        # BIDMC has no pressures, so a cuff's are simulated.
        cuff = np.repeat(rng.normal([120, 70, 87], [8, 5, 5], (9, 3)).round(), rng.integers(60, 900), axis=0)
        values[:, PRESSURE:] = cuff[: len(values)] if rng.random() < 0.5 and len(cuff) >= len(values) else np.nan
        values[:, rng.random(values.shape[1]) < 0.1] = np.nan
        yield _lesson(replace(recording, values=values), BY_SECOND, rng, weight=4)


def _testbed(data: Path, rng: np.random.Generator) -> Iterator[Lesson]:
    """Its attack adds noise to several channels and does not say which. In the training rows it is mostly the
    thermometer, which lay in the room, so most copies are warmed to a body's heat.
    """
    recording, attacks, end = recordings.testbed(data)
    labels = np.zeros((end, len(SENSORS)), np.int8)
    labels[attacks[:end] == recordings.ALTERED] = UNKNOWN
    labels[attacks[:end] == recordings.ALTERED, TEMPERATURE] = SPIKE + 1
    for warming in (0, 3, 8, 10, 11):
        values = recording.values[:end] + rng.integers(-3, 1, recording.values.shape[1]) * bool(warming)
        values[:, TEMPERATURE] += warming
        yield Lesson(replace(recording[:end], values=values), labels, weight=0.5, is_whole=True)


def lessons(data: Path, rng: np.random.Generator) -> Iterator[tuple[int, Lesson]]:
    """From the training patients only, each with its number among those recorded by the minute."""
    for number, recording in enumerate(recordings.by_minute(data, "train")):
        yield from ((number, lesson) for lesson in _by_minute(recording, rng))
    others = [lesson for recording in recordings.by_second(data, "train") for lesson in _by_second(recording, rng)]
    others += [_lesson(recording, BY_HOUR, rng, 2) for recording in 4 * recordings.by_hour(data, "train")]
    yield from ((-1, lesson) for lesson in [*others, *_testbed(data, rng)])
