"""The source view's findings: `port_scan`, `failed_retries` and `flow_model`."""

import math

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.network import source_fold as fold
from tocsin.detectors.network.addresses import source_keys
from tocsin.detectors.network.base import NetworkDetector, Trigger, blank_outcomes, enabled_rules, span
from tocsin.events import Batch, Rows
from tocsin.findings import Finding, Reason, Severity


class SourceDetector(NetworkDetector):
    """Blind to scans slower than its window, and to attacks whose connections succeed and look ordinary."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(settings, Entities(capacity, fold.VERSION, fold.FACTS, fold.ALARMS))
        network = settings.network
        scan, retries, model = network.port_scan, network.failed_retries, network.flow_model
        self._limits = fold.Limits(
            enabled=enabled_rules(
                {fold.PORT_SCAN: scan, fold.FAILED_RETRIES: retries, fold.FLOW_MODEL: model}
            ),
            scan_targets=scan.targets,
            scan_window=scan.window_seconds,
            scan_share=scan.failed_share,
            retry_attempts=retries.attempts,
            retry_share=retries.failed_share,
            retry_gap=retries.gap_seconds,
            model_flows=model.flows,
            cooldown=network.cooldown_seconds,
            outside_cooldown=network.outside_cooldown_seconds,
        )

    def observe(self, events: Rows) -> Observation:
        located = self._entities.locate(source_keys(events, self._home), events["time"])
        features = np.zeros(len(events), fold.FEATURES)
        fold.observe(events, located.slots, located.fresh, self._facts, self._limits, features)
        return Observation(features, located.evicted, located.late, notes=located)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        located, features = observation.notes, observation.features
        suspicious = scores.values >= self._threshold(scores) if scores else np.zeros(len(features), bool)
        outcomes, trails = blank_outcomes(len(features))
        state = located.slots, located.fresh, self._alarms
        fold.decide(batch.events, *state, self._limits, self._home, features, suspicious, outcomes, trails)
        findings = []
        for trigger in self._triggers(batch, features, outcomes, trails):
            if trigger.fired & fold.PORT_SCAN:
                findings.append(self._port_scan(trigger))
            if trigger.fired & fold.FAILED_RETRIES:
                findings.append(self._failed_retries(trigger))
            if trigger.fired & fold.FLOW_MODEL and scores:
                findings.append(self._flow_model(trigger, scores))
        return Decision(findings, outcomes["tripped"] != 0)

    def _threshold(self, scores: Scores) -> float:
        chosen = self._settings.flow_model.threshold
        return scores.threshold if chosen is None else chosen

    def _port_scan(self, trigger: Trigger) -> Finding:
        rule, features = self._settings.port_scan, trigger.features
        targets, window = int(features["failed_targets"]), span(rule.window_seconds)
        entities = {"ip": trigger.source}
        if features["failed_ports"] == targets:
            entities["target_ip"] = trigger.flow.dst_ip
            what = f"ports of {trigger.flow.dst_ip}"
        elif features["failed_hosts"] == targets:
            what = (
                "hosts by ping"
                if trigger.flow.protocol == "icmp"
                else f"hosts on port {trigger.flow.dst_port}"
            )
        else:
            what = "address and port pairs"
        share = round(features["failed_share"], 2)
        return trigger.finding(
            "port_scan",
            entities=entities,
            severity=Severity.MEDIUM if trigger.from_inside else Severity.LOW,
            confidence=0.5 + 0.45 * share,
            summary=f"{trigger.source} probed at least {targets} {what} in vain within {window}.",
            reasons=[
                Reason(f"targets probed in vain within {window}", targets, (0, rule.targets - 1)),
                Reason(fold.DESCRIPTIONS["failed_share"], share, (0, rule.failed_share)),
            ],
            earlier=trigger.earlier(fold.PORT_SCAN, rule.window_seconds),
            technique="T1046" if trigger.from_inside else "T1595",
        )

    def _failed_retries(self, trigger: Trigger) -> Finding:
        rule, flow = self._settings.failed_retries, trigger.flow
        failures = int(trigger.features["peer_failures"])
        # Retrying a dead service at home is a fault. Abroad, it is how a bot looks for its controller.
        calls_out = trigger.from_inside and not trigger.to_inside
        return trigger.finding(
            "failed_retries",
            entities={"ip": trigger.source, "target_ip": flow.dst_ip},
            severity=Severity.MEDIUM if calls_out else Severity.LOW,
            confidence=0.6 * failures / rule.attempts,
            summary=(
                f"{trigger.source} keeps trying {trigger.target}: "
                f"{failures} of its last {rule.attempts} attempts failed."
            ),
            reasons=[
                Reason(
                    f"failures in the last {rule.attempts} attempts at this target",
                    failures,
                    (0, max(math.ceil(rule.failed_share * rule.attempts - 1e-9) - 1, 0)),
                )
            ],
            earlier=[
                evidence
                for evidence in trigger.earlier(fold.FAILED_RETRIES, 2 * rule.gap_seconds)
                if (evidence.event.dst_ip, evidence.event.dst_port) == (flow.dst_ip, flow.dst_port)
            ],
            technique="T1071" if calls_out else "T1046" if trigger.from_inside else "T1595",
        )

    def _flow_model(self, trigger: Trigger, scores: Scores) -> Finding:
        score, flows = float(scores.values[trigger.position]), self._settings.flow_model.flows
        unusual = [
            Reason(fold.DESCRIPTIONS[name], round(value, 2), (low, high))
            for name, (low, high) in scores.usual.items()
            if (value := trigger.features[name]) < low or value > high
        ]
        entities = {"ip": trigger.source}
        if not trigger.from_inside:
            entities["target_ip"] = trigger.flow.dst_ip
        return trigger.finding(
            "flow_model",
            entities=entities,
            severity=Severity.LOW,
            confidence=score,
            summary=(
                f"At least {flows} of the last 32 flows from {trigger.source} resemble attack traffic, "
                f"the latest to {trigger.target}."
            ),
            reasons=[Reason("model score", round(score, 3), (0, self._threshold(scores))), *unusual],
            earlier=trigger.earlier(fold.FLOW_MODEL, math.inf),
            technique="T1046" if trigger.from_inside else "T1595",
            model=scores.model,
        )
