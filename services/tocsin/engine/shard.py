"""One partition of one view: its detector, and its place in the keyed log."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tocsin.detectors.contract import Detector, View
from tocsin.engine.blocks import Block
from tocsin.engine.bundles import Bundle
from tocsin.engine.checkpoints import Checkpoint
from tocsin.engine.pipeline import Result, detect
from tocsin.events import Batch
from tocsin.findings import Finding
from tocsin.methods.texts import joined

# Enough to spread the cost of a call, and little enough to stay in the processor's cache.
PIECE_BYTES = 300_000


@dataclass
class Applied:
    findings: list[Finding] = field(default_factory=list)
    intruders: list[Finding] = field(default_factory=list)
    events: int = 0
    repeats: int = 0
    late: int = 0
    evicted: int = 0
    watermark: float | None = None
    scored: list[Result] = field(default_factory=list)


@dataclass
class Shard:
    view: View
    detector: Detector
    bundle: Bundle | None
    checkpoint: Checkpoint

    def apply(self, blocks: Sequence[Block]) -> Applied:
        """Small blocks between ticks go through the detector together."""
        applied = Applied()
        pending: list[Batch] = []
        for block in blocks:
            self.checkpoint.hear(block)
            if block.events:
                pending.append(block.batch(self.view))
                if sum(batch.events.nbytes for batch in pending) >= PIECE_BYTES:
                    self._detect(pending, applied)
            else:
                self._detect(pending, applied)
                applied.watermark = self.checkpoint.watermark(block.written)
                applied.findings += self.detector.advance(applied.watermark, self.checkpoint.sources)
        self._detect(pending, applied)
        return applied

    def _detect(self, pending: list[Batch], applied: Applied) -> None:
        if not pending:
            return
        received = joined(pending)
        pending.clear()
        events = self.checkpoint.drop_repeats(received)
        applied.events += len(events)
        applied.repeats += len(received) - len(events)
        if len(events):
            result = detect(self.detector, self.bundle, events)
            applied.findings += result.decision.findings
            applied.intruders += result.decision.intruders
            applied.scored.append(result)
            applied.late += result.observation.late
            applied.evicted += result.observation.evicted
