"""Ordinary accounts: people who commute, travel, use VPNs, change phones and mistype, and machines."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from tocsin.events import Login
from tocsin.training.logins.world import (
    CITIES,
    COMPUTERS,
    COUNTRIES,
    HOME,
    HOSTING,
    MOBILE,
    PHONES,
    PRIVATE_RELAY_ASN,
    TOOLS,
    Device,
    Place,
    World,
)

HOUR, DAY = 3600, 86400
# How many failures precede a login, and how often.
_TYPOS, _TYPO_WEIGHTS = (0, 1, 2, 3, 4, 6, 9), (920, 60, 12, 4, 2, 1, 0.3)


@dataclass(frozen=True)
class Site:
    """Who its users are, and what its log records."""

    country: str = "US"
    office_share: float = 0.6
    has_devices: bool = True
    has_browsers: bool = True
    has_places: bool = True
    has_providers: bool = True


class Recorder:
    def __init__(self, site: Site, seed: int) -> None:
        self.site, self.pick = site, random.Random(seed)
        self.world = World(self.pick)
        self.offices = [self.world.place(HOME, site.country, city) for city in range(len(CITIES[site.country]))]
        self.company_vpn = self.world.place(HOSTING, "NL")

    def login(self, time: float, outcome: str, user: str, place: Place, device: Device) -> Login:
        login = Login(round(time, 3), outcome, user, place.ip)
        if self.site.has_devices:
            login.device = device.id
        if self.site.has_browsers:
            login.user_agent = device.browser.format(100 + int(time / DAY / 28) % 40)
        if self.site.has_places:
            login.country, (login.latitude, login.longitude) = place.country, place.location
        if self.site.has_providers:
            login.asn = place.asn
        return login


class Person:
    def __init__(self, name: str, recorder: Recorder) -> None:
        self.name, self._recorder = name, recorder
        self._pick, self._world = pick, world = recorder.pick, recorder.world
        is_local = pick.random() < 0.88
        self.home = world.place(HOME, recorder.site.country if is_local else None)
        works = is_local and pick.random() < recorder.site.office_share
        self._office = recorder.offices[self.home.city] if works else None
        self._carrier = world.place(MOBILE, self.home.country).asn
        self.computer, self._phone = world.device(COMPUTERS), world.device(PHONES)
        self._rate = min(pick.lognormvariate(0.5, 0.8), 20)
        self._phone_share = pick.betavariate(1, 2.5)
        self._address_changes: float = pick.choice([0, 0.02, 0.1, 1])
        self._cookie_losses = pick.choices([0.001, 0.03, 0.8], [85, 11, 4])[0]
        self._vpn = pick.choices(["", "company", "commercial", "relay"], [78, 10, 6, 6])[0]
        self._vpn_share = pick.uniform(0.05, 0.9)
        self._noon = 13 + pick.gauss(0, 1.5) - self.home.location[1] / 15
        self._spread = 3.5
        self._length = pick.lognormvariate(6.5, 1)
        self._away: Place | None = None
        self._away_until = self._busy_until = 0.0
        self._is_set_up, self._outings = True, 0.04
        if pick.random() < 0.15:  # Always the same desk, at the same hour.
            self._office, self._vpn, self._spread = None, "", 0.5
            self._phone_share = self._address_changes = self._outings = 0.0

    def live(self, day: float) -> Iterator[Login]:
        pick = self._pick
        self._change(day)
        is_weekend = int(day / DAY + 3) % 7 >= 5
        rate, hour = self._rate * (0.35 if is_weekend else 1), 0.0
        times = []
        while (hour := hour + pick.expovariate(rate)) < 1:
            times.append(day + (self._noon + pick.gauss(0, self._spread)) % 24 * HOUR)
        for time in sorted(times):
            if time >= self._busy_until:
                yield from self._log_in(time, is_weekend)
        if pick.random() < 0.0005:  # The phone still has the old password.
            start = day + pick.uniform(0, DAY / 2)
            for retry in range(pick.randrange(5, 40)):
                yield self._recorder.login(start + 900 * retry, "failure", self.name, self.home, self._phone)

    def _change(self, day: float) -> None:
        pick, world, home = self._pick, self._world, self.home
        if pick.random() < self._address_changes:
            self.home = world.place(HOME, home.country, home.city, home.asn)
        if pick.random() < 1 / 500:
            self._phone, self._is_set_up = world.device(PHONES), False
        if pick.random() < 1 / 900:
            self.computer, self._is_set_up = world.device(COMPUTERS), False
        if self._away and day >= self._away_until:
            self._busy_until, self._away = day + (3 + home.km(self._away) / 800) * HOUR, None
        elif not self._away and pick.random() < 0.008:
            self._away = world.place(HOME, home.country if pick.random() < 0.6 else None)
            self._away_until, self._busy_until = (
                day + pick.randrange(2, 8) * DAY,
                day + (3 + home.km(self._away) / 800) * HOUR,
            )
        elif pick.random() < 0.004:  # A holiday.
            self._busy_until = day + pick.randrange(5, 20) * DAY

    def _place(self, on_phone: bool, is_weekend: bool) -> Place:
        pick, world, home = self._pick, self._world, self.home
        if self._vpn and pick.random() < self._vpn_share:
            if self._vpn == "relay":
                return world.place(HOSTING, home.country, asn=PRIVATE_RELAY_ASN)
            if self._vpn == "commercial":
                return world.place(HOSTING, home.country if pick.random() < 0.5 else COUNTRIES[world.popular(10)])
            if not on_phone:
                return self._recorder.company_vpn
        if on_phone and pick.random() < 0.6:  # Even abroad, a phone comes out at home, in any of the carrier's cities.
            return world.place(MOBILE, home.country, home.city if pick.random() < 0.6 else None, self._carrier)
        if self._away:
            return self._away if pick.random() < 0.7 else world.place(HOME, self._away.country, self._away.city)
        if self._office and not is_weekend and pick.random() < 0.6:
            return self._office
        return home if pick.random() >= self._outings else world.place(HOME, home.country, home.city)

    def _log_in(self, time: float, is_weekend: bool) -> Iterator[Login]:
        pick, record = self._pick, self._recorder.login
        on_phone = pick.random() < self._phone_share
        if not on_phone and pick.random() < self._cookie_losses:
            self.computer = self.computer._replace(id=self._world.device(COMPUTERS).id)
        device, place = self._phone if on_phone else self.computer, self._place(on_phone, is_weekend)
        if pick.random() < 0.002:  # Someone else's computer.
            device = self._world.device(COMPUTERS)
        # A new device has no saved password.
        typos = max(pick.choices(_TYPOS, _TYPO_WEIGHTS, k=1 if self._is_set_up else 8))
        self._is_set_up = True
        if pick.random() < 0.004:
            wrong_name = record(time - 15, "failure", f"{self.name}x", place, device)
            wrong_name.unknown_user = True
            yield wrong_name
        for _ in range(typos):
            yield record(time, "failure", self.name, place, device)
            time += pick.uniform(4, 40)
        if typos and pick.random() < 0.1:
            return
        login = record(time, "success", self.name, place, device)
        login.session = f"{pick.getrandbits(48):012x}"
        yield login
        if pick.random() < 0.3:
            yield Login(
                round(time + self._length * pick.lognormvariate(0, 0.9), 3), "logout", self.name, None, login.session
            )


class Machine:
    """A job that logs in by the clock, from one server or from a new cloud address each day."""

    def __init__(self, name: str, recorder: Recorder) -> None:
        self.name, self._recorder = name, recorder
        pick = recorder.pick
        self._place, self._moves = recorder.world.place(HOSTING, recorder.site.country), pick.random() < 0.3
        self._device = Device(None, pick.choice(TOOLS))
        self._period = pick.choice([1, 4, 12, 24]) * HOUR
        self._phase = pick.randrange(self._period)

    def live(self, day: float) -> Iterator[Login]:
        recorder, place = self._recorder, self._place
        if self._moves:
            self._place = place = recorder.world.place(HOSTING, place.country, place.city, place.asn)
        mended = recorder.pick.uniform(0, DAY) if recorder.pick.random() < 0.005 else 0  # Its secret has expired.
        for second in range(self._phase, DAY, self._period):
            yield recorder.login(
                day + second, "failure" if second < mended else "success", self.name, place, self._device
            )
