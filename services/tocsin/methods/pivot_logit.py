"""Multinomial logit as K-1 independent binary regressions against a pivot, which is class 0.

Fan, "Cyberattacks defense in digital music streaming platforms by mobile distributed machine learning" (2022).
All that a fit needs of a shard of the data is a vector of sums, so the shards can be anywhere.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Standardised features are cut off here, which also bounds what a row can add to a gradient.
REACH = 30.0
# Logits are cut off here, so that no class's probability rounds to 0 in float32.
SUREST = 40.0


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Floats = powers / powers.sum(axis=1, keepdims=True)
    return probabilities


def log_odds(probabilities: NDArray[Any], label: int) -> NDArray[Any]:
    """Of one class against the pivot: the logit of its own regression, whatever the other classes are."""
    own, pivot = np.log(np.maximum(probabilities[:, [label, 0]], 1e-37)).T
    odds: NDArray[Any] = own - pivot
    return odds


def against_pivot(probabilities: NDArray[Any], label: int) -> NDArray[Any]:
    """The probability of a class, given that it is that one or the pivot."""
    own: NDArray[Any] = probabilities[:, label] / np.maximum(probabilities[:, label] + probabilities[:, 0], 1e-37)
    return own


@dataclass(frozen=True)
class Design:
    used: NDArray[np.bool_]
    """For each regression, the features that it takes. A row that lacks them all has no part in it."""
    logged: NDArray[np.bool_]
    """The features that are taken by their inverse hyperbolic sine: a logarithm that keeps 0 and the sign."""
    signs: NDArray[np.int64] | None = None
    """For each feature, 1 if its coefficients may not be negative, -1 if not positive, and 0 if they are free."""
    balance: float = 1.0
    """With 1, a class counts as much as the pivot. With 0, each row counts alike."""
    caution: float = 1.0
    """The pivot then counts so many times over, which fits the model to where false alarms are few."""
    penalty: float = 1e-4

    def transform(self, matrix: NDArray[Any]) -> Floats:
        values = matrix.astype(float)
        values[:, self.logged] = np.arcsinh(values[:, self.logged])
        return values


class Summary(NamedTuple):
    """The sums with which a fit begins."""

    rows: Floats
    """For each regression, those of the pivot and those of its class."""
    moments: Floats
    """For the pivot's rows and for all: each feature's count, sum and sum of squares."""

    @classmethod
    def of(cls, design: Design, vector: Floats) -> Self:
        rows, moments = np.split(vector, [2 * len(design.used)])
        return cls(rows.reshape(-1, 2), moments.reshape(2, 3, len(design.logged)))


class Parameters(NamedTuple):
    centre: Floats
    """The pivot's mean, which also stands in for a missing value."""
    scale: Floats
    weights: Floats
    """For each regression, of a row of the pivot and of one of its class."""
    coefficients: Floats
    """A row for each regression, ending in its intercept."""

    @classmethod
    def initial(cls, design: Design, summary: Summary) -> Self:
        (pivots, pivot_sums, _), (counts, sums, squares) = summary.moments
        centre = pivot_sums / np.maximum(pivots, 1)
        spread = (squares - 2 * centre * sums + counts * centre**2) / np.maximum(counts, 1)
        weights = np.maximum(summary.rows, 1) ** -design.balance * [design.caution, 1]
        weights /= np.maximum((weights * summary.rows).sum(axis=1, keepdims=True), 1e-12)
        scale = np.where(spread > 1e-8, np.sqrt(np.abs(spread)), 1)
        return cls(centre, scale, weights, np.zeros((len(design.used), len(centre) + 1)))

    @classmethod
    def of(cls, design: Design, vector: Floats) -> Self:
        regressions, width = design.used.shape
        centre, scale, weights, coefficients = np.split(vector, np.cumsum([width, width, 2 * regressions]))
        return cls(centre, scale, weights.reshape(regressions, 2), coefficients.reshape(regressions, width + 1))

    def standardise(self, values: Floats) -> Floats:
        """With a last column of ones."""
        standard = np.nan_to_num((values - self.centre) / self.scale).clip(-REACH, REACH)
        return np.column_stack([standard, np.ones(len(values))])

    def probabilities(self, design: Design, matrix: NDArray[Any]) -> Floats:
        logits = (self.standardise(design.transform(matrix)) @ self.coefficients.T).clip(-SUREST, SUREST)
        return softmax(np.column_stack([np.zeros(len(matrix)), logits]))


def flat(parts: Summary | Parameters) -> Floats:
    return np.concatenate([part.ravel() for part in parts])


class Shard:
    """Labelled rows, and the two answers that a fit needs of them. Answers of several shards add up."""

    def __init__(self, design: Design, matrix: NDArray[Any], labels: NDArray[np.intp]) -> None:
        self._design, self._values, self._labels = design, design.transform(matrix), labels
        has_features = ~np.isnan(self._values) @ design.used.T
        self._own = labels[:, None] == np.arange(1, len(design.used) + 1)
        self._pivot, self._own = has_features & (labels[:, None] == 0), has_features & self._own
        self._scaling, self._standard = b"", np.empty(0)

    def answer(self, question: Floats) -> Floats:
        """To an empty question, the summary. To parameters, the loss at them and then its gradient."""
        return self._gradient(Parameters.of(self._design, question)) if len(question) else flat(self._summary())

    def _summary(self) -> Summary:
        moments = [
            [(~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0), np.nansum(values**2, axis=0)]
            for values in (self._values[self._labels == 0], self._values)
        ]
        return Summary(np.stack([self._pivot.sum(axis=0), self._own.sum(axis=0)], axis=1), np.array(moments))

    def _gradient(self, parameters: Parameters) -> Floats:
        if (scaling := parameters.centre.tobytes() + parameters.scale.tobytes()) != self._scaling:
            self._scaling, self._standard = scaling, parameters.standardise(self._values)
        logits = self._standard @ parameters.coefficients.T
        weights = self._pivot * parameters.weights[:, 0] + self._own * parameters.weights[:, 1]
        fading = np.exp(-np.abs(logits))
        loss = (weights * (np.maximum(logits, 0) + np.log1p(fading) - self._own * logits)).sum()
        errors = weights * (np.where(logits > 0, 1, fading) / (1 + fading) - self._own)
        return np.append(loss, errors.T @ self._standard)
