"""Judging a login before it happens, on a copy of the committed state."""

import math
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tocsin.config import Settings
from tocsin.detectors.contract import View
from tocsin.detectors.entities import WAYS, last_seen
from tocsin.detectors.logins import SOURCE, USER, VIEWS
from tocsin.detectors.subjects import ENTITY_KEYS, source_hashes
from tocsin.engine.bundles import Bundle
from tocsin.engine.checkpoints import Checkpoint
from tocsin.engine.pipeline import Result, detect
from tocsin.engine.policy import Action, Assessment, Ground, conclude, ground
from tocsin.engine.snapshots import Snapshot, Snapshots, Tally, Wanted
from tocsin.errors import TocsinError, Unavailable
from tocsin.events import Batch, Login, Rows, Source
from tocsin.events.logins import FAILURE
from tocsin.findings import Reason
from tocsin.formats.login_rows import LoginPacker

CONSULTED = tuple(view for view in VIEWS if view.stream == Login.stream and view.key_hashes in ENTITY_KEYS)
"""The views of an account or an address. That of the whole site says nothing about one success."""

DAY = 86400
_ACCOUNT, _DEVICE, _ADDRESS = "account", "device", "address"
_COUNTED = {
    _ACCOUNT: "attempts at this account",
    _DEVICE: "attempts from this device",
    _ADDRESS: "accounts tried from this address",
}


class _Standing(NamedTuple):
    """What the account's view knows of whoever is logging in."""

    has_history: bool = False
    is_usual: bool = False
    is_own_device: bool = False
    last_success: float = 0


class Assessor:
    """Safe to call from many threads."""

    def __init__(self, settings: Settings, snapshots: Snapshots, bundle: Callable[[View], Bundle | None]) -> None:
        self._settings, self._snapshots, self._bundle = settings.gateway, snapshots, bundle
        self._packer = LoginPacker(settings.input)
        self._detectors = {view: view.detector(_uncooled(settings, 0), WAYS) for view in CONSULTED}
        self._probes = {view: view.detector(_uncooled(settings, 1), WAYS) for view in (USER, SOURCE)}
        self._lock = threading.Lock()
        self._sources = defaultdict[int, Source](lambda: Source("state"))
        self._warm_up()

    def assess(self, login: Login, seconds: float) -> Assessment:
        """`login` is a success at the present time. Waits at most `seconds` for the state.

        Raises ValueError for a login that the router would reject.
        """
        packed = self._packer.pack([login])
        batch, rows = Batch(packed.events, self._sources, packed.texts), packed.events
        now, views, tallies = float(rows["time"][0]), _views(rows), self._tallies(rows)
        try:
            snapshot = self._snapshots.take(list(_wanted(views, rows)), list(tallies.values()), now, seconds)
            return self._judge(batch, views, tallies, snapshot, now)
        except Unavailable:
            return conclude([self._fallback("The state is out of reach.")], 0, None, is_degraded=True)
        except TocsinError as error:
            return conclude([self._fallback(f"The state cannot be read: {error}.")], 0, None, is_degraded=True)

    def _judge(
        self, batch: Batch, views: Sequence[View], tallies: dict[str, Tally], snapshot: Snapshot, now: float
    ) -> Assessment:
        states = {view: [state] if state else [] for view, state in zip(views, snapshot.states, strict=True)}
        with self._lock:
            results = {view: self._detect(view, states[view], batch) for view in views}
            standing = _standing(results[USER], now) if USER in results else _Standing()
            grounds = [
                ground(finding, harshest)
                for view, result in results.items()
                if result.decision.findings and (harshest := _harshest(view, standing))
                for finding in result.decision.findings
            ]
            if not standing.is_usual and all(one.action == Action.ALLOW for one in grounds):
                grounds += self._strikes(states, batch)
        # An attempt stops counting once the state has caught up with it, and can speak for itself.
        caught_up = dict.fromkeys((_ACCOUNT, _DEVICE), standing.last_success)
        caught_up[_ADDRESS] = max(map(last_seen, states.get(SOURCE, ())), default=0)
        for (kind, tally), times in zip(tallies.items(), snapshot.attempts, strict=True):
            since = max(caught_up[kind], now - self._settings.attempts.window_seconds)
            if (kind == _DEVICE) == standing.is_usual and len(times) > tally.limit and min(times) > since:
                grounds.append(_too_many(kind, tally.limit, now - min(times)))
        heard = min(map(_heard, snapshot.checkpoints), default=now)
        age = max(now - heard, 0) if heard else None
        if is_degraded := age is None or age > self._settings.max_state_age_seconds:
            grounds.append(self._fallback(f"The state is {age:.0f} seconds old." if age else "There is no state yet."))
        scores = results[USER].scores if USER in results else None
        score = float(scores.values[0]) if scores else math.nan
        return conclude(grounds, 0 if math.isnan(score) else score, age, is_degraded=is_degraded)

    def _detect(self, view: View, states: list[bytes], batch: Batch) -> Result:
        self._detectors[view].restore(states)
        return detect(self._detectors[view], self._bundle(view), batch)

    def _strikes(self, states: dict[View, list[bytes]], batch: Batch) -> list[Ground]:
        """A success would end a run of failures unreported, so this tries a failure, with limits one higher."""
        failure = Batch(batch.events.copy(), batch.sources, batch.texts)
        failure.events["outcome"] = FAILURE
        for view, probe in self._probes.items():
            if states.get(view):
                probe.restore(states[view])
                if any(one.rule == "failed_logins" for one in detect(probe, None, failure).decision.findings):
                    where = "at this account" if view is USER else "from this address"
                    return [Ground("failed_logins", Action.CHALLENGE, 0.5, f"A run of failures {where} came before.")]
        return []

    def _tallies(self, rows: Rows) -> dict[str, Tally]:
        """Whether the device is known shows only afterwards, so the attempt goes into every counter."""
        limits, tallies = self._settings.attempts, {}
        (account, _), (high, low) = rows["user"][0].tolist(), rows["ip"][0].tolist()
        if account:
            # With no id, a device is known by its network: a /24, or an IPv6 /48.
            device = f"d{rows['device'][0]:x}" if rows["device"][0] else f"n{high >> 16 or low >> 8:x}"
            tag = f"{random.getrandbits(32):08x}"
            tallies[_ACCOUNT] = Tally(f"{_ACCOUNT}:{account:x}", tag, limits.per_account)
            tallies[_DEVICE] = Tally(f"{_DEVICE}:{account:x}:{device}", tag, limits.per_device)
        if high or low:
            address = f"{high:x}/64" if high else f"{low:x}"
            tallies[_ADDRESS] = Tally(f"{_ADDRESS}:{address}", f"{account >> 32:08x}", limits.accounts_per_address)
        return tallies

    def _fallback(self, why: str) -> Ground:
        return Ground("degraded", Action[self._settings.fallback.upper()], 0, why)

    def _warm_up(self) -> None:
        """Compile now, or the first caller would wait for it."""
        batch = self._packer.pack([Login(time.time(), "success", "nobody", "192.0.2.1", keystrokes=(100.0,) * 32)])
        list(_wanted(_views(batch.events), batch.events))
        for view, detector in self._detectors.items():
            self._detect(view, [], batch)
            self._detect(view, detector.changes().states, batch)
        spray = self._packer.pack([Login(time.time(), "failure", str(name), "192.0.2.1") for name in range(40)])
        for view, probe in self._probes.items():
            detect(probe, self._bundle(view), Batch(spray.events, self._sources, spray.texts))


