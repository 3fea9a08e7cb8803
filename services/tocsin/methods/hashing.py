"""Hashes that stay the same in every process and release, since stored state depends on them."""

from typing import Any

import numpy as np

from tocsin.methods.compiled import compiled


@compiled
def _mix(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@compiled
def hash_pair(high: Any, low: Any) -> np.uint64:
    return _mix(_mix(np.uint64(high)) ^ np.uint64(low))


@compiled
def short_hash(high: Any, low: Any) -> int:
    """32 bits and never 0, which marks an empty slot."""
    return max(int(np.int64(hash_pair(high, low) >> np.uint64(32))), 1)
