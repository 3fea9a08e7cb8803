"""Sending a patient's readings as principal components, without hiding anything that matters.

A reading is coded by how it differs from the latest one that was sent whole. It is sent whole itself if it would
come back off by more than a channel's tolerance, is near an emergency, has other channels than that one, or
begins a flat run. A value that has not changed is marked as such, so a stuck sensor stays exactly stuck.
Values that repeat an earlier stretch go out as that stretch came back, so a replay stays exactly a replay.
"""

import zlib
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config.vitals import VitalsSettings
from tocsin.events.vitals import CHANNELS, DIASTOLIC, MEAN_PRESSURE, SYSTOLIC
from tocsin.methods.pca import Array, Summary, principal_axes

WIDTH = len(CHANNELS)
TOLERANCES = np.array([1, 1, 0.3, 0.5, 0.05, 1, 1, 1])
# Components are whole numbers of this share of a standard deviation.
QUANTUM = 1 / 32
WHOLE = 1 << WIDTH
MAX_DECIMALS, FLAT_RUN = 4, 3
# A repeat of so many values, with two changes among them, is sought so far back.
ECHO, LEAST_LAG, TRAIL = 5, 16, 128
# One artefact must not pass for a basis that no longer fits.
WORST_ERROR = 2

_BITS, _REACH = 1 << np.arange(WIDTH), TOLERANCES + 1e-9


class Basis(msgspec.Struct, frozen=True, dict=True):
    """Nodes and gateways hold the same one. Stored bytes: a change needs a new key in Redis."""

    version: int
    """A checksum of the rest, and never 0."""
    scales: list[float]
    axes: list[float]
    """The components, one after the other."""
    lowest: list[float]
    highest: list[float]
    """A reading with a value at or beyond these is sent whole."""

    @classmethod
    def fitted(cls, fleet: Summary, settings: VitalsSettings) -> Self:
        scales = np.maximum(np.sqrt(fleet.variance), TOLERANCES)
        axes = principal_axes(fleet.covariance / np.outer(scales, scales), settings.compression.explained)
        rule, none = settings.patient_deterioration, np.inf
        rates, low_rates = [rule.high_heart_rate] * 2, [rule.low_heart_rate] * 2
        lowest = np.array([*low_rates, rule.low_spo2, 0, 0, 0, 0, rule.low_mean_pressure]) + TOLERANCES
        highest = np.array([*rates, none, rule.high_respiration, rule.high_temperature, none, none, none]) - TOLERANCES
        parts = [part.tolist() for part in (scales.round(2), axes.round(3).ravel(), lowest, highest)]
        return cls(zlib.crc32(msgspec.msgpack.encode(parts)) or 1, *parts)

    @cached_property
    def matrix(self) -> Array:
        """From whole-numbered components to changes of the channels."""
        matrix: Array = np.reshape(self.axes, (-1, WIDTH)) * self.scales * QUANTUM
        return matrix


class Packet(msgspec.Struct):
    """The fields of `CompressedVitals` in `proto/` that hold the readings."""

    start: float
    paces: list[int]
    decimals: int
    masks: list[int]
    numbers: list[int]


class Trail:
    """The latest readings of one patient and device, as they were and as the gateway has them."""

    def __init__(self) -> None:
        self.true = self.sent = np.full((TRAIL, WIDTH), np.nan)


def _echoes(true: Array) -> NDArray[np.intp]:
    """For each value after the trail, the position of the one that it repeats, or -1."""
    positions, ages = np.arange(TRAIL, len(true)), np.arange(ECHO)
    latest = true[positions[:, None] - ages]
    earlier = positions[:, None] - np.arange(LEAST_LAG, TRAIL - ECHO + 2)
    repeats = (true[earlier[:, :, None] - ages] == latest[:, None]).all(axis=2)
    is_echo = repeats.any(axis=1) & ((np.diff(latest, axis=1) != 0).sum(axis=1) >= 2)
    return np.where(is_echo, np.take_along_axis(earlier, repeats.argmax(axis=1), axis=1), -1)


def _decimals(values: Array) -> int:
    known = values[~np.isnan(values)]
    return next((count for count in range(MAX_DECIMALS) if (known.round(count) == known).all()), MAX_DECIMALS)


