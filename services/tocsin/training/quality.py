"""Measures of a classifier, and how sure they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from tocsin.engine.bundles import Matrix, attack_scores
from tocsin.training.examples import Examples, Indexes

RESAMPLES = 1000
# No one runs a detector at more false positives than this, so how it ranks beyond is of no interest.
USABLE_FALSE_POSITIVES = 0.05

Counts = NDArray[np.float64]


def confusion(labels: Indexes, called: Indexes, classes: int, weights: Any = None) -> Counts:
    """A row for each true class, and a column for each class called."""
    counts = np.bincount(labels * classes + called, weights, minlength=classes**2)
    return counts.astype(float).reshape(classes, classes)


def _share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else np.nan


def accuracy(counts: Counts) -> float:
    return _share(counts.trace(), counts.sum())


def macro_f1(counts: Counts) -> float:
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return float(np.mean(2 * counts.diagonal()[sizes > 0] / sizes[sizes > 0]))


RATES: dict[str, Callable[[Counts], float]] = {
    "accuracy": accuracy,
    "recall": lambda counts: _share(counts[1:, 1:].sum(), counts[1:].sum()),
    "false-positive rate": lambda counts: _share(counts[0, 1:].sum(), counts[0].sum()),
    "specificity": lambda counts: _share(counts[0, 0], counts[0].sum()),
    "precision": lambda counts: _share(counts[1:, 1:].sum(), counts[:, 1:].sum()),
    "macro-F1": macro_f1,
}


def quality(examples: Examples, probabilities: Matrix) -> float:
    """From 0 to 1, with each class of each group counting alike, and needing no threshold."""
    classes, weights = len(examples.model.classes), examples.weights()
    if classes > 2:
        return macro_f1(confusion(examples.labels, probabilities.argmax(axis=1), classes, weights))
    scores = attack_scores(probabilities)
    return float(roc_auc_score(examples.labels, scores, sample_weight=weights, max_fpr=USABLE_FALSE_POSITIVES))


def quality_name(examples: Examples) -> str:
    return "macro-F1" if len(examples.model.classes) > 2 else f"AUC up to {USABLE_FALSE_POSITIVES:.0%} false positives"


@dataclass(frozen=True)
class Estimate:
    value: float
    bias: float
    variance: float
    low: float
    high: float
    """The ends of a 95% interval."""

    def percent(self, digits: int = 1) -> str:
        return f"{self.value:.{digits}%} ({self.low:.{digits}%} to {self.high:.{digits}%})"


def bootstrap(units: NDArray[Any], statistic: Callable[[Any], Any], seed: int) -> Estimate:
    """Draws whole units, such as captures, along the first axis. Draws that give NaN are left out."""
    draws = np.random.default_rng(seed).integers(len(units), size=(RESAMPLES, len(units)))
    value, values = float(statistic(units)), np.array([statistic(units[draw]) for draw in draws])
    if np.isnan(values).all():
        return Estimate(value, np.nan, np.nan, np.nan, np.nan)
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    return Estimate(value, float(np.nanmean(values)) - value, float(np.nanvar(values, ddof=1)), low, high)


def estimate(units: Counts, rate: Callable[[Counts], float], seed: int) -> Estimate:
    """For a stack of confusion matrices."""
    return bootstrap(units, lambda drawn: rate(drawn.sum(axis=0)), seed)
