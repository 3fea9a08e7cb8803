"""What the sensors' networks learn from: real recordings as other monitors would give them, with injected faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.vitals import PATIENT, lane
from tocsin.detectors.vitals.alarms import OFFSET, REPLAY, SPIKE, STUCK
from tocsin.detectors.vitals.fold import EVERY_READING
from tocsin.detectors.vitals.series import AMOUNTS, BLOCK
from tocsin.engine.bundles import Matrix
from tocsin.events.vitals import HEART_RATE, MEAN_PRESSURE, PRESSURE, PULSE, SENSORS, TEMPERATURE
from tocsin.training.vitals import recordings
from tocsin.training.vitals.faults import Episode, Protocol, inject
from tocsin.training.vitals.measures import observe
from tocsin.training.vitals.recordings import Recording

_GLANCE = ("jump", "shift_4", "shift_16", "noise", "jitter_4", "flat")
_TWIN = (*_GLANCE, "jump_1", "shift_48", "departure", "scatter", "step", "step_age", "echo_changes", "echo_error")
_JOLTS = ("jump", "jump_1", "jump_2", "shift_4", "jitter_4")


def _named(quantities: Sequence[str], names: Sequence[str] = BLOCK.names or ()) -> list[str]:
    return [f"{quantity}_{name}" for quantity in quantities for name in names]


def _inputs(sensor: str, *more: str, witnesses: Sequence[str]) -> list[str]:
    return [*_named([sensor]), *more, *_named(witnesses, _GLANCE), "reconstruction_error"]


_RATE_GAP = _named(["rate_gap"], ("value", *AMOUNTS[: AMOUNTS.index("echo_error")], "step", "step_held", "step_age"))
# What each sensor's network sees: its own quantity, those that should agree with it, and a glance at others.
INPUTS = (
    _inputs("heart_rate", *_named(["pulse"], _TWIN), *_RATE_GAP, witnesses=["pressure", "respiration"]),
    _inputs("pulse", *_named(["heart_rate"], _TWIN), *_RATE_GAP, witnesses=["pressure", "temperature"]),
    _inputs("spo2", "rate_gap_jitter_4", witnesses=["heart_rate", "pressure", "respiration"]),
    _inputs("respiration", witnesses=["heart_rate", "pressure", "spo2"]),
    _inputs("temperature", *_named(["pulse", "spo2", "pulse_pressure"], _JOLTS), witnesses=[]),
    _inputs(
        "pressure", *_named(["pulse_pressure"]), "mean_gap", "mean_gap_spread", witnesses=["heart_rate", "respiration"]
    ),
)
COLUMNS = [[lane.NAMES.index(name) for name in names] for names in INPUTS]

ROUNDS = 5
# Faults lie closer together than in the evaluation, begin earlier, and take in the thermometer.
DENSE = Protocol(tuple(range(len(SENSORS))), warm_up=(10, 150), apart=(20, 110), lags=(30, 120))
# In seconds, sound sensors stay flat and repeat themselves. The lane of minutes finds the slow faults.
BY_SECOND = replace(DENSE, kinds=(SPIKE, OFFSET), decimals=0)
BY_HOUR = replace(DENSE, kinds=(SPIKE, STUCK), warm_up=(10, 60), shortening=2)
# The shares of sound and of faulty readings that are kept. Neighbours in time say much the same.
KEPT_SOUND, KEPT_FAULTY = 0.06, 0.2
# A sound reading counts for more than a faulty one, and most if the patient is in danger.
SOUND_WEIGHT, HYPOTENSIVE_WEIGHT, HYPOTENSIVE_MMHG = 2, 3, 65
UNKNOWN = -1


class Lesson(NamedTuple):
    """A recording, and for each reading and sensor 0 if it is sound, else its kind of fault plus 1."""

    recording: Recording
    labels: NDArray[np.int8]
    weight: float = 1
    """Of its sound readings."""
    is_whole: bool = False
    """All of its readings are kept."""


@dataclass(frozen=True)
class Examples:
    """Of one sensor."""

    matrix: Matrix
    labels: NDArray[np.int8]
    weights: NDArray[np.float32]
    patients: NDArray[np.int16]
    """The number of the per-minute patient that a row comes from, or -1."""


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
    for lost in ([HEART_RATE], [PULSE], [2], [3], [TEMPERATURE], [MEAN_PRESSURE], [5, 6], [5, 6, 7]):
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
    values, centre = recording.values, np.nanmedian(np.nan_to_num(recording.values), axis=0)
    rate, breath, pressure = rng.uniform(0.8, 1.25, 3)
    values = values * [rate, rate, 1, breath, 1, pressure, pressure, pressure]
    values[:, 2] -= rng.integers(0, 3) * (centre[2] > 96) * (rng.random() < 0.3)
    # What a body does backwards is as sound, and the networks have not seen it.
    return replace(recording, values=values.round(1)[:: -1 if rng.random() < 0.3 else 1])


def _by_minute(recording: Recording, rng: np.random.Generator) -> Iterator[Lesson]:
    for _ in range(ROUNDS):
        for number in range(11):
            own = recording if number % 3 == 0 else _varied(recording, rng)
            own = _with_temperature(own, rng) if rng.random() < 0.5 else own
            if number < 7:
                yield _lesson(own, replace(DENSE, is_disguised=number == 5 or (number == 6 and rng.random() < 0.3)), rng)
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


def examples(data: Path, seed: int) -> list[Examples]:
    rng, parts = np.random.default_rng(seed), [[] for _ in SENSORS]  # type: ignore[var-annotated]
    for patient, (recording, labels, weight, is_whole) in lessons(data, rng):
        observation = observe(recording.batch())
        matrix, outcomes = observation.features.view(np.float32).reshape(len(recording), -1), observation.notes[1]
        # The readings at which a fault begins or has just ended are few, and all are kept.
        is_edge = np.diff(labels, axis=0, prepend=0) != 0
        shares = np.where(is_edge | is_whole, 1, np.where(labels > 0, KEPT_FAULTY, KEPT_SOUND))
        kept = (rng.random(labels.shape) < shares) & (labels != UNKNOWN)
        kept &= (outcomes["lane"] == EVERY_READING)[:, None] | (labels == 0)
        danger = np.where(recording.values[:, [MEAN_PRESSURE]] <= HYPOTENSIVE_MMHG, HYPOTENSIVE_WEIGHT, 1)
        weights = np.where(labels > 0, 1, weight * np.where(is_edge, 1, SOUND_WEIGHT * danger))
        for sensor, columns in enumerate(COLUMNS):
            rows = np.flatnonzero(kept[:, sensor] & (outcomes["judged"] >> sensor & 1 > 0))
            own = labels[rows, sensor], weights[rows, sensor].astype(np.float32), np.full(len(rows), patient, np.int16)
            parts[sensor].append((matrix[rows][:, columns], *own))
    return [Examples(*map(np.concatenate, zip(*own, strict=True))) for own in parts]
