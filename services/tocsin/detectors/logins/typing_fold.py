"""A user's typing profiles: which of them judge a login, which learns from it, and when a new one is trusted.

Logins that match no trusted profile gather in a stranger's profile. That may be an impostor, a new password or a
new keyboard, and timings cannot say which. What the owner's profile does in the meantime can.
"""

from typing import NamedTuple

import numpy as np

from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.rhythm import RHYTHM, Numbers, departures, learn, log_odds

VERSION = 1
DAY = 86400
PROFILES, ENROLMENT = 6, 10
# Below these log-odds a typing is learnt from. They are well under those of a finding.
MATCH = 0.0
MOST_FINDINGS = 2
# Fewer typings than this may be slips, and make no rhythm.
FEW = 3
# By these log-odds a typing may fit the stranger's profile better than the owner's and still count as the owner's.
RIVAL_MARGIN = 2.0
# Of two profiles for one keyboard, one that is passed over so often in a row is a habit that the owner has lost.
MOST_PASSES = 20
# When room is needed, each typing counts as a day of recency, up to this many.
MOST_GRACE = 60

# An heir took over from a profile that fell silent.
FREE, OWNER, HEIR, STRANGER = range(4)

PROFILE = np.dtype(
    [
        ("rhythm", RHYTHM),
        ("seen", "<u4"),
        ("since", "<u4"),  # When its first typing came.
        ("keyboard", "<u4"),
        ("address", "<u4"),
        ("run_since", "<u4"),
        ("reported", "<u4"),
        ("run", "<u4"),  # A stranger's logins since the owner last matched.
        ("findings", "u1"),
        ("passes", "u1"),
        ("role", "u1"),
        ("nearby", "u1"),  # Whether a stranger has used the owner's address.
    ]
)
STATE = np.dtype([("profiles", PROFILE, (PROFILES,))])

FEATURES = np.dtype(
    [
        ("typing", "<f4"),  # The score, or NaN while learning.
        ("longer", "<f4"),  # This and the next two are set for a login that did not match.
        ("shorter", "<f4"),
        ("learnt", "<f4"),
        ("flagged", "<f4"),
        ("fired", "<f4"),
    ]
)

LIMITS = np.dtype([("threshold", "<f8"), ("cooldown", "<i8"), ("new_password", "<i8"), ("new_keyboard", "<i8")])


class Typing(NamedTuple):
    """One login. A keyboard or an address that is not known is 0."""

    typed: Numbers
    length: int
    time: int
    keyboard: int
    address: int


@compiled
def _trusted(profile: Row, length: int) -> bool:
    return bool(profile.rhythm.length == length and profile.role != FREE and profile.role != STRANGER)


@compiled
def _begin(profile: Row, role: int, typing: Typing) -> None:
    profile.rhythm.typings, profile.rhythm.length, profile.role = 0, typing.length, role
    profile.seen = profile.since = typing.time
    profile.run = profile.findings = profile.passes = profile.nearby = 0


@compiled
def _vacate(profiles: Rows) -> int:
    chosen, least = 0, np.inf
    for at in range(PROFILES):
        profile = profiles[at]
        worth = -1 if profile.role == FREE else profile.seen + DAY * min(profile.rhythm.typings, MOST_GRACE)
        if worth < least:
            chosen, least = at, worth
    return chosen


@compiled
def _absorb(profile: Row, typing: Typing) -> None:
    learn(profile.rhythm, typing.typed)
    profile.seen, profile.keyboard, profile.address = max(profile.seen, typing.time), typing.keyboard, typing.address


@compiled
def _enrol(profiles: Rows, typing: Typing, weights: Numbers, terms: Numbers) -> None:
    """Another keyboard, by its name or by its rhythm, gets a second profile. Any further ones share that."""
    chosen, odds, newest, count = -1, np.inf, -1, 0
    for at in range(PROFILES):
        profile = profiles[at]
        if _trusted(profile, typing.length):
            count += 1
            against = log_odds(profile.rhythm, typing.typed, weights, terms)
            if profile.keyboard == typing.keyboard and against < odds:
                chosen, odds = at, against
            if newest < 0 or profile.since >= profiles[newest].since:
                newest = at
    if count < 2 and odds >= MATCH:
        chosen = _vacate(profiles)
        _begin(profiles[chosen], OWNER, typing)
    _absorb(profiles[newest if chosen < 0 else chosen], typing)


@compiled
def _welcome(profiles: Rows, best: int, typing: Typing) -> None:
    """The owner is still here, which ends a stranger's run and unseats whoever took over in the owner's absence."""
    owner = profiles[best]
    owner.passes = 0
    for at in range(PROFILES):
        profile = profiles[at]
        if at != best and profile.rhythm.length == typing.length:
            profile.run = 0
            if profile.role == OWNER and owner.role == OWNER and profile.keyboard == owner.keyboard:
                profile.passes += 1
                if profile.passes > MOST_PASSES:
                    profile.role = FREE
            if profile.role == HEIR and profile.run_since >= owner.seen:
                profile.role = STRANGER if _stranger(profiles, typing.length) < 0 else FREE
    _absorb(owner, typing)


