"""A profile of how someone types one password, and the odds that a typing is somebody else's.

Nothing here knows the password or the layout of its timings. What a position is worth follows from the profile
itself: a short and steady one, as the hold of a key is, counts differently from a long and erratic pause.
The log-odds are a weighted sum of bounded terms, so one hesitation cannot outweigh the rest of a typing.

It does not notice a replay of recorded timings, and it is weak on fewer than about ten of them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.events import Row
from tocsin.methods.compiled import compiled

POSITIONS = 96
"""Timings beyond these, which are 32 keys in the longest layout, are left out."""

# Timings are squashed into (-4, 4), much as by a logarithm, but for zero and negative values too.
HALFWAY_MS = 270.0
STEPS = 8000.0
FIRST_SPREAD, FIRST_SPREAD_TYPINGS, LEAST_SPREAD = 0.2, 4, 0.02
# How many typings each average remembers, and by how many spreads one typing can pull at it.
CENTRE_MEMORY, RECENT_MEMORY, PULL = 60, 6, 2.5
# Touch keyboards report holds of next to nothing for everyone. This is about 5 ms.
INSTANT = 0.075
# Timings are not independent, so evidence grows ever more slowly beyond this many.
SATURATION = 10

RHYTHM = np.dtype(
    [
        ("centre", "<i2", POSITIONS),
        ("recent", "<i2", POSITIONS),
        ("spread", "<i2", POSITIONS),
        ("typings", "<u4"),
        ("length", "<u4"),
    ]
)

# A position is a blend of two of the first four kinds, by its usual duration. It is also more or less steady.
KINDS, STEADY, SIGNS = 5, 4, 7
TERMS = KINDS * SIGNS + STEADY + 3
_DURATIONS, _BIAS = KINDS * SIGNS, KINDS * SIGNS + STEADY

Numbers = NDArray[np.float64]

# `python -m tocsin.training.rhythm_fit DATA` prints these, and a test checks that it does.
# fmt: off
WEIGHTS = np.array([
    -25.15,  13.20,   2.20,  11.64,  -8.40,  28.09,  27.55,
    -12.20,  30.57, -14.15,  23.92,  -7.87,  10.69,  25.61,
     11.82,   5.76, -11.18,  28.39, -11.77, -13.99,  47.92,
     20.32,   8.82,   7.11,  12.26,  -3.23,   1.76,  17.79,
    -33.13,  27.94,  -2.75,  23.31,   3.42, -19.73,  -5.78,
     10.92,  17.71, -10.33, -23.50,   0.08,   1.90, -18.42,
])
# fmt: on


@compiled
def squash(timings: Any, typed: Numbers) -> None:
    for position in range(min(len(timings), POSITIONS)):
        milliseconds = np.float64(timings[position])
        typed[position] = 4 * milliseconds / (abs(milliseconds) + HALFWAY_MS)


@compiled
def _towards(stored: int, target: float, limit: float, rate: float) -> int:
    return int(np.rint(stored + rate * min(max(target - stored, -limit), limit)))


@compiled
def learn(rhythm: Row, typed: Numbers) -> None:
    """Move a rhythm towards a typing. One with no typings yet may hold anything."""
    rhythm.typings += 1
    count = rhythm.typings
    slow, fast = 1 / min(count, CENTRE_MEMORY), 1 / min(count, RECENT_MEMORY)
    widening = 1 / min(count + FIRST_SPREAD_TYPINGS - 1, CENTRE_MEMORY)
    centre, recent, spread = rhythm.centre, rhythm.recent, rhythm.spread
    for position in range(min(rhythm.length, POSITIONS)):
        value = typed[position] * STEPS
        if count == 1:
            centre[position] = recent[position] = int(np.rint(value))
            spread[position] = int(FIRST_SPREAD * STEPS)
            continue
        limit = 4 * STEPS  # Keeps a spread within its 16 bits.
        # The first few typings are no surer than this one, which may be the one that corrects them.
        if count > FIRST_SPREAD_TYPINGS:
            limit = min(limit, PULL * (spread[position] + LEAST_SPREAD * STEPS))
        spread[position] = _towards(spread[position], min(abs(value - centre[position]), limit), np.inf, widening)
        centre[position] = _towards(centre[position], value, limit, slow)
        recent[position] = _towards(recent[position], value, limit, fast)


@compiled
def _size(difference: float, halfway: float) -> float:
    return difference * difference / (difference * difference + halfway * halfway)


@compiled
def _lean(difference: float, halfway: float) -> float:
    return difference / (abs(difference) + halfway)


@compiled
def _blend(value: float) -> tuple[int, float]:
    """The lower of the two kinds that a duration lies between, and the share of the upper."""
    place = min(max(value * 1.25, 0.0), STEADY - 1.0)
    lower = min(int(place), STEADY - 2)
    return lower, place - lower


@compiled
def measure(rhythm: Row, typed: Numbers, terms: Numbers) -> None:
    """Fill in how a typing differs from a rhythm: each sign of a difference, summed over each kind of position."""
    terms[:] = 0
    counted = 0
    for position in range(min(rhythm.length, POSITIONS)):
        value, centre = typed[position], rhythm.centre[position] * (1 / STEPS)
        if abs(value) < INSTANT and abs(centre) < INSTANT:
            continue
        counted += 1
        spread, off = rhythm.spread[position] * (1 / STEPS) + LEAST_SPREAD, value - centre
        signs = (
            1.0,
            _size(off, 2 * spread),
            _size(off, 5 * spread),
            _size(value - rhythm.recent[position] * (1 / STEPS), 3 * spread),
            _size(off, 0.7),
            _lean(off, 3 * spread),
            _lean(off, 0.7),
        )
        (kind, upper), steady = _blend(centre), 1 - _size(spread, 0.15)
        for sign in range(SIGNS):
            terms[kind * SIGNS + sign] += (1 - upper) * signs[sign]
            terms[(kind + 1) * SIGNS + sign] += upper * signs[sign]
            terms[STEADY * SIGNS + sign] += steady * signs[sign]
        kind, upper = _blend(value)
        terms[_DURATIONS + kind] += 1 - upper
        terms[_DURATIONS + kind + 1] += upper
    share = 1 / (counted + SATURATION)
    for term in range(_BIAS):
        terms[term] *= share
    youth, distance = 1 / np.sqrt(rhythm.typings), 0.0
    for kind in range(STEADY):
        distance += terms[kind * SIGNS + 1]
    terms[_BIAS], terms[_BIAS + 1], terms[_BIAS + 2] = 1, youth, youth * distance


@compiled
def log_odds(rhythm: Row, typed: Numbers, weights: Numbers, terms: Numbers) -> float:
    """That somebody else typed, if that was as likely as not beforehand. `terms` is room to work in."""
    measure(rhythm, typed, terms)
    total = 0.0
    for term in range(TERMS):
        total += weights[term] * terms[term]
    return total


@compiled
def departures(rhythm: Row, typed: Numbers) -> tuple[float, float]:
    """The shares of a typing's timings that are longer, and shorter, than usual by over two spreads."""
    longer, shorter, count = 0, 0, min(rhythm.length, POSITIONS)
    for position in range(count):
        off = typed[position] * STEPS - rhythm.centre[position]
        slack = 2 * (rhythm.spread[position] + LEAST_SPREAD * STEPS)
        longer += off > slack
        shorter += off < -slack
    return longer / count, shorter / count
