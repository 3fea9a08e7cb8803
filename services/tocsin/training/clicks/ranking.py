"""How well scores rank strangers above owners, at one threshold for all users."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve


@dataclass(frozen=True)
class Ranking:
    false_positives: NDArray[np.float64]
    recalls: NDArray[np.float64]

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recalls, self.false_positives))

    def recall(self, false_positives: float) -> float:
        """At the lowest threshold that gives no more false positives than this."""
        return float(self.recalls[np.searchsorted(self.false_positives, false_positives, side="right") - 1])


def ranked(scores: NDArray[Any], is_stranger: NDArray[np.bool_], weights: NDArray[Any] | None = None) -> Ranking:
    return Ranking(*roc_curve(is_stranger, scores, sample_weight=weights, drop_intermediate=False)[:2])
