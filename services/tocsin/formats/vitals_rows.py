"""Packing decoded readings into rows, through one MessagePack buffer that also serves as their texts."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from tocsin.events import VITALS, Batch, Bytes, Rows
from tocsin.events.rows import given
from tocsin.events.vitals import CHANNELS
from tocsin.formats.codes import CODES, LARGEST_EPOCH, Codes
from tocsin.formats.identities import digest
from tocsin.formats.packing import encode_timed, finish, require_codes
from tocsin.methods.compiled import uncounted
from tocsin.methods.hashing import short_hash
from tocsin.methods.msgpack import big_endian, enter_array, read_number, read_text

_LEFT = np.dtype([("time", "?")])
_CHANNELS = len(CHANNELS)


@uncounted
def _fill(data: Bytes, rows: Rows, lefts: Rows) -> None:
    at = enter_array(data, 0)
    for reading in range(len(rows)):
        row = rows[reading]
        row.time, at = read_number(data, enter_array(data, at))
        lefts[reading].time = not 0 <= row.time < LARGEST_EPOCH
        for channel in range(_CHANNELS):
            value, at = read_number(data, at)
            row.values[channel] = value if value >= 0.05 else np.nan  # A monitor writes 0 or less for no signal.
        # The patient: an array of its digest and its name.
        row.patient[0], row.patient[1] = big_endian(data, at + 3, 8), big_endian(data, at + 11, 8)
        row.text_start = at + 19
        start, at = read_text(data, read_text(data, at + 19)[1])
        for byte in range(start, at):
            row.device = short_hash(row.device, data[byte])
        row.text_size = at - row.text_start


def _patient(text: str) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode((digest(text), CODES["patient"][text])))


_PATIENTS, _DEVICES = Codes(_patient), Codes(given)


class VitalsPacker:
    def pack(self, readings: Sequence[Any]) -> Batch:
        patients, devices = _PATIENTS, _DEVICES
        values = [
            (
                one.time, one.heart_rate, one.pulse, one.spo2, one.respiration, one.temperature, one.systolic,
                one.diastolic, one.mean_pressure, patients[one.patient], devices[one.device],
            )
            for one in readings
        ]  # fmt: skip
        data = encode_timed(values)
        rows, lefts = np.zeros(len(readings), VITALS), np.empty(len(readings), _LEFT)
        _fill(data, rows, lefts)
        finish(rows, lefts, readings)
        return Batch(rows, texts=data)

    def check(self, reading: Any) -> None:
        require_codes(reading, ("patient",))
