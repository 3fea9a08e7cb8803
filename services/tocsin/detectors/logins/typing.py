"""`typing_rhythm`: the right password, typed in the wrong rhythm."""

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.logins import typing_fold as fold
from tocsin.detectors.logins.base import Trigger, triggers
from tocsin.detectors.logins.keys import has_address, name_an_account
from tocsin.detectors.subjects import source_key
from tocsin.events import Batch, Bytes, Rows
from tocsin.events.logins import SUCCESS
from tocsin.findings import Finding, Reason
from tocsin.methods.compiled import compiled
from tocsin.methods.msgpack import read_number
from tocsin.methods.population import NOBODY, Population
from tocsin.methods.rhythm import POSITIONS, TERMS, WEIGHTS, Numbers, squash

_TIMING_BYTES = 9
# In 98% of owners' typings, no more than this share of the timings lies over two spreads to one side.
_USUAL_SHARE = 0.25


@compiled
def are_typed(logins: Rows) -> NDArray[np.bool_]:
    chosen = name_an_account(logins)
    for event in range(len(logins)):
        chosen[event] &= logins[event].outcome == SUCCESS and logins[event].keystrokes > 0
    return chosen


@compiled
def _observe(
    logins: Rows,
    texts: Bytes,
    slots: NDArray[np.int64],
    fresh: NDArray[np.bool_],
    states: Rows,
    limits: Rows,
    weights: Numbers,
    features: Rows,
) -> None:
    timings, typed, terms = np.empty(POSITIONS), np.empty(POSITIONS), np.empty(TERMS)
    for event in range(len(logins)):
        login, slot = logins[event], slots[event]
        if fresh[event]:
            states[slot] = states[-1]
        length = int(np.int64(login.keystrokes))
        # The timings end the row's texts.
        at = int(np.int64(login.text_start) + np.int64(login.text_size)) - _TIMING_BYTES * length
        for position in range(min(length, POSITIONS)):
            timings[position] = read_number(texts, at + _TIMING_BYTES * position)[0]
        squash(timings[:length], typed)
        keyboard, address = login.device or login.agent, source_key(login) if has_address(login) else 0
        typing = fold.Typing(typed, length, int(login.time), int(np.int64(keyboard)), int(np.int64(address)))
        fold.follow(states[slot].profiles, typing, limits[0], weights, terms, features[event])


def limits_of(settings: Settings) -> Rows:
    rule = settings.logins.typing_rhythm
    limits = (
        rule.threshold if rule.enabled else np.inf,
        settings.logins.cooldown_seconds,
        rule.new_password_seconds,
        rule.new_keyboard_seconds,
    )
    return np.array([limits], fold.LIMITS)


class TypingDetector(TableDetector):
    """Blind to a login with no timings, or with another number of them than the user has enrolled."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(Entities(capacity, fold.VERSION, fold.STATE), settings.logins.idle_seconds)
        self._rule, self._limits = settings.logins.typing_rhythm, limits_of(settings)

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        logins, (states,) = batch.events, self._entities.parts
        located, features = self._entities.locate(logins["user"], logins["time"]), np.zeros(len(logins), fold.FEATURES)
        _observe(logins, batch.texts, located.slots, located.fresh, states, self._limits, WEIGHTS, features)
        return Observation(features, located.evicted, located.late)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        features = observation.features
        findings = list(map(self._finding, triggers(batch, features, features["fired"])))
        return Decision(findings, features["flagged"] != 0, {"typing": features["typing"]})

    def _finding(self, trigger: Trigger) -> Finding:
        seen = trigger.features
        longer, shorter = round(seen["longer"], 2), round(seen["shorter"], 2)
        return trigger.finding(
            "typing_rhythm",
            severity=self._rule.severity,
            # The score takes an impostor to be as likely as the owner, and impostors are rare.
            confidence=max(0.6 * seen["typing"], 0.01),
            summary=(
                f"{trigger.user} logged in{trigger.whence} with the right password, typed {_manner(longer, shorter)} "
                f"in {seen['learnt']:.0f} earlier logins."
            ),
            reasons=[
                Reason("typing score", float(np.ceil(seen["typing"] * 1e4) / 1e4), (0, self._rule.threshold)),
                Reason("share of timings much longer than usual", longer, (0, _USUAL_SHARE)),
                Reason("share of timings much shorter than usual", shorter, (0, _USUAL_SHARE)),
            ],
            earlier=[],
            technique="T1078",
        )


def _manner(longer: float, shorter: float) -> str:
    if max(longer, shorter) > max(_USUAL_SHARE, 2 * min(longer, shorter)):
        return "more slowly than" if longer > shorter else "faster than"
    return "in another rhythm than"
