"""Observe, score, decide: the one path that every event takes through a detector."""

from dataclasses import dataclass

from tocsin.detectors.contract import Decision, Detector, Observation, Scores
from tocsin.engine.bundles import Bundle
from tocsin.events import Batch
from tocsin.methods.population import NOBODY


@dataclass(frozen=True)
class Result:
    observation: Observation
    scores: Scores | None
    decision: Decision


def detect(detector: Detector, bundle: Bundle | None, batch: Batch) -> Result:
    observation = detector.observe(batch, bundle.population if bundle else NOBODY)
    scores = bundle.score(observation) if bundle else None
    return Result(observation, scores, detector.decide(batch, observation, scores))
