"""Folding the logins of each account."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.logins import familiarity
from tocsin.detectors.logins.base import TRACE, TRAIL, TRAIL_LENGTH, extend_trail, keep_trace
from tocsin.detectors.logins.familiarity import (
    ADDRESS,
    BROWSER,
    COUNTRY,
    DEVICE,
    NETWORK,
    PROFILE,
    PROVIDER,
    Values,
    is_known,
    is_new,
)
from tocsin.events import Row, Rows
from tocsin.events.logins import FAILURE, MACHINE, PASSWORDLESS, PROXY, SUCCESS
from tocsin.methods.addresses import is_inside
from tocsin.methods.attempts import LINES, is_echo
from tocsin.methods.cadence import HABIT, Slack, Step, follow_gap, follow_length
from tocsin.methods.compiled import compiled, uncounted
from tocsin.methods.hashing import short_hash
from tocsin.methods.windows import SIGHTING, distance, is_near, sight, try_alarm

VERSION = 1
STRIKES, GUESSING, GUESSED, TRAVEL, CADENCE, LENGTH, UNFAMILIAR = (1 << bit for bit in range(7))

DAY = 86400
PROBATION_SECONDS, SUSPECT_PROBATION_SECONDS = 3600, 3 * DAY
EARTH_KM = 6371
# Two locations may each be some way off.
LOCATION_ERROR_KM = 100
# A network that this many users, and this share of all, have used is a way out that they share.
SHARED_USERS, SHARED_SHARE = 5, 0.01
# After so many logins in a row that precede the newest, that one had a wrong date.
LATE_LOGINS = 3
FAILURES, SESSIONS = 24, 6

# How strange a login's place is: known, or new but with a known device, with a known browser, or with neither.
KNOWN_PLACE, KNOWN_DEVICE, KNOWN_BROWSER, STRANGER = range(4)

# A strike is a failure that no success has followed.
_FAILURE = np.dtype([("at", "<u4"), ("key", "<u4"), ("is_strike", "u1"), ("is_strange", "u1"), ("is_typed", "<u2")])
_SESSION = np.dtype([("start", "<f8"), ("key", "<u4")])
FACTS = np.dtype(
    [
        ("profile", PROFILE),
        ("newest", "<f8"),
        ("late", "<u2"),
        ("next_failure", "<u2"),
        ("anchor_strangeness", "<u4"),
        ("anchor", TRACE),  # The last login from a place where the user could have been.
        ("anchor_device", "<u4"),
        ("anchor_country", "<u4"),
        ("failures", _FAILURE, (FAILURES,)),
        ("trail", TRAIL),  # Of failures.
        ("sessions", _SESSION, (SESSIONS,)),
        ("gap", HABIT),
        ("length", HABIT),
        ("lines", LINES),
        ("strike_alarms", SIGHTING, (4,)),  # By address.
        ("guessing_alarm", SIGHTING, (1,)),
        ("success_alarms", SIGHTING, (6,)),  # By rule, address and weight of evidence.
    ]
)
ALARMS = np.dtype([("unfamiliar", SIGHTING, (2,))])
# Each event's traces: the trail of failures, then the anchor.
TRACES = TRAIL_LENGTH + 1

FEATURES = np.dtype(
    [
        (name, "<f4")
        for name in (
            *familiarity.DESCRIPTIONS,
            "is_echo",
            "is_usual",  # From a device or an address that the user is known by.
            "is_own_device",
            "strikes",
            "failures",  # In the window of the rule that the event could meet.
            "own_failures",  # Those of them from this address.
            "km",
            "kmh",
            "strangeness",  # Of the stranger end of a journey.
            "is_abroad",
            "was_stranger",  # The stranger end is the earlier one.
            "restlessness",  # How often the user shows a new country, device or browser.
            "measured",  # These three are of a gap in days, or of a length in seconds.
            "usual",
            "slack",
        )
    ]
)


class Limits(NamedTuple):
    enabled: int
    strikes: int
    strike_window: int
    guesses: int
    guess_window: int
    strange_failures: int
    certain_failures: int
    usual_failures: int
    success_window: int
    least_km: float
    max_kmh: float
    learning_logins: int
    cooldown: int
    long_cooldown: int
    gap: Slack
    length: Slack


LIMITS = np.dtype(
    [
        (name, [(part, kind) for part, kind in Slack.__annotations__.items()] if kind is Slack else kind)
        for name, kind in Limits.__annotations__.items()
    ]
)


@compiled
def _km(one: Row, other: Row) -> float:
    north, east = math.radians(other.latitude - one.latitude), math.radians(other.longitude - one.longitude)
    across = math.cos(math.radians(one.latitude)) * math.cos(math.radians(other.latitude))
    return 2 * EARTH_KM * math.asin(min(math.sqrt(math.sin(north / 2) ** 2 + across * math.sin(east / 2) ** 2), 1))


@compiled
def _is_egress(login: Row, seen: Row, networks: Rows, asns: NDArray[np.uint32], users: int) -> bool:
    is_egress = login.marks & PROXY != 0 or is_inside(login.ip, networks)
    for asn in asns:
        is_egress |= login.asn == asn
    return bool(is_egress or seen.network_crowd * users >= max(SHARED_USERS, SHARED_SHARE * users) - 0.01)


@compiled
def _fail(user: Row, login: Row, address: int, limits: Row, seen: Row) -> int:
    at, failure = int(login.time), user.failures[user.next_failure]
    failure.key, failure.at, failure.is_strike, failure.is_strange = address, at, 1, not seen.is_usual
    failure.is_typed = not login.marks & PASSWORDLESS
    user.next_failure = (user.next_failure + 1) % FAILURES
    for slot in range(FAILURES):
        one, apart = user.failures[slot], distance(user.failures[slot], at)
        seen.strikes += one.is_strike and apart <= limits.strike_window
        seen.failures += apart <= limits.guess_window
        seen.own_failures += apart <= limits.guess_window and one.key == address
    return int(STRIKES * (seen.strikes >= limits.strikes) | GUESSING * (seen.failures >= limits.guesses))


@compiled
def _succeed(user: Row, login: Row, address: int, limits: Row, seen: Row) -> int:
    """The owner's success accounts for the owner's failures. Those of a stranger elsewhere stay on record."""
    at = int(login.time)
    for slot in range(FAILURES):
        one = user.failures[slot]
        if one.key:
            is_own = one.key == address
            is_related = is_own or (one.is_strange != 0) != (seen.is_usual != 0)
            is_guess = one.is_typed != 0 and distance(one, at) <= limits.success_window
            seen.failures += is_related and is_guess
            seen.own_failures += is_own and is_guess
            one.is_strike = 0
            if is_own or (is_related and seen.is_usual):
                one.key, one.at, one.is_strange, one.is_typed = 0, 0, 0, 0
    for slot in range(len(user.strike_alarms)):
        if user.strike_alarms[slot].key == address:
            user.strike_alarms[slot].key, user.strike_alarms[slot].at = 0, 0
    least = limits.usual_failures if seen.is_usual else limits.strange_failures
    return int(GUESSED * ((seen.own_failures if login.marks & PASSWORDLESS else seen.failures) >= least))


@compiled
def _strangeness(features: NDArray[np.float32], values: Values) -> int:
    """A mobile network's addresses are placed all over its country."""
    if is_known(features, values, NETWORK) or (is_known(features, values, PROVIDER) and not is_new(features, COUNTRY)):
        return KNOWN_PLACE
    if is_known(features, values, DEVICE):
        return KNOWN_DEVICE
    return KNOWN_BROWSER if is_known(features, values, BROWSER) and not is_new(features, DEVICE) else STRANGER


