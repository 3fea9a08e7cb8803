"""All of a patient's quantities at one pace, and the features that compare them with each other."""

import numpy as np

from tocsin.detectors.vitals.series import BLOCK, MEMORY, SERIES, Floats, clip, describe, find_echo, jump_at, push
from tocsin.events import Row
from tocsin.events.vitals import (
    CHANNELS,
    DIASTOLIC,
    HEART_RATE,
    MEAN_PRESSURE,
    PRESSURE,
    PULSE,
    RESPIRATION,
    SENSORS,
    SPO2,
    SYSTOLIC,
)
from tocsin.methods.compiled import uncounted

# A quantity for each sensor, then systolic less diastolic pressure, then heart rate less pulse.
QUANTITIES = (*SENSORS, "pulse_pressure", "rate_gap")
PULSE_PRESSURE, RATE_GAP = range(len(SENSORS), len(QUANTITIES))
_PARTNERS = (PULSE, HEART_RATE, PULSE, HEART_RATE, PULSE, PULSE_PRESSURE, PRESSURE, HEART_RATE)
_WITNESSES = (HEART_RATE, SPO2, RESPIRATION, PRESSURE)
N_CHANNELS, N_SENSORS, N_QUANTITIES, COMPONENTS = len(CHANNELS), len(SENSORS), len(QUANTITIES), 2
# A sensor is judged once it has given so many readings.
LEARNING = 8

LANE = np.dtype(
    [
        ("series", SERIES, (N_QUANTITIES,)),
        ("axes", "<f4", (COMPONENTS, N_QUANTITIES)),  # Each is as long as the variance along it.
        ("mean_gap", "<f4"),
        ("mean_gap_spread", "<f4"),
        ("pressure_moments", "<f4", (2,)),  # Of the mean pressure's shifts: times the pulse pressure's, and squared.
    ]
)
# A body's pulse pressure rises and falls with its mean pressure, and a badly levelled transducer's does not.
# These are the changes of the pulse pressure, less those that the patient's mean pressure would bring.
UNCOUPLED = tuple(f"uncoupled_{name}" for name in ("jump", "8", "16", "32", "48", "64"))
SHARED = (
    *UNCOUPLED,
    "coupling",  # In per cent.
    "mean_gap",  # The mean pressure, less what systolic and diastolic imply, less what is usual for the patient.
    "mean_gap_spread",
    "reconstruction_error",
)
# The same bytes, as the fold writes them and as a model names them.
NESTED = np.dtype(
    [("channels", "<f4", (N_CHANNELS,)), ("blocks", BLOCK, (N_QUANTITIES,)), *((name, "<f4") for name in SHARED)]
)
NAMES = (*CHANNELS, *(f"{quantity}_{name}" for quantity in QUANTITIES for name in BLOCK.names or ()), *SHARED)
FEATURES = np.dtype([(name, "<f4") for name in NAMES])


@uncounted
def _implied_mean(values: Floats) -> float:
    return float((values[SYSTOLIC] + 2 * values[DIASTOLIC]) / 3)


@uncounted
def mean_pressure(values: Floats) -> float:
    return _implied_mean(values) if np.isnan(values[MEAN_PRESSURE]) else float(values[MEAN_PRESSURE])


@uncounted
def quantity_of(values: Floats, quantity: int) -> float:
    if quantity == PRESSURE:
        mean = mean_pressure(values)
        return 0.7 * float(values[SYSTOLIC]) if np.isnan(mean) else mean
    if quantity == PULSE_PRESSURE:
        return float(values[SYSTOLIC] - values[DIASTOLIC])
    return float(values[HEART_RATE] - values[PULSE] if quantity == RATE_GAP else values[quantity])


@uncounted
def _relate_step(lane: Row, quantity: int, present: int, block: Row) -> None:
    age, partner = int(block.step_age), _PARTNERS[quantity]
    block.step_partner = jump_at(lane.series[partner], age) if present >> partner & 1 else np.nan
    block.step_company = 0
    for other in _WITNESSES:
        if present >> other & 1 and other != quantity and (quantity, other) != (PULSE, HEART_RATE):
            jumps = abs(jump_at(lane.series[other], age)) / (lane.series[other].noise + 0.2)
            block.step_company = max(block.step_company, jumps)