@compiled
def _stranger(profiles: Rows, length: int) -> int:
    for at in range(PROFILES):
        if profiles[at].role == STRANGER and profiles[at].rhythm.length == length:
            return at
    return -1


@compiled
def _follow_stranger(profiles: Rows, stranger: Row, typing: Typing, again: bool, limits: Row) -> None:
    """`again` says that the typing fits the stranger's profile."""
    own_keyboard, nearby = typing.keyboard != 0, False
    for at in range(PROFILES):
        if _trusted(profiles[at], typing.length):
            own_keyboard &= profiles[at].keyboard != typing.keyboard
            nearby |= typing.address != 0 and profiles[at].address == typing.address
    # A keyboard of its own that comes back is the same story. Anything else after the owner's login is a new one.
    returning = own_keyboard and stranger.keyboard == typing.keyboard
    if not (again or returning) and stranger.rhythm.typings > stranger.run:
        # A well-known stranger outlasts a slip of the owner's, but must have no part in a rhythm that may be trusted.
        outlasts = stranger.rhythm.typings >= ENROLMENT and stranger.keyboard == typing.keyboard
        if stranger.run >= FEW or not outlasts:
            stranger.rhythm.typings = 0
    if stranger.run == 0:
        stranger.run_since = typing.time
        if not returning:
            stranger.findings = 0
    if not returning:
        stranger.since, stranger.nearby = typing.time, 0
    stranger.run += 1
    stranger.nearby |= nearby
    _absorb(stranger, typing)
    if (
        min(stranger.run, stranger.rhythm.typings) >= ENROLMENT
        and typing.time - stranger.run_since >= limits.new_password
    ):
        stranger.role = HEIR
    elif (
        returning
        and stranger.nearby
        and stranger.rhythm.typings >= ENROLMENT
        and typing.time - stranger.since >= limits.new_keyboard
    ):
        stranger.role = OWNER


@compiled
def _report(stranger: Row, time: int, same: bool, limits: Row) -> bool:
    """A story gets one finding, and another if the rhythm or the keyboard changes in the course of it."""
    cooling = stranger.reported != 0 and abs(time - np.int64(stranger.reported)) < limits.cooldown
    if cooling or stranger.findings >= (1 if same else MOST_FINDINGS):
        return False
    stranger.findings += 1
    stranger.reported = time
    return True


@compiled
def _closest(profiles: Rows, typing: Typing, weights: Numbers, terms: Numbers) -> tuple[int, float]:
    """The trusted profile that fits best and the log-odds against it, or -1 during enrolment."""
    learnt, most, served = 0, 0, False
    for at in range(PROFILES):
        profile = profiles[at]
        if _trusted(profile, typing.length):
            learnt, most = learnt + profile.rhythm.typings, max(most, profile.rhythm.typings)
            served |= profile.keyboard == typing.keyboard and profile.rhythm.typings >= FEW
    best, odds = -1, np.inf
    for at in range(PROFILES if learnt >= ENROLMENT else 0):
        profile = profiles[at]
        # A young profile is lenient, so it speaks only for its own keyboard.
        own = profile.keyboard == typing.keyboard and (profile.rhythm.typings >= FEW or not served)
        if _trusted(profile, typing.length) and (own or profile.rhythm.typings >= min(most, ENROLMENT)):
            against = log_odds(profile.rhythm, typing.typed, weights, terms)
            if against < odds:
                best, odds = at, against
    return best, odds


@compiled
def follow(profiles: Rows, typing: Typing, limits: Row, weights: Numbers, terms: Numbers, out: Row) -> None:
    """Judge one typing, and learn what it is safe to. `out` starts as zeros, and `terms` is room to work in."""
    best, odds = _closest(profiles, typing, weights, terms)
    if best < 0:
        _enrol(profiles, typing, weights, terms)
        out.typing = np.nan
        return

    # An impostor who keeps coming back teaches the detector what the impostor is like.
    other, other_odds = _stranger(profiles, typing.length), np.inf
    known = profiles[other].rhythm.typings if other >= 0 else 0
    if known >= (FEW if odds < MATCH else 1):
        other_odds = log_odds(profiles[other].rhythm, typing.typed, weights, terms)
    lead = max(odds - other_odds - RIVAL_MARGIN, 0.0)
    out.typing = 1 / (1 + np.exp(-odds - (lead if known >= ENROLMENT else 0.0)))
    if odds < MATCH and lead == 0:
        _welcome(profiles, best, typing)
        return

    out.longer, out.shorter = departures(profiles[best].rhythm, typing.typed)
    out.learnt = profiles[best].rhythm.typings
    if other < 0:
        other = _vacate(profiles)
        _begin(profiles[other], STRANGER, typing)
        profiles[other].keyboard = profiles[other].reported = 0
    stranger, again = profiles[other], other_odds < MATCH
    same = again and stranger.keyboard == typing.keyboard
    _follow_stranger(profiles, stranger, typing, again, limits)
    if out.typing > limits.threshold:
        out.flagged, out.fired = 1, _report(stranger, typing.time, same, limits)
