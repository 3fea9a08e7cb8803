"""Readings of medical sensors."""

from typing import Annotated, ClassVar, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.events.rows import STAMP, TEXT_SPAN, Batch, Name, Time, to_datetime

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


CHANNELS = Vitals.__struct_fields__[3:]
HEART_RATE, PULSE, SPO2, RESPIRATION, TEMPERATURE, SYSTOLIC, DIASTOLIC, MEAN_PRESSURE = range(8)
# A sensor gives the channel of the same number, but for the last, which gives all three pressures.
SENSORS = (*CHANNELS[:SYSTOLIC], "pressure")
PRESSURE = SYSTOLIC
UNITS = ("/min", "/min", "%", "/min", " °C", " mmHg")
# A detector keeps these names, to say whose sensor has fallen silent.
MAX_PATIENT_BYTES, MAX_DEVICE_BYTES = 128, 64

# Keyed topics store these bytes: a change needs a new block version.
VITALS = np.dtype(
    [
        *STAMP,
        *TEXT_SPAN,  # The patient, then the device.
        ("device", "<u4"),  # This and the next are hashes.
        ("patient", "<u8", (2,)),
        ("values", "<f4", (len(CHANNELS),)),  # NaN with no signal.
    ]
)
_TEXTS_HEADER = b"\x92"


def measures(values: NDArray[np.floating]) -> list[list[float | None]]:
    """Rows of channels as a native event has them, without the stray digits of single precision."""
    rounded = values.astype(float).round(4).astype(object)
    rounded[np.isnan(values)] = None
    rows: list[list[float | None]] = rounded.tolist()
    return rows


def to_vitals(batch: Batch) -> list[Vitals]:
    rows, texts, decode = batch.events, batch.texts.data, msgspec.msgpack.decode
    spans = zip(rows["text_start"].tolist(), rows["text_size"].tolist(), strict=True)
    return [
        Vitals(to_datetime(time), *decode(_TEXTS_HEADER + texts[start : start + size]), *values)
        for time, (start, size), values in zip(rows["time"].tolist(), spans, measures(rows["values"]), strict=True)
    ]