@compiled
def _travel(user: Row, login: Row, strangeness: int, limits: Row, seen: Row) -> int:
    if np.isnan(login.latitude) or seen.is_egress:
        return 0
    churn = user.profile.churn
    if user.anchor.time:
        seen.kmh = max(seen.km - LOCATION_ERROR_KM, 0) * 3600 / max(abs(login.time - user.anchor.time), 1)
        seen.strangeness = max(strangeness, user.anchor_strangeness)
        if login.device and login.device == user.anchor_device:
            seen.strangeness = min(seen.strangeness, KNOWN_DEVICE)
        seen.restlessness = max(churn[COUNTRY], churn[DEVICE], churn[BROWSER])
        seen.was_stranger = user.anchor_strangeness > strangeness
        seen.is_abroad = not login.country or login.country != user.anchor_country
    # A known device that jumps is on a VPN, or its cookie has been stolen. Only its first jump abroad is news.
    is_first_jump = seen.strangeness == KNOWN_DEVICE and seen.is_abroad and churn[COUNTRY] == 0
    is_unexplained = seen.strangeness > KNOWN_DEVICE or is_first_jump
    return int(TRAVEL * (seen.km > limits.least_km and seen.kmh > limits.max_kmh and is_unexplained))


@compiled
def _anchor(user: Row, login: Row, strangeness: int, limits: Row, seen: Row) -> None:
    if not np.isnan(login.latitude) and not seen.is_egress:
        keep_trace(user.anchor, login)
        user.anchor_device, user.anchor_country = login.device, login.country
        user.anchor_strangeness = strangeness if user.profile.logins >= limits.learning_logins else KNOWN_PLACE


