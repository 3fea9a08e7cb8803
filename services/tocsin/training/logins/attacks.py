"""The attacks that are planted among ordinary logins."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tocsin.events import Login
from tocsin.training.logins.people import DAY, HOUR, Person, Recorder
from tocsin.training.logins.world import COMPUTERS, COUNTRIES, HOME, HOSTING, TOOLS, Device, Place


class Attacker:
    """Each method is given a victim, and the time at which the victim has just logged in from home."""

    def __init__(self, recorder: Recorder, people: Sequence[Person]) -> None:
        self._record, self._pick, self._world, self._people = recorder.login, recorder.pick, recorder.world, people

    def _abroad(self, victim: Person) -> Place:
        country = self._pick.choice([one for one in COUNTRIES if one != victim.home.country])
        return self._world.place(self._pick.choice([HOME, HOSTING]), country)

    def _device(self) -> Device:
        """A script has no device cookie."""
        return Device(None, self._pick.choice(TOOLS)) if self._pick.random() < 0.3 else self._world.device(COMPUTERS)

    def _later(self, time: float) -> float:
        return time + self._pick.uniform(0, DAY)

    def _guess(self, victim: Person, time: float, failures: int, succeeds: bool) -> Iterator[Login]:
        place, device, rotates = self._abroad(victim), self._device(), self._pick.random() < 0.3
        pace = self._pick.choice([1, 20, 300])
        for attempt in range(failures + succeeds):
            time, place = time + self._pick.expovariate(1 / pace), self._abroad(victim) if rotates else place
            yield self._record(time, "failure" if attempt < failures else "success", victim.name, place, device)

    def guessing(self, victim: Person, time: float) -> Iterator[Login]:
        return self._guess(victim, self._later(time), self._pick.randrange(12, 100), succeeds=False)

    def right_guess(self, victim: Person, time: float) -> Iterator[Login]:
        return self._guess(victim, self._later(time), self._pick.randrange(5, 50), succeeds=True)

    def _spray(self, victim: Person, time: float, accounts: int, seconds: float, addresses: int) -> Iterator[Login]:
        places, device = [self._abroad(victim) for _ in range(addresses)], self._device()
        for number, person in enumerate(self._pick.sample(self._people, min(accounts, len(self._people)))):
            at = time + seconds * (number + self._pick.random()) / accounts
            yield self._record(at, "failure", person.name, places[number % addresses], device)

    def fast_spray(self, victim: Person, time: float) -> Iterator[Login]:
        return self._spray(victim, self._later(time), self._pick.randrange(15, 200), self._pick.uniform(30, 900), 1)

    def slow_spray(self, victim: Person, time: float) -> Iterator[Login]:
        return self._spray(victim, time, self._pick.randrange(15, 40), self._pick.uniform(DAY / 2, 3 * DAY), 1)

    def spread_spray(self, victim: Person, time: float) -> Iterator[Login]:
        """A twentieth to a fifth of all accounts, one to three of them from each address."""
        accounts = max(int(len(self._people) * self._pick.uniform(0.05, 0.2)), 50)
        return self._spray(
            victim, time, accounts, self._pick.uniform(600, 8 * HOUR), accounts // self._pick.randint(1, 3)
        )

    def lucky_spray(self, victim: Person, time: float) -> Iterator[Login]:
        *failures, last = self.fast_spray(victim, time)
        last.outcome = "success"
        yield from (*failures, last)

    def travel(self, victim: Person, time: float) -> Iterator[Login]:
        while (place := self._abroad(victim)).km(victim.home) < 2000:
            pass
        yield self._record(time + self._pick.uniform(60, HOUR), "success", victim.name, place, self._device())

    def takeover_from_abroad(self, victim: Person, time: float) -> Iterator[Login]:
        yield self._record(self._later(time), "success", victim.name, self._abroad(victim), self._device())

    def takeover_through_vpn(self, victim: Person, time: float) -> Iterator[Login]:
        place = self._world.place(HOSTING, victim.home.country)
        yield self._record(self._later(time), "success", victim.name, place, self._device())


class Kind(NamedTuple):
    plant: Callable[[Attacker, Person, float], Iterator[Login]]
    rules: tuple[str, ...]
    """It is found if one of its events raises one of these, of at least the severity."""
    severity: str


SPREAD = "spread spray"
KINDS = {
    "sustained guessing": Kind(Attacker.guessing, ("failed_logins",), "medium"),
    "a guess that succeeds": Kind(Attacker.right_guess, ("success_after_failures",), "high"),
    "fast spray": Kind(Attacker.fast_spray, ("password_spray",), "medium"),
    "slow spray": Kind(Attacker.slow_spray, ("password_spray",), "medium"),
    SPREAD: Kind(Attacker.spread_spray, ("password_spray",), "medium"),
    "a spray that succeeds": Kind(Attacker.lucky_spray, ("success_after_failures",), "high"),
    "impossible travel": Kind(Attacker.travel, ("impossible_travel",), "medium"),
    "takeover from abroad": Kind(Attacker.takeover_from_abroad, ("unfamiliar_login", "impossible_travel"), "low"),
    "takeover through a VPN": Kind(Attacker.takeover_through_vpn, ("unfamiliar_login", "impossible_travel"), "low"),
}
TAKEOVERS = ("takeover from abroad", "takeover through a VPN")
