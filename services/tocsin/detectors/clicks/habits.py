"""How far a visit, as it stands after each click, departs from its user's profile.

No feature holds an action, an hour or a name itself, so a model that is fitted on one site runs on any other.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.clicks.profile import HOURS, MAX_DISTINCT, ONE, OPENING, PLACES, find
from tocsin.events import Row
from tocsin.events.clicks import ATTEMPT, PLAY, SENSITIVE
from tocsin.methods.compiled import compiled
from tocsin.methods.hmm import Hmm, forward

DESCRIPTIONS = {
    "new_share": "share of the visit's different actions that are new for the user",
    "novelty_ratio": "its share of new actions, as a multiple of the user's usual share",
    "new_excess": "new actions beyond the number expected of the user",
    "departure": "how much further it is from the profile than the user's visits usually are, in deviations",
    "surprise": "rarity of its actions among the user's visits, in bits",
    "opening_surprise": "rarity of its actions in the user's first clicks, in bits",
    "click_surprise": "rarity of its clicks among the user's, in bits",
    "entry_surprise": "rarity of its first action as the user's first, in bits",
    "occasional_share": "share of its actions that the user has done, but seldom",
    "overlap": "likeness of its mix of actions to the user's, from 0 to 1",
    "last_match": "share of its actions that the user's last visit had",
    "new_turn_share": "share of its steps from one action to another that are new for the user",
    "phase_surprise": "rarity of its course under the hidden Markov model, in bits a click",
    "hour_surprise": "rarity of its hour of the day for the user, in bits",
    "weekly_surprise": "rarity of its hour of the week for the user, in bits",
    "pace_change": "difference of its pace from the user's, in doublings",
    "absence": "hours since the user's last visit",
    "usual_absence": "hours that the user usually stays away",
    "experience": "visits in the user's profile, as faded",
    "distinct": "different actions in the visit",
    "length": "clicks in the visit, up to 100",
    "is_counted": "whether the site's population is known",
    "opening_lift": "how much more the user begins with its actions than others do them, in bits",
    "total_lift": "how much more the user does its actions than others do, in bits for all",
    "rarest": "how much more the user does its most telling action than others do, in bits",
    "rare_recent": "rarity among other users of the actions that it shares with recent visits, in bits",
}
COUNTS = ("novelty_ratio", "new_excess", "absence", "usual_absence", "experience", "distinct", "length", "total_lift")
"""Those that span orders of magnitude."""
REASSURING = ("occasional_share", "overlap", "last_match", "opening_lift", "total_lift", "rarest",
              "rare_recent")  # fmt: skip
COUNTED = ("is_counted", "opening_lift", "total_lift", "rarest", "rare_recent")
CONTEXT = ("usual_absence", "experience", "distinct", "length", "is_counted")
"""These say how to weigh the others, and are no reason for a finding. All the rest speak against the owner."""

# What the hidden Markov model sees of a click: one of these kinds, twice over for a quick and a slow step.
KINDS = ("usual actions", "occasional actions", "new actions", "repeats", "logging in", "account changes", "errors",
         "plays")  # fmt: skip
_USUAL, _OCCASIONAL, _NEW, _REPEAT, _ATTEMPT, _SENSITIVE, _ERROR, _PLAY = range(len(KINDS))
SYMBOLS = 2 * len(KINDS)
QUICK_SECONDS, USUAL_SHARE = 2, 0.3

KNOWN = 0.3
"""An action with less than this much of a visit to its name is still new."""
SETTLED_VISITS = 5
# A population adds terms to the distance, and so widens its range.
MARGIN, COUNTED_MARGIN = 1.5, 3
MEMORY = 100
"""Means over clicks follow about the last so many."""
# A profile starts as if it held this many visits of the average user.
PRIOR_VISITS = 2
SHARE_UNIT = 1_000_000
VISIT_SHARES, CLICK_SHARES = 0, 1
_RARE_IN_VISITS, _RARE_IN_CLICKS = 0.002, 5e-5


class Crowd(NamedTuple):
    """A population, as compiled code takes it."""

    keys: NDArray[np.uint64]
    shares: NDArray[np.uint32]
    hmm: Hmm


@compiled
def _common(crowd: Crowd, attribute: int, key: int) -> float:
    wanted = np.uint64(attribute << 32) | np.uint64(key)
    at = np.searchsorted(crowd.keys, wanted)
    return float(crowd.shares[at] / SHARE_UNIT) if at < len(crowd.keys) and crowd.keys[at] == wanted else 0.0


@compiled
def _around(profile: Row, hour: int) -> float:
    hours = profile.hours
    return float(hours[(hour - 1) % HOURS] + 2.0 * hours[hour % HOURS] + hours[(hour + 1) % HOURS]) / (4 * ONE)


@compiled
def begin(profile: Row, visit: Row, click: Row, idle_seconds: float) -> None:
    visit.start, visit.last, visit.first = click.time, click.time, click.action
    visit.absence = max(click.time - profile.ended, idle_seconds) / 3600 if profile.ended else 24
    hour, daily, total = int(click.time // 3600), 0.0, max(profile.hours_weight, 1)
    for day in range(7):
        daily += _around(profile, hour + 24 * day)
    visit.hour = -math.log2(daily / total + 0.01)
    visit.weekly = -math.log2(_around(profile, hour) / total + 0.003)
    at = find(profile, click.action)
    firsts = profile.actions[at].firsts / ONE if at >= 0 else 0.0
    visit.entry = -math.log2(firsts / max(profile.weight, 1) + 0.02)


@compiled
def _place(visit: Row, key: int) -> int:
    """Where the visit holds the action, or would. It is never full."""
    place = key % PLACES
    while visit.seen[place].key and visit.seen[place].key != key:
        place = (place + 1) % PLACES
    return place


@compiled
def _meet(profile: Row, visit: Row, action: Row, crowd: Crowd, key: int) -> None:
    """The visit has this action for the first time."""
    weight, visits, openings = max(profile.weight, 1), action.visits / ONE, action.openings / ONE
    visit.distinct += 1
    visit.new += visits < KNOWN
    visit.occasional += (visits >= KNOWN) * (1 - visits / weight)
    visit.surprise -= math.log2(visits / weight + 0.01)
    visit.opening_surprise -= math.log2(openings / weight + 0.01)
    visit.last_matches += action.recent & 1
    if len(crowd.keys):
        in_visits = _common(crowd, VISIT_SHARES, key) + _RARE_IN_VISITS
        in_clicks, whole = _common(crowd, CLICK_SHARES, key) + _RARE_IN_CLICKS, weight + PRIOR_VISITS
        visit.lift += math.log2((action.clicks / ONE / in_clicks + PRIOR_VISITS) / whole)
        visit.opening_lift += math.log2((openings / in_visits + 0.5) / whole)
        visit.rarest = max(visit.rarest, math.log2((visits / in_visits + PRIOR_VISITS) / whole))
        visit.rare_recent -= (action.recent & 15 != 0) * math.log2(in_visits)


@compiled
def _kind(profile: Row, visit: Row, action: Row, click: Row) -> int:
    if click.marks & (ATTEMPT | SENSITIVE):
        return _ATTEMPT if click.marks & ATTEMPT else _SENSITIVE
    if click.status >= 400 or click.marks & PLAY:
        return _ERROR if click.status >= 400 else _PLAY
    if click.action == visit.previous:
        return _REPEAT
    if action.visits < KNOWN * ONE:
        return _NEW
    return _USUAL if action.visits >= USUAL_SHARE * ONE * profile.weight else _OCCASIONAL


@compiled
def _count(profile: Row, visit: Row, action: Row, click: Row, crowd: Crowd) -> None:
    rate, share = 1 / min(visit.clicks, MEMORY), action.clicks / ONE / max(profile.weight, 1)
    visit.click_surprise += rate * (-math.log2(share + 1e-4) - visit.click_surprise)
    seen = visit.seen[_place(visit, click.action)]
    if not seen.key:
        if visit.distinct == MAX_DISTINCT:
            return
        seen.key, seen.is_opening = click.action, visit.clicks <= OPENING
        _meet(profile, visit, action, crowd, click.action)
    if seen.clicks < 255:
        seen.clicks += 1
        visit.overlap += math.sqrt(share) * (math.sqrt(seen.clicks) - math.sqrt(seen.clicks - 1))
    after = 1 << (visit.previous >> 16) % 16
    if visit.previous and visit.previous != click.action and not seen.after & after:
        seen.after |= after
        visit.turns += 1
        visit.new_turns += not action.after & after


@compiled
def follow(profile: Row, visit: Row, click: Row, crowd: Crowd, unknown: Row, scratch: Any) -> int:
    """Add a click to its visit, and give its symbol. `unknown` is a blank action.

    Owners seldom change a password either, so doing so raises a finding's severity but not its score.
    """
    at, gap = find(profile, click.action), max(click.time - visit.last, 0)
    action = profile.actions[at] if at >= 0 else unknown
    symbol = 2 * _kind(profile, visit, action, click) + (gap >= QUICK_SECONDS)
    visit.clicks += 1
    if not click.marks & SENSITIVE:
        _count(profile, visit, action, click, crowd)
        bits = -forward(crowd.hmm, visit.belief, symbol, scratch) / math.log(2)
        visit.unlikeliness += (bits - visit.unlikeliness) / min(visit.clicks, MEMORY)
    if visit.clicks > 1:
        visit.pace += (math.log2(1 + min(gap, 127)) - visit.pace) / min(visit.clicks - 1, MEMORY)
    if visit.clicks <= OPENING:
        visit.opening_novelty, visit.opening_pace = visit.new / max(visit.distinct, 1), visit.pace
    visit.previous, visit.last = click.action, max(visit.last, click.time)
    return int(symbol)


@compiled
def _distance(seen: Row) -> float:
    """What decides how much a visit teaches. Its weights are fixed, so that no model can shape its own input."""
    own = 0.5 * math.asinh(seen.new_excess) + 0.4 * seen.entry_surprise
    own -= 4 * seen.occasional_share + 2.5 * (seen.overlap + seen.last_match)
    return float(own - 0.3 * math.asinh(seen.total_lift) - 0.5 * (seen.rarest + seen.rare_recent))


@compiled
def describe(profile: Row, visit: Row, crowd: Crowd, out: Row) -> None:
    distinct, early = max(visit.distinct, 1), min(OPENING / visit.clicks, 1)
    usual = early * profile.opening_novelty + (1 - early) * profile.novelty
    out.new_share, out.last_match = visit.new / distinct, visit.last_matches / distinct
    out.novelty_ratio, out.new_excess = (out.new_share + 0.1) / (usual + 0.1), visit.new - usual * distinct
    out.surprise, out.opening_surprise = visit.surprise / distinct, visit.opening_surprise / distinct
    out.click_surprise, out.entry_surprise = visit.click_surprise, visit.entry
    out.occasional_share, out.overlap = visit.occasional / distinct, visit.overlap / math.sqrt(visit.clicks)
    out.new_turn_share, out.phase_surprise = (visit.new_turns + 0.25) / (visit.turns + 0.5), visit.unlikeliness
    out.hour_surprise, out.weekly_surprise = visit.hour, visit.weekly
    out.pace_change = abs(visit.opening_pace - profile.pace)
    out.absence, out.usual_absence = min(visit.absence, 720), math.expm1(profile.absence)
    out.experience, out.distinct, out.length = profile.weight, distinct, min(visit.clicks, MEMORY)
    out.is_counted, out.rarest, out.total_lift = len(crowd.keys) > 0, visit.rarest, visit.lift
    out.opening_lift, out.rare_recent = visit.opening_lift / distinct, visit.rare_recent / distinct
    visit.distance, visit.margin = _distance(out), COUNTED_MARGIN if len(crowd.keys) else MARGIN
    out.departure = (visit.distance - profile.distance) / (profile.deviation + 0.5) * (profile.visits >= SETTLED_VISITS)
