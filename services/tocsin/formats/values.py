"""Reading one value however a person or a spreadsheet wrote it, or saying what is wrong with it."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from tocsin.events.clicks import Status
from tocsin.events.flows import Count, Port, Seconds
from tocsin.events.logins import LONGEST_TIMING, MAX_KEYSTROKES, Asn, Country, Keystrokes, Latitude, Longitude
from tocsin.events.rows import MAX_TEXT, Name, Text, Time
from tocsin.events.vitals import Measure
from tocsin.formats.codes import CODES, epoch_seconds

_EXPECTED: dict[Any, str] = {
    Port: "a port is a whole number from 0 to 65535",
    Count: "a count is a whole number from 0 to 2^53",
    Seconds: "a duration is a number of seconds, 0 or more",
    Time: "a time is epoch seconds or RFC 3339, such as 2026-01-31T12:00:00Z",
    Asn: "an ASN is a whole number, such as 64500",
    Latitude: "a latitude is a number of degrees from -90 to 90",
    Longitude: "a longitude is a number of degrees from -180 to 180",
    Status: "a status is a whole number, such as 200",
    Measure: "a reading is a number",
}
_OTHERWISE: dict[Any, str] = {
    Keystrokes: "keystrokes are a list of timings in ms, such as [95, 130.5, -12]",
    Country: "a country is a code or a name",
    bool: "it must be true or false",
}
_WHOLE = (Port, Count, Asn, Status)
_NO_SIGNAL = re.compile(r"(?i)nan|#n/a|[-?*]+")
_TIMING = re.compile(r"[^\s,;|\[\]]+")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(\1\d{3})*")
_ROUNDED = re.compile(r"\d([.,]\d{0,7})?E\+\d\d")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[Tt ] ?(\d\d?)(:.*)")


def read_value(name: str, kind: Any, value: Any, zone: tzinfo | None) -> Any:
    """Convert to `kind`, or raise ValueError with what such a value must be."""
    if isinstance(value, str) and kind == Measure and _NO_SIGNAL.fullmatch(value):
        return None
    if isinstance(value, str) and kind in _EXPECTED:
        value = _respell(kind, value.removeprefix("AS") if kind == Asn else value, zone)
    elif kind == Keystrokes and isinstance(value, str | list | tuple):
        value = list(map(_timing, (_TIMING.findall(value) if isinstance(value, str) else value)[:MAX_KEYSTROKES]))
    elif isinstance(value, str) and kind in (Text, Name):
        value = value[:MAX_TEXT]  # Refusing it would let a client hide behind a long name.
    try:
        value = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        raise ValueError((_EXPECTED | _OTHERWISE).get(kind, "it must be text")) from None
    if kind == Time:
        epoch_seconds(value)
    elif name in CODES:
        CODES[name][value]
    return value


def _timing(value: Any) -> Any:
    """The browser's user chooses the timings, and must not hide an attempt with too many or too large ones."""
    return min(max(value, -LONGEST_TIMING), LONGEST_TIMING) if isinstance(value, int | float) else value


def _respell(kind: Any, text: str, zone: tzinfo | None) -> Any:
    if kind == Time and _ROUNDED.fullmatch(text):
        raise ValueError("a spreadsheet has rounded it; save the column as text")
    grouped = _GROUPED_DIGITS.fullmatch(text)
    if kind in _WHOLE:
        # "80.000" is 80 to a script that writes decimals, and 80,000 to a German spreadsheet.
        if grouped and not (grouped[1] in ".," and not grouped[2] and text.endswith("000")):
            return text.replace(grouped[1], "")
        if grouped and grouped[1] == ",":
            raise ValueError("its comma may mark thousands or decimals; write it without one")
    elif _DECIMAL_COMMA.fullmatch(text):
        if grouped and kind not in (Latitude, Longitude):
            raise ValueError("its comma may mark thousands or decimals; write decimals with a point")
        return text.replace(",", ".")
    elif kind == Time and (parts := _YEAR_FIRST.fullmatch(text)):
        return _calendar_time(parts, zone)
    try:
        return float(text)
    except ValueError:
        return text


def _calendar_time(parts: re.Match[str], zone: tzinfo | None) -> datetime:
    year, month, day, hour, rest = parts.groups()
    clock = rest.upper().removesuffix("UTC").removesuffix("GMT").replace(" ", "")
    try:
        time = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{clock}")
    except ValueError:
        raise ValueError(_EXPECTED[Time]) from None
    if time.tzinfo:
        return time
    if rest.upper().endswith(("UTC", "GMT")):
        return time.replace(tzinfo=UTC)
    if zone is None:
        raise ValueError("it states no time zone; set input.timezone (TOCSIN_INPUT__TIMEZONE=UTC)")
    return time.replace(tzinfo=zone)
