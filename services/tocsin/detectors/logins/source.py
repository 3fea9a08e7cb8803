"""The findings on an address: `failed_logins`, `password_spray`, and a success after a spray."""

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector, enabled_rules
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.logins import source_fold as fold
from tocsin.detectors.logins.base import OUTCOME, TRACE, TRAIL_LENGTH, Trigger, triggers
from tocsin.detectors.subjects import source_keys
from tocsin.detectors.wording import about, counted, span
from tocsin.events import Batch
from tocsin.findings import Finding, Reason, Severity
from tocsin.methods.addresses import is_inside, ranges
from tocsin.methods.population import NOBODY, Population

_ALL = slice(None)


class SourceDetector(TableDetector):
    """Blind to an address that pads its guesses with good logins, unless it is quick."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(Entities(capacity, fold.VERSION, fold.FACTS), settings.state.idle_seconds)
        self._settings = rules = settings.logins
        self._home = ranges(settings.network.home_networks)
        self._keeps_names = settings.input.keep_unknown_names
        failed, spray = rules.failed_logins, rules.password_spray
        limits = fold.Limits(
            enabled=enabled_rules(
                {fold.STRIKES: failed, fold.SPRAY: spray, fold.SPRAYED: rules.success_after_failures}
            ),
            strikes=failed.failures,
            strike_window=failed.window_seconds,
            strike_share=failed.failed_share,
            accounts=spray.accounts,
            spray_window=spray.window_seconds,
            spray_share=spray.failed_share,
            cooldown=rules.cooldown_seconds,
            long_cooldown=rules.long_cooldown_seconds,
        )
        self._limits = np.array([limits], fold.LIMITS)

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        logins = batch.events
        located = self._entities.locate(source_keys(logins), logins["time"])
        features, outcomes = np.zeros(len(logins), fold.FEATURES), np.zeros(len(logins), OUTCOME)
        traces = np.zeros((len(logins), TRAIL_LENGTH), TRACE)
        fold.observe(
            logins, located.slots, located.fresh, self._entities.parts[0], self._limits, features, outcomes, traces
        )
        return Observation(features, located.evicted, located.late, (outcomes, traces))

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        outcomes, traces = observation.notes
        findings = []
        for trigger in triggers(batch, observation.features, outcomes["fired"], traces):
            if trigger.fired & fold.SPRAYED:
                findings.append(self._success_after_spray(trigger))
                continue
            # Not every source says when a name is no account's, and a name tried once may be a password.
            if not (trigger.features["is_one_account"] or self._keeps_names):
                trigger.login.user = None
            if trigger.fired & fold.STRIKES:
                findings.append(self._failed_logins(trigger))
            if trigger.fired & fold.SPRAY:
                findings.append(self._password_spray(trigger))
        return Decision(findings, outcomes["tripped"] != 0, intruders=findings)

    def _failed_logins(self, trigger: Trigger) -> Finding:
        rule, is_one_account = self._settings.failed_logins, bool(trigger.features["is_one_account"])
        failures, window = int(trigger.features["failures"]), span(rule.window_seconds)
        whom = f" as {trigger.user}" if is_one_account else ""
        return trigger.finding(
            "failed_logins",
            severity=rule.severity,
            confidence=0.3 + 0.3 * trigger.features["failed_share"],
            summary=f"{trigger.source} failed to log in{whom} {counted(failures, 'time')} within {window}.",
            reasons=[Reason(f"failures from this address within {window}", failures, (0, rule.failures - 1))],
            earlier=trigger.near(_ALL, rule.window_seconds),
            technique="T1110.001",
            subject="user" if is_one_account else "ip",
            scope=" by address",
        )

    def _password_spray(self, trigger: Trigger) -> Finding:
        accounts, unknown = (int(trigger.features[name]) for name in ("accounts", "unknown_accounts"))
        # Every public sshd is tried with the same list of common names.
        is_background = 2 * unknown > accounts and not is_inside(np.array(trigger.address, np.uint64), self._home)
        missing = f", {unknown} of which do not exist," if unknown else ""
        return trigger.finding(
            "password_spray",
            severity=Severity.LOW if is_background else Severity.MEDIUM,
            confidence=0.4 + 0.5 * trigger.features["failed_share"],
            summary=f"{trigger.source} failed at {accounts} accounts{missing} within {_duration(trigger)}.",
            reasons=self._spray_reasons(trigger),
            earlier=trigger.near(_ALL, self._settings.password_spray.window_seconds),
            technique="T1110.003",
            subject="ip",
        )

    def _success_after_spray(self, trigger: Trigger) -> Finding:
        return trigger.finding(
            "success_after_failures",
            severity=Severity.HIGH,
            confidence=0.9 * trigger.features["failed_share"],
            summary=(
                f"{trigger.user} logged in{trigger.whence}, which had failed at "
                f"{trigger.features['accounts']:.0f} accounts within {_duration(trigger)}."
            ),
            reasons=self._spray_reasons(trigger),
            earlier=trigger.near(_ALL, self._settings.password_spray.window_seconds),
            technique="T1110.003",
            scope=" by address",
        )

    def _spray_reasons(self, trigger: Trigger) -> list[Reason]:
        rule, seen = self._settings.password_spray, trigger.features
        return [
            Reason("accounts at which this address failed", int(seen["accounts"]), (0, rule.accounts - 1)),
            Reason("share of its last 32 attempts that failed", round(seen["failed_share"], 2), (0, rule.failed_share)),
        ]


def _duration(trigger: Trigger) -> str:
    return about(max(trigger.features["seconds"], 1))
