"""Tables that bedside monitors and clinical databases export: a column for each channel, under its usual name."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tocsin.events import Vitals
from tocsin.events.flows import Seconds
from tocsin.events.rows import Name, Time
from tocsin.events.vitals import Measure
from tocsin.formats.outcomes import Rejected
from tocsin.formats.shapes import Field, Format, Shape
from tocsin.formats.signals import Convert, channel_named, converter, native_value

_TIMES = ("time", "timestamp", "datetime", "date_time", "charttime", "chart_time", "recorded_at", "time_utc")
# Time since the recording began, and the seconds in its unit.
_ELAPSED = {
    **dict.fromkeys(("t_s", "time_s", "time_sec", "elapsed_s", "elapsed_time_s", "seconds"), 1),
    **dict.fromkeys(("t_min", "time_min", "elapsed_min", "minute", "minutes"), 60),
    **dict.fromkeys(("t_h", "time_h", "hour", "hours", "iculos"), 3600),
}
# A column that is missed here would make one patient of a whole ward. The earlier wins.
_PATIENTS = [
    f"{word}{gap}{ending}"
    for word in "patient subject mrn pid pat pt stay icustay patientunitstay hadm encounter admission case bed".split()
    for ending in ("", "id", "identifier", "no", "nr", "num", "number", "mrn", "name", "label")
    for gap in ("", "_")
    if ending or word not in ("pat", "pt", "stay", "admission")  # PT is also a clotting time.
]
_DEVICES = ("device", "device_id", "deviceid", "monitor", "monitor_id")


def _channel(column: str) -> tuple[str, int, Convert] | None:
    """A unit may follow the name, as in `Temp (°F)` or `temp_f`."""
    if named := channel_named(column):
        return *named, converter(named[0], *re.findall("%", column))
    if (bracketed := re.fullmatch(r"(.*?)[(\[](.*)[)\]]", column)) and (named := channel_named(bracketed[1])):
        return *named, converter(named[0], bracketed[2])
    name, _, unit = column.rpartition("_")
    with suppress(Rejected):  # Such as `hr_alarm`.
        if named := channel_named(name):
            return *named, converter(named[0], unit)
    return None


def _reading(converters: Mapping[str, Convert], unit: int | None, title: str | None, row: Any) -> Vitals:
    patient = title if row.patient is None else row.patient
    if patient is None:
        raise Rejected("its header names no patient, and outside a file nothing else does; add a column `patient`")
    values = {name: native_value(getattr(row, name), convert) for name, convert in converters.items()}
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
        channels = {name: (column, convert) for name, _, convert, column in found}
        is_native = time == "time" and patient == "patient" and all(one[0] == name for name, one in channels.items())
        # A short name such as `sys` or `map` may be a column of any log.
        if is_native or len(channels) < (1 if patient else 2):
            return ()
        fields = (
            Field("time", (plain[time],), Seconds if time in _ELAPSED else Time, required=True),
            *([Field("patient", (plain[patient],), Name, required=True)] if patient else []),
            *([Field("device", (plain[device],), Name)] if device else []),
            *(Field(name, (column,), Measure) for name, (column, _) in channels.items()),
        )
        converters = {name: convert for name, (_, convert) in channels.items()}
        return [Shape(fields, finish=partial(_reading, converters, _ELAPSED.get(time), self._title), native=Vitals)]