def _uncooled(settings: Settings, further_failures: int) -> Settings:
    """A cooldown spares an analyst the second finding, but the second intruder must be stopped too."""
    rule = settings.logins.failed_logins
    limits = {name: getattr(rule, name) + further_failures for name in ("failures", "sustained_failures")}
    changes = {"cooldown_seconds": 0, "long_cooldown_seconds": 0, "failed_logins": rule.model_copy(update=limits)}
    return settings.model_copy(update={"logins": settings.logins.model_copy(update=changes)})


def _views(rows: Rows) -> list[View]:
    return [view for view in CONSULTED if view.selects is None or view.selects(rows)[0]]


def _wanted(views: Sequence[View], rows: Rows) -> Iterator[Wanted]:
    for view in views:
        yield Wanted(view.name, ENTITY_KEYS[view.key_hashes](rows).tobytes(), int(view.key_hashes(rows)[0]))


def _standing(result: Result, now: float) -> _Standing:
    seen = result.observation.features[0]
    if not seen["logins"]:
        return _Standing()
    return _Standing(True, bool(seen["is_usual"]), bool(seen["is_own_device"]), now - float(seen["measured"]) * DAY)


def _harshest(view: View, standing: _Standing) -> Action | None:
    """The most that a view's findings can call for, so that nobody can lock an owner out. None if they do not count."""
    if view.key_hashes is source_hashes:
        return None if standing.is_own_device else Action.CHALLENGE if standing.is_usual else Action.DENY
    return Action.DENY if standing.has_history and not standing.is_usual else Action.CHALLENGE


def _too_many(kind: str, limit: int, seconds: float) -> Ground:
    summary = f"There were over {limit} {_COUNTED[kind]} within {max(seconds, 0.1):.1f} seconds."
    return Ground("attempt_counter", Action.DENY, 0.9, summary, [Reason(_COUNTED[kind], limit + 1, (0, limit))])


@lru_cache(maxsize=256)
def _heard(checkpoint: bytes | None) -> float:
    """When a router wrote the last block or tick that the partition has taken in, or 0."""
    return max((mark.heard for mark in Checkpoint.load(checkpoint, "").marks.values()), default=0)
