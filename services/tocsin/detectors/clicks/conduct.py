"""What a client has done since it was last idle, as far as that tells a script from a person.

It is counted for the user or the address, not for the visit, since a script can change its session at will.
Speed alone counts for nothing: what counts is a steady pace through ever new pages, logins or plays.
"""

import math

import numpy as np

from tocsin.events import Row
from tocsin.events.clicks import ATTEMPT, PLAY, REFUSED
from tocsin.methods.compiled import compiled

DESCRIPTIONS = {
    "steady_items": "different pages fetched at a steady pace",
    "unbroken_items": "different pages fetched without a pause",
    "missing_items": "different pages asked for that do not exist",
    "refusals": "attempts to log in that were refused",
    "bare_attempts": "attempts to log in with little else between them",
    "short_plays": "plays in a row that were cut short",
    "clockwork_plays": "plays at the same interval as the one before",
}
# Beyond these a count says nothing more, and would only outweigh the rest in training.
_MOST_ITEMS, _MOST_MISSING, _MOST_ATTEMPTS, _MOST_PLAYS = 1000, 200, 100, 150

STRAYS = 3
"""More clicks in a row from long before are not late ones, but an older log."""
FADING_SECONDS = 4 * 3600
REMEMBERED, RETURN_FADING = 32, 0.005
# Requests closer than this are one page with its parts.
BEAT_SECONDS = 0.25
RHYTHM_BEATS, STEADY = 24, 0.2
PAUSE_SECONDS, PAUSE_FACTOR = 20, 6
SHORT_PLAY_SECONDS, CLOCKWORK = 75, 0.03

CONDUCT = np.dtype(
    [
        *((name, "<f8") for name in ("start", "last", "beat", "played")),
        *((name, "<u4") for name in ("clicks", "beats", "items", "attempts", "plays", "strays")),
        # Gaps between beats are taken as logarithms.
        *((name, "<f4") for name in ("gap", "unevenness", "fresh_share", "attempt_share", "play_gap")),
        *((name, "<f4") for name in DESCRIPTIONS),
        ("recent", "<u4", (REMEMBERED,)),
    ]
)


@compiled
def _keep_time(conduct: Row, time: float) -> None:
    gap = time - conduct.beat
    if gap < BEAT_SECONDS:
        return
    if conduct.beats and gap > PAUSE_SECONDS + PAUSE_FACTOR * math.exp(conduct.gap):
        conduct.unbroken_items = 0
    conduct.beat, conduct.beats = time, conduct.beats + 1
    rate, change = 1 / min(conduct.beats, RHYTHM_BEATS), math.log(gap) - conduct.gap
    conduct.gap += rate * change
    conduct.unevenness += rate * ((abs(change) if conduct.beats > 1 else 1) - conduct.unevenness)
    kept = math.exp(-gap / FADING_SECONDS)
    conduct.steady_items, conduct.missing_items = conduct.steady_items * kept, conduct.missing_items * kept
    conduct.refusals, conduct.bare_attempts = conduct.refusals * kept, conduct.bare_attempts * kept


@compiled
def _fetch(conduct: Row, click: Row) -> None:
    """A person goes back to lists and menus, and a browser that polls asks for one page again and again."""
    is_known = False
    for at in range(REMEMBERED):
        is_known |= conduct.recent[at] == click.item
    is_fresh = not is_known and not click.marks & (ATTEMPT | PLAY)
    conduct.fresh_share += (is_fresh - conduct.fresh_share) / min(conduct.clicks, REMEMBERED)
    if is_fresh:
        conduct.recent[conduct.items % REMEMBERED] = click.item
        conduct.items += 1
        steadiness = (conduct.beats > 2) / (1 + (conduct.unevenness / STEADY) ** 4)
        conduct.steady_items += steadiness * conduct.fresh_share**3
        conduct.unbroken_items += conduct.fresh_share**4
        conduct.missing_items += (click.status == 404) * conduct.fresh_share
    else:
        conduct.steady_items *= 1 - RETURN_FADING
        conduct.unbroken_items *= 1 - RETURN_FADING


@compiled
def _attempt(conduct: Row, click: Row) -> None:
    """Among the logins of an office that shares an address, most succeed and other pages come between."""
    is_attempt = click.marks & ATTEMPT != 0
    conduct.attempt_share += (is_attempt - conduct.attempt_share) / min(conduct.clicks, REMEMBERED)
    if is_attempt:
        conduct.attempts += 1
        bareness = min(2.5 * conduct.attempt_share, 1) ** 5
        conduct.bare_attempts += bareness
        conduct.refusals += bareness if click.marks & REFUSED else -min(conduct.refusals, 0.5)


@compiled
def _play(conduct: Row, time: float) -> None:
    """Requests for the parts of one play come within seconds, and count as that play."""
    gap = time - conduct.played
    if gap < PAUSE_SECONDS:
        conduct.played = max(time, conduct.played)
        return
    is_clockwork = abs(gap - conduct.play_gap) <= 1 + CLOCKWORK * gap
    conduct.short_plays = conduct.short_plays + 1 if gap < SHORT_PLAY_SECONDS else conduct.short_plays / 2
    conduct.clockwork_plays = conduct.clockwork_plays + 1 if is_clockwork else conduct.clockwork_plays * 0.8
    conduct.played, conduct.play_gap, conduct.plays = time, gap, conduct.plays + 1


@compiled
def follow(conducts: Row, slot: int, click: Row, is_new: bool, idle_seconds: float, out: Row) -> None:
    conduct = conducts[slot]
    conduct.strays = conduct.strays + 1 if conduct.last - click.time > idle_seconds else 0
    if is_new or click.time - conduct.last > idle_seconds or conduct.strays > STRAYS:
        conducts[slot] = conducts[-1]
        conduct.start = conduct.beat = click.time
    conduct.clicks, conduct.last = conduct.clicks + 1, max(conduct.last, click.time)
    _keep_time(conduct, click.time)
    _fetch(conduct, click)
    _attempt(conduct, click)
    if click.marks & PLAY:
        _play(conduct, click.time)
    out.steady_items = min(conduct.steady_items, _MOST_ITEMS)
    out.unbroken_items = min(conduct.unbroken_items, _MOST_ITEMS)
    out.missing_items = min(conduct.missing_items, _MOST_MISSING)
    out.refusals, out.bare_attempts = min(conduct.refusals, _MOST_ATTEMPTS), min(conduct.bare_attempts, _MOST_ATTEMPTS)
    out.short_plays = min(conduct.short_plays, _MOST_PLAYS)
    out.clockwork_plays = min(conduct.clockwork_plays, _MOST_PLAYS)
    out.items, out.attempts, out.plays = conduct.items, conduct.attempts, conduct.plays
    out.seconds = conduct.last - conduct.start
