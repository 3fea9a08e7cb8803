"""What the two views of the network share: their table of addresses, and how a trigger becomes a finding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector
from tocsin.detectors.entities import Entities
from tocsin.detectors.network import addresses
from tocsin.detectors.network.evidence import TRACE, TRAIL_LENGTH, cite
from tocsin.events import Batch, Flow, Rows
from tocsin.findings import Evidence, Finding, Reason, Severity, finding_id
from tocsin.methods.addresses import are_inside, ranges

OUTCOME = np.dtype(
    [
        ("threshold", "<f4"),  # That the model's score was held against.
        ("run", "<u2"),  # Suspicious flows among the source's last 32.
        ("tripped", "u1"),  # As bits, the rules whose condition the event meets.
        ("fired", "u1"),  # Those of them that were not cooling down.
    ]
)


@dataclass(slots=True)
class Trigger:
    """An event at which rules fired."""

    position: int
    fired: int
    features: dict[str, float]
    source: str
    """The flow's source as an entity."""
    from_inside: bool
    to_inside: bool
    cited: Evidence
    trail: list[tuple[int, Evidence]]
    """Earlier flows of the entity, each with the rules for which it is evidence."""

    @property
    def flow(self) -> Flow:
        flow: Flow = self.cited.event
        return flow

    @property
    def target(self) -> str:
        """The flow's target with its port, for a sentence."""
        return self.flow.dst_ip if self.flow.dst_port is None else f"{self.flow.dst_ip} port {self.flow.dst_port}"

    def earlier(self, rule: int, window: float) -> list[Evidence]:
        time = self.cited.event.time
        return [
            evidence
            for rules, evidence in self.trail
            if rules & rule and abs((time - evidence.event.time).total_seconds()) <= window
        ]

    def finding(
        self,
        rule: str,
        *,
        entities: dict[str, str],
        severity: Severity,
        confidence: float,
        summary: str,
        reasons: list[Reason],
        earlier: list[Evidence],
        technique: str | None,
        model: str | None = None,
    ) -> Finding:
        """`entities` begins with the one whose rule this is."""
        # What an outsider does matters for the host that it was done to, not for the outsider.
        about_target = "ip" not in entities or ("target_ip" in entities and not self.from_inside)
        return Finding(
            id=finding_id(rule, next(iter(entities.values())), self.flow),
            time=self.cited.event.time,
            stream="network",
            rule=rule,
            severity=severity,
            confidence=round(confidence, 2),
            entities=entities,
            subject="target_ip" if about_target else "ip",
            summary=summary,
            reasons=reasons,
            evidence=[*earlier, self.cited],
            technique=technique,
            model=model,
        )


class NetworkDetector(TableDetector):
    def __init__(self, settings: Settings, entities: Entities) -> None:
        super().__init__(entities, settings.state.idle_seconds)
        self._settings = settings.network
        self._home = ranges(settings.network.home_networks)
        self._facts, self._alarms = entities.parts

    def _triggers(self, batch: Batch, features: Rows, outcomes: Rows, trails: Rows) -> Iterator[Trigger]:
        positions = np.flatnonzero(outcomes["fired"])
        if not len(positions):
            return
        rows, trails, names = batch.events.take(positions), trails[positions], features.dtype.names or ()
        earlier = iter(cite(trails[trails["rules"] != 0], batch.sources))
        for position, fired, values, cited, src_ip, from_inside, to_inside, trail in zip(
            positions.tolist(),
            outcomes["fired"][positions].tolist(),
            features.take(positions).tolist(),
            cite(rows, batch.sources),
            rows["src_ip"].tolist(),
            are_inside(rows["src_ip"].copy(), self._home).tolist(),
            are_inside(rows["dst_ip"].copy(), self._home).tolist(),
            trails["rules"].tolist(),
            strict=True,
        ):
            yield Trigger(
                position,
                fired,
                dict(zip(names, values, strict=True)),
                addresses.source_name(src_ip, from_inside),
                from_inside,
                to_inside,
                cited,
                [(rules, next(earlier)) for rules in trail if rules],
            )


def blank_outcomes(count: int) -> tuple[Rows, Rows]:
    """Room for each event's outcome and, should it fire, its entity's trail."""
    return np.zeros(count, OUTCOME), np.empty((count, TRAIL_LENGTH), TRACE)
