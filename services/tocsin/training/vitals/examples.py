"""What each sensor's network sees, and the rows that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.vitals import lane
from tocsin.detectors.vitals.fold import EVERY_READING
from tocsin.detectors.vitals.series import AMOUNTS, BLOCK
from tocsin.engine.bundles import Matrix
from tocsin.events.vitals import MEAN_PRESSURE, SENSORS
from tocsin.training.vitals.lessons import UNKNOWN, lessons
from tocsin.training.vitals.measures import observe

_GLANCE = ("jump", "shift_4", "shift_16", "shift_48", "noise", "jitter_4", "flat")
_TWIN = (*_GLANCE, "jump_1", "departure", "scatter", "step", "step_age", "echo_changes", "echo_error")
_JOLTS = ("jump", "jump_1", "jump_2", "shift_4", "jitter_4")


def _named(quantities: Sequence[str], names: Sequence[str] = BLOCK.names or ()) -> list[str]:
    return [f"{quantity}_{name}" for quantity in quantities for name in names]


def _inputs(sensor: str, *more: str, witnesses: Sequence[str]) -> list[str]:
    return [*_named([sensor]), *more, *_named(witnesses, _GLANCE), "reconstruction_error"]


_RATE_GAP = _named(["rate_gap"], ("value", *AMOUNTS[: AMOUNTS.index("echo_error")], "step", "step_held", "step_age"))
# What each sensor's network sees: its own quantity, those that should agree with it, and a glance at others.
INPUTS = (
    _inputs("heart_rate", *_named(["pulse"], _TWIN), *_RATE_GAP, witnesses=["pressure", "respiration", "spo2"]),
    _inputs("pulse", *_named(["heart_rate"], _TWIN), *_RATE_GAP, witnesses=["pressure", "respiration", "spo2"]),
    _inputs("spo2", "rate_gap_jitter_4", witnesses=["heart_rate", "pressure", "respiration"]),
    _inputs("respiration", witnesses=["heart_rate", "pressure", "spo2"]),
    _inputs("temperature", *_named(["pulse", "spo2", "pulse_pressure"], _JOLTS), witnesses=[]),
    _inputs(
        "pressure",
        *_named(["pulse_pressure"]),
        *lane.UNCOUPLED,
        "coupling",
        "mean_gap",
        "mean_gap_spread",
        witnesses=["heart_rate", "respiration"],
    ),
)
COLUMNS = [[lane.NAMES.index(name) for name in names] for names in INPUTS]

# The shares of sound and of faulty readings that are kept. Neighbours in time say much the same.
KEPT_SOUND, KEPT_FAULTY = 0.06, 0.2
# A sound reading counts for more than a faulty one, and most if the patient is in danger.
SOUND_WEIGHT, HYPOTENSIVE_WEIGHT, HYPOTENSIVE_MMHG = 2, 3, 65


@dataclass(frozen=True)
class Examples:
    """Of one sensor."""

    matrix: Matrix
    labels: NDArray[np.int8]
    weights: NDArray[np.float32]
    patients: NDArray[np.int16]
    """The number of the per-minute patient that a row comes from, or -1."""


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
