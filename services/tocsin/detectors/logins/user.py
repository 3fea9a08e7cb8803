"""The findings on an account: all login rules but `password_spray` and `typing_rhythm`."""

import math

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector, enabled_rules
from tocsin.detectors.contract import Decision, Driver, Observation, Scores
from tocsin.detectors.entities import ESTABLISHED_EVENTS, Entities
from tocsin.detectors.logins import user_fold as fold
from tocsin.detectors.logins.base import OUTCOME, TRACE, TRAIL_LENGTH, Trigger, triggers
from tocsin.detectors.logins.familiarity import DESCRIPTIONS, NOUNS, TRAITS
from tocsin.detectors.wording import about, counted, listed, span
from tocsin.events import Batch
from tocsin.events.logins import LOGOUT, SUCCESS
from tocsin.findings import Evidence, Finding, Reason, Severity
from tocsin.methods.addresses import is_inside, ranges
from tocsin.methods.cadence import Slack
from tocsin.methods.population import NOBODY, Population

SETTLED = 0.1
FOLLOWS_SECONDS = 3600

_FAILURES, _ANCHOR = slice(TRAIL_LENGTH), slice(TRAIL_LENGTH, None)
_TRAVEL_SEVERITY = {
    fold.KNOWN_DEVICE: Severity.LOW,
    fold.KNOWN_BROWSER: Severity.MEDIUM,
    fold.STRANGER: Severity.HIGH,
}


