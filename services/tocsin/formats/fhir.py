"""FHIR R4 Observations. `parts` takes Bundles apart."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any

import msgspec

from tocsin.events import Vitals
from tocsin.events.rows import Text, Time
from tocsin.formats.outcomes import Ignored, Rejected, shown
from tocsin.formats.shapes import Field, Format, Shape
from tocsin.formats.signals import Signals, channel_named
from tocsin.formats.values import read_value

_SYSTEMS = ("http://loinc.org", "https://loinc.org", "urn:iso:std:iso:11073:10101", None)
# Panels of blood pressure and of vital signs. The pressures of other vessels have components with the same codes.
_PANELS = {
    *("85354-9", "55284-4", "35094-2", "55417-0", "76212-0", "85353-1", "8716-3"),
    *("150016", "150020", "150032", "150036", "150300"),
}
_WITHDRAWN = ("cancelled", "entered-in-error")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_REFERENCE = re.compile(r"(?:.*/)?([A-Z][A-Za-z]+/[^/]+)(?:/_history/[^/]+)?")


class _Element(msgspec.Struct, rename="camel", gc=False, frozen=True):
    pass


class _Coding(_Element, frozen=True):
    system: str | None = None
    code: str | int | None = None


class _Concept(_Element, frozen=True):
    coding: tuple[_Coding, ...] = ()

    @property
    def codes(self) -> list[str]:
        return [str(one.code) for one in self.coding if one.system in _SYSTEMS]


class _Quantity(_Element, frozen=True):
    value: float | None = None
    unit: str | None = None
    code: str | None = None


class _Component(_Element, frozen=True):
    code: _Concept = _Concept()
    value_quantity: _Quantity = _Quantity()
    value_integer: float | None = None


class _Identifier(_Element, frozen=True):
    value: Text | None = None


class _Reference(_Element, frozen=True):
    reference: Text | None = None
    identifier: _Identifier = _Identifier()

    @property
    def name(self) -> str | None:
        """Without a server's address or a version, so that all references to one resource are alike."""
        found = _REFERENCE.fullmatch(self.reference or "")
        return found[1] if found else self.reference or self.identifier.value


class _Period(_Element, frozen=True):
    start: str | None = None
    end: str | None = None


class _Observation(_Component, frozen=True):
    status: str | None = None
    subject: _Reference = _Reference()
    device: _Reference = _Reference()
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: _Period = _Period()
    issued: str | None = None
    component: tuple[_Component, ...] = ()

    def measured(self) -> Iterator[tuple[tuple[str, int], _Component]]:
        codes = self.code.codes
        has_parts = not codes or any(code in _PANELS or channel_named(code) for code in codes)
        for part in (self, *(self.component if has_parts else ())):
            if named := min(filter(None, map(channel_named, part.code.codes)), key=lambda one: one[1], default=None):
                yield named, part


_KEYS = tuple(field.encode_name for field in msgspec.structs.fields(_Observation))


class Fhir(Format):
    name = "fhir"

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        fields = (
            Field("resource", ("resourceType",), str, required=True),
            *(Field(key, (key,), Any) for key in (*_KEYS, "entry")),
        )
        self._shape = Shape(fields, finish=self._reading, native=Vitals)

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        return self._shape if isinstance(document.get("resourceType"), str) and "resourceId" not in document else None

    def _reading(self, record: Any) -> Vitals:
        resource = record.resource.strip().lower()
        if not (resource.isascii() and resource.isalpha()):
            raise Rejected(f"resourceType is {shown(record.resource)}, but FHIR has no such resource")
        if resource == "bundle" and record.entry:
            raise Rejected("a FHIR Bundle is read only as a record of its own, with a list of entries")
        if resource != "observation":
            raise Ignored(f"a FHIR {shown(record.resource)} holds no Observation")
        present = {key: value for key in _KEYS if (value := getattr(record, key)) is not None}
        try:
            observation = msgspec.convert(present, _Observation, strict=False)
        except msgspec.ValidationError as error:
            raise Rejected(f"the Observation is not valid FHIR: {error}") from None
        if observation.status in _WITHDRAWN:
            raise Ignored(f"the Observation is {observation.status}")
        signals = Signals()
        for named, part in observation.measured():
            quantity = part.value_quantity
            value = part.value_integer if quantity.value is None else quantity.value
            signals.add(named, value, quantity.code, quantity.unit)
        if not signals.values:
            raise Ignored("the Observation has no value of a vital sign")
        if not (patient := observation.subject.name):
            raise Rejected("subject is missing, but every reading needs a patient")
        return Vitals(self._time(observation), patient, observation.device.name, **signals.values)

    def _time(self, observation: _Observation) -> Any:
        period = observation.effective_period
        text = observation.effective_date_time or observation.effective_instant or period.end or period.start
        if not (text := text or observation.issued):
            raise Rejected("effectiveDateTime is missing, but every reading needs a time")
        try:
            if _DAY.fullmatch(text):
                return datetime.fromisoformat(text).replace(tzinfo=self._zone or UTC)
            if len(text) < len("2026-01-31"):
                raise ValueError("a reading needs at least its day")
            return read_value("time", Time, text, self._zone)
        except ValueError as error:
            raise Rejected(f"the Observation's time is {shown(text)}, but {error}") from None
