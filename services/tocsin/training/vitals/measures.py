"""Running recordings through the detector, and the protocol's measures of what it made of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.contract import Observation, Scores
from tocsin.detectors.vitals.patient import PatientDetector
from tocsin.events import Batch
from tocsin.events.vitals import MEAN_PRESSURE
from tocsin.findings import Finding
from tocsin.training.vitals.faults import Episode
from tocsin.training.vitals.recordings import Recording

REPEAT_READINGS = 15
Flags = NDArray[np.bool_]


class Scorer(Protocol):
    def score(self, observation: Observation) -> Scores: ...


class Run(NamedTuple):
    suspects: NDArray[np.uint8]
    """For each reading, the sensors that were flagged, as bits."""
    findings: list[Finding]

    @property
    def flagged(self) -> Flags:
        return self.suspects.astype(bool)

    def lines(self, rule: str) -> NDArray[np.intp]:
        return np.array([one.evidence[-1].origin["line"] for one in self.findings if one.rule == rule], np.intp)


def observe(batch: Batch) -> Observation:
    return PatientDetector(Settings.model_construct(), 16).observe(batch)


def run(batch: Batch, scorer: Scorer, thresholds: Sequence[tuple[float, float]] = ()) -> list[Run]:
    """From a blank state, at each pair of thresholds or else at the model's own."""
    runs, detector = [], PatientDetector(Settings.model_construct(), 16)
    scores = scorer.score(observation := detector.observe(batch))
    for threshold, least in thresholds or [(scores.threshold, scores.least_threshold)]:
        chosen = replace(scores, threshold=threshold, least_threshold=least)
        findings, suspects = detector.examine(batch, observation, chosen)
        runs.append(Run(suspects, findings + detector.advance(np.inf, batch.sources)))
    return runs


def alerts(flagged: Flags) -> int:
    count, free = 0, 0
    for position in np.flatnonzero(flagged).tolist():
        if position >= free:
            count, free = count + 1, position + REPEAT_READINGS
    return count


# Of one recording with injected faults. Sums of these give every rate.
TALLY = ("episodes", "caught", "right", "hits", "misses", "false", "quiet")


def tally(suspects: NDArray[np.uint8], episodes: Sequence[Episode]) -> NDArray[np.float64]:
    """A detection has the right sensor if the episode's first flagged reading names one that was altered."""
    faulty, caught, right = np.zeros(len(suspects), bool), 0, 0
    for start, end, _, sensors in episodes:
        faulty[start:end] = True
        if len(named := suspects[start:end][suspects[start:end] != 0]):
            caught += 1
            right += any(named[0] >> sensor & 1 for sensor in sensors)
    cells = np.bincount(2 * ~faulty + (suspects == 0), minlength=4)
    return np.array([len(episodes), caught, right, *cells], float)


def rates(counts: NDArray[Any]) -> dict[str, float]:
    episodes, caught, right, hits, misses, false, quiet = np.reshape(counts, (-1, len(TALLY))).sum(axis=0).tolist()
    shares = {
        "recall": (caught, episodes),
        "right_sensor": (right, caught),
        "detection_rate": (hits, hits + misses),
        "accuracy": (hits + quiet, hits + misses + false + quiet),
        "fpr": (false, false + quiet),
        "fnr": (misses, hits + misses),
        "precision": (hits, hits + false),
        "f1": (2 * hits, 2 * hits + misses + false),
    }
    return {name: part / whole if whole else 0.0 for name, (part, whole) in shares.items()}


def hypotension(recording: Recording) -> list[tuple[int, int]]:
    """The stretches covered by runs of 30 minutes of which 27 have a mean pressure above 10 and at most 60."""
    mean = recording.values[:, MEAN_PRESSURE]
    starts = np.convolve((mean > 10) & (mean <= 60), np.ones(30), "valid") >= 27
    edges = np.flatnonzero(np.diff(np.convolve(starts, np.ones(30)) > 0, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
