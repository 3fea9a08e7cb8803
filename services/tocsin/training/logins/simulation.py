"""A site's logins over some weeks, as native JSON lines."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from operator import itemgetter

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.events import Batch, Login, Source
from tocsin.formats.reader import Reader
from tocsin.training.logins.attacks import KINDS, SPREAD, Attacker
from tocsin.training.logins.people import DAY, Machine, Person, Recorder, Site

START = 1_740_960_000
ORDINARY = -1
MACHINE_SHARE = 0.02
# A victim has logged in so often before: there is no telling what is unusual for an account with no history.
VICTIM_LOGINS = 5
# Sprays over many addresses are this many days apart, since two at once are one.
SPREAD_DAYS = 3


@dataclass(frozen=True)
class Simulated:
    lines: list[bytes]
    attacks: NDArray[np.intp]
    """For each line, the attack that it is part of, or `ORDINARY`."""
    kinds: list[str]
    """Of each attack."""

    def batch(self) -> Batch:
        read = Reader(InputSettings()).read(self.lines).batches[Login.stream]
        return Batch(read.events, {0: Source("simulation")}, read.texts)


def simulate(
    users: int, days: int, attacks: Mapping[str, int], *, site: Site | None = None, seed: int = 0, start: float = START
) -> Simulated:
    """`attacks` gives how many of each kind, which come after the first third. The same arguments give the same log."""
    recorder = Recorder(site or Site(), seed)
    people = [Person(f"user{number}@example.org", recorder) for number in range(int(users * (1 - MACHINE_SHARE)))]
    accounts: list[Person | Machine] = [*people, *(Machine(f"job{at}", recorder) for at in range(users - len(people)))]
    attacker, pick = Attacker(recorder, people), recorder.pick
    first, last = days // 3, max(days - 3, days // 3 + 1)
    planned = [
        (first + number * SPREAD_DAYS if kind == SPREAD else pick.randrange(first, last), kind)
        for kind, count in attacks.items()
        for number in range(count)
    ]
    events: list[tuple[float, int, bytes]] = []
    kinds: list[str] = []
    history: Counter[str] = Counter()

    def record(login: Login, attack: int) -> float:
        assert isinstance(login.time, float | int)
        events.append((login.time, attack, msgspec.json.encode(login)))
        return login.time

    for day in range(days):
        victims = []
        for account in accounts:
            for login in account.live(start + day * DAY):
                time = record(login, ORDINARY)
                history[account.name] += login.outcome == "success"
                is_ripe = login.outcome == "success" and history[account.name] >= VICTIM_LOGINS
                if is_ripe and isinstance(account, Person) and login.ip == account.home.ip:
                    victims.append((account, time))
        # Each victim counts once, so that the busiest are not the likeliest.
        victims = list({victim.name: (victim, time) for victim, time in victims}.values())
        today = [kind for planned_day, kind in planned if planned_day == day]
        for kind, victim in zip(today, pick.sample(victims, len(victims)), strict=False):
            for login in KINDS[kind].plant(attacker, *victim):
                record(login, len(kinds))
            kinds.append(kind)
    events.sort(key=itemgetter(0))
    return Simulated(list(map(itemgetter(2), events)), np.array(list(map(itemgetter(1), events)), np.intp), kinds)
