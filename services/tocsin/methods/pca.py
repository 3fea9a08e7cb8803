"""Principal components from sums that can be merged, so that no node has to send its rows.

After Yaseen, Hadad and Taha, "An Anomaly Detection Model Using Principal Component Analysis Technique for Medical
Wireless Sensor Networks" (ICoDSA 2021).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Summary:
    """Of rows that may lack values. Each square holds, at [i, j], a sum over the rows that have both i and j.

    Their diagonals are the paper's count, sum and sum of squares.
    """

    rows: int
    counts: Array
    sums: Array
    """Of column i."""
    products: Array
    minimum: Array
    maximum: Array

    @classmethod
    def of(cls, matrix: Array) -> Self:
        has, known = (~np.isnan(matrix)).astype(float), np.nan_to_num(matrix)
        minimum, maximum = np.fmin.reduce(matrix, initial=np.inf), np.fmax.reduce(matrix, initial=-np.inf)
        return cls(len(matrix), has.T @ has, known.T @ has, known.T @ known, minimum, maximum)

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        """What `of` would give for all of their rows together."""
        parts = list(parts)
        counts, sums, products = np.sum([(one.counts, one.sums, one.products) for one in parts], axis=0)
        minimum, maximum = np.min([one.minimum for one in parts], 0), np.max([one.maximum for one in parts], 0)
        return cls(sum(one.rows for one in parts), counts, sums, products, minimum, maximum)

    @property
    def count(self) -> Array:
        return self.counts.diagonal()

    @property
    def mean(self) -> Array:
        """0 for a column with no value, as is its variance."""
        return self.sums.diagonal() / np.maximum(self.count, 1)

    @property
    def _scatter(self) -> Array:
        mean, crossed = self.mean, self.sums * self.mean
        return self.products - crossed - crossed.T + np.outer(mean, mean) * self.counts

    @property
    def variance(self) -> Array:
        return np.maximum(self._scatter.diagonal(), 0) / np.maximum(self.count, 1)

    @property
    def covariance(self) -> Array:
        """Of the rows with each missing value taken as its column's mean."""
        return self._scatter / max(self.rows, 1)


def principal_axes(covariance: Array, share: float) -> Array:
    """As rows, the fewest eigenvectors that explain this share of the variance, the largest first."""
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1].clip(0), axes.T[::-1]
    kept = axes[: np.searchsorted(variances.cumsum(), share * variances.sum() * (1 - 1e-12)) + 1]
    signs = np.sign(kept[np.arange(len(kept)), np.abs(kept).argmax(axis=1)])  # Either sign is an eigenvector.
    signed: Array = kept * signs[:, None]
    return signed
