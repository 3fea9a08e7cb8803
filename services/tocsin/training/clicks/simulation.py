"""Simulated scripts, and people and browsers that are easily taken for them. No public set has enough of either."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from random import Random

from tocsin.events import Click

Step = tuple[float, str, int | None]
"""Seconds since the step before, the action and its status."""
Actor = Callable[[Random], Iterator[Step]]

PAGES = ("/", "/search", "/cart", "/news", "/account", "/help", "/offers", "/library", "/inbox", "/orders")


def _log_uniform(rng: Random, least: float, most: float) -> float:
    return float(least * (most / least) ** rng.random())


def _timer(rng: Random, least: float, most: float) -> Callable[[], float]:
    """A script's sleep: fixed, with some jitter, or drawn at random."""
    period, jitter = _log_uniform(rng, least, most), rng.choice([0.01, 0.03, 0.1, 0.2, 0.5, None])
    return lambda: rng.expovariate(1 / period) if jitter is None else period * rng.uniform(1 - jitter, 1 + jitter)


def _browse(rng: Random) -> Iterator[Step]:
    pace = _log_uniform(rng, 3, 30)
    while True:
        page = rng.choice(PAGES) if rng.random() < 0.55 else f"/item/{rng.randrange(10**5)}"
        yield min(pace * rng.lognormvariate(0, 1.1), 900), page, 404 if rng.random() < 0.02 else 200


def shopper(rng: Random) -> Iterator[Step]:
    yield from islice(_browse(rng), int(_log_uniform(rng, 10, 400)))
    if rng.random() < 0.2:
        yield from [(9, "/account", 200), (6, "/account/password", 200), (25, "/account/password", 200)]


def album_scroller(rng: Random) -> Iterator[Step]:
    pace, spread, first = _log_uniform(rng, 0.5, 4), rng.uniform(0.35, 1), rng.randrange(10**6)
    yield from islice(_browse(rng), 3)
    for photo in range(int(_log_uniform(rng, 30, 300))):
        yield pace * rng.lognormvariate(0, spread) + 40 * (rng.random() < 0.005), f"/photo/{first + photo}", 200


def listener(rng: Random) -> Iterator[Step]:
    skipping = rng.uniform(0, 0.5)
    for _ in range(int(_log_uniform(rng, 10, 200))):
        yield rng.uniform(2, 60) if rng.random() < skipping else max(rng.gauss(215, 45), 80), "Song Played", None
    yield from [(203.5, "Song Played", None)] * int(_log_uniform(rng, 1, 14))  # One song on repeat.


def open_tab(rng: Random) -> Iterator[Step]:
    period, status = rng.choice([1, 5, 15, 30, 60]), rng.choice([200, 200, 401, 404])
    for tick in range(300):
        yield period, f"/api/orders/77/status?_={1_700_000_000_000 + tick}", status


def forgetful(rng: Random) -> Iterator[Step]:
    for _ in range(rng.randint(2, 9)):
        yield rng.uniform(4, 30), "/login", rng.choice([200, 401])
    yield from islice(_browse(rng), 10)


def office(rng: Random) -> Iterator[Step]:
    """Many people behind one address."""
    pace, logins = _log_uniform(rng, 0.5, 10), rng.uniform(0.01, 0.12)
    for _, page, status in islice(_browse(rng), 1500):
        login = "/login", 401 if rng.random() < 0.15 else 302
        yield rng.expovariate(1 / pace), *(login if rng.random() < logins else (page, status))


def scraper(rng: Random) -> Iterator[Step]:
    sleep, lists = _timer(rng, 0.05, 30), rng.choice([10, 25, 10**6])
    for item in islice(count(rng.randrange(10**6)), int(_log_uniform(rng, 300, 1500))):
        yield sleep(), f"/item/{item}" if item % lists else f"/search?page={item // lists}", 200


def prober(rng: Random) -> Iterator[Step]:
    sleep = _timer(rng, 0.02, 5)
    for guess in range(int(_log_uniform(rng, 80, 500))):
        yield sleep(), f"/backup{guess}.zip", 404 if rng.random() < 0.95 else 403


def credential_checker(rng: Random) -> Iterator[Step]:
    sleep, refusal, fetches = _timer(rng, 0.2, 120), rng.choice([401, 401, 403, 200, None]), rng.random() < 0.3
    for _ in range(int(_log_uniform(rng, 40, 400))):
        yield from [(0.1, "/csrf", 200)] * fetches
        yield sleep(), "/login", 302 if rng.random() < 0.02 else refusal


def play_farm(rng: Random) -> Iterator[Step]:
    length, jitter = rng.choice([(31, 0.02), (35, 0.1), (45, 0.3), (rng.uniform(80, 240), 0.01)])
    for _ in range(int(_log_uniform(rng, 60, 600))):
        yield length * rng.uniform(1 - jitter, 1 + jitter), "Song Played", None


PEOPLE: tuple[Actor, ...] = (shopper, album_scroller, listener, open_tab, forgetful, office)
SCRIPTS: tuple[Actor, ...] = (scraper, prober, credential_checker, play_farm)


def act(actor: Actor, rng: Random, start: float, user: str | None = None, ip: str | None = None) -> list[Click]:
    """Half of the runs are logged to the second, as access logs are."""
    clicks, time, digits = [], start, rng.choice([0, 3])
    for gap, action, status in actor(rng):
        time += gap
        clicks.append(Click(round(time, digits), action, user, ip, status=status))
    return clicks
