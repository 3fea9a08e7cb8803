"""What a user usually does, and how a finished visit is learnt.

A visit counts as one however long it is, and each fades those before it. The coarser tallies are in
fixed point, to keep the profile small.
Actions are held by hash, so one can come or go without moving any other.
"""

import numpy as np

from tocsin.events import Row
from tocsin.methods.compiled import compiled

ONE = 512
"""A whole visit, in a tally."""
FADING, FAINTEST = 0.01, 0.01
SETS, WAYS = 64, 8
OPENING = 10
"""The first clicks of a visit are more alike from visit to visit than the rest, so they are also counted apart."""
HOURS, LONGEST_HOURS = 168, 6
STATES = 8
PLACES, MAX_DISTINCT = 128, 100

USUAL_RATE = 0.1

# A visit that is so much further from the profile than the user's others may not be the user's. It teaches
# little, and widens the limit only a little, and the next visit has less slack.
ODD_DEVIATIONS, AFTER_ODD = 1.5, 0.6
ODD_WEIGHT, ODD_RATE, ODD_SECONDS = 0.03, 0.015, 6 * 3600
TRUSTED_VISITS = 8

ACTION = np.dtype(
    [
        ("key", "<u4"),
        ("recent", "<u2"),  # A bit for each of the last visits that had it, the latest lowest.
        ("after", "<u2"),  # A bit, chosen by hash, for each action that it has followed.
        ("openings", "<u2"),
        ("firsts", "<u2"),
        ("visits", "<f4"),
        ("clicks", "<f4"),  # The sum of its share of each visit's clicks.
    ]
)
PROFILE = np.dtype(
    [
        ("ended", "<f8"),
        ("odd_learnt", "<f8"),
        ("visits", "<u4"),
        ("weight", "<f4"),  # Of all visits, as faded.
        ("opening_novelty", "<f4"),  # This and the next five are running means over visits.
        ("novelty", "<f4"),
        ("distance", "<f4"),
        ("deviation", "<f4"),
        ("pace", "<f4"),
        ("absence", "<f4"),
        ("was_odd", "<u4"),
        ("hours_weight", "<f4"),
        ("hours", "<u2", (HOURS,)),
        ("actions", ACTION, (SETS * WAYS,)),
    ]
)
SEEN = np.dtype([("key", "<u4"), ("after", "<u2"), ("clicks", "u1"), ("is_opening", "u1")])
# Over the visit's different actions, and then over its clicks.
_SUMS = (
    "new", "surprise", "opening_surprise", "occasional", "lift", "opening_lift", "rare_recent", "rarest",
    "last_matches", "turns", "new_turns", "click_surprise", "overlap", "pace", "unlikeliness",
)  # fmt: skip
VISIT = np.dtype(
    [
        ("start", "<f8"),
        ("last", "<f8"),
        ("session", "<u4"),
        ("clicks", "<u4"),  # 0 marks a free place.
        ("distinct", "<u4"),
        ("first", "<u4"),
        ("previous", "<u4"),
        *((name, "<f4") for name in ("opening_novelty", "opening_pace", "absence", "entry", "hour", "weekly")),
        *((name, "<f4") for name in _SUMS),
        ("distance", "<f4"),
        ("margin", "<f4"),  # Of the slack, the part that does not depend on the user.
        ("belief", "<f4", (STATES,)),
        ("seen", SEEN, (PLACES,)),
    ]
)


@compiled
def find(profile: Row, key: int) -> int:
    """-1 for an action that the profile does not hold."""
    first = key % SETS * WAYS
    for at in range(first, first + WAYS):
        if profile.actions[at].key == key:
            return at
    return -1


@compiled
def _admit(profile: Row, key: int) -> int:
    """In place of the faintest of its set."""
    actions, first = profile.actions, key % SETS * WAYS
    faintest = first
    for at in range(first + 1, first + WAYS):
        if actions[at].visits + actions[at].openings < actions[faintest].visits + actions[faintest].openings:
            faintest = at
    _forget(actions[faintest])
    actions[faintest].key = key
    return faintest


