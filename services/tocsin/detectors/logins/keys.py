"""Which logins each view takes, and which of them count as one entity."""

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row, Rows
from tocsin.events.logins import LOGOUT, UNKNOWN_USER
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash

Mask = NDArray[np.bool_]


@compiled
def has_address(login: Row) -> bool:
    return bool(login.ip[0] | login.ip[1])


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


def site_hashes(logins: Rows) -> NDArray[np.uint64]:
    return np.zeros(len(logins), np.uint64)