class UserDetector(TableDetector):
    """Blind to an intruder who has the owner's device, or who comes from the owner's provider with a like browser."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(Entities(capacity, fold.VERSION, fold.FACTS, fold.ALARMS), settings.logins.idle_seconds)
        self._facts, self._alarms = self._entities.parts
        self._settings = rules = settings.logins
        failed, guessed, travel = rules.failed_logins, rules.success_after_failures, rules.impossible_travel
        gap, length = rules.login_cadence, rules.session_length
        limits = fold.Limits(
            enabled=enabled_rules(
                {
                    fold.STRIKES | fold.GUESSING: failed,
                    fold.GUESSED: guessed,
                    fold.TRAVEL: travel,
                    fold.CADENCE: gap,
                    fold.LENGTH: length,
                }
            ),
            strikes=failed.failures,
            strike_window=failed.window_seconds,
            guesses=failed.sustained_failures,
            guess_window=failed.sustained_seconds,
            strange_failures=guessed.failures,
            certain_failures=guessed.certain_failures,
            usual_failures=guessed.usual_failures,
            success_window=guessed.window_seconds,
            least_km=travel.least_km,
            max_kmh=travel.max_kmh,
            learning_logins=rules.unfamiliar_login.learning_logins,
            cooldown=rules.cooldown_seconds,
            long_cooldown=rules.long_cooldown_seconds,
            gap=Slack(gap.slack_days, gap.deviations, gap.learning),
            length=Slack(length.slack_seconds, length.deviations, length.learning),
        )
        self._limits = (
            np.array([limits], fold.LIMITS),
            ranges(travel.egress_networks),
            np.array(travel.egress_asns, np.uint32),
        )
        self._home = ranges(settings.network.home_networks)
        self._values = np.empty(TRAITS + 1, np.uint32)
        habits = {fold.CADENCE: gap, fold.LENGTH: length}
        self._attacks = 0xFFFF - sum(bit for bit, rule in habits.items() if rule.severity == Severity.INFO)

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        logins = batch.events
        # Anyone can fail under any name, so only a success establishes an account.
        located = self._entities.locate(
            logins["user"], logins["time"], ESTABLISHED_EVENTS * (logins["outcome"] == SUCCESS)
        )
        features, outcomes = np.zeros(len(logins), fold.FEATURES), np.zeros(len(logins), OUTCOME)
        traces, matrix = np.zeros((len(logins), fold.TRACES), TRACE), features.view(np.float32).reshape(len(logins), -1)
        state, crowd = (
            (located.slots, located.fresh, self._facts),
            (population.users, population.keys, population.counts),
        )
        fold.observe(logins, *state, self._limits, crowd, features, matrix, outcomes, traces, self._values)
        scored = (features["logins"] >= self._settings.unfamiliar_login.learning_logins) & (logins["outcome"] != LOGOUT)
        return Observation(features, located.evicted, located.late, (located, outcomes, traces), scored)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        (located, outcomes, traces), features = observation.notes, observation.features
        rule = self._settings.unfamiliar_login
        threshold = rule.threshold or (scores.threshold if scores else 1)
        suspicious = scores.values >= threshold if scores and rule.enabled else np.zeros(len(batch), bool)
        cooldown = self._settings.cooldown_seconds
        fold.decide(batch.events, located.slots, located.fresh, self._alarms, suspicious, cooldown, outcomes)
        by_model = (outcomes["fired"] & fold.UNFAMILIAR).nonzero()[0]
        drivers = iter(scores.explain(features.take(by_model)) if scores and len(by_model) else ())
        rules = {
            fold.STRIKES: self._strikes,
            fold.GUESSING: self._guessing,
            fold.GUESSED: self._success_after_failures,
            fold.TRAVEL: self._impossible_travel,
            fold.CADENCE: self._login_cadence,
            fold.LENGTH: self._session_length,
        }
        findings = []
        for trigger in triggers(batch, features, outcomes["fired"], traces):
            for evidence in filter(None, trigger.earlier):
                evidence.event.user = trigger.login.user
            findings += [describe(trigger) for bit, describe in rules.items() if trigger.fired & bit]
            if scores and trigger.fired & fold.UNFAMILIAR:
                findings.append(_unfamiliar_login(trigger, scores, threshold, next(drivers)))
        intruders = [one for one in findings if one.rule == "failed_logins" and "ip" in one.entities]
        flagged = outcomes["tripped"] & self._attacks != 0
        return Decision(findings, flagged, {"login": scores.values} if scores else {}, intruders)

    def _strikes(self, trigger: Trigger) -> Finding:
        rule = self._settings.failed_logins
        strikes, window = int(trigger.features["strikes"]), span(rule.window_seconds)
        return trigger.finding(
            "failed_logins",
            severity=rule.severity,
            confidence=0.3 if trigger.features["is_usual"] else 0.5,
            summary=f"{trigger.user} failed to log in {counted(strikes, 'time')} within {window}{_last(trigger)}.",
            reasons=[Reason(f"failures in a row within {window}", strikes, (0, rule.failures - 1))],
            earlier=trigger.near(_FAILURES, rule.window_seconds),
            technique="T1110.001",
        )

    def _guessing(self, trigger: Trigger) -> Finding:
        rule = self._settings.failed_logins
        failures, window = int(trigger.features["failures"]), span(rule.sustained_seconds)
        return trigger.finding(
            "failed_logins",
            severity=max(rule.severity, Severity.MEDIUM, key=lambda severity: severity.rank),
            confidence=0.5 if trigger.features["is_usual"] else 0.8,
            summary=f"Someone keeps guessing at {trigger.user}: {failures} failures within {window}{_last(trigger)}.",
            reasons=[Reason(f"failures within {window}", failures, (0, rule.sustained_failures - 1))],
            earlier=trigger.near(_FAILURES, rule.sustained_seconds),
            technique="T1110.001",
            scope=" sustained",
        )

    def _success_after_failures(self, trigger: Trigger) -> Finding:
        rule, seen = self._settings.success_after_failures, trigger.features
        failures, own, window = int(seen["failures"]), int(seen["own_failures"]), span(rule.window_seconds)
        is_abroad = seen["country_share"] == 0 and seen["logins"] > 0
        # A known device is its owner's. A known address may be shared with whoever guessed.
        is_guess = not seen["is_own_device"] and (failures >= rule.certain_failures or is_abroad)
        # An account that the Internet is always guessing at also has an owner, who will log in some time later.
        if not own and not (trigger.near(_FAILURES, FOLLOWS_SECONDS) and self._is_outside(trigger)):
            is_guess = False
        least = rule.usual_failures if seen["is_usual"] else rule.failures
        new = "" if seen["is_usual"] else ", which is new for this account,"
        elsewhere = f", {failures - own} of them from other addresses" if own < failures else ""
        return trigger.finding(
            "success_after_failures",
            severity=Severity.HIGH if is_guess and not trigger.login.passwordless else Severity.MEDIUM,
            confidence=min(0.4 + 0.02 * failures + 0.02 * own, 0.95),
            summary=(
                f"{trigger.user} logged in{trigger.whence}{new if trigger.source else ''} after "
                f"{counted(failures, 'failure')} within {window}{elsewhere}."
            ),
            reasons=[Reason(f"failures within {window} before the success", failures, (0, least - 1))],
            earlier=trigger.near(_FAILURES, rule.window_seconds),
            technique="T1110",
        )

    def _impossible_travel(self, trigger: Trigger) -> Finding:
        rule, seen = self._settings.impossible_travel, trigger.features
        (before,) = earlier = trigger.near(_ANCHOR, math.inf)
        severity = _TRAVEL_SEVERITY[int(seen["strangeness"])]
        if severity == Severity.HIGH and not (seen["is_abroad"] and self._is_settled(trigger)):
            severity = Severity.MEDIUM
        gap = abs((trigger.cited.event.time - before.event.time).total_seconds())
        same = "; the device is a known one, so it may be a VPN" if severity == Severity.LOW else ""
        return trigger.finding(
            "impossible_travel",
            severity=severity,
            confidence=0.3 * seen["strangeness"],
            summary=(
                f"{trigger.user} logged in{trigger.whence} within {about(max(gap, 1))} of a login "
                f"{seen['km']:,.0f} km away{_whence(before)}{same}."
            ),
            reasons=[
                Reason("speed between the two logins, in km/h", round(seen["kmh"]), (0, rule.max_kmh)),
                Reason("distance between them, in km", round(seen["km"]), (0, rule.least_km)),
            ],
            earlier=earlier,
            entities={"user": trigger.user, "ip": before.event.ip}
            if seen["was_stranger"] and before.event.ip
            else None,
            technique="T1078",
        )

    def _is_outside(self, trigger: Trigger) -> bool:
        return trigger.source is not None and not is_inside(np.array(trigger.address, np.uint64), self._home)

    def _is_settled(self, trigger: Trigger) -> bool:
        """Whether the user's devices and countries are known well enough for a new one to mean something."""
        seen = trigger.features
        return seen["logins"] >= self._settings.unfamiliar_login.learning_logins and seen["restlessness"] <= SETTLED

    def _login_cadence(self, trigger: Trigger) -> Finding:
        gap, usual = (about(trigger.features[name] * fold.DAY) for name in ("measured", "usual"))
        summary = f"{trigger.user} logged in after {gap}, where the usual gap is {usual}."
        severity = self._settings.login_cadence.severity
        return _habit(trigger, "login_cadence", severity, summary, "days since the last login")

    def _session_length(self, trigger: Trigger) -> Finding:
        length, usual = (about(trigger.features[name]) for name in ("measured", "usual"))
        summary = f"The last two sessions of {trigger.user} lasted {length} on average, where {usual} is usual."
        severity = self._settings.session_length.severity
        return _habit(trigger, "session_length", severity, summary, "mean seconds of the last two sessions")


