"""Fleet calibration: nodes report summaries of their readings, and the cluster head pools them and fits a basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol, Self

import msgspec
import numpy as np

from tocsin.config.vitals import VitalsSettings
from tocsin.methods.compression import WIDTH, Basis, Packet, Trail, encode
from tocsin.methods.pca import Array, Summary

# A node looks at its approximation error whenever it has sent so many more readings.
CHECK_READINGS = 256
LEAST_READINGS = 32
BASES_IN_MEMORY, TRAILS = 256, 1024
_LARGEST = 1e6


class Report(msgspec.Struct):
    """A `Summary` as it is sent and stored, with its squares row by row."""

    rows: int
    counts: list[float]
    sums: list[float]
    products: list[float]
    minimum: list[float]
    maximum: list[float]

    @classmethod
    def of(cls, summary: Summary) -> Self:
        arrays = summary.counts, summary.sums, summary.products, summary.minimum, summary.maximum
        return cls(summary.rows, *(array.ravel().tolist() for array in arrays))

    def summary(self) -> Summary:
        """Raises ValueError for numbers that no readings can have given."""
        if {len(self.counts), len(self.sums), len(self.products), len(self.minimum) ** 2, len(self.maximum) ** 2} != {
            WIDTH**2
        }:
            raise ValueError(f"a summary has {WIDTH**2} counts, sums and products, and {WIDTH} minima and maxima")
        counts, sums, products = np.reshape([self.counts, self.sums, self.products], (3, WIDTH, WIDTH))
        extremes, has = np.array([self.minimum, self.maximum]), counts.diagonal() > 0
        are_sound = (counts <= self.rows) & (abs(sums) <= counts * _LARGEST) & (abs(products) <= counts * _LARGEST**2)
        if not (are_sound.all() and (abs(extremes[:, has]) <= _LARGEST).all()):
            raise ValueError("the summary's numbers are not those of any readings")
        return Summary(self.rows, counts, sums, products, *np.where(has, extremes, [[np.inf], [-np.inf]]))


class FleetStore(Protocol):
    """Shared by all gateways. Values are opaque bytes, and methods raise `Unavailable`."""

    def report(self, node: str, summary: bytes) -> Sequence[bytes]:
        """Replaces the node's summary, and returns those of all nodes."""

    def basis(self, version: int | None) -> bytes | None:
        """The one of this version, or the current one."""

    def publish(self, version: int, basis: bytes) -> None:
        """Makes it the current one. Earlier ones stay readable."""


@dataclass(frozen=True)
class Calibration:
    fleet: Summary
    basis: Basis | None
    """None until the fleet has enough readings."""
    refit_error: float


class ClusterHead:
    def __init__(self, settings: VitalsSettings, store: FleetStore) -> None:
        self._settings, self._store = settings, store
        self._bases: dict[int, Basis] = {}

    def calibrate(self, node: str, summary: Summary, version: int, error: float) -> Calibration:
        """`error` is the node's under the basis of `version`. A summary that is sent twice counts once."""
        stored = self._store.report(node, msgspec.msgpack.encode(Report.of(summary)))
        fleet = Summary.merged(msgspec.msgpack.decode(one, type=Report).summary() for one in stored)
        basis, limit = self._load(None), self._settings.compression.refit_error
        if fleet.rows >= LEAST_READINGS:
            fresh = Basis.fitted(fleet, self._settings)
            is_worn = basis is not None and version == basis.version and error > limit
            if basis is None or is_worn or (basis.lowest, basis.highest) != (fresh.lowest, fresh.highest):
                self._store.publish((basis := fresh).version, msgspec.msgpack.encode(fresh))
        return Calibration(fleet, basis, limit)

    def basis(self, version: int) -> Basis | None:
        if basis := self._bases.get(version) or self._load(version):
            self._bases = (self._bases if len(self._bases) < BASES_IN_MEMORY else {}) | {version: basis}
        return basis

    def _load(self, version: int | None) -> Basis | None:
        stored = self._store.basis(version)
        return msgspec.msgpack.decode(stored, type=Basis) if stored else None


class MemoryStore:
    """For a cluster head that has no other beside it."""

    def __init__(self) -> None:
        self._summaries: dict[str, bytes] = {}
        self._bases: dict[int | None, bytes] = {}

    def report(self, node: str, summary: bytes) -> Sequence[bytes]:
        self._summaries[node] = summary
        return list(self._summaries.values())

    def basis(self, version: int | None) -> bytes | None:
        return self._bases.get(version)

    def publish(self, version: int, basis: bytes) -> None:
        self._bases[version] = self._bases[None] = basis


class Encoder:
    """A node's part, without its network: it sums up its readings, compresses them, and knows when to report."""

    def __init__(self) -> None:
        self.summary = Summary.of(np.empty((0, WIDTH)))
        self.basis: Basis | None = None
        self._limit, self._checked = np.inf, 0
        self._errors: list[float] = []
        self._trail = lru_cache(TRAILS)(lambda names: Trail())

    @property
    def version(self) -> int:
        return self.basis.version if self.basis else 0

    @property
    def error(self) -> float:
        """The mean approximation error of its latest readings."""
        return float(np.mean(self._errors)) if self._errors else 0.0

    @property
    def should_report(self) -> bool:
        if self.basis is None:
            return self.summary.rows >= LEAST_READINGS
        return self.summary.rows - self._checked >= CHECK_READINGS and self.error > self._limit

    def encode(self, names: tuple[str, str], times: Array, values: Array) -> Packet:
        """`names` are those of the patient and the device."""
        packet, errors = encode(times, values, self.basis, self._trail(names))
        self._errors = (self._errors + errors)[-CHECK_READINGS:]
        return packet

    def count(self, values: Array) -> None:
        """These readings have been delivered."""
        self.summary = Summary.merged([self.summary, Summary.of(values)])

    def adopt(self, basis: Basis | None, refit_error: float) -> None:
        self.basis, self._limit, self._checked, self._errors = basis, refit_error, self.summary.rows, []
