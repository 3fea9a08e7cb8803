"""Tocsin's own form of an event, as JSON or CSV."""

from typing import Any

from msgspec.structs import astuple

from tocsin.events import Flow
from tocsin.formats.outcomes import Ignored, Rejected, shown
from tocsin.formats.shapes import Field, Format, Shape, flow_fields, guard

_FIELDS = flow_fields({name: (name,) for name in Flow.__struct_fields__})
_OTHER_TYPES = ("login", "click", "vitals")


def _check_type(kind: Any) -> None:
    kind = kind.strip().lower() or None if isinstance(kind, str) else kind
    if kind in _OTHER_TYPES:
        raise Ignored(f"no detector reads {kind} events")
    if kind not in (None, "flow"):
        raise Rejected(f'type is {shown(kind)}, but a flow\'s is "flow"')


def _flow(record: Any) -> Any:
    _check_type(record.type)
    return record


_JSON = Shape(_FIELDS, guards=(guard(("type",), ["flow"], required=False),))


def checked(flow: Flow) -> Flow:
    """The flow as a reader would take it. Raises ValueError, naming the field, if it would not."""
    try:
        return Flow(*astuple(_JSON.read(astuple(flow), zone=None)))
    except Rejected as fault:
        raise ValueError(str(fault)) from None


class Native(Format):
    name = "native"
    table = Shape((*_FIELDS, Field("type", ("type",), str)), finish=_flow)
    unset = ""

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        kind = document.get("type")
        has_both_ends = "src_ip" in document and "dst_ip" in document
        if kind == "flow" or has_both_ends or (kind in _OTHER_TYPES and "time" in document):
            _check_type(kind)
            return _JSON
        return None
