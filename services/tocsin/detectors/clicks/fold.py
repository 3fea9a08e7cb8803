"""Folding clicks into visits, profiles and conduct."""

from typing import Any

import numpy as np

from tocsin.detectors.clicks import conduct, habits
from tocsin.detectors.clicks.habits import Crowd
from tocsin.detectors.clicks.profile import ACTION, OPENING, STATES, learn
from tocsin.events import Row, Rows
from tocsin.methods.compiled import compiled, uncounted

VERSION = 1
OPEN_VISITS = 3

DESCRIPTIONS = habits.DESCRIPTIONS | conduct.DESCRIPTIONS
# After the model's: the visit's place among the user's open ones, its clicks so far, and the click's symbol.
FEATURES = np.dtype(
    [(name, "<f4") for name in (*DESCRIPTIONS, "place", "clicks", "symbol", "items", "attempts", "plays", "seconds")]
)


@compiled
def _close(profile: Row, visits: Rows, place: int, blank: Row) -> None:
    learn(profile, visits[place])
    visits[place] = blank


@compiled
def _stalest(visits: Rows) -> int:
    """-1 if none is open."""
    stalest = -1
    for place in range(OPEN_VISITS):
        if visits[place].clicks and (stalest < 0 or visits[place].last < visits[stalest].last):
            stalest = place
    return stalest


@compiled
def _visit_of(profile: Row, visits: Rows, click: Row, idle_seconds: float, blank: Row) -> int:
    """A visit is learnt only once it is over, so that it cannot make itself look usual."""
    for _ in range(OPEN_VISITS):
        stalest = _stalest(visits)
        if stalest >= 0 and click.time - visits[stalest].last > idle_seconds:
            _close(profile, visits, stalest, blank)
    chosen = -1
    for place in range(OPEN_VISITS):
        if not visits[place].clicks:
            chosen = place
        elif visits[place].session == click.session and visits[place].last - click.time <= idle_seconds:
            return place
    if chosen < 0:
        chosen = _stalest(visits)
        # Otherwise a client could stay unjudged by taking a new session every few clicks.
        if visits[chosen].clicks >= OPENING:
            _close(profile, visits, chosen, blank)
    visits[chosen].session = click.session
    return chosen


@uncounted
def _observe_habits(
    clicks: Rows, slots: Any, fresh: Any, state: Any, crowd: Crowd, limits: tuple[float, int], features: Rows
) -> None:
    (profiles, open_visits, actions, scratch, spare), (idle_seconds, learning_visits) = state, limits
    unknown, unscored, blank = actions[0], spare[0], open_visits[-1].visits[0]
    for event in range(len(clicks)):
        click, slot, out = clicks[event], slots[event], features[event]
        if fresh[event] and profiles[slot].ended:
            profiles[slot], open_visits[slot] = profiles[-1], open_visits[-1]
        profile, visits = profiles[slot], open_visits[slot].visits
        place = _visit_of(profile, visits, click, idle_seconds, blank)
        visit = visits[place]
        if not visit.clicks:
            habits.begin(profile, visit, click, idle_seconds)
        out.symbol = habits.follow(profile, visit, click, crowd, unknown, scratch)
        out.place, out.clicks, profile.ended = place, visit.clicks, max(visit.last, 1)
        seen = out if profile.visits >= (1 if len(crowd.keys) else learning_visits) else unscored
        habits.describe(profile, visit, crowd, seen)


def observe_habits(
    clicks: Rows, slots: Any, fresh: Any, state: Any, crowd: Crowd, limits: tuple[float, int], features: Rows
) -> None:
    """`state` has the profiles, and `OPEN_VISITS` visits for each. A click that is not scored keeps its NaN."""
    room = np.zeros(1, ACTION), np.zeros(STATES), np.zeros(1, FEATURES)
    _observe_habits(clicks, slots, fresh, (*state, *room), crowd, limits, features)


@uncounted
def observe_conduct(clicks: Rows, slots: Any, fresh: Any, conducts: Rows, idle_seconds: float, features: Rows) -> None:
    for event in range(len(clicks)):
        conduct.follow(conducts, slots[event], clicks[event], fresh[event], idle_seconds, features[event])
