"""Folding all attempts into one entity, to see a spray in which no address stands out.

It counts the accounts with an open failure: one from an address that the account has not succeeded from, before or
since. Accounts and addresses each have one possible slot, and counts are corrected for those that share one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tocsin.detectors.logins.base import TRAIL, extend_trail
from tocsin.detectors.logins.keys import account_key
from tocsin.detectors.subjects import source_key
from tocsin.events import Row, Rows
from tocsin.events.logins import FAILURE
from tocsin.methods.compiled import compiled
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import BUCKET, BUCKETS_PER_WINDOW, SIGHTING, distance, tally, try_alarm

VERSION = 1
SPREAD = 1

HOUR, DAY = 3600, 86400
WINDOWS = HOUR, DAY
SLOTS = 1024
# The usual count is the median of the peaks of so many days.
DAYS, DEVIATIONS = 14, 4
# Days over the limit are not among them, unless so many come in a row, or it is the first of all.
LASTING_DAYS = 3
# After a week, only this much of the allowance for each login is kept, for days that are far busier than usual.
LEARNING_DAYS, LEARNT_SHARE = 7, 1 / 3

_OPEN = np.dtype([("at", "<u4"), ("key", "<u4"), ("address", "<u4")])
_ADDRESS = np.dtype([("at", "<u4"), ("key", "<u4"), ("accounts", "<u4")])
_WINDOW = np.dtype(
    [
        ("logins", BUCKET, (BUCKETS_PER_WINDOW + 2,)),
        ("peaks", "<f4", (DAYS,)),
        ("today", "<f4"),
        ("usual", "<f4"),
        ("alarm", SIGHTING, (1,)),
    ]
)
FACTS = np.dtype(
    [
        ("started", "<f8"),
        ("day", "<i4"),
        ("days", "<u4"),
        ("alarming_days", "<u4"),  # In a row, before this one.
        ("is_alarming", "<u4"),
        ("windows", _WINDOW, (len(WINDOWS),)),
        ("trail", TRAIL),
        ("open", _OPEN, (SLOTS,)),
        ("addresses", _ADDRESS, (SLOTS,)),
        ("trusted", "<u4", (2 * SLOTS,)),  # Pairs of account and address that have succeeded.
    ]
)
FEATURES = np.dtype(
    [(name, "<f4") for name in ("window", "accounts", "unknown_share", "addresses", "limit", "is_early")]
)


class Limits(NamedTuple):
    enabled: int
    least_accounts: int
    login_share: float
    accounts_per_address: int
    cooldown: int


LIMITS = np.dtype(list(Limits.__annotations__.items()))


@compiled
def _count(slots: Rows, at: int, window: int) -> tuple[float, float]:
    """How many keys were seen near this time, by linear counting, and the share of them that are odd."""
    filled, odd = 0, 0
    for slot in range(SLOTS):
        is_near = distance(slots[slot], at) <= window
        filled, odd = filled + is_near, odd + is_near * (slots[slot].key & 1)
    return -SLOTS * math.log(1 - min(filled, SLOTS - 1) / SLOTS), odd / max(filled, 1)


@compiled
def _open(site: Row, account: int, address: int, at: int, limits: Row) -> bool:
    """Whether the failure opens an account. An address that is a spray by itself adds no more."""
    opened, source = site.open[(account >> 2) % SLOTS], site.addresses[address % SLOTS]
    if source.key != address or distance(source, at) > DAY:
        source.key, source.accounts = address, 0
    source.at = at
    if (opened.key == account and distance(opened, at) <= HOUR) or source.accounts >= limits.accounts_per_address:
        return False
    source.accounts += 1
    opened.key, opened.at, opened.address = account, at, address
    return True


@compiled
def _close(site: Row, account: int, address: int) -> None:
    opened, source = site.open[(account >> 2) % SLOTS], site.addresses[address % SLOTS]
    if opened.key == account and opened.address == address:
        opened.key, opened.at, opened.address = 0, 0, 0
        if source.key == address:
            source.accounts = max(source.accounts - 1, 0)
            if not source.accounts:
                source.key, source.at = 0, 0


@compiled
def _lower_median(values: Any) -> float:
    """numba takes seconds to compile numpy's."""
    median = np.inf
    for value in values:
        at_most = 0
        for other in values:
            at_most += other <= value
        median = min(median, value) if 2 * at_most >= len(values) else median
    return float(median)


@compiled
def _turn_day(site: Row, at: int) -> None:
    """A day next to the current one is a late event's. Any other starts a new one."""
    if not 0 <= site.day - at // DAY <= 1:
        site.alarming_days = min(site.alarming_days + 1, LASTING_DAYS) if site.is_alarming else 0
        is_usual = site.day > 0 and (site.alarming_days in (0, LASTING_DAYS) or not site.days)
        for window in site.windows:
            if is_usual:
                window.peaks[site.days % DAYS] = window.today
                window.usual = _lower_median(window.peaks[: site.days + 1])
            window.today = 0
        site.day, site.days, site.is_alarming = at // DAY, site.days + is_usual, False


@compiled
def _weigh(site: Row, number: int, logins: int, at: int, limits: Row, seen: Row) -> bool:
    window = site.windows[number]
    share = limits.login_share * (1 if site.days < LEARNING_DAYS else LEARNT_SHARE)
    usual = max(window.usual + DEVIATIONS * math.sqrt(window.usual), share * logins)
    limit = limits.least_accounts * (number + 1) + usual
    accounts, unknown_share = _count(site.open, at, WINDOWS[number])
    window.today = max(window.today, accounts)
    if accounts >= limit and not seen.window:
        seen.window, seen.accounts, seen.unknown_share, seen.limit = WINDOWS[number], accounts, unknown_share, limit
        seen.is_early = abs(at - site.started) < HOUR and 2 * logins >= accounts
        seen.addresses = _count(site.addresses, at, WINDOWS[number])[0]
    return bool(accounts >= limit)


@compiled
def observe(
    logins: Rows, is_fresh: bool, facts: Rows, settings: Rows, features: Rows, outcomes: Rows, traces: Any
) -> None:
    if is_fresh:
        facts[0] = facts[-1]
        facts[0].started = logins[0].time
    site, limits = facts[0], settings[0]
    for event in range(len(logins)):
        login, seen = logins[event], features[event]
        at, account, address = int(login.time), account_key(login), source_key(login)
        pair, has_failed = short_hash(account, address), login.outcome == FAILURE
        hourly = tally(site.windows[0].logins, at, HOUR, not has_failed)[1]
        daily = tally(site.windows[1].logins, at, DAY, not has_failed)[1]
        if not has_failed:
            site.trusted[pair % len(site.trusted)] = pair
            _close(site, account, address)
        elif site.trusted[pair % len(site.trusted)] != pair and _open(site, account, address, at, limits):
            _turn_day(site, at)
            is_fast, is_slow = _weigh(site, 0, hourly, at, limits, seen), _weigh(site, 1, daily, at, limits, seen)
            if (is_fast or is_slow) and limits.enabled:
                outcomes[event].tripped, site.is_alarming = SPREAD, True
                # A fast spray soon fills the day's window too, and stays there, but is one spray all the same.
                is_news = try_alarm(site.windows[1].alarm, 1, at, limits.cooldown + DAY)
                if is_fast:
                    is_news = try_alarm(site.windows[0].alarm, 1, at, limits.cooldown)
                outcomes[event].fired = SPREAD * is_news
                traces[event, 0], traces[event, 1] = site.trail[0], site.trail[1]
            extend_trail(site.trail, login)
