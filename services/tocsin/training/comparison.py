"""Whether a candidate bundle is measurably worse than the active one, on the same events."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# One point of false positives is taken to cost as much as ten points of recall.
FALSE_POSITIVE_WEIGHT = 10
TOLERANCE = 0.05
BLOCKS, RESAMPLES = 40, 1000

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Comparison:
    data: str
    recall: tuple[float, float]
    false_positives: tuple[float, float]
    """Each of the active bundle, then of the candidate."""
    gain: tuple[float, float]
    """A 95% interval for the change in recall less the weighted change in false positives."""
    tolerance: float

    @property
    def is_worse(self) -> bool:
        return self.gain[1] < -self.tolerance

    def cells(self) -> list[str]:
        rates = ["" if np.isnan(old) else f"{old:.2%}, {new:.2%}" for old, new in (self.recall, self.false_positives)]
        return [
            self.data,
            *rates,
            "worse" if self.is_worse else "better" if self.gain[0] > 0 else "not measurably worse",
        ]


def compare(data: str, attacks: Flags, active: Flags, candidate: Flags, tolerance: float = TOLERANCE) -> Comparison:
    """Neighbouring events are alike, so the bootstrap draws whole stretches of each class."""
    rng, gains, rates = np.random.default_rng(0), np.zeros(RESAMPLES), []
    for rows, worth in ((attacks, 1), (~attacks, -FALSE_POSITIVE_WEIGHT)):
        if not rows.any():
            rates.append((np.nan, np.nan))
            continue
        rates.append((float(active[rows].mean()), float(candidate[rows].mean())))
        change = candidate[rows].astype(float) - active[rows]
        blocks = [block.mean() for block in np.array_split(change, min(BLOCKS, len(change)))]
        gains += worth * rng.choice(blocks, (RESAMPLES, len(blocks))).mean(axis=1)
    low, high = np.quantile(gains, [0.025, 0.975]).tolist()
    return Comparison(data, rates[0], rates[1], (low, high), tolerance)
