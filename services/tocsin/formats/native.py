"""Tocsin's own form of an event, as JSON or CSV."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import astuple

from tocsin.events import Click, Event, Flow, Login, Vitals
from tocsin.events.vitals import CHANNELS
from tocsin.formats.outcomes import Rejected, shown
from tocsin.formats.packing import require_subject
from tocsin.formats.shapes import Field, Format, Shape, guard, native_fields, type_name
from tocsin.formats.signals import channel_named

OneEvent = TypeVar("OneEvent", bound=Event)

_TYPES = {type_name(native): native for native in (Flow, Login, Click, Vitals)}
# A reading with only such keys would pass for one with no signal.
_MISNAMED = ("HR", "hr", "heartRate", "SpO2", "SPO2", "SBP", "sbp", "MAP", "map", "RR", "rr", "resp", "temp", "Temp")


def _own_fields(native: type[Event]) -> tuple[Field, ...]:
    return native_fields(native, {name: (name,) for name in native.__struct_fields__})


def _stated(kind: Any) -> type[Event] | None:
    kind = kind.strip().lower() or None if isinstance(kind, str) else kind
    if kind is None:
        return None
    if not isinstance(kind, str) or kind not in _TYPES:
        raise Rejected(f"type is {shown(kind)}, but an event's is one of {', '.join(_TYPES)}")
    return _TYPES[kind]


def _row(native: type[Event], record: Any) -> Any:
    if _stated(record.type) not in (None, native):
        raise Rejected(f"type is {shown(record.type)}, but the header lacks the columns that such an event needs")
    return record


def _json(native: type[Event]) -> Shape:
    guards = [guard(("type",), [type_name(native)], required=False)]
    if native is not Flow:
        guards.append(guard(("src_ip",), [None], required=False))
    if native is Click:
        guards.append(guard(("outcome",), [None], required=False))
    if native is Vitals:
        guards += [guard((key,), [None], required=False) for key in ("outcome", *_MISNAMED)]
    return Shape(_own_fields(native), tuple(guards), native=native)


_JSON: dict[type, Shape] = {native: _json(native) for native in _TYPES.values()}


def checked(event: OneEvent) -> OneEvent:
    """The event as a reader would take it. Raises ValueError, naming the field, if it would not."""
    try:
        record = _JSON[type(event)].read(astuple(event), zone=None)
        if isinstance(event, Login | Click):
            require_subject(record)
    except Rejected as fault:
        raise ValueError(str(fault)) from None
    return type(event)(*astuple(record))


class Native(Format):
    name = "native"
    tables = tuple(
        Shape((Field("type", ("type",), str), *_own_fields(native)), finish=partial(_row, native), native=native)
        for native in _TYPES.values()
    )
    unset = ""

    def shapes_of(self, columns: Sequence[str]) -> Sequence[Shape]:
        has_channel = not set(CHANNELS).isdisjoint(columns)
        return [shape for shape in self.tables if has_channel or shape.native is not Vitals]

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        kind = document.get("type")
        if "src_ip" in document and "dst_ip" in document:
            return _JSON[_stated(kind) or Flow]
        if isinstance(document.get("outcome"), str) and "time" in document and document.keys() & {"user", "ip"}:
            return _JSON[_stated(kind) or Login]
        if isinstance(document.get("action"), str) and "time" in document and document.keys() & {"user", "ip"}:
            return _JSON[_stated(kind) or Click]
        if "patient" in document and "time" in document:
            for key in _MISNAMED:
                if document.get(key) is not None and (named := channel_named(key)) and named[0] not in document:
                    raise Rejected(f"a native reading has no key {key}; rename it to {named[0]}")
            return _JSON[_stated(kind) or Vitals]
        if isinstance(kind, str) and kind in _TYPES:
            return _JSON[_stated(kind) or Flow]
        return None
