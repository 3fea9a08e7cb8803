"""The target view's findings: `probed_host` and `flood`."""

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.network import target_fold as fold
from tocsin.detectors.network.base import NetworkDetector, Trigger, blank_outcomes, enabled_rules, span
from tocsin.events import Batch, Rows
from tocsin.findings import Finding, Reason, Severity
from tocsin.methods.windows import MAX_LEAD


class TargetDetector(NetworkDetector):
    """Blind to floods that the target answers, and to one flow that carries a great many packets."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(settings, Entities(capacity, fold.VERSION, fold.FACTS, fold.ALARMS))
        probed, flood = settings.network.probed_host, settings.network.flood
        self._limits = fold.Limits(
            enabled=enabled_rules({fold.PROBED_HOST: probed, fold.FLOOD: flood}),
            probe_sources=probed.sources,
            probe_ports=probed.ports,
            probe_window=probed.window_seconds,
            flood_flows=flood.flows,
            flood_window=flood.window_seconds,
            flood_share=flood.unanswered_share,
            cooldown=settings.network.cooldown_seconds,
        )
        self._one_way = np.zeros(65536, bool)
        self._one_way[flood.one_way_ports] = True

    def observe(self, events: Rows) -> Observation:
        located = self._entities.locate(events["dst_ip"], events["time"])
        features = np.zeros(len(events), fold.FEATURES)
        fold.observe(events, located.slots, located.fresh, self._facts, self._limits, self._one_way, features)
        return Observation(features, located.evicted, located.late, notes=located)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        located, features = observation.notes, observation.features
        outcomes, trails = blank_outcomes(len(features))
        state = located.slots, located.fresh, self._alarms
        fold.decide(batch.events, *state, self._limits, features, outcomes, trails)
        findings = []
        for trigger in self._triggers(batch, features, outcomes, trails):
            if trigger.fired & fold.PROBED_HOST:
                findings.append(self._probed_host(trigger))
            if trigger.fired & fold.FLOOD:
                findings.append(self._flood(trigger))
        return Decision(findings, outcomes["tripped"] != 0)

    def _probed_host(self, trigger: Trigger) -> Finding:
        rule, target = self._settings.probed_host, trigger.flow.dst_ip
        sources, ports = int(trigger.features["failed_sources"]), int(trigger.features["failed_ports"])
        window = span(rule.window_seconds)
        return trigger.finding(
            "probed_host",
            entities={"target_ip": target},
            severity=Severity.LOW,
            confidence=0.9,
            summary=(
                f"{target} was probed in vain by at least {sources} sources on {ports} ports within {window}."
            ),
            reasons=[
                Reason(f"sources that failed within {window}", sources, (0, rule.sources - 1)),
                Reason(f"ports probed in vain within {window}", ports, (0, rule.ports - 1)),
            ],
            earlier=trigger.earlier(fold.PROBED_HOST, rule.window_seconds),
            technique="T1595",
        )

    def _flood(self, trigger: Trigger) -> Finding:
        rule, features = self._settings.flood, trigger.features
        unanswered, window = int(features["unanswered"]), span(rule.window_seconds)
        share = round(unanswered / features["flows"], 2)
        entities, senders = {"target_ip": trigger.flow.dst_ip}, "several sources"
        if features["source_lead"] >= min(MAX_LEAD, rule.flows) // 2:
            entities["ip"] = senders = trigger.source
        # Many hosts at home that all go unanswered are more often the clients of a service that is down.
        by_insider = trigger.from_inside and "ip" in entities
        return trigger.finding(
            "flood",
            entities=entities,
            severity=Severity.HIGH if by_insider else Severity.MEDIUM,
            confidence=0.4 + 0.5 * share,
            summary=(
                f"{trigger.target} was flooded by {senders}: "
                f"{unanswered} flows went unanswered within {window}."
            ),
            reasons=[
                Reason(f"unanswered flows within {window}", unanswered, (0, rule.flows - 1)),
                Reason("share of flows that went unanswered", share, (0, rule.unanswered_share)),
            ],
            earlier=trigger.earlier(fold.FLOOD, rule.window_seconds),
            technique="T1498",
        )
