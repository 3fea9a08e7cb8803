"""Simulated patients, and short ways to scan their readings."""

import json
from functools import cache

import numpy as np

from tests.traffic import RECENTLY, T0, batch_of
from tocsin.config import Settings
from tocsin.engine.scanner import Scanner
from tocsin.events.vitals import CHANNELS, HEART_RATE, PRESSURE, PULSE, SPO2


def steady(length, seed=0):
    """A row for each minute and a column for each channel."""
    rng = np.random.default_rng(seed)
    moves, wander = rng.normal(size=(length, 4)), np.zeros((length, 4))
    for minute in range(1, length):
        wander[minute] = 0.9 * wander[minute - 1] + moves[minute]
    rate, oxygen, breath, pressure = wander.T
    diastolic, systolic = 64 + 0.9 * pressure + 0.2 * rate, 121 + 2 * pressure
    columns = [82 + rate, 82 + rate, 97 + 0.2 * oxygen, 17 + 0.5 * breath, 37 + 0 * rate, systolic, diastolic]
    values = np.stack([*columns, (systolic + 2 * diastolic) / 3], axis=1)
    return (values + rng.normal(0, [0.5, 0.5, 0.1, 0.6, 0.03, 0.7, 0.4, 0.3], values.shape)).round(1)


def readings(values, patient="bed-7", start=T0, every=60, **more):
    """Native records. A NaN is left out."""
    return [
        json.dumps(
            {"type": "vitals", "time": start + every * step, "patient": patient, **more}
            | {name: value for name, value in zip(CHANNELS, row, strict=True) if not np.isnan(value)}
        ).encode()
        for step, row in enumerate(values.round(1).tolist())
    ]


def apart(records):
    """Each channel in a record of its own."""
    return [
        json.dumps({key: value for key, value in reading.items() if key == name or key not in CHANNELS}).encode()
        for reading in map(json.loads, records)
        for name in CHANNELS
        if name in reading
    ]


@cache
def ward():
    """Four recent hours in which every rule fires. Some patients report by the second, or channel by channel."""
    records = []
    for number in range(64):
        values = steady(70, number)
        if number % 4 == 0:
            values[40:, HEART_RATE] += 30
            values[20, SPO2] -= 15
        elif number % 4 == 1:
            values[30:, PRESSURE:] *= 0.6
        elif number % 4 == 2:
            values[25:45, PULSE] = np.nan
        own = readings(values, f"p{number}", RECENTLY - 150 * number, 5 if number == 3 else 60, device=f"m{number}")
        records += apart(own) if number == 4 else own
    return sorted(records, key=lambda record: json.loads(record)["time"])


def scanned(records, **settings):
    """What a whole scan makes of them."""
    scanner = Scanner(Settings(**settings))
    result = scanner.scan(batch_of(records))
    result.findings.extend(scanner.finish())
    return result


def summaries(records, rule=None, **settings):
    return [one.summary for one in scanned(records, **settings).findings if rule in (None, one.rule)]
