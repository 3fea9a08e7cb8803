"""Detection in one process, with no Kafka or Redis: each view is a single partition."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.detectors.contract import Detector, View
from tocsin.engine.bundles import Bundle, attack_scores
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.events import Batch, Source
from tocsin.findings import Finding
from tocsin.formats import kdd


@dataclass(frozen=True)
class Scanned:
    findings: list[Finding]
    flagged: NDArray[np.bool_]
    scores: dict[str, NDArray[np.float32]]
    """NaN for an event that has none."""
    classes: list[str] | None = None
    """Of KDD records, which name no entity and so give no findings."""


class Scanner:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._library = settings, Library(settings.models)
        self._started: dict[View, tuple[Detector, Bundle | None]] = {}
        self._sources: Mapping[int, Source] = {}
        self.evicted = 0

    def scan(self, batch: Batch) -> Scanned:
        if batch.events.dtype == kdd.KDD:
            return self._classify(batch)
        self._sources = batch.sources
        scanned = Scanned([], np.zeros(len(batch), bool), {})
        for view in VIEWS:
            if view.dtype == batch.events.dtype:
                self._show(view, batch, scanned)
        scanned.findings.sort(key=lambda finding: finding.time)
        return scanned

    def _show(self, view: View, batch: Batch, scanned: Scanned) -> None:
        chosen = view.chosen(batch)
        if not len(own := batch[chosen]):
            return
        if view not in self._started:
            detector = view.detector(self._settings, self._settings.state.max_entities)
            self._started[view] = detector, self._library.for_view(view)
        result = detect(*self._started[view], own)
        scanned.findings.extend(result.decision.findings)
        scanned.flagged[chosen] |= result.decision.flagged
        for name, values in result.decision.scores.items():
            scanned.scores.setdefault(name, np.full(len(batch), np.nan, np.float32))[chosen] = values
        self.evicted += result.observation.evicted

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
        detectors = [detector for detector, _ in self._started.values()]
        return [finding for detector in detectors for finding in detector.advance(np.inf, self._sources)]
