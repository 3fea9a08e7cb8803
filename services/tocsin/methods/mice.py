"""Multiple imputation by chained equations.

Gaps start as random draws from their column. Then, for a few rounds, each column is modelled on all the
others and its gaps are drawn again. Only observed values are drawn, so a count stays whole and a rate in
range. A column with no observed value is filled with 0.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from tocsin.errors import TocsinError
from tocsin.methods.missing import Matrix, observed_in_order, rank_among

ROUNDS = 7
ROUNDS_FOR_NEW_ROWS = 10
"""More, since these rounds only draw and fit nothing."""
SAMPLE_ROWS = 6000
"""The most rows that one column's model is fitted on."""
DONORS = 5
"""The fewest sampled rows that a number is drawn from."""
LEVELS = 12
"""How many of a discrete field's commonest values predict other columns."""


class _Equation(Protocol):
    def draw(self, predictors: Matrix, rng: Generator) -> Matrix: ...


class _Marginal:
    """Draws any observed value, whatever the rest of the row holds."""

    def __init__(self, observed: Matrix) -> None:
        self._observed = observed

    def draw(self, predictors: Matrix, rng: Generator) -> Matrix:
        return rng.choice(self._observed, len(predictors))


class _MeanMatching:
    """Predictive mean matching: copies the value of a row that has the same predicted mean.

    A regression tree predicts the mean, so every row has exact matches: at least the rows of its leaf.
    """

    def __init__(self, predictors: Matrix, values: Matrix, rng: Generator) -> None:
        seed = int(rng.integers(2**31))
        self._model = DecisionTreeRegressor(min_samples_leaf=DONORS, max_features=0.5, random_state=seed)
        # Ranks, since one transfer of a gigabyte would otherwise decide every split.
        means = self._model.fit(predictors, rank_among(values, np.sort(values))).predict(predictors)
        order = np.argsort(means, kind="stable")
        self._means, self._donors = means[order], values[order]

    def draw(self, predictors: Matrix, rng: Generator) -> Matrix:
        means = self._model.predict(predictors)
        first, end = np.searchsorted(self._means, means, "left"), np.searchsorted(self._means, means, "right")
        return self._donors.take(rng.integers(first, end, len(means)))


class _Logistic:
    """Draws a value with the probability that a multinomial logistic model gives it."""

    def __init__(self, predictors: Matrix, values: Matrix, rng: Generator) -> None:
        self._values, codes = np.unique(values, return_inverse=True)
        with warnings.catch_warnings():
            # A rough fit is enough to draw from, and a small sample may hold most values only once.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            # Scaled, or the penalty would mute a rare flag that all but decides the value.
            self._model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=30)).fit(predictors, codes)

    def draw(self, predictors: Matrix, rng: Generator) -> Matrix:
        bounds = self._model.predict_proba(predictors).cumsum(axis=1)[:, :-1]
        drawn: Matrix = self._values[(bounds < rng.random((len(predictors), 1))).sum(axis=1)]
        return drawn


class _Columns:
    """What is observed in each column, and how a column is shown to the models of the others."""

    def __init__(self, matrix: Matrix, discrete: Sequence[int], wider: "_Columns | None" = None) -> None:
        """A column that is empty in `matrix` borrows the values that `wider` has seen."""
        spare = wider.observed if wider else [np.zeros(1, np.float32)] * matrix.shape[1]
        observed = map(observed_in_order, matrix.T)
        self.observed: list[Matrix] = [own if len(own) else spare[at] for at, own in enumerate(observed)]
        self.levels = {}
        for column in discrete:
            values, counts = np.unique(self.observed[column], return_counts=True)
            self.levels[column] = values[np.argsort(-counts, kind="stable")[:LEVELS]]
        widths = [len(self.levels[at]) if at in self.levels else 1 for at in range(matrix.shape[1])]
        self.spans = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]

    def encode(self, column: int, values: Matrix) -> Matrix:
        if column in self.levels:
            return np.equal.outer(values, self.levels[column]).astype(np.float32)
        return rank_among(values, self.observed[column])[:, None]


