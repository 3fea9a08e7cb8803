"""Signs that a patient is getting worse. They rest on the readings alone, so no suspected fault can mute one."""

from typing import NamedTuple

import numpy as np

from tocsin.detectors.vitals.lane import mean_pressure
from tocsin.detectors.vitals.series import Floats
from tocsin.events import Row
from tocsin.events.vitals import HEART_RATE, PRESSURE, PULSE, RESPIRATION, SENSORS, SPO2, TEMPERATURE
from tocsin.methods.compiled import uncounted

SIGNS = ("hypotension", "hypoxaemia", "tachycardia", "bradycardia", "tachypnoea", "high fever", "decline")
HYPOTENSION, HYPOXAEMIA, TACHYCARDIA, BRADYCARDIA, TACHYPNOEA, FEVER, DECLINE = range(len(SIGNS))
SIGN_SENSORS = (PRESSURE, SPO2, HEART_RATE, HEART_RATE, RESPIRATION, TEMPERATURE, HEART_RATE)
N_SIGNS, N_SENSORS = len(SIGNS), len(SENSORS)

OPEN_LINE_MMHG = 10
"""A mean pressure up to this is that of a line open to the air."""
HOTTEST_BODY = 47
RATES_AGREE = 0.2
USUAL_SECONDS = 3 * 3600
# A sensor vouches for another only so long after its value last changed.
LIVELY_SECONDS = 300
# No sign is presumed to hold across a longer pause.
LONGEST_PAUSE_SECONDS = 4.5 * 3600
# What joins a rising heart rate in a decline: shares of the usual value.
PRESSURE_FALL, SPO2_FALL, RESPIRATION_RISE = 0.15, 0.04, 0.4


class Limits(NamedTuple):
    sustained: float
    repeat: float
    bounds: tuple[float, ...]
    """For each sign."""


LIMITS = np.dtype([("sustained", "<f8"), ("repeat", "<f8"), ("bounds", "<f8", (N_SIGNS,))])
_LEVEL = np.dtype([("time", "<f8"), ("changed", "<f8"), ("value", "<f4"), ("usual", "<f4"), ("known", "<f8")])
_SIGN = np.dtype([("time", "<f8"), ("reported", "<f8"), ("held", "<f4"), ("streak", "<u4")])
CONDITION = np.dtype([("levels", _LEVEL, (N_SENSORS,)), ("signs", _SIGN, (N_SIGNS,))])
REPORT = np.dtype([("sensor", "<u4"), ("value", "<f4"), ("usual", "<f4"), ("held", "<f4")])


@uncounted
def _follow(level: Row, value: float, time: float) -> None:
    elapsed = min(time - level.time, USUAL_SECONDS / 8) if level.time else 0.0
    level.known = min(level.known + max(elapsed, 0.0), USUAL_SECONDS)
    level.usual += (value - level.usual) * (max(elapsed, 0.0) / level.known if level.known else 1.0)
    if np.float32(value) != level.value:
        level.changed = time
    level.time, level.value = time, value


@uncounted
def _change(level: Row, time: float) -> float:
    """As a share of the usual value. 0 without a recent reading."""
    return float(level.value / level.usual - 1) if level.time and time - level.time <= 3600 else 0.0


@uncounted
def _shows(condition: Row, sign: int, sensor: int, bound: float, time: float) -> bool:
    levels = condition.levels
    value = levels[sensor].value
    if sign == DECLINE:
        return _change(levels[sensor], time) >= bound and (
            _change(levels[PRESSURE], time) <= -PRESSURE_FALL
            or _change(levels[SPO2], time) <= -SPO2_FALL
            or _change(levels[RESPIRATION], time) >= RESPIRATION_RISE
        )
    if sign == HYPOTENSION:
        return bool(OPEN_LINE_MMHG < value <= bound)
    if sign == FEVER:
        return bool(bound <= value <= HOTTEST_BODY)
    return bool(value <= bound if sign in (HYPOXAEMIA, BRADYCARDIA) else value >= bound)


@uncounted
def _is_contradicted(condition: Row, sensor: int, time: float) -> bool:
    """The other measure of the heart's rate is lively, is where it has been, and says something else."""
    own, other = condition.levels[sensor], condition.levels[HEART_RATE + PULSE - sensor]
    is_calm = other.time > 0 and time - other.changed <= LIVELY_SECONDS and abs(_change(other, time)) < RATES_AGREE / 2
    return bool(is_calm and abs(own.value - other.value) > RATES_AGREE * other.value)


@uncounted
def _witness(condition: Row, sign: int, bound: float, time: float, present: int) -> int:
    """The sensor that shows the sign, or -1. Once a sign has begun, no other sensor can deny it."""
    first = SIGN_SENSORS[sign]
    for sensor in range(first, PULSE + 1 if first == HEART_RATE else first + 1):
        is_shown = present >> sensor & 1 and _shows(condition, sign, sensor, bound, time)
        if is_shown and (
            sensor > PULSE or condition.signs[sign].streak or not _is_contradicted(condition, sensor, time)
        ):
            return sensor
    return -1


@uncounted
def watch(condition: Row, values: Floats, time: float, limits: Row, reports: np.ndarray) -> int:
    """Take in the channels of one moment. Returns the signs to report, as bits, and fills in their reports."""
    present = due = 0
    for sensor in range(N_SENSORS):
        value = mean_pressure(values) if sensor == PRESSURE else values[sensor]
        if not np.isnan(value):
            present |= 1 << sensor
            _follow(condition.levels[sensor], value, time)
    for number in range(N_SIGNS):
        sign, first = condition.signs[number], SIGN_SENSORS[number]
        sensor = _witness(condition, number, limits.bounds[number], time, present)
        # A pulse alone ends a sign only if there is no heart rate to go by.
        by_pulse = first == HEART_RATE and present >> PULSE & 1 and time - condition.levels[first].time > LIVELY_SECONDS
        if sensor < 0 and not (present >> first & 1 or by_pulse):
            continue
        elapsed, sign.time = max(time - sign.time, 0.0), time
        if sensor < 0 or elapsed > LONGEST_PAUSE_SECONDS:
            sign.held, sign.streak = max(sign.held - 2 * elapsed, 0.0), 0
        elif sign.streak:
            sign.held = min(sign.held + elapsed, 1.5 * limits.sustained)
        if sensor >= 0:
            sign.streak = 1
            if sign.held >= limits.sustained and abs(time - sign.reported) >= limits.repeat:
                level, report = condition.levels[sensor], reports[number]
                report.sensor, report.value, report.usual, report.held = sensor, level.value, level.usual, sign.held
                sign.reported = time
                due |= 1 << number
    return due
