"""Made-up clicks: users with habits, a stranger, and scripts."""

import json
from functools import cache
from random import Random

import msgspec

from tests.traffic import RECENTLY, T0, batch_of
from tocsin.config import Settings
from tocsin.engine.scanner import Scanner
from tocsin.training.clicks import simulation

DAY = 86400
WORDS = [first + second for first in "bcdfghkl" for second in ("a", "e", "i", "o", "u", "y")]


def click(at=0, action="/", user="kim", **more):
    """A native record, `at` seconds after T0."""
    fields = {"type": "click", "time": T0 + at, "action": action, "user": user} | more
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()


def pages(number):
    """Those that one person keeps to."""
    return [f"/{word}" for word in Random(number).sample(WORDS, 7)]


STRANGE = [f"/strange/{word}" for word in WORDS[:9]]


def visit(at, actions, clicks=14, **more):
    rng = Random(at)
    chosen = [actions[0], *rng.choices(actions, k=clicks - 1)]
    return [click(at + 20 * step + rng.randrange(15), action, **more) for step, action in enumerate(chosen)]


def history(days=20, actions=None, **more):
    return [one for day in range(days) for one in visit(day * DAY, actions or pages(0), **more)]


def acted(actor, seed=0, at=0, user=None, ip="203.0.113.9", **more):
    clicks = simulation.act(actor, Random(seed), T0 + at, user, ip)
    return [msgspec.json.encode(msgspec.structs.replace(one, **more)) for one in clicks]


def by_time(records):
    return sorted(records, key=lambda record: json.loads(record)["time"])


@cache
def shop(users=40, days=12, seed=0):
    """Recent days in which both rules fire, on users and on addresses."""
    start, records = RECENTLY - T0 - (days + 1) * DAY, []
    for number in range(users):
        who = {"user": f"user{seed}-{number}", "ip": f"198.51.100.{number}"}
        for day in range(days - 3 * (number % 5 == 4)):
            records += visit(start + day * DAY + number * 900, pages(seed + number), 12, session=day, **who)
        for guest in (number, number + 100):
            records += visit(start + guest % 2 * 9 * DAY + guest, pages(guest), 5, user=None, ip=f"192.0.2.{guest}")
    end = start + days * DAY
    records += visit(end, [*STRANGE, "/account/password"], 30, user=f"user{seed}-1", ip="203.0.113.5")
    for number, actor in enumerate((simulation.credential_checker, simulation.prober)):
        records += acted(actor, 1, end + 9000 * number, ip=f"203.0.113.{number}")[:200]
    return by_time([*records, *acted(simulation.play_farm, 1, end, f"user{seed}-2")[:150]])


def scanned(records, **clicks):
    return Scanner(Settings(clicks=clicks)).scan(batch_of(records))
