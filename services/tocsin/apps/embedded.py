"""Detection in one process, with no Kafka or Redis: each view is a single partition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.bundles import Bundle, attack_scores
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.events import Batch
from tocsin.findings import Finding
from tocsin.formats import kdd


@dataclass(frozen=True)
class Scanned:
    findings: list[Finding]
    flagged: NDArray[np.bool_]
    scores: dict[str, NDArray[np.float32]]
    classes: list[str] | None = None
    """Of KDD records, which name no entity and so give no findings."""


class Scanner:
    def __init__(self, settings: Settings) -> None:
        self._library = Library(settings.models)
        self._views = [
            (view, view.detector(settings, settings.state.max_entities), self._library.for_view(view)) for view in VIEWS
        ]
        self.evicted = 0

    def scan(self, batch: Batch) -> Scanned:
        if batch.events.dtype == kdd.KDD and len(batch.events):
            return self._classify(batch)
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

    @cached_property
    def _kdd(self) -> Bundle:
        return self._library.active(kdd.NAME)

    def _classify(self, batch: Batch) -> Scanned:
        probabilities = self._kdd.probabilities(kdd.features_of(batch.events))
        called = probabilities.argmax(axis=1)
        return Scanned(
            [],
            called > 0,
            {kdd.NAME: attack_scores(probabilities)},
            [kdd.CLASSES[at] for at in called.tolist()],
        )

    def finish(self) -> list[Finding]:
        """The input is over, so whatever waits for a time-out has it now."""
        return [finding for _, detector, _ in self._views for finding in detector.advance(np.inf)]
