"""Readings of medical sensors."""

from typing import Annotated, ClassVar, TypeAlias

import msgspec

from tocsin.events.rows import Name, Time

Measure: TypeAlias = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Vitals(msgspec.Struct, tag="vitals", omit_defaults=True, gc=False):
    """What a patient's sensors read at one time. Temperature is in °C, and pressures are in mmHg."""

    stream: ClassVar[str] = "vitals"

    time: Time
    patient: Name
    device: Name | None = None
    heart_rate: Measure | None = None
    pulse: Measure | None = None
    spo2: Measure | None = None
    respiration: Measure | None = None
    temperature: Measure | None = None
    systolic: Measure | None = None
    diastolic: Measure | None = None
    mean_pressure: Measure | None = None