@compiled
def _broken(step: Step, rule: int, login: Row, seen: Row) -> int:
    seen.measured, seen.usual, seen.slack = step.measured, step.usual, step.slack
    return int(rule * (step.is_broken and not login.marks & MACHINE))


@compiled
def _slack(limits: Row) -> Slack:
    return Slack(limits.least, limits.deviations, limits.learning)


@compiled
def _keep_pace(user: Row, login: Row, limits: Row, seen: Row) -> int:
    """Afterwards `user.late` is 0 unless the login is older than the newest."""
    previous = user.newest
    user.late = (user.late + 1) % LATE_LOGINS if login.time < previous else 0
    if not user.late:
        user.newest = login.time
    if not user.profile.logins or login.time < previous:
        return 0
    return _broken(follow_gap(user.gap, (login.time - previous) / DAY, _slack(limits.gap)), CADENCE, login, seen)


@compiled
def _open_session(sessions: Rows, login: Row) -> None:
    """A session that is already open keeps its start. Without an id, only the latest login is remembered."""
    key, chosen = max(login.session, 1), 0
    for slot in range(SESSIONS):
        if sessions[slot].key == key:
            chosen = slot
            break
        chosen = slot if sessions[slot].start < sessions[chosen].start else chosen
    if sessions[chosen].key != key or not login.session:
        sessions[chosen].key, sessions[chosen].start = key, login.time


@compiled
def _close_session(user: Row, login: Row, limits: Row, seen: Row) -> int:
    for slot in range(SESSIONS):
        session = user.sessions[slot]
        if session.key == max(login.session, 1) and login.time >= session.start:
            step = follow_length(user.length, login.time - session.start, _slack(limits.length))
            session.key, session.start = 0, 0
            return _broken(step, LENGTH, login, seen)
    return 0


@compiled
def _fire(user: Row, tripped: int, address: int, at: int, limits: Row, seen: Row) -> int:
    fired = tripped & (CADENCE | LENGTH)
    if tripped & GUESSING and try_alarm(user.guessing_alarm, 1, at, limits.long_cooldown):
        fired |= GUESSING
    if tripped & STRIKES and not tripped & GUESSING and try_alarm(user.strike_alarms, address, at, limits.cooldown):
        fired |= STRIKES
    # A success is too rare to flood, so it waits only for a finding that said the same.
    for rule, weight in ((GUESSED, int(seen.failures >= limits.certain_failures)), (TRAVEL, int(seen.strangeness))):
        key = short_hash(4 * rule + weight, address)
        if tripped & rule and not is_near(user.success_alarms, key, at, limits.cooldown):
            sight(user.success_alarms, key, at)
            fired |= rule
    return fired


