"""Labelled feature rows, and honest ways to hold some of them out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.engine.bundles import Matrix
from tocsin.engine.models import Model
from tocsin.errors import TocsinError

Indexes = NDArray[np.intp]

LEAST_ROWS, LEAST_PER_CLASS = 100, 8
LEAST_GROUPS, MAX_FOLDS, SLICES = 3, 5, 4
# A class of a group with fewer rows than this says less, and is given less than an equal say.
ENOUGH_ROWS = 300
BALANCES = {"full": 1.0, "mild": 0.5, "none": 0.0}


@dataclass(frozen=True)
class Examples:
    model: Model
    matrix: Matrix
    """A column for each of the model's trainable features. The rows of a group are in order of time."""
    labels: Indexes
    groups: NDArray[np.str_]
    """Rows that may share a secret, such as those of one capture, have the same group."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Indexes | NDArray[np.bool_]) -> Self:
        return replace(self, matrix=self.matrix[rows], labels=self.labels[rows], groups=self.groups[rows])

    def require_trainable(self) -> None:
        counts = dict(zip(self.model.classes, np.bincount(self.labels, minlength=len(self.model.classes)), strict=True))
        if len(self) < LEAST_ROWS:
            raise TocsinError(f"there are {len(self)} labelled rows, but training needs at least {LEAST_ROWS}")
        if len(present := [name for name, count in counts.items() if count]) == 1:
            raise TocsinError(
                f"every label is {present[0]}, so there is nothing to tell apart; "
                "add the other class, or give no labels to calibrate the thresholds only"
            )
        if (rarest := min(counts, key=counts.__getitem__)) and counts[rarest] < LEAST_PER_CLASS:
            raise TocsinError(f"{counts[rarest]} rows are {rarest}, but each class needs at least {LEAST_PER_CLASS}")

    def weights(self, balance: str = "full") -> NDArray[np.float64]:
        """With `full`, each class of each group counts alike. Their mean is 1."""
        cells = np.unique(self.groups, return_inverse=True)[1] * len(self.model.classes) + self.labels
        weights: NDArray[np.float64] = np.maximum(np.bincount(cells)[cells], ENOUGH_ROWS) ** -BALANCES[balance]
        return weights / float(weights.mean())

    def sample(self, size: int, rng: np.random.Generator, balance: str = "full") -> Self:
        """At most `size` rows, in their order, with the rare kinds likeliest to stay."""
        if len(self) <= size:
            return self
        keys = rng.exponential(size=len(self)) / self.weights(balance)
        for label in np.unique(self.labels):
            keys[np.flatnonzero(self.labels == label)[np.argsort(keys[self.labels == label])[:LEAST_PER_CLASS]]] = 0
        return self.take(np.sort(np.argpartition(keys, size)[:size]))

    @property
    def is_grouped(self) -> bool:
        """Whether whole groups can be held out while every class is still trained on."""
        held = list(self._held_groups())
        classes = len(np.unique(self.labels))
        return len(held) >= LEAST_GROUPS and all(len(np.unique(self.labels[~rows])) == classes for rows in held)

    def folds(self) -> Iterator[tuple[Indexes, Indexes]]:
        """Rows to train on and rows to validate on: other groups if there are enough, else later rows."""
        if self.is_grouped:
            for held in self._held_groups():
                yield np.flatnonzero(~held), np.flatnonzero(held)
            return
        # Each class is cut by itself, since an attack often fills only one stretch of a log.
        slices = np.zeros(len(self), np.intp)
        for label in np.unique(self.labels):
            rows = self.labels == label
            slices[rows] = np.arange(rows.sum()) * SLICES // rows.sum()
        for later in range(1, SLICES):
            yield np.flatnonzero(slices < later), np.flatnonzero(slices == later)

    def _held_groups(self) -> Iterator[NDArray[np.bool_]]:
        """Groups are dealt to the folds in order of their attack rows, so that each fold gets some."""
        names, group = np.unique(self.groups, return_inverse=True)
        ranks = np.argsort(np.argsort(np.bincount(group, self.labels > 0), kind="stable"))
        for fold in range(min(len(names), MAX_FOLDS)):
            yield ranks[group] % MAX_FOLDS == fold
