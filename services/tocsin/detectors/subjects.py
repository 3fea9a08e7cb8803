"""Which events count as one user, and as one address, in the streams that name them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.events.rows import address_text
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import hash_pair, short_hash


@compiled
def _low_half(row: Row) -> np.uint64:
    """A client can pick any address of its IPv6 /64, and privacy extensions do so daily."""
    return np.uint64(0) if row.ip[0] else np.uint64(row.ip[1])


@compiled
def source_key(row: Row) -> int:
    return short_hash(row.ip[0], _low_half(row))


@compiled
def source_keys(rows: Rows) -> NDArray[np.uint64]:
    keys = np.empty((len(rows), 2), np.uint64)
    for event in range(len(rows)):
        keys[event, 0], keys[event, 1] = rows[event].ip[0], _low_half(rows[event])
    return keys


@compiled
def _hashes(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = np.empty(len(keys), np.uint64)
    for event in range(len(keys)):
        hashes[event] = hash_pair(keys[event, 0], keys[event, 1])
    return hashes


def user_keys(rows: Rows) -> NDArray[np.uint64]:
    return rows["user"].copy()


def user_hashes(rows: Rows) -> NDArray[np.uint64]:
    return _hashes(user_keys(rows))


def source_hashes(rows: Rows) -> NDArray[np.uint64]:
    return _hashes(source_keys(rows))


# By a view's hashes, the keys under which its entities are stored.
ENTITY_KEYS: dict[Any, Callable[[Rows], NDArray[np.uint64]]] = {user_hashes: user_keys, source_hashes: source_keys}


def source_name(high: int, low: int) -> str:
    return f"{address_text(high, 0)}/64" if high else address_text(high, low)