def _last(trigger: Trigger) -> str:
    return f", last{trigger.whence}" if trigger.source else ""


def _whence(evidence: Evidence) -> str:
    return f", from {evidence.event.ip}" if evidence.event.ip else ""


def _habit(trigger: Trigger, rule: str, severity: Severity, summary: str, measure: str) -> Finding:
    measured, usual, slack = (trigger.features[name] for name in ("measured", "usual", "slack"))
    return trigger.finding(
        rule,
        severity=severity,
        confidence=0.2,
        summary=summary,
        reasons=[Reason(measure, round(measured, 3), (round(max(usual - slack, 0), 3), round(usual + slack, 3)))],
        earlier=[],
        technique="T1078",
    )


def _unfamiliar_login(trigger: Trigger, scores: Scores, threshold: float, drivers: list[Driver]) -> Finding:
    score = float(scores.values[trigger.position])
    new = [noun for noun in NOUNS if trigger.features[f"{noun}_share"] == 0]
    how = f"with a new {listed(new)}" if new else "in a way that is rare for this account"
    return trigger.finding(
        "unfamiliar_login",
        severity=Severity.MEDIUM if "country" in new and {"device", "browser"} & set(new) else Severity.LOW,
        confidence=score,
        summary=f"{trigger.user} logged in{trigger.whence} {how}.",
        reasons=[
            *(Reason(DESCRIPTIONS[name], observed, usual) for name, observed, usual in drivers),
            Reason("model score", round(score, 4), (0, round(threshold, 4))),
        ],
        earlier=[],
        technique="T1078",
        model=scores.model,
    )
