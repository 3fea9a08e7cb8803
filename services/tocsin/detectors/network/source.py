"""The source view's findings: `port_scan`, `failed_retries`, `exfiltration`, `flow_model`, `one_way_sensor`."""

import math
import zlib

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import enabled_rules
from tocsin.detectors.contract import Decision, Driver, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.network import source_fold as fold
from tocsin.detectors.network.addresses import source_keys
from tocsin.detectors.network.base import NetworkDetector, Trigger, blank_outcomes
from tocsin.detectors.network.uploads import HOUR, UploadLimits
from tocsin.detectors.wording import size, span
from tocsin.events import Batch, Row
from tocsin.findings import Finding, Reason, Severity
from tocsin.methods.population import NOBODY, Population


class SourceDetector(NetworkDetector):
    """Blind to scans slower than its window, and to uploads that stay within the host's own habits."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(settings, Entities(capacity, fold.VERSION, fold.FACTS, fold.ALARMS))
        network = settings.network
        scan, retries, model = network.port_scan, network.failed_retries, network.flow_model
        upload = network.exfiltration
        self._limits = fold.Limits(
            enabled=enabled_rules(
                {
                    fold.PORT_SCAN: scan,
                    fold.FAILED_RETRIES: retries,
                    fold.FLOW_MODEL: model,
                    fold.EXFILTRATION: upload,
                    fold.ONE_WAY_SENSOR: network.one_way_sensor,
                }
            ),
            scan_targets=scan.targets,
            scan_window=scan.window_seconds,
            scan_share=float(scan.failed_share),
            retry_attempts=retries.attempts,
            retry_share=float(retries.failed_share),
            retry_gap=retries.gap_seconds,
            model_flows=model.flows,
            outside_model_flows=model.outside_flows,
            warm_up_flows=model.warm_up_flows if model.threshold is None else 0,
            warm_up_outliers=float(model.warm_up_outliers),
            uploads=UploadLimits(
                least_bytes=float(upload.least_bytes),
                least_odd_bytes=float(upload.least_odd_bytes),
                learning_bytes=float(upload.learning_bytes),
                learning_seconds=upload.learning_seconds,
                factor=float(upload.factor),
            ),
            cooldown=network.cooldown_seconds,
            long_cooldown=network.long_cooldown_seconds,
        )

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        events = batch.events
        located = self._entities.locate(source_keys(events, self._home), events["time"])
        features = np.zeros(len(events), fold.FEATURES)
        fold.observe(events, located.slots, located.fresh, self._facts, self._limits, self._home, features)
        return Observation(features, located.evicted, located.late, notes=located)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        located, features = observation.notes, observation.features
        outcomes, trails = blank_outcomes(len(features))
        state, verdicts = (located.slots, located.fresh, self._alarms), self._verdicts(scores, len(features))
        fold.decide(batch.events, *state, self._limits, self._home, features, verdicts, outcomes, trails)
        by_model = np.flatnonzero(outcomes["fired"] & fold.FLOW_MODEL)
        drivers = iter(scores.explain(features.take(by_model)) if scores and len(by_model) else ())
        rules = {
            fold.PORT_SCAN: self._port_scan,
            fold.FAILED_RETRIES: self._failed_retries,
            fold.EXFILTRATION: self._exfiltration,
            fold.ONE_WAY_SENSOR: self._one_way_sensor,
        }
        findings = []
        for trigger in self._triggers(batch, features, outcomes, trails):
            findings += [describe(trigger) for rule, describe in rules.items() if trigger.fired & rule]
            if scores and trigger.fired & fold.FLOW_MODEL:
                findings.append(self._flow_model(trigger, scores, outcomes[trigger.position], next(drivers)))
        return Decision(findings, outcomes["tripped"] & fold.ATTACKS != 0, {"flow": scores.values} if scores else {})

    def _verdicts(self, scores: Scores | None, count: int) -> fold.Verdicts:
        if scores is None:
            return fold.Verdicts(np.zeros(count, np.float32), 0, 2.0, 2.0)
        values, fixed = np.ascontiguousarray(scores.values), self._settings.flow_model.threshold
        if fixed is not None:
            return fold.Verdicts(values, 0, float(fixed), float(fixed))
        return fold.Verdicts(values, zlib.crc32(scores.model.encode()), scores.threshold, scores.least_threshold)

    def _port_scan(self, trigger: Trigger) -> Finding:
        rule, features = self._settings.port_scan, trigger.features
        targets, window = int(features["failed_targets"]), span(rule.window_seconds)
        entities = {"ip": trigger.source}
        if features["failed_ports"] == targets:
            entities["target_ip"] = trigger.flow.dst_ip
            what = f"ports of {trigger.flow.dst_ip}"
        elif features["failed_hosts"] == targets:
            what = "hosts by ping" if trigger.flow.protocol == "icmp" else f"hosts on port {trigger.flow.dst_port}"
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

    def _exfiltration(self, trigger: Trigger) -> Finding:
        sent, usual, limit = (trigger.features[name] for name in ("uploaded", "usual_upload", "upload_limit"))
        before = f"its heaviest hour had been {size(usual)}" if usual else "it had made no such upload before"
        return trigger.finding(
            "exfiltration",
            entities={"ip": trigger.source, "target_ip": trigger.flow.dst_ip},
            severity=Severity.MEDIUM,
            confidence=min(0.5 + 0.2 * math.log10(sent / limit), 0.9),
            summary=f"{trigger.source} sent out {size(sent)} in an hour, last to {trigger.target}; {before}.",
            reasons=[Reason("bytes uploaded in an hour", round(sent), (0, round(usual)))],
            earlier=trigger.earlier(fold.EXFILTRATION, HOUR),
            technique="T1048",
        )

    def _one_way_sensor(self, trigger: Trigger) -> Finding:
        flows, side = int(trigger.features["one_sided"]), "sends" if trigger.flow.dst_packets else "receives"
        return trigger.finding(
            "one_way_sensor",
            entities={"ip": trigger.source},
            severity=Severity.INFO,
            confidence=flows / fold.ONE_SIDED_AMONG,
            summary=(
                f"The sensor misses what {trigger.source} {side}, so the model is off for it; "
                "check the mirror port, asymmetric routes and checksum offloading."
            ),
            reasons=[
                Reason(
                    f"one-sided among the last {fold.ONE_SIDED_AMONG} conversations",
                    flows,
                    (0, fold.ONE_SIDED_FLOWS - 1),
                )
            ],
            earlier=trigger.earlier(fold.ONE_WAY_SENSOR, math.inf),
            technique=None,
        )

    def _flow_model(self, trigger: Trigger, scores: Scores, outcome: Row, drivers: list[Driver]) -> Finding:
        score, threshold = float(scores.values[trigger.position]), float(outcome["threshold"])
        entities = {"ip": trigger.source}
        if not trigger.from_inside:
            entities["target_ip"] = trigger.flow.dst_ip
        return trigger.finding(
            "flow_model",
            entities=entities,
            severity=Severity.LOW,
            confidence=score,
            summary=(
                f"{outcome['run']} of the last 32 flows from {trigger.source} resemble attack traffic, "
                f"the latest to {trigger.target}."
            ),
            reasons=[
                *(Reason(fold.DESCRIPTIONS[name], observed, usual) for name, observed, usual in drivers),
                Reason("model score", round(score, 4), (0, round(threshold, 4))),
            ],
            earlier=trigger.earlier(fold.FLOW_MODEL, math.inf),
            technique="T1046" if trigger.from_inside else "T1595",
            model=scores.model,
        )
