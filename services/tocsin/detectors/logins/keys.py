"""Which logins each view takes, and which of them count as one entity."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.events.logins import LOGOUT, UNKNOWN_USER
from tocsin.events.rows import address_text
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import hash_pair, short_hash

Mask = NDArray[np.bool_]


@compiled
def has_address(login: Row) -> bool:
    return bool(login.ip[0] | login.ip[1])


@compiled
def _low_half(login: Row) -> np.uint64:
    """A client can pick any address of its IPv6 /64, and privacy extensions do so daily."""
    return np.uint64(0) if login.ip[0] else np.uint64(login.ip[1])


@compiled
def source_key(login: Row) -> int:
    return short_hash(login.ip[0], _low_half(login))


@compiled
def account_key(login: Row) -> int:
    """Its lowest bit says that there is no such account, or that the login names none."""
    is_unknown = login.marks & UNKNOWN_USER != 0 or login.user[0] == 0
    return (short_hash(login.user[0], login.user[1]) | 3) - (not is_unknown)


@compiled
def name_an_account(logins: Rows) -> Mask:
    chosen = np.empty(len(logins), np.bool_)
    for event in range(len(logins)):
        chosen[event] = logins[event].user[0] != 0 and not logins[event].marks & UNKNOWN_USER
    return chosen


@compiled
def are_attempts(logins: Rows) -> Mask:
    chosen = np.empty(len(logins), np.bool_)
    for event in range(len(logins)):
        chosen[event] = logins[event].outcome != LOGOUT and has_address(logins[event])
    return chosen


def are_named_attempts(logins: Rows) -> Mask:
    chosen: Mask = are_attempts(logins) & (logins["user"][:, 0] != 0)
    return chosen


@compiled
def source_keys(logins: Rows) -> NDArray[np.uint64]:
    keys = np.empty((len(logins), 2), np.uint64)
    for event in range(len(logins)):
        keys[event, 0], keys[event, 1] = logins[event].ip[0], _low_half(logins[event])
    return keys


@compiled
def _hashes(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = np.empty(len(keys), np.uint64)
    for event in range(len(keys)):
        hashes[event] = hash_pair(keys[event, 0], keys[event, 1])
    return hashes


def user_keys(logins: Rows) -> NDArray[np.uint64]:
    return logins["user"].copy()


def user_hashes(logins: Rows) -> NDArray[np.uint64]:
    return _hashes(user_keys(logins))


def source_hashes(logins: Rows) -> NDArray[np.uint64]:
    return _hashes(source_keys(logins))


def site_hashes(logins: Rows) -> NDArray[np.uint64]:
    return np.zeros(len(logins), np.uint64)


# By a view's hashes, the keys under which its entities are stored.
ENTITY_KEYS: dict[Any, Callable[[Rows], NDArray[np.uint64]]] = {user_hashes: user_keys, source_hashes: source_keys}


def source_name(high: int, low: int) -> str:
    return f"{address_text(high, 0)}/64" if high else address_text(high, low)
