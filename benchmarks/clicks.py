"""Clicks as native JSON, and as the lines of an access log."""

from datetime import UTC, datetime
from pathlib import Path
from random import Random

import msgspec

from benchmarks.corpus import START
from benchmarks.streams import Workload
from tocsin.events import Click
from tocsin.training.clicks import public, simulation

VISITORS, VISITS = 2000, 4000
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"


def _shop() -> list[Click]:
    """A day of a shop. Half of its visitors are logged in, and nearly half of the paths have an id."""
    rng, clicks = Random(0), []
    for _ in range(VISITS):
        visitor = rng.randrange(VISITORS)
        user, ip = f"user{visitor}" if visitor % 2 else None, f"10.1.{visitor // 250}.{visitor % 250}"
        for click in simulation.act(simulation.shopper, rng, START + rng.uniform(0, 86400), user, ip):
            clicks.append(msgspec.structs.replace(click, user_agent=AGENT.format(100 + visitor % 40)))
    return sorted(clicks, key=lambda click: click.time)


def _combined(click: Click) -> bytes:
    stamp = datetime.fromtimestamp(click.time, UTC).strftime("%d/%b/%Y:%H:%M:%S %z")
    request = f'"GET {click.action} HTTP/1.1" {click.status} 5120 "https://shop.example/" "{click.user_agent}"'
    return f"{click.ip} - {click.user or '-'} [{stamp}] {request}".encode()


def workloads(data: Path | None) -> list[Workload]:
    shop = _shop()
    clicks = sorted(public.proxy_clicks(data), key=lambda click: click.time) if data else shop
    native = f"{len(clicks):,} {'real requests of the proxy log' if data else 'SIMULATED clicks'}, as native JSON"
    lines = f"{len(shop):,} SIMULATED lines of an access log, from {VISITORS:,} visitors"
    return [
        Workload("clicks", "clicks", list(map(msgspec.json.encode, clicks)), native),
        Workload("access_log", "clicks", list(map(_combined, shop)), lines),
    ]
