"""Folding the attempts of each address."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.logins.base import TRAIL, extend_trail
from tocsin.detectors.logins.keys import account_key
from tocsin.events import Row, Rows
from tocsin.events.logins import FAILURE, MACHINE, PASSWORDLESS
from tocsin.methods.attempts import LINES, is_echo
from tocsin.methods.compiled import compiled
from tocsin.methods.windows import SIGHTING, count_ones, distance, shift_in, sight, try_alarm

VERSION = 1
STRIKES, SPRAY, SPRAYED = 1, 2, 4

FAILURES, ACCOUNTS, REGULAR_BITS = 16, 32, 1024
# The account's own view reports the first failures at one account. This one follows after a few more, since
# that view's cooldowns would hide some of many addresses.
FURTHER_FAILURES = 2
# A success this soon after an unknown name shows that the name was mistyped.
RETYPE_SECONDS = 120
# Behind a shared address, so many accounts within the short window are a spray whatever else succeeds.
BURST_ACCOUNTS = 24

FACTS = np.dtype(
    [
        ("history", "<u4"),  # Of attempts that failed.
        ("attempts", "<u2"),
        ("next_failure", "<u2"),
        ("failures", SIGHTING, (FAILURES,)),  # These two are by account, and lose it when it succeeds.
        ("accounts", SIGHTING, (ACCOUNTS,)),
        ("trail", TRAIL),
        ("lines", LINES),
        ("alarms", SIGHTING, (2, 1)),  # Of strikes, and of a spray.
        ("regulars", "u1", (REGULAR_BITS // 8,)),  # A bit for each account that has succeeded from here.
    ]
)
FEATURES = np.dtype(
    [
        (name, "<f4")
        for name in ("failures", "is_one_account", "accounts", "unknown_accounts", "burst", "seconds", "failed_share")
    ]
)


class Limits(NamedTuple):
    enabled: int
    strikes: int
    strike_window: int
    strike_share: float
    accounts: int
    spray_window: int
    spray_share: float
    cooldown: int
    long_cooldown: int


LIMITS = np.dtype(list(Limits.__annotations__.items()))


@compiled
def _count_accounts(source: Row, at: int, limits: Row, seen: Row) -> None:
    for slot in range(ACCOUNTS):
        one, apart = source.accounts[slot], distance(source.accounts[slot], at)
        if apart <= limits.spray_window:
            seen.accounts += 1
            seen.unknown_accounts += one.key & 1
            seen.burst += apart <= limits.strike_window
            seen.seconds = max(seen.seconds, apart)


@compiled
def _is_spraying(limits: Row, seen: Row) -> bool:
    return bool(seen.accounts >= limits.accounts and seen.failed_share >= limits.spray_share)


@compiled
def _fail(source: Row, account: int, at: int, limits: Row, seen: Row) -> int:
    source.failures[source.next_failure].key, source.failures[source.next_failure].at = account, at
    source.next_failure = (source.next_failure + 1) % FAILURES
    sight(source.accounts, account, at)
    seen.is_one_account = not account & 1
    for slot in range(FAILURES):
        if distance(source.failures[slot], at) <= limits.strike_window:
            seen.failures += 1
            seen.is_one_account = seen.is_one_account != 0 and source.failures[slot].key == account
    _count_accounts(source, at, limits, seen)
    least = limits.strikes + FURTHER_FAILURES * int(seen.is_one_account)
    is_burst = seen.burst >= max(BURST_ACCOUNTS, limits.accounts)
    return int(
        STRIKES * (seen.failures >= least and seen.failed_share >= limits.strike_share)
        | SPRAY * (is_burst or _is_spraying(limits, seen))
    )


@compiled
def _forget(sightings: Rows, key: int) -> None:
    for slot in range(len(sightings)):
        if sightings[slot].key == key:
            sightings[slot].key, sightings[slot].at = 0, 0


@compiled
def _succeed(source: Row, login: Row, limits: Row, seen: Row) -> int:
    at, last = int(login.time), source.failures[(source.next_failure + FAILURES - 1) % FAILURES]
    if source.history:
        _count_accounts(source, at, limits, seen)
    for key in (
        account_key(login),
        int(np.int64(last.key)) if last.key & 1 and distance(last, at) <= RETYPE_SECONDS else 0,
    ):
        if key:
            _forget(source.failures, key)
            _forget(source.accounts, key)
    byte, bit = divmod((account_key(login) >> 2) % REGULAR_BITS, 8)
    is_first = not source.regulars[byte] >> bit & 1
    source.regulars[byte] |= 1 << bit
    is_guessable = login.user[0] != 0 and not login.marks & (PASSWORDLESS | MACHINE)
    return int(SPRAYED * (is_first and is_guessable and _is_spraying(limits, seen)))


@compiled
def _fire(source: Row, tripped: int, at: int, limits: Row) -> int:
    fired = tripped & SPRAYED
    if tripped & STRIKES and try_alarm(source.alarms[0], 1, at, limits.cooldown):
        fired |= STRIKES
    if tripped & SPRAY and try_alarm(source.alarms[1], 1, at, limits.long_cooldown):
        fired |= SPRAY
    return fired


@compiled
def observe(
    logins: Rows,
    slots: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    facts: Rows,
    settings: Rows,
    features: Rows,
    outcomes: Rows,
    traces: Any,
) -> None:
    limits = settings[0]
    for event in range(len(logins)):
        if fresh[event]:
            facts[slots[event]] = facts[-1]
        login, source, seen = logins[event], facts[slots[event]], features[event]
        if is_echo(source.lines, source.lines.connections, login):
            continue
        at, account, has_failed = int(login.time), account_key(login), login.outcome == FAILURE
        source.history, source.attempts = shift_in(source.history, has_failed), min(source.attempts + 1, 32)
        seen.failed_share = count_ones(source.history, 32) / source.attempts
        tripped = _fail(source, account, at, limits, seen) if has_failed else _succeed(source, login, limits, seen)
        tripped &= limits.enabled
        outcomes[event].tripped, outcomes[event].fired = tripped, _fire(source, tripped, at, limits)
        if outcomes[event].fired:
            traces[event, 0], traces[event, 1] = source.trail[0], source.trail[1]
        if has_failed:
            extend_trail(source.trail, login)