@uncounted
def _reconstruct(lane: Row, present: int, rest: Floats, features: Row) -> None:
    """Project the standardised departures on the patient's own principal components, which are learnt as they
    come (Weng, Zhang and Hwang's covariance-free incremental PCA).
    """
    blocks, axes, count = features.blocks, lane.axes, 2
    for at in range(RATE_GAP):
        count = max(count, lane.series[at].count)
        rest[at] = clip(blocks[at].departure / (blocks[at].spread + 0.2), -8, 8) if present >> at & 1 else 0
    rate = 1 / min(count, 2 * MEMORY)
    for component in range(COMPONENTS):
        length, along = 0.0, 0.0
        for at in range(RATE_GAP):
            length += axes[component, at] ** 2
            along += axes[component, at] * rest[at]
        length = np.sqrt(length)
        for at in range(RATE_GAP):
            if length < 1e-3:
                axes[component, at], rest[at] = rest[at], 0
            else:
                explained = along * axes[component, at] / length**2
                axes[component, at] += rate * (rest[at] * along / length - axes[component, at])
                rest[at] -= explained
    error = 0.0
    for at in range(RATE_GAP):
        if present >> at & 1:
            blocks[at].residual = rest[at]
            error += rest[at] ** 2
    features.reconstruction_error = np.sqrt(error)


@uncounted
def _compare_pressures(lane: Row, values: Floats, features: Row) -> None:
    gap = values[MEAN_PRESSURE] - _implied_mean(values) - lane.mean_gap
    if not np.isnan(gap):
        features.mean_gap, features.mean_gap_spread = gap, lane.mean_gap_spread
        rate, reach = 1 / min(lane.series[PULSE_PRESSURE].count, 32), 3 * lane.mean_gap_spread + 5
        lane.mean_gap += rate * clip(gap, -reach, reach)
        lane.mean_gap_spread += rate * (min(abs(gap), reach) - lane.mean_gap_spread)


@uncounted
def _couple_pressures(lane: Row, features: Row) -> None:
    mean, width, moments = features.blocks[PRESSURE], features.blocks[PULSE_PRESSURE], lane.pressure_moments
    coupling = (moments[0] + 0.7) / (moments[1] + 1)  # A young lane takes what is usual.
    features.coupling, features.uncoupled_jump = 100 * coupling, width.jump - coupling * mean.jump
    features.uncoupled_8 = width.shift_8 - coupling * mean.shift_8
    features.uncoupled_16 = width.shift_16 - coupling * mean.shift_16
    features.uncoupled_32 = width.shift_32 - coupling * mean.shift_32
    features.uncoupled_48 = width.shift_48 - coupling * mean.shift_48
    features.uncoupled_64 = width.shift_64 - coupling * mean.shift_64
    if abs(mean.shift_4) < 12 and abs(width.shift_4) < 20:
        moments[0] += (mean.shift_4 * width.shift_4 - moments[0]) / (2 * MEMORY)
        moments[1] += (mean.shift_4**2 - moments[1]) / (2 * MEMORY)


@uncounted
def fold(lane: Row, values: Floats, time: float, work: Row, features: Row) -> int:
    """Take in the channels of one moment. `features` starts as NaN. Returns the sensors to judge, as bits."""
    present = judged = 0
    for channel in range(N_CHANNELS):
        features.channels[channel] = values[channel]
    for quantity in range(N_QUANTITIES):
        value, series, block = quantity_of(values, quantity), lane.series[quantity], features.blocks[quantity]
        if not np.isnan(value):
            present |= 1 << quantity
            judged |= (quantity < N_SENSORS and series.count >= LEARNING) << quantity
            push(series, value, time, block)
            describe(series, work, block)
            if quantity != RATE_GAP:
                find_echo(series, work, block)
    for quantity in range(RATE_GAP):
        if present >> quantity & 1:
            _relate_step(lane, quantity, present, features.blocks[quantity])
    _reconstruct(lane, present, work.error, features)
    _compare_pressures(lane, values, features)
    _couple_pressures(lane, features)
    return judged
