"""Blanking cells on purpose, and the simple ways to fill them. A missing cell is NaN."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import TocsinError

Matrix: TypeAlias = NDArray[np.float32]

CONSTANT = -9999.0
"""Far outside any feature's range, so that a tree can tell it from a reading."""
_KEPT_SHARE = 0.2
"""Of the columns, under MAR."""
_LOG_ODDS_SPAN = 4.0
"""How much likelier a blank is at one end of a kept column than at the other."""


def blank_at_random(matrix: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """MCAR: a copy in which `share` of the cells are blanked, each as likely as any other."""
    return _blank_highest(matrix, rng.random(matrix.shape), _cells(matrix, share))


def blank_by_others(matrix: Matrix, share: float, rng: np.random.Generator) -> Matrix:
    """MAR: a copy in which `share` of all cells are blanked, depending on columns that are left whole.

    A fifth of the columns are left whole. Each other column follows one of them: the log-odds of a blank
    rise or fall with the rank of the row's value there.
    """
    cells, (height, width) = _cells(matrix, share), matrix.shape
    if not cells:
        return matrix.copy()
    count = min(max(1, round(_KEPT_SHARE * width)), (matrix.size - cells) // height)
    if width < 2 or not count:
        raise TocsinError(
            f"cannot blank {share:.0%} of {width} column(s) depending on others, since one must stay whole; "
            "blank a smaller share, or blank at random"
        )
    ranks = np.column_stack([rank_among(column, observed_in_order(column)) for column in matrix.T])
    # Columns are drawn in proportion to how much they vary: following a constant would be MCAR.
    kept = np.argsort(-ranks.var(axis=0) / rng.exponential(size=width), kind="stable")[:count]
    slopes = _LOG_ODDS_SPAN * rng.choice([-1, 1], width)
    urges = slopes * (ranks[:, rng.choice(kept, width)] - 0.5) + rng.logistic(size=matrix.shape)
    urges[:, kept] = -np.inf
    return _blank_highest(matrix, urges, cells)


def observed_in_order(column: Matrix) -> Matrix:
    return np.sort(column[~np.isnan(column)])


def rank_among(values: Matrix, ordered: Matrix) -> Matrix:
    """From 0 to 1. Equal values share their middle rank, and a missing value ranks 0.5."""
    both_ends = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.where(np.isnan(values), 0.5, both_ends / max(2 * len(ordered), 1)).astype(np.float32)


def _cells(matrix: Matrix, share: float) -> int:
    if not 0 <= share <= 1:
        raise TocsinError(f"the share of cells to blank is {share}, but it must be from 0 to 1")
    return round(share * matrix.size)


def _blank_highest(matrix: Matrix, urges: NDArray[np.floating], cells: int) -> Matrix:
    blanked = matrix.copy()
    if cells:
        blanked.flat[np.argpartition(urges, -cells, axis=None)[-cells:]] = np.nan
    return blanked


def _mode(values: Matrix) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


_STATISTICS: dict[str, Callable[[Matrix], float]] = {
    "mean": lambda values: float(values.mean(dtype=np.float64)),
    "median": lambda values: float(np.median(values)),
    "mode": _mode,
}
STRATEGIES = ("constant", *_STATISTICS)


def fill_values(matrix: Matrix, strategy: str) -> Matrix:
    """What to put in each column's gaps. A statistic of no values is 0, and a tied mode is the least."""
    if strategy not in STRATEGIES:
        raise TocsinError(f"there is no fill called {strategy!r}; choose from {', '.join(STRATEGIES)}")
    if strategy == "constant":
        return np.full(matrix.shape[1], CONSTANT, np.float32)
    columns = map(observed_in_order, matrix.T)
    return np.array([_STATISTICS[strategy](values) if len(values) else 0 for values in columns], np.float32)


def fill(matrix: Matrix, values: Matrix) -> Matrix:
    """A copy with each missing cell replaced by its column's entry in `values`."""
    return np.where(np.isnan(matrix), values, matrix)
