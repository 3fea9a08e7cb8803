"""Detection in one process, with no Kafka or Redis: each view is a single partition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.bundles import load_bundle
from tocsin.engine.pipeline import detect
from tocsin.events import Batch
from tocsin.findings import Finding


@dataclass(frozen=True)
class Scanned:
    findings: list[Finding]
    flagged: NDArray[np.bool_]
    scores: dict[str, NDArray[np.float32]]


class Scanner:
    def __init__(self, settings: Settings) -> None:
        self._views = [
            (view, view.detector(settings, settings.state.max_entities), load_bundle(view, settings.models))
            for view in VIEWS
        ]
        self.evicted = 0

    def scan(self, batch: Batch) -> Scanned:
        scanned = Scanned([], np.zeros(len(batch.events), bool), {})
        for view, detector, bundle in self._views if len(batch.events) else ():
            result = detect(detector, bundle, batch)
            scanned.findings.extend(result.decision.findings)
            scanned.flagged[result.decision.flagged] = True
            if view.model and result.scores:
                scanned.scores[view.model] = result.scores.values
            self.evicted += result.observation.evicted
        scanned.findings.sort(key=lambda finding: finding.time)
        return scanned

    def finish(self) -> list[Finding]:
        """The input is over, so whatever waits for a time-out has it now."""
        return [finding for _, detector, _ in self._views for finding in detector.advance(np.inf)]
