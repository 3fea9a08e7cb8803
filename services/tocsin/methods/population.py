"""How common a value is among all users: an immutable count, which a bundle may carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
POPULATION_FILE = "population.msgpack"
# A value that fewer users have is left out, so a population tells nothing of any one person.
LEAST_USERS = 3
MAX_VALUES = 50_000


class _Stored(msgspec.Struct, omit_defaults=True):
    version: int
    users: int
    keys: bytes
    counts: bytes
    tables: dict[str, list[list[float]]] = {}


class _Versioned(msgspec.Struct):
    version: int


@dataclass(frozen=True)
class Population:
    users: int
    keys: NDArray[np.uint64]
    """Sorted. The high half says which attribute it is, and the low half is a hash of the value."""
    counts: NDArray[np.uint32]
    """Of the users who have had each value, unless the view's census counts something else."""
    tables: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """Matrices that were fitted to all users, such as those of a hidden Markov model."""

    @classmethod
    def count(cls, users: NDArray[np.uint64], attributes: Sequence[NDArray[np.uint32]]) -> Self:
        """From each event's user and, for each attribute, its value."""
        names, numbers = np.unique(users, return_inverse=True)
        keys, counts = [], []
        for attribute, values in enumerate(attributes):
            pairs = np.unique(values.astype(np.uint64) << np.uint64(32) | numbers.astype(np.uint64))
            found, having = np.unique(pairs >> np.uint64(32), return_counts=True)
            kept = np.sort(np.argsort(-having, kind="stable")[: min(MAX_VALUES, (having >= LEAST_USERS).sum())])
            keys.append(found[kept] | np.uint64(attribute << 32))
            counts.append(having[kept].astype(np.uint32))
        return cls(len(names), np.concatenate(keys), np.concatenate(counts))

    @classmethod
    def load(cls, stored: bytes) -> Self:
        if (version := msgspec.msgpack.decode(stored, type=_Versioned).version) != FORMAT_VERSION:
            raise ValueError(f"its population is of version {version}, but this release reads {FORMAT_VERSION}")
        read = msgspec.msgpack.decode(stored, type=_Stored)
        keys, counts = np.frombuffer(read.keys, "<u8").copy(), np.frombuffer(read.counts, "<u4").copy()
        if len(keys) != len(counts):
            raise ValueError("its population is damaged")
        return cls(read.users, keys, counts, {name: np.array(rows) for name, rows in read.tables.items()})

    def files(self) -> dict[str, bytes]:
        """What a bundle holds of it."""
        tables = {name: table.tolist() for name, table in self.tables.items()}
        stored = _Stored(FORMAT_VERSION, self.users, self.keys.tobytes(), self.counts.tobytes(), tables)
        return {POPULATION_FILE: msgspec.msgpack.encode(stored)} if self.users or tables else {}


NOBODY = Population(0, np.empty(0, np.uint64), np.empty(0, np.uint32))