@compiled
def _forget(action: Row) -> None:
    action.key = action.recent = action.after = action.visits = action.openings = action.firsts = action.clicks = 0


@compiled
def _fade(profile: Row, weight: float, shift: int) -> None:
    kept, stale = 1 - FADING * weight, 0 if profile.visits % 4 else 1 << profile.visits // 4 % 16
    for at in range(SETS * WAYS):
        action = profile.actions[at]
        if action.key:
            action.visits, action.openings = action.visits * kept, action.openings * kept
            action.firsts, action.clicks = action.firsts * kept, action.clicks * kept
            action.recent, action.after = action.recent << shift, action.after & ~stale
            if action.visits < FAINTEST * ONE:
                _forget(action)
    for hour in range(HOURS):
        profile.hours[hour] *= kept
    profile.weight, profile.hours_weight = profile.weight * kept + weight, profile.hours_weight * kept


@compiled
def _learn_actions(profile: Row, visit: Row, weight: float, is_trusted: bool) -> None:
    clicks, whole = 0, weight * ONE
    for place in range(PLACES):
        clicks += visit.seen[place].clicks
    for place in range(PLACES):
        seen = visit.seen[place]
        if seen.key:
            at = find(profile, seen.key)
            action = profile.actions[at if at >= 0 else _admit(profile, seen.key)]
            action.visits += whole
            action.openings += whole * seen.is_opening
            action.firsts += whole * (seen.key == visit.first)
            action.clicks += whole * seen.clicks / clicks
            if is_trusted:
                action.recent, action.after = action.recent | 1, action.after | seen.after


@compiled
def _learn_hours(profile: Row, visit: Row, weight: float) -> None:
    first = int(visit.start // 3600)
    for hour in range(first, min(int(visit.last // 3600) + 1, first + LONGEST_HOURS)):
        profile.hours[hour % HOURS] += weight * ONE
        profile.hours_weight += weight


@compiled
def _learn_usual(profile: Row, visit: Row, weight: float) -> None:
    rate = weight * max(1 / max(profile.visits, 1), USUAL_RATE)
    profile.novelty += rate * (visit.new / max(visit.distinct, 1) - profile.novelty)
    profile.opening_novelty += rate * (visit.opening_novelty - profile.opening_novelty)
    profile.pace += rate * (visit.opening_pace - profile.pace)
    profile.absence += rate * (np.log1p(visit.absence) - profile.absence)


@compiled
def _weigh(profile: Row, visit: Row) -> float:
    """How much of a visit to learn. A burst of odd visits teaches no more than one of them does."""
    slack = (ODD_DEVIATIONS * profile.deviation + visit.margin) * (AFTER_ODD if profile.was_odd else 1)
    is_odd = profile.visits >= TRUSTED_VISITS and visit.distance > profile.distance + slack
    profile.was_odd, rate = is_odd, max(1 / max(profile.visits, 1), USUAL_RATE)
    if is_odd:
        if abs(visit.start - profile.odd_learnt) < ODD_SECONDS:
            return 0.0
        profile.odd_learnt, rate = visit.start, ODD_RATE
    change = slack if is_odd else visit.distance - profile.distance
    profile.deviation += rate * (abs(change) * (profile.visits > 1) - profile.deviation)
    profile.distance += rate * change
    return ODD_WEIGHT if is_odd else 1.0


@compiled
def learn(profile: Row, visit: Row) -> None:
    weight = _weigh(profile, visit)
    if weight:
        _learn_usual(profile, visit, weight)
        _fade(profile, weight, int(not profile.was_odd))
        _learn_actions(profile, visit, weight, not profile.was_odd)
        _learn_hours(profile, visit, weight)
        profile.visits += 1
