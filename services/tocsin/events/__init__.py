"""Events: the native form that people read and write, and the fixed-width rows that detectors fold."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tocsin.events.clicks import CLICK, Click, to_clicks
from tocsin.events.flows import FLOW, Flow, to_flows
from tocsin.events.logins import LOGIN, Login, to_logins
from tocsin.events.rows import Batch, Bytes, Row, Rows, Source, join_rows
from tocsin.events.vitals import VITALS, Vitals, to_vitals

__all__ = [
    "CLICK",
    "FLOW",
    "LOGIN",
    "VITALS",
    "Batch",
    "Bytes",
    "Click",
    "Event",
    "Flow",
    "Login",
    "Row",
    "Rows",
    "Source",
    "Vitals",
    "join_rows",
    "to_clicks",
    "to_flows",
    "to_logins",
    "to_native",
]

Event: TypeAlias = Flow | Login | Click | Vitals

_NATIVE: dict[np.dtype[Any], Callable[[Batch], Sequence[Event]]] = {
    FLOW: lambda batch: to_flows(batch.events),
    LOGIN: to_logins,
    CLICK: to_clicks,
    VITALS: to_vitals,
}


def to_native(batch: Batch) -> Sequence[Event]:
    return _NATIVE[batch.events.dtype](batch)
