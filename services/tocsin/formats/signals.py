"""What clinical formats call each channel, and the units that they give it in."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from tocsin.events.vitals import CHANNELS
from tocsin.formats.outcomes import Rejected, shown

# For each channel: LOINC codes, then ISO/IEEE 11073 (MDC) codes, then the labels of monitors and exports.
# Where a record has several for one channel, the earlier wins, so an arterial line goes before a cuff.
_CODES = {
    "heart_rate": "8867-4 76282-3 147842",
    "pulse": "8889-8 8893-0 149530 149514 149522 149546",
    "spo2": "59408-5 2708-6 2710-2 150456",
    "respiration": "9279-1 76270-8 76171-8 151562 151578 151570",
    "temperature": "8310-5 8329-5 8331-1 8332-9 8333-7 8328-7 76011-6 75539-7 150364 150368 150344",
    "systolic": "76215-3 150037 150033 8480-6 76534-7 150017 150021 150301",
    "diastolic": "76213-8 150038 150034 8462-4 76535-4 150018 150022 150302",
    "mean_pressure": "76214-6 150039 150035 8478-0 76536-2 150019 150023 150303",
}
_LABELS = {
    "heart_rate": "heartrate hr ecghr hrecg",
    "pulse": "pulse pulserate pr spo2pr spo2pulse plethhr",
    "spo2": "spo2 o2sat sao2 oxygensaturation o2saturation sats",
    "respiration": "respiration resp rr resprate respiratoryrate respirationrate",
    "temperature": "temperature temp bodytemperature bodytemp bt tcore",
    "systolic": "systolic abpsys abps artsys artsbp sbp sys sysbp bpsys systolicbp bpsystolic systolicbloodpressure "
    "nbpsys nbps nibpsys nibpsbp",
    "diastolic": "diastolic abpdias abpdia abpd artdias artdia artdbp dbp dia dias diabp diasbp bpdia diastolicbp "
    "bpdiastolic diastolicbloodpressure nbpdias nbpdia nbpd nibpdias nibpdia nibpdbp",
    "mean_pressure": "meanpressure abpmean abpm artmean artmbp map mbp meanbp bpmean meanarterialpressure "
    "nbpmean nbpm nibpmean nibpmap nibpmbp",
}
_NAMED = {
    name: (channel, rank)
    for channel in CHANNELS
    for rank, name in enumerate(f"{_CODES[channel]} {_LABELS[channel]}".split())
}

# Systolic and diastolic pressure in one value, as in `120/80`.
PAIRS = ("85354-9", "55284-4", "35094-2", "ABP", "BP", "BLOODPRESSURE", "NIBP", "NBP")
PAIR = re.compile(r"\W?(\d+(?:\.\d+)?)\W?/\W?(\d+(?:\.\d+)?)")

_ZERO_CELSIUS = 273.15

Convert = Callable[[float], float]


def _times(factor: float) -> Convert:
    return lambda value: factor * value


def _from_fahrenheit(value: float) -> float:
    return (value - 32) / 1.8


def _any_scale(value: float) -> float:
    """No body is as hot as 70 °C, and none as cold as 70 °F or as hot as 273 °F."""
    if value > _ZERO_CELSIUS:
        return value - _ZERO_CELSIUS
    return _from_fahrenheit(value) if value > 70 else value


def _any_share(value: float) -> float:
    return 100 * value if value <= 1 else value


# As UCUM and MDC write them and as people do, in lower case and with nothing but letters, digits and %.
_RATES = {
    "min 1min minute permin bpm rpm brpm beatmin beatsmin beatsminute breathmin breathsmin breathsminute respmin "
    "countmin 264864 264928 264896": _times(1),
    "s 1s hz": _times(60),
}
_PRESSURES = {"mmhg torr 266016": _times(1), "kpa 265987": _times(7.50062), "cmh2o": _times(0.735559)}
_UNITS_OF = {
    **dict.fromkeys(("heart_rate", "pulse", "respiration"), _RATES),
    "spo2": {"% percent pct 262688": _times(1), "1 fraction": _any_share},
    "temperature": {
        "cel c degc celsius degreesc degreescelsius 268192": _times(1),
        "degf f fahrenheit degreesf degreesfahrenheit 266560": _from_fahrenheit,
        "k kelvin": lambda value: value - _ZERO_CELSIUS,
    },
    **dict.fromkeys(("systolic", "diastolic", "mean_pressure"), _PRESSURES),
}
_UNITS = {
    channel: {unit: convert for units, convert in table.items() for unit in units.split()}
    for channel, table in _UNITS_OF.items()
}


def _bare(text: str) -> str:
    return re.sub(r"[^a-z0-9%]", "", text.lower().replace("₂", "2"))


@lru_cache(maxsize=1024)
def channel_named(name: str) -> tuple[str, int] | None:
    """The channel of a code or label, and its rank among that channel's names."""
    return _NAMED.get(name) or _NAMED.get(_bare(name).strip("%"))


@lru_cache(maxsize=256)
def converter(channel: str, *spellings: str | None) -> Convert:
    """To the channel's native unit, from the first of a unit's spellings that is known."""
    stated = [text for text in spellings if text and _bare(text)]
    if not stated:
        return {"temperature": _any_scale, "spo2": _any_share}.get(channel, _times(1))
    for text in stated:
        if convert := _UNITS[channel].get(_bare(text)):
            return convert
    known = ", ".join(units.split()[0] for units in _UNITS_OF[channel])
    raise Rejected(f"{channel} is in {shown(stated[0])}, but the units that are read for it are {known}")


def is_interval(unit: str) -> bool:
    """In milliseconds, RR and PR are intervals of the ECG, and no rates."""
    return _bare(unit) in ("ms", "msec", "264338")


def native_value(value: float | None, convert: Convert) -> float | None:
    """0 is no signal in any unit."""
    return convert(value) if value and value > 0 else None


class Signals:
    """The channels of one reading, gathered from observations of one value each."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._ranks: dict[str, int] = {}

    def add(self, named: tuple[str, int], value: float | None, *units: str | None) -> None:
        """A value of 0 still makes a reading, which shows that the monitor is on and has no signal."""
        channel, rank = named
        if value is None:
            return
        if not abs(value) <= 1e6:
            raise Rejected(f"{channel} is {shown(value)}, but a reading is a number of at most a million")
        native = native_value(value, converter(channel, *units))
        if self.values.get(channel) is None or (native is not None and rank < self._ranks[channel]):
            self.values[channel], self._ranks[channel] = native, rank
