"""Tables that bedside monitors and clinical databases export: a column for each channel, under its usual name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from tocsin.events import Vitals
from tocsin.events.flows import Seconds
from tocsin.events.rows import Name, Text, Time
from tocsin.events.vitals import CHANNELS, DIASTOLIC, PRESSURE, SYSTOLIC, Measure
from tocsin.formats.outcomes import Rejected, shown
from tocsin.formats.shapes import Field, Format, Shape
from tocsin.formats.signals import PAIR, PAIRS, Convert, channel_named, converter, is_interval, native_value

_TIMES = ("time", "timestamp", "datetime", "date_time", "charttime", "chart_time", "recorded_at", "time_utc")
# Time since the recording began, and the seconds in its unit.
_ELAPSED = {
    **dict.fromkeys(("t_s", "time_s", "time_sec", "elapsed_s", "elapsed_time_s", "seconds"), 1),
    **dict.fromkeys(("t_min", "time_min", "elapsed_min", "minute", "minutes"), 60),
    **dict.fromkeys(("t_h", "time_h", "hour", "hours", "iculos"), 3600),
}
_HOLDERS = "patient subject mrn pid pat pt stay icustay patientunitstay hadm encounter admission case bed"
# A column that is missed here would make one patient of a whole ward. The earlier wins.
_PATIENTS = [
    f"{word}{gap}{ending}"
    for word in _HOLDERS.split()
    for ending in ("", "id", "identifier", "no", "nr", "num", "number", "mrn", "name", "label")
    for gap in ("", "_")
    if ending or word not in ("pat", "pt", "stay", "admission")  # PT is also a clotting time.
]
_DEVICES = ("device", "device_id", "deviceid", "monitor", "monitor_id")


class _Column(NamedTuple):
    channel: str
    field: str
    convert: Convert


def _channel(column: str) -> tuple[str, int, Convert] | None:
    """A unit may follow the name, as in `Temp (°F)` or `temp_f`."""
    if named := channel_named(column):
        return *named, converter(named[0], *re.findall("%", column))
    if (bracketed := re.fullmatch(r"(.*?)[(\[](.*)[)\]]", column)) and (named := channel_named(bracketed[1])):
        return None if is_interval(bracketed[2]) else (*named, converter(named[0], bracketed[2]))
    name, _, unit = column.rpartition("_")
    with suppress(Rejected):  # Such as `hr_alarm`.
        if named := channel_named(name):
            return *named, converter(named[0], unit)
    return None


def _pair(columns: Sequence[str]) -> str | None:
    names = {re.sub(r"mm ?hg|[\W_]", "", column).upper(): column for column in columns}
    return next((names[name] for name in PAIRS if name in names), None)


def _pressures(text: str) -> dict[str, float]:
    if pair := PAIR.match(text.replace(" ", "")):
        return {CHANNELS[SYSTOLIC]: float(pair[1]), CHANNELS[DIASTOLIC]: float(pair[2])}
    if re.search("[1-9]", text):
        raise Rejected(f"the blood pressure is {shown(text)}, but one column gives it as 120/80")
    return {}


def _reading(columns: Sequence[_Column], unit: int | None, title: str | None, row: Any) -> Vitals:
    patient = title if row.patient is None else row.patient
    if patient is None:
        raise Rejected("its header names no patient, and outside a file nothing else does; add a column `patient`")
    values: dict[str, Any] = _pressures(row.pair) if row.pair else {}
    for channel, field, convert in columns:
        if (value := getattr(row, field)) is not None:
            values[channel] = native_value(value, convert)
    return Vitals(row.time * unit if unit else row.time, patient, row.device, **values)


class Monitor(Format):
    name = "monitor"
    unset = ""

    def __init__(self, title: str | None) -> None:
        self._title = title

    def shapes_of(self, columns: Sequence[str]) -> Sequence[Shape]:
        plain = {re.sub(r"[\W_]+", "_", column).strip("_"): column for column in columns}
        time, patient, device = (
            next((name for name in names if name in plain), None)
            for names in ((*_TIMES, *_ELAPSED), _PATIENTS, _DEVICES)
        )
        if time is None:
            return ()
        found = sorted(((*one, column) for column in columns if (one := _channel(column))), key=lambda one: -one[1])
        best = {name: column for name, _, _, column in found}
        # A ward's table has columns for a line and a cuff, and each patient fills those that they have.
        found = [one for one in found if one[0] in CHANNELS[PRESSURE:] or best[one[0]] == one[3]]
        pair = _pair(columns) if found or patient == "patient" else None
        is_native = time == "time" and patient == "patient" and not pair and all(one[0] == one[3] for one in found)
        # A short name such as `sys` or `map` may be a column of any log.
        if is_native or len(best) + bool(pair) < (1 if patient else 2):
            return ()
        fields = (
            Field("time", (plain[time],), Seconds if time in _ELAPSED else Time, required=True),
            *([Field("patient", (plain[patient],), Name, required=True)] if patient else []),
            *([Field("device", (plain[device],), Name)] if device else []),
            *([Field("pair", (pair,), Text)] if pair else []),
            *(Field(f"column{at}", (one[3],), Measure) for at, one in enumerate(found)),
        )
        measured = [_Column(name, f"column{at}", convert) for at, (name, _, convert, _) in enumerate(found)]
        finish = partial(_reading, measured, _ELAPSED.get(time), self._title)
        return [Shape(fields, finish=finish, native=Vitals, absent=("pair",))]
