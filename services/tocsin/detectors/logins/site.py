"""The finding on the site as a whole: a `password_spray` that is spread over many addresses."""

import math

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import WAYS, Entities
from tocsin.detectors.logins import site_fold as fold
from tocsin.detectors.logins.base import OUTCOME, TRACE, TRAIL_LENGTH, Trigger, triggers
from tocsin.detectors.wording import span
from tocsin.events import Batch
from tocsin.findings import Finding, Reason, Severity
from tocsin.methods.population import NOBODY, Population

# The event that tips the count may be anyone's typo, so its user and address are not blamed. No account's name has
# a capital.
MANY = "Many accounts"


class SiteDetector(TableDetector):
    """Blind to a spray smaller than the site's ordinary failures, and above about 400,000 logins in a window."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(Entities(WAYS, fold.VERSION, fold.FACTS), math.inf)
        rule, cooldown = settings.logins.password_spray, settings.logins.long_cooldown_seconds
        per_address = min(rule.accounts, rule.spread_accounts) - 1
        limits = fold.Limits(rule.enabled, rule.spread_accounts, rule.spread_share, per_address, cooldown)
        self._limits = np.array([limits], fold.LIMITS)

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        logins = batch.events
        located = self._entities.locate(np.zeros((len(logins), 2), np.uint64), logins["time"])
        features, outcomes = np.zeros(len(logins), fold.FEATURES), np.zeros(len(logins), OUTCOME)
        traces = np.zeros((len(logins), TRAIL_LENGTH), TRACE)
        fold.observe(
            logins, bool(located.fresh.any()), self._entities.parts[0], self._limits, features, outcomes, traces
        )
        return Observation(features, located.evicted, located.late, (outcomes, traces))

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        outcomes, traces = observation.notes
        nameless = Batch(batch.events, batch.sources)
        findings = list(map(_password_spray, triggers(nameless, observation.features, outcomes["fired"], traces)))
        return Decision(findings, outcomes["tripped"] != 0)


def _password_spray(trigger: Trigger) -> Finding:
    seen, window = trigger.features, span(int(trigger.features["window"]))
    # In its first hour, a busy site's ordinary failures look the same.
    is_doubtful = seen["unknown_share"] > 0.5 or seen["is_early"]
    return trigger.finding(
        "password_spray",
        severity=Severity.LOW if is_doubtful else Severity.MEDIUM,
        confidence=0.6,
        summary=(
            f"{MANY}, about {seen['accounts']:.0f}, had failures from about {seen['addresses']:.0f} unfamiliar "
            f"addresses within {window}."
        ),
        reasons=[
            Reason(
                f"accounts across the site with an unexplained failure within {window}",
                round(seen["accounts"]),
                (0, math.ceil(seen["limit"]) - 2),
            )
        ],
        earlier=trigger.near(slice(None), seen["window"]),
        technique="T1110.003",
        entities={"user": MANY},
    )