class _Chain:
    """One completed copy of some rows, which improves as its gaps are drawn again."""

    def __init__(self, rows: Matrix, columns: _Columns, rng: Generator) -> None:
        self.rows, self._columns, self._rng = rows.copy(), columns, rng
        self._missing = np.isnan(rows).T.copy()
        self.incomplete: list[int] = np.flatnonzero(self._missing.any(axis=1)).tolist()
        for column in self.incomplete:
            gaps = self._missing[column]
            self.rows[gaps, column] = rng.choice(columns.observed[column], gaps.sum())
        self._encoded = np.hstack([columns.encode(*pair) for pair in enumerate(self.rows.T)])

    def fit(self, column: int) -> _Equation:
        known = np.flatnonzero(~self._missing[column])
        # A fresh sample for each model makes the sets differ as much as the models are uncertain.
        sample = self._rng.choice(known, min(len(known), SAMPLE_ROWS), replace=len(known) <= SAMPLE_ROWS)
        values = self.rows[sample, column]
        if not len(values) or values.min() == values.max():
            return _Marginal(self._columns.observed[column])
        kind = _Logistic if column in self._columns.levels else _MeanMatching
        return kind(self._predictors(column, sample), values, self._rng)

    def redraw(self, column: int, equation: _Equation) -> None:
        gaps = np.flatnonzero(self._missing[column])
        self.rows[gaps, column] = values = equation.draw(self._predictors(column, gaps), self._rng)
        self._encoded[gaps, self._columns.spans[column]] = self._columns.encode(column, values)

    def run(self) -> "_Chain":
        for column in self.incomplete * ROUNDS:
            self.redraw(column, self.fit(column))
        return self

    def _predictors(self, column: int, rows: NDArray[np.intp]) -> Matrix:
        predictors = self._encoded[rows]
        predictors[:, self._columns.spans[column]] = 0
        return predictors


def _check(sets: int) -> None:
    if sets < 1:
        raise TocsinError(f"the number of completed sets is {sets}, but it must be at least 1")


def complete(
    matrix: Matrix, discrete: Sequence[int], *, sets: int, rng: Generator, labels: NDArray[Any] | None = None
) -> list[Matrix]:
    """`sets` copies of `matrix`, each with its own draws for the missing cells.

    With `labels`, each class has its own equations, so a rare class is not filled to look like a common one.
    The filled cells then carry the label: never validate a classifier on such rows. Use `Imputer` for those.
    """
    _check(sets)
    if labels is None:
        labels = np.zeros(len(matrix))
    if len(labels) != len(matrix):
        raise TocsinError(f"there are {len(labels)} labels for {len(matrix)} rows; give one for each row")
    whole, completed = _Columns(matrix, discrete), [matrix.copy() for _ in range(sets)]
    for label in np.unique(labels):
        members = labels == label
        columns = _Columns(rows := matrix[members], discrete, whole)
        for copy in completed:
            copy[members] = _Chain(rows, columns, rng).run().rows
    return completed


class Imputer:
    """Equations fitted on training rows, which may have gaps, to complete new rows that have no labels."""

    def __init__(self, matrix: Matrix, discrete: Sequence[int], *, sets: int, rng: Generator) -> None:
        _check(sets)
        self._columns = _Columns(matrix, discrete)
        chains = (_Chain(matrix, self._columns, rng).run() for _ in range(sets))
        self._equations = [[chain.fit(column) for column in range(matrix.shape[1])] for chain in chains]

    def complete(self, rows: Matrix, rng: Generator) -> list[Matrix]:
        """One completed copy for each set. Nothing is learnt from `rows`."""
        if rows.shape[1] != (width := len(self._columns.observed)):
            raise TocsinError(f"the rows have {rows.shape[1]} columns, but the imputer was fitted on {width}")
        completed = []
        for equations in self._equations:
            chain = _Chain(rows, self._columns, rng)
            for column in chain.incomplete * ROUNDS_FOR_NEW_ROWS:
                chain.redraw(column, equations[column])
            completed.append(chain.rows)
        return completed


def pool_scores(scores: Sequence[Matrix]) -> Matrix:
    """The mean of the class scores that came of each completed set."""
    pooled: Matrix = np.mean(scores, axis=0)
    return pooled


def pool_estimates(estimates: Sequence[float], variances: Sequence[float]) -> tuple[float, float]:
    """Rubin's rules: one estimate and its standard error, from each set's estimate and sampling variance."""
    between = np.var(estimates, ddof=1) if len(estimates) > 1 else 0
    return float(np.mean(estimates)), math.sqrt(np.mean(variances) + (1 + 1 / len(estimates)) * between)
