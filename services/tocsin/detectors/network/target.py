"""The target view's findings: `probed_host`, `flood`, `beacon` and `one_way_sensor`."""

import math

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import enabled_rules
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.network import target_fold as fold
from tocsin.detectors.network.base import NetworkDetector, Trigger, blank_outcomes
from tocsin.detectors.wording import size, span
from tocsin.events import Batch
from tocsin.findings import Finding, Reason, Severity
from tocsin.methods.population import NOBODY, Population
from tocsin.methods.windows import MAX_LEAD


class TargetDetector(NetworkDetector):
    """Blind to floods that the target answers, and to one flow that carries a great many packets."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        super().__init__(settings, Entities(capacity, fold.VERSION, fold.FACTS, fold.ALARMS))
        network = settings.network
        probed, flood, beacon = network.probed_host, network.flood, network.beacon
        self._limits = fold.Limits(
            enabled=enabled_rules(
                {
                    fold.PROBED_HOST: probed,
                    fold.FLOOD: flood,
                    fold.BEACON: beacon,
                    fold.ONE_WAY_SENSOR: network.one_way_sensor,
                }
            ),
            probe_sources=probed.sources,
            probe_ports=probed.ports,
            probe_window=probed.window_seconds,
            flood_flows=flood.flows,
            flood_window=flood.window_seconds,
            flood_share=float(flood.unanswered_share),
            beacon_check_ins=beacon.check_ins,
            beacon_on_time=max(math.ceil(beacon.on_time_share * beacon.check_ins), 1),
            beacon_run=beacon.repeats,
            cooldown=network.cooldown_seconds,
            long_cooldown=network.long_cooldown_seconds,
        )
        self._one_way = np.zeros(65536, bool)
        self._one_way[flood.one_way_ports] = True

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        events = batch.events
        located = self._entities.locate(events["dst_ip"], events["time"])
        features = np.zeros(len(events), fold.FEATURES)
        fold.observe(
            events,
            located.slots,
            located.fresh,
            self._facts,
            self._limits,
            self._home,
            self._one_way,
            features,
        )
        return Observation(features, located.evicted, located.late, notes=located)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        located, features = observation.notes, observation.features
        outcomes, trails = blank_outcomes(len(features))
        state = located.slots, located.fresh, self._alarms
        fold.decide(batch.events, *state, self._limits, self._home, features, outcomes, trails)
        rules = {
            fold.PROBED_HOST: self._probed_host,
            fold.FLOOD: self._flood,
            fold.BEACON: self._beacon,
            fold.ONE_WAY_SENSOR: self._one_way_sensor,
        }
        triggers = self._triggers(batch, features, outcomes, trails)
        findings = [describe(one) for one in triggers for rule, describe in rules.items() if one.fired & rule]
        return Decision(findings, outcomes["tripped"] & fold.ATTACKS != 0)

    def _probed_host(self, trigger: Trigger) -> Finding:
        rule, target = self._settings.probed_host, trigger.flow.dst_ip
        sources, ports = int(trigger.features["failed_sources"]), int(trigger.features["failed_ports"])
        window = span(rule.window_seconds)
        return trigger.finding(
            "probed_host",
            entities={"target_ip": target},
            severity=Severity.LOW,
            confidence=0.9,
            summary=(f"{target} was probed in vain by at least {sources} sources on {ports} ports within {window}."),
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
            summary=(f"{trigger.target} was flooded by {senders}: {unanswered} flows went unanswered within {window}."),
            reasons=[
                Reason(f"unanswered flows within {window}", unanswered, (0, rule.flows - 1)),
                Reason("share of flows that went unanswered", share, (0, rule.unanswered_share)),
            ],
            earlier=trigger.earlier(fold.FLOOD, rule.window_seconds),
            technique="T1498",
        )

    def _beacon(self, trigger: Trigger) -> Finding:
        rule, flow, features = self._settings.beacon, trigger.flow, trigger.features
        on_time, interval, visitors = (
            int(features["on_time"]),
            features["interval"],
            int(features["visitors"]),
        )
        if on_time >= self._limits.beacon_on_time:
            pace = f"every {interval:.0f} seconds or so"
            measure = f"of the last {rule.check_ins} gaps, those near {interval:.0f} seconds"
            reason = Reason(measure, on_time, (0, self._limits.beacon_on_time - 1))
        else:
            pace, interval = f"again and again with {size(features['request_bytes'])}", 0
            reason = Reason("requests of one size in a run", int(features["run"]), (0, rule.repeats - 1))
        # Updaters and telemetry check in too, but slowly, or with a service that many hosts share.
        rare_and_brisk = visitors < fold.POPULAR_SOURCES and interval <= rule.slow_seconds
        return trigger.finding(
            "beacon",
            entities={"ip": trigger.source, "target_ip": flow.dst_ip},
            severity=Severity.MEDIUM if rare_and_brisk and not trigger.to_inside else Severity.LOW,
            confidence=0.7 - 0.08 * visitors,
            summary=f"{trigger.source} checks in with {trigger.target} {pace}.",
            reasons=[reason],
            earlier=[one for one in trigger.earlier(fold.BEACON, fold.DAY) if one.event.src_ip == flow.src_ip],
            technique="T1071",
        )

    def _one_way_sensor(self, trigger: Trigger) -> Finding:
        rule, unanswered = self._settings.flood, int(trigger.features["unanswered"])
        return trigger.finding(
            "one_way_sensor",
            entities={"target_ip": trigger.flow.dst_ip},
            severity=Severity.INFO,
            confidence=0.7,
            summary=(
                f"The sensor has never seen {trigger.target} answer the requests that it keeps getting; "
                "check the mirror port and asymmetric routes."
            ),
            reasons=[Reason(f"unanswered flows within {span(rule.window_seconds)}", unanswered, (0, rule.flows - 1))],
            earlier=trigger.earlier(fold.ONE_WAY_SENSOR, rule.window_seconds),
            technique=None,
        )
