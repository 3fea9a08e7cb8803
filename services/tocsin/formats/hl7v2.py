"""HL7 v2 ORU messages. A message gives a reading for each patient, time and device that it reports on."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from tocsin.events import Vitals
from tocsin.events.vitals import CHANNELS, DIASTOLIC, SYSTOLIC, Measure
from tocsin.formats.outcomes import Ignored, NoRecord, Rejected, shown
from tocsin.formats.parts import is_hl7
from tocsin.formats.shapes import Decode, Format, Several
from tocsin.formats.signals import PAIR, PAIRS, Signals, channel_named, is_interval
from tocsin.formats.values import read_value
from tocsin.formats.wall_clock import WallClock

# Deleted, not obtained, and posted in error.
_WITHDRAWN = ("D", "X", "W")
_WORDS = ("ST", "TX", "FT", "CE", "CWE", "CNE")
_TIME = re.compile(r"(?:\d\d){4,6}(?:\d\d(?:\.\d+)?)?(?:[+-]\d{4})?")


def _part(segment: Any, field: int, component: int = 1) -> str:
    """Of the field's first repetition. Empty if it is absent or null."""
    with suppress(IndexError):
        text = str(segment.extract_field(1, field, 1, component)).strip()
        return "" if text == '""' else text
    return ""


def _value(segment: Any) -> float | None:
    text = _part(segment, 5, 2 if _part(segment, 2) == "SN" else 1)  # A structured number begins with a comparator.
    try:
        value: float | None = read_value("", Measure, text, None) if text else None
    except ValueError as error:
        if _part(segment, 2) in _WORDS:  # Such as APNEA or LEADS OFF.
            return None
        raise Rejected(f"OBX-5 is {shown(text)}, but {error}") from None
    return value


def _measured(segment: Any) -> list[tuple[tuple[str, int], float | None]]:
    """By its code, its alternate code or else its text."""
    names = [_part(segment, 3, component) for component in (1, 4)]
    if _part(segment, 3, 3) not in ("LN", "MDC"):
        names.append(_part(segment, 3, 2))
    if named := next(filter(None, map(channel_named, names)), None):
        return [] if is_interval(_part(segment, 6)) else [(named, _value(segment))]
    if any(name.upper() in PAIRS for name in names) and len(segment) > 5 and (pair := PAIR.match(str(segment(5)))):
        return [
            ((CHANNELS[at], 99), float(text)) for at, text in zip((SYSTOLIC, DIASTOLIC), pair.groups(), strict=True)
        ]
    return []


class Hl7(Format):
    name = "hl7"

    def __init__(self, clock: WallClock) -> None:
        self._clock = clock

    def line_decoder(self, line: str) -> Decode | None:
        return self._read if is_hl7(line[:16].encode()) else None

    def _read(self, record: bytes) -> Vitals:
        import hl7

        # Its warnings quote whole fields, which may name the patient.
        logging.getLogger(hl7.util.__file__).disabled = True
        text = "\r".join(filter(None, re.split(r"[\r\n\x0b\x1c]+", record.decode().strip())))
        if not is_hl7(record) or re.search(r"\rMSH", text):
            raise Rejected("the record is not one HL7 message")
        if not text.startswith("MSH"):
            raise NoRecord("the header of a batch of HL7 messages")
        try:
            message = hl7.parse(text)
        except (hl7.ParseException, IndexError, AssertionError):
            raise Rejected("the HL7 message is broken: MSH does not state its separators") from None
        if (kind := _part(message[0], 9)) != "ORU":
            raise (Ignored if kind else Rejected)(f"MSH-9 is {shown(kind)}, and only ORU messages hold readings")
        readings = self._readings(message)
        if not readings:
            raise Ignored("the ORU message has no value of a vital sign")
        if len(readings) > 1:
            raise Several(readings)
        return readings[0]

    def _readings(self, message: Any) -> list[Vitals]:
        sent = _part(message[0], 7)
        found: defaultdict[tuple[str, str, str], Signals] = defaultdict(Signals)
        patient, requested = "", ""
        for segment in message:
            name = str(segment[0])
            if name == "PID":
                patient, requested = _part(segment, 3) or _part(segment, 2), ""
            elif name == "OBR":
                requested = _part(segment, 7)
            elif name == "OBX" and _part(segment, 11) not in _WITHDRAWN:
                for named, value in _measured(segment):
                    signals = found[_part(segment, 14) or requested or sent, patient, _part(segment, 18)]
                    signals.add(named, value, _part(segment, 6), _part(segment, 6, 2))
        if any(signals.values and not patient for (_, patient, _), signals in found.items()):
            raise Rejected("PID-3 is missing, but every reading needs a patient")
        readings = [
            Vitals(self._time(time, sent), patient, device or None, **signals.values)
            for (time, patient, device), signals in found.items()
            if signals.values
        ]
        return sorted(readings, key=lambda reading: reading.time)

    def _time(self, text: str, sent: str) -> float:
        """A time with no offset has that of MSH-7, or else is local."""
        from hl7 import parse_datetime

        try:
            if not _TIME.fullmatch(text):
                raise ValueError
            time: datetime = parse_datetime(text)
            offset = (time if time.tzinfo or not _TIME.fullmatch(sent) else parse_datetime(sent)).utcoffset()
            return self._clock.iso(time.replace(tzinfo=None if offset is None else timezone(offset)).isoformat())
        except ValueError:
            raise Rejected(f"the time is {shown(text)}, but HL7 writes one as 20260131120000+0100") from None