def _must_be_whole(values: Array, basis: Basis) -> NDArray[np.bool_]:
    is_absent, is_same = np.isnan(values), np.diff(values, axis=0, prepend=np.nan) == 0
    begins_run = ~is_same
    for ahead in range(1, FLAT_RUN):
        begins_run &= np.roll(is_same, -ahead, axis=0)
    is_grave = (values <= basis.lowest) | (values >= basis.highest)
    is_grave[:, MEAN_PRESSURE] |= is_absent[:, MEAN_PRESSURE] & (
        values[:, SYSTOLIC] + 2 * values[:, DIASTOLIC] <= 3 * basis.lowest[MEAN_PRESSURE]
    )
    whole: NDArray[np.bool_] = (begins_run | is_grave | (is_absent != np.roll(is_absent, 1, axis=0))).any(axis=1)
    whole[[0, -1]] = True  # So a flat run goes on unbroken from one packet to the next.
    return whole


def encode(times: Array, values: Array, basis: Basis | None, trail: Trail) -> tuple[Packet, list[float]]:
    """Also gives the approximation error of each reading that was tried: its worst channel's, in tolerances.

    With no basis, every reading is sent whole. Times are kept to a millisecond.
    """
    decimals, errors = _decimals(values), []
    paces = np.diff(np.rint(1000 * (times - times[0])).astype(np.int64), n=2, prepend=0)
    packet = Packet(float(times[0]), paces.tolist(), decimals, [], [])
    wholes = _must_be_whole(values, basis) if basis else np.ones(len(values), bool)
    true, sent = np.vstack([trail.true, values]), np.vstack([trail.sent, values])
    echoes, anchor = _echoes(true) if basis else np.full(values.shape, -1), values[0]
    wholes |= (echoes >= 0).any(axis=1)
    inverses: dict[int, Array] = {}
    for position, (reading, is_whole) in enumerate(zip(values, wholes.tolist(), strict=True)):
        has, at = ~np.isnan(reading), TRAIL + position
        present = int(_BITS @ has)
        if basis and present and not is_whole:
            if present not in inverses:
                inverses[present] = np.linalg.pinv(basis.matrix[:, has] / TOLERANCES[has], 1e-3)
            components = np.rint(((reading - anchor) / TOLERANCES)[has] @ inverses[present])
            is_held = reading == values[position - 1]
            restored = np.where(is_held, sent[at - 1], (anchor + components @ basis.matrix).round(decimals))
            misses = np.abs(restored - reading)
            errors.append(min(float((misses / TOLERANCES)[has].max()), WORST_ERROR))
            if (misses <= _REACH)[has].all():
                packet.masks.append(int(_BITS @ is_held))
                packet.numbers += components.astype(int).tolist()
                sent[at] = restored
                continue
        earlier = sent[echoes[position], range(WIDTH)].round(decimals)
        anchor = sent[at] = np.where((echoes[position] >= 0) & (abs(earlier - reading) <= _REACH), earlier, reading)
        packet.masks.append(WHOLE | present)
        packet.numbers += np.rint(anchor[has] * 10**decimals).astype(int).tolist()
    trail.true, trail.sent = true[-TRAIL:].copy(), sent[-TRAIL:].copy()
    return packet, errors


def decode(packet: Packet, basis: Basis | None) -> tuple[Array, Array]:
    """Times and values. Raises ValueError for a packet that does not add up."""
    masks, numbers = np.array(packet.masks, np.int64), np.array(packet.numbers, float)
    is_whole, bits = masks >= WHOLE, masks[:, None] & _BITS > 0
    if not (len(masks) == len(packet.paces) + 1 and is_whole[0] and packet.decimals <= MAX_DECIMALS):
        raise ValueError(
            f"it needs a mask more than it has paces, a whole reading first, and {MAX_DECIMALS} decimals at most"
        )
    if not (basis or is_whole.all()):
        raise ValueError("it has components, but names no basis")
    matrix = basis.matrix if basis else np.zeros((0, WIDTH))
    sizes = np.where(is_whole, bits.sum(axis=1), len(matrix))
    if sizes.sum() != len(numbers):
        raise ValueError(f"its masks call for {sizes.sum()} numbers, but it has {len(numbers)}")
    of_whole, positions = np.repeat(is_whole, sizes), np.arange(len(masks))
    values = np.full((len(masks), WIDTH), np.nan)
    values[bits & is_whole[:, None]] = numbers[of_whole] / 10**packet.decimals
    values = values[np.maximum.accumulate(positions * is_whole)]
    values[~is_whole] += numbers[~of_whole].reshape((~is_whole).sum(), len(matrix)) @ matrix
    origins = np.maximum.accumulate(positions[:, None] * (is_whole[:, None] | ~bits))
    times = packet.start + np.array([0, *packet.paces], float).cumsum().cumsum() / 1000
    return times, np.take_along_axis(values, origins, axis=0).round(packet.decimals)
