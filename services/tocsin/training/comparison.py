"""Whether a candidate bundle is measurably worse than the active one, on the same events."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.engine.bundles import Matrix

# One point of false positives is taken to cost as much as ten points of recall.
FALSE_POSITIVE_WEIGHT = 10
BLOCKS, RESAMPLES = 40, 1000
CHANCE = 0.6
"""An AUC under this is little better than a coin."""

Flags = NDArray[np.bool_]


class Contender(NamedTuple):
    scores: Matrix
    threshold: float


class Tolerance(NamedTuple):
    gain: float
    separation: float


@dataclass(frozen=True)
class Comparison:
    data: str
    recall: tuple[float, float]
    false_positives: tuple[float, float]
    separation: tuple[float, float]
    """These three are each of the active bundle, then of the candidate."""
    gain: tuple[float, float]
    """A 95% interval for the change in recall less the weighted change in false positives."""
    tolerance: Tolerance

    @property
    def is_worse(self) -> bool:
        """A model that flags nothing has no false positives, so how it ranks events counts too."""
        before, after = self.separation
        return self.gain[1] < -self.tolerance.gain or after < CHANCE or after < before - self.tolerance.separation

    def cells(self) -> list[str]:
        pairs = self.recall, self.false_positives, self.separation
        rates = ["" if np.isnan(old) else f"{old:.2%}, {new:.2%}" for old, new in pairs]
        return [self.data, *rates, "worse" if self.is_worse else "not measurably worse"]


def separation(attacks: Flags, scores: Matrix) -> float:
    """The AUC: how often an attack outscores a benign event. NaN without both."""
    if attacks.all() or not attacks.any():
        return np.nan
    benign = np.sort(scores[~attacks])
    outscored = np.searchsorted(benign, scores[attacks], "left") + np.searchsorted(benign, scores[attacks], "right")
    return float(outscored.mean() / 2 / len(benign))


def compare(data: str, attacks: Flags, active: Contender, candidate: Contender, tolerance: Tolerance) -> Comparison:
    """Neighbouring events are alike, so the bootstrap draws whole stretches of each class."""
    before, after = (one.scores >= one.threshold for one in (active, candidate))
    rng, gains, rates = np.random.default_rng(0), np.zeros(RESAMPLES), []
    for rows, worth in ((attacks, 1), (~attacks, -FALSE_POSITIVE_WEIGHT)):
        if not rows.any():
            rates.append((np.nan, np.nan))
            continue
        rates.append((float(before[rows].mean()), float(after[rows].mean())))
        change = after[rows].astype(float) - before[rows]
        blocks = [block.mean() for block in np.array_split(change, min(BLOCKS, len(change)))]
        gains += worth * rng.choice(blocks, (RESAMPLES, len(blocks))).mean(axis=1)
    low, high = np.quantile(gains, [0.025, 0.975]).tolist()
    separations = separation(attacks, active.scores), separation(attacks, candidate.scores)
    return Comparison(data, rates[0], rates[1], separations, (low, high), tolerance)
