"""The places, networks and browsers of the simulation. Addresses and ASNs are from reserved ranges."""

import math
import random
from typing import NamedTuple

CITIES = {
    "US": [(40.71, -74.01), (41.88, -87.63), (34.05, -118.24), (29.76, -95.37), (47.61, -122.33)],
    "DE": [(52.52, 13.40), (48.14, 11.58), (50.11, 8.68), (53.55, 9.99)],
    "GB": [(51.51, -0.13), (53.48, -2.24), (55.95, -3.19)],
    "IN": [(19.08, 72.88), (28.61, 77.21), (12.97, 77.59)],
    "BR": [(-23.55, -46.63), (-8.05, -34.88)],
    "JP": [(35.68, 139.69), (34.69, 135.50)],
    "AU": [(-33.87, 151.21), (-31.95, 115.86)],
    "ES": [(40.42, -3.70), (41.39, 2.17)],
    "NL": [(52.37, 4.90)],
    "SG": [(1.35, 103.82)],
    "ZA": [(-26.20, 28.05)],
    "MX": [(19.43, -99.13)],
    "TR": [(41.01, 28.98)],
    "PL": [(52.23, 21.01)],
}
COUNTRIES = tuple(CITIES)
HOME, MOBILE, HOSTING = range(3)
_PROVIDERS = {HOME: 12, MOBILE: 3, HOSTING: 15}
PRIVATE_RELAY_ASN = 36183

COMPUTERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.0.0 Safari/537.36",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0 Edg/{0}.0",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0 Safari/537.36",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{0} Safari/605.1",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
]
PHONES = [
    "Mozilla/5.0 (iPhone; CPU iPhone OS like Mac OS X) AppleWebKit/605.1.15 Version/{0} Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) SamsungBrowser/{0}.0 Mobile Safari/537.36",
]
TOOLS = ["python-requests/2.{0}", "curl/8.{0}", "Go-http-client/2.{0}"]


class Place(NamedTuple):
    ip: str
    country: str
    asn: int
    city: int

    @property
    def location(self) -> tuple[float, float]:
        return CITIES[self.country][self.city]

    def km(self, other: "Place") -> float:
        (north, east), (other_north, other_east) = (map(math.radians, one.location) for one in (self, other))
        cosine = math.sin(north) * math.sin(other_north)
        return 6371 * math.acos(min(cosine + math.cos(north) * math.cos(other_north) * math.cos(east - other_east), 1))


class Device(NamedTuple):
    id: str | None
    browser: str


class World:
    def __init__(self, pick: random.Random) -> None:
        self._pick = pick

    def popular(self, count: int) -> int:
        """A number below `count`, the low ones far likelier."""
        return int(count * self._pick.random() ** 2.5)

    def place(self, kind: int, country: str | None = None, city: int | None = None, asn: int | None = None) -> Place:
        """A new address. Each provider has a few hundred networks in each city; a mobile one has a few."""
        pick = self._pick
        country = country or pick.choice(COUNTRIES)
        city = pick.randrange(len(CITIES[country])) if city is None else city
        first = 64512 + 50 * COUNTRIES.index(country) + 15 * kind
        asn = asn or first + self.popular(_PROVIDERS[kind])
        block = (asn * 5 + city) % 3800
        network = f"{240 + block // 256}.{block % 256}.{pick.randrange(6 if kind == MOBILE else 250)}"
        return Place(f"{network}.{pick.randrange(1, 255)}", country, asn, city)

    def device(self, browsers: list[str]) -> Device:
        return Device(f"{self._pick.getrandbits(64):016x}", browsers[self.popular(len(browsers))])