@compiled
def _trusted_from(user: Row, at: int, tripped: int, limits: Row, seen: Row) -> int:
    if tripped & GUESSED or (tripped & TRAVEL and seen.strangeness > KNOWN_DEVICE and not seen.was_stranger):
        return at + SUSPECT_PROBATION_SECONDS
    return 0 if user.profile.logins < limits.learning_logins else at + PROBATION_SECONDS


@uncounted
def observe(
    logins: Rows,
    slots: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    facts: Rows,
    settings: tuple[Rows, Rows, NDArray[np.uint32]],
    population: tuple[int, NDArray[np.uint64], NDArray[np.uint32]],
    features: Rows,
    matrix: NDArray[np.float32],
    outcomes: Rows,
    traces: Any,
    values: Values,
) -> None:
    """`settings` holds the limits, and the networks and ASNs of egress. `matrix` is `features` as plain numbers.

    `values` is room to work in.
    """
    limits = settings[0][0]
    for event in range(len(logins)):
        if fresh[event]:
            facts[slots[event]] = facts[-1]
        login, user, seen, numbers = logins[event], facts[slots[event]], features[event], matrix[event]
        at = int(login.time)
        familiarity.read_values(login, values)
        familiarity.describe(user.profile, values, at, population, numbers)
        seen.logins, seen.is_egress = user.profile.logins, _is_egress(login, seen, *settings[1:], population[0])
        seen.km = _km(user.anchor, login) if user.anchor.time else np.nan
        seen.is_own_device = is_known(numbers, values, DEVICE)
        is_other_device = is_new(numbers, DEVICE) or is_new(numbers, BROWSER)
        is_near = is_known(numbers, values, ADDRESS) or not is_new(numbers, ADDRESS)
        is_near |= is_known(numbers, values, NETWORK) and is_known(numbers, values, BROWSER)
        seen.is_usual = seen.is_own_device or (is_near and not is_other_device and user.profile.logins > 0)
        seen.is_echo = is_echo(user.lines, user.lines.connections, login)
        if seen.is_echo:
            continue
        if login.outcome == FAILURE:
            tripped = _fail(user, login, values[ADDRESS], limits, seen)
        elif login.outcome == SUCCESS:
            strangeness = _strangeness(numbers, values)
            tripped = _succeed(user, login, values[ADDRESS], limits, seen)
            tripped |= _travel(user, login, strangeness, limits, seen) | _keep_pace(user, login, limits, seen)
        else:
            tripped = _close_session(user, login, limits, seen)
        tripped &= limits.enabled
        outcomes[event].tripped, outcomes[event].fired = (
            tripped,
            _fire(user, tripped, values[ADDRESS], at, limits, seen),
        )
        if outcomes[event].fired:
            traces[event, 0], traces[event, 1], traces[event, 2] = user.trail[0], user.trail[1], user.anchor
        if login.outcome == FAILURE:
            extend_trail(user.trail, login)
        elif login.outcome == SUCCESS:
            if tripped & TRAVEL and seen.was_stranger and seen.strangeness > KNOWN_DEVICE:
                earlier = int(user.anchor.time)
                familiarity.distrust(user.profile, earlier + PROBATION_SECONDS, earlier + SUSPECT_PROBATION_SECONDS)
            if not user.late and (not tripped & TRAVEL or strangeness == KNOWN_PLACE):
                _anchor(user, login, strangeness, limits, seen)
            _open_session(user.sessions, login)
            familiarity.learn(user.profile, values, _trusted_from(user, at, tripped, limits, seen))


@uncounted
def decide(
    logins: Rows,
    slots: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    alarms: Rows,
    suspicious: NDArray[np.bool_],
    cooldown: int,
    outcomes: Rows,
) -> None:
    for event in range(len(logins)):
        if fresh[event]:
            alarms[slots[event]] = alarms[-1]
        login, outcome = logins[event], outcomes[event]
        if suspicious[event] and login.outcome == SUCCESS and not login.marks & MACHINE:
            outcome.tripped |= UNFAMILIAR
            if try_alarm(alarms[slots[event]].unfamiliar, max(login.device, 1), int(login.time), cooldown):
                outcome.fired |= UNFAMILIAR
