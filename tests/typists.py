"""Simulated people typing their passwords."""

from functools import cache

import numpy as np

from tests.traffic import login


def typist(seed, keys=11, **fields):
    """Gives the fields of a login each time that it is called."""
    random = np.random.default_rng(seed)
    holds, flights = random.uniform(60, 140, keys), random.uniform(90, 400, keys)

    def type_once(pace=1.0, **more):
        hold, flight = holds * random.lognormal(0, 0.1, keys), flights * pace * random.lognormal(0, 0.15, keys)
        return {"keystrokes": np.c_[hold, flight, flight - hold].ravel()[:-2].round(1).tolist()} | fields | more

    return type_once


@cache
def typed_logins():
    """Sixty users who start on different days, with impostors, second keyboards and new passwords."""
    random, timed = np.random.default_rng(0), []
    for user in range(60):
        owner, other = typist(user, 5 + user % 8), typist(99 + user, 5 + user % 9, device=f"spare {user % 2}")
        for count in range(40):
            is_other = count >= 20 if user % 3 == 0 else random.random() < 0.2
            timed.append((user * 40_000 + count * 30_000 + user, user, (other if is_other else owner)()))
    return [login(at, user=f"user{user}", **fields) for at, user, fields in sorted(timed, key=lambda one: one[:2])]
