"""A simulated office network with planted attacks, written as a Zeek conn log.

Outside addresses come from the ranges that are reserved for documentation and benchmarks.
"""

import random
from collections.abc import Iterator
from typing import Any

import msgspec

SCANNER, BOT, SPY, WEB_SERVER = "10.0.1.23", "10.0.2.66", "10.0.2.91", "10.0.9.10"
CONTROLLER, DROP, FLOODED = "203.0.113.66", "203.0.113.140", "198.51.100.80"
_RESOLVER, _FILE_SERVER = "10.0.0.2", "10.0.0.5"

Record = dict[str, Any]


class _Traffic:
    def __init__(self, seed: int, seconds: float) -> None:
        self._random = random.Random(seed)
        self._seconds = seconds

    def flow(self, time: float, source: str, target: str, port: int, state: str, service: str = "") -> Record:
        pick, udp = self._random, service in ("dns", "ntp")
        record: Record = {
            "ts": time,
            "uid": f"C{pick.getrandbits(64):016x}",
            "id.orig_h": source,
            "id.orig_p": pick.randrange(32768, 61000),
            "id.resp_h": target,
            "id.resp_p": port,
            "proto": "udp" if udp else "tcp",
        }
        sent, received = 1, int(state != "S0")
        if state == "SF":
            if not udp:
                sent, received = 6 + int(pick.lognormvariate(2, 1)), 5 + int(pick.lognormvariate(2.3, 1.3))
            record |= {
                "service": service,
                "duration": round(pick.lognormvariate(-4 if udp else 0.5, 1.2), 6),
                "orig_bytes": sent * pick.randrange(40, 200),
                "resp_bytes": received * pick.randrange(60, 1200),
            }
        return record | {"conn_state": state, "orig_pkts": sent, "resp_pkts": received}

    def outsider(self, among: int) -> str:
        number = self._random.randrange(among)
        return f"198.18.{number // 250}.{number % 250 + 1}"

    def times(self, mean_gap: float, start: float = 0, end: float | None = None) -> Iterator[float]:
        while (start := start + self._random.expovariate(1 / mean_gap)) < (end or self._seconds):
            yield start

    def workstation(self, address: str) -> Iterator[Record]:
        for time in self.times(mean_gap=90):
            yield self.flow(time, address, _RESOLVER, 53, "SF", "dns")
            site = self.outsider(among=400)
            for _ in range(self._random.randrange(1, 5)):
                state = "S0" if self._random.random() < 0.01 else "SF"
                yield self.flow(time + self._random.random(), address, site, 443, state, "ssl")
        for time in self.times(mean_gap=900):
            yield self.flow(time, address, _FILE_SERVER, 445, "SF", "smb")
            yield self.flow(time + 5, address, _RESOLVER, 123, "SF", "ntp")

    def internet(self) -> Iterator[Record]:
        """Visitors to the web server, and the scanning that every public address gets."""
        for time in self.times(mean_gap=5):
            yield self.flow(time, self.outsider(among=5000), WEB_SERVER, 443, "SF", "ssl")
        for time in self.times(mean_gap=30):
            yield self.flow(time, self.outsider(among=60000), WEB_SERVER, self._random.randrange(1, 9000), "REJ")

    def attacks(self) -> Iterator[Record]:
        for host in range(1, 255):
            state = self._random.choice(["S0", "S0", "REJ"])
            yield self.flow(0.3 * self._seconds + host / 5, SCANNER, f"10.0.3.{host}", 445, state)
        for time in self.times(mean_gap=40, start=0.5 * self._seconds, end=0.7 * self._seconds):
            yield self.flow(time, BOT, CONTROLLER, 6667, "S0")
        time = 0.45 * self._seconds
        while (time := time + self._random.uniform(48, 72)) < 0.9 * self._seconds:
            check_in = {"duration": 0.2, "orig_bytes": self._random.randrange(900, 1000), "resp_bytes": 2400}
            yield self.flow(time, SPY, DROP, 443, "SF", "ssl") | check_in
        for part in range(6):
            upload = {"duration": 50.0, "orig_bytes": 80_000_000, "orig_pkts": 56_000, "resp_bytes": 9000}
            yield self.flow(0.92 * self._seconds + 60 * part, SPY, DROP, 443, "SF", "ssl") | upload
        for count in range(3000):
            yield self.flow(0.72 * self._seconds + count / 50, BOT, FLOODED, 80, "S0")


def office_log(start: float, *, hours: float = 4, hosts: int = 40, attacks: bool = True, seed: int = 1) -> list[bytes]:
    """JSON lines in order of time. The same arguments give the same log."""
    traffic = _Traffic(seed, hours * 3600)
    addresses = [
        SCANNER,
        BOT,
        SPY,
        *(f"10.0.{4 + host // 200}.{10 + host % 200}" for host in range(hosts - 3)),
    ]
    records = [record for address in addresses for record in traffic.workstation(address)]
    records += [*traffic.internet(), *(traffic.attacks() if attacks else ())]
    records.sort(key=lambda record: record["ts"])
    return [msgspec.json.encode(record | {"ts": round(start + record["ts"], 6)}) for record in records]
