"""What the views of logins share: their evidence, and how a trigger becomes a finding."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.evidence import cite
from tocsin.detectors.subjects import source_name
from tocsin.events import Batch, Login, Row, Rows, to_logins
from tocsin.events.rows import ADDRESS, STAMP
from tocsin.findings import Evidence, Finding, Reason, Severity, finding_id
from tocsin.methods.compiled import compiled

# An earlier login, without its texts. A time of 0 marks an empty one.
TRACE = np.dtype(
    [
        *STAMP,
        ("asn", "<u4"),
        ("ip", ADDRESS),
        ("latitude", "<f4"),
        ("longitude", "<f4"),
        ("outcome", "<u4"),
        ("marks", "<u4"),
    ]
)
TRAIL_LENGTH = 2
TRAIL = np.dtype((TRACE, (TRAIL_LENGTH,)))

# As bits, the rules whose condition an event meets, and those of them that were not cooling down.
OUTCOME = np.dtype([("tripped", "<u2"), ("fired", "<u2")])


@compiled
def keep_trace(trace: Row, login: Row) -> None:
    trace.time, trace.source, trace.offset, trace.index = login.time, login.source, login.offset, login.index
    trace.asn, trace.ip[0], trace.ip[1] = login.asn, login.ip[0], login.ip[1]
    trace.latitude, trace.longitude = login.latitude, login.longitude
    trace.outcome, trace.marks = login.outcome, login.marks


@compiled
def extend_trail(trail: Rows, login: Row) -> None:
    for step in range(TRAIL_LENGTH - 1):
        trail[step] = trail[step + 1]
    keep_trace(trail[TRAIL_LENGTH - 1], login)


@dataclass(slots=True)
class Trigger:
    """An event at which rules fired."""

    position: int
    fired: int
    features: dict[str, float]
    login: Login
    address: tuple[int, int]
    cited: Evidence
    earlier: list[Evidence | None]
    """The traces that the fold gave for it."""

    @property
    def user(self) -> str:
        return str(self.login.user)

    @property
    def source(self) -> str | None:
        """Its address as an entity."""
        return source_name(*self.address) if any(self.address) else None

    @property
    def whence(self) -> str:
        """For a sentence."""
        return f" from {self.source}" if self.source else ""

    def near(self, traces: slice, seconds: float) -> list[Evidence]:
        time = self.cited.event.time
        return [one for one in self.earlier[traces] if one and abs((time - one.event.time).total_seconds()) <= seconds]

    def finding(
        self,
        rule: str,
        *,
        severity: Severity,
        confidence: float,
        summary: str,
        reasons: list[Reason],
        earlier: list[Evidence],
        technique: str | None,
        model: str | None = None,
        subject: str = "user",
        scope: str = "",
        entities: dict[str, str] | None = None,
    ) -> Finding:
        """`scope` tells apart findings of one rule that the same event may raise on the same subject."""
        named = {"user": self.login.user if subject == "user" else None, "ip": self.source}
        entities = entities or {kind: str(name) for kind, name in named.items() if name is not None}
        return Finding(
            id=finding_id(rule, entities[subject] + scope, self.login),
            time=self.cited.event.time,
            stream="logins",
            rule=rule,
            severity=severity,
            confidence=round(confidence, 2),
            entities=entities,
            subject=subject,
            summary=summary,
            reasons=reasons,
            evidence=[*earlier, self.cited],
            technique=technique,
            model=model,
        )


def _cite(batch: Batch) -> list[Evidence]:
    return cite(to_logins(batch), batch)


def triggers(batch: Batch, features: Rows, fired: NDArray[np.uint16], traces: Rows | None = None) -> Iterator[Trigger]:
    """`traces` has a row for each event, which need be filled only where a rule fired."""
    positions = fired.nonzero()[0]
    if not len(positions):
        return
    chosen, names = batch[positions], features.dtype.names or ()
    kept = np.zeros((len(positions), 0), TRACE) if traces is None else traces[positions]
    filled = kept["time"] > 0
    earlier = iter(_cite(Batch(kept[filled], batch.sources)) if filled.any() else ())
    for position, bits, values, cited, ip, slots in zip(
        positions.tolist(),
        fired[positions].tolist(),
        features.take(positions).tolist(),
        _cite(chosen),
        chosen.events["ip"].tolist(),
        filled.tolist(),
        strict=True,
    ):
        trail = [next(earlier) if is_filled else None for is_filled in slots]
        yield Trigger(position, bits, dict(zip(names, values, strict=True)), cited.event, ip, cited, trail)
