"""The validation rows that a bundle keeps, so that it can be compared with another before promotion."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.bundles import Bundle, Matrix, attack_scores

FILE, MAX_ROWS = "holdout.npz", 20_000


@dataclass(frozen=True)
class Holdout:
    """Features only: no address, time or record."""

    names: list[str]
    matrix: Matrix
    attacks: NDArray[np.bool_]
    unseen: Matrix | None = None
    """Scores by models of the bundle's recipe that had not seen the row. The bundle itself has."""

    def dump(self) -> bytes:
        stream = io.BytesIO()
        np.savez_compressed(stream, **vars(self))
        return stream.getvalue()

    @classmethod
    def of(cls, bundle: Bundle) -> Self | None:
        if FILE not in bundle.manifest.checksums:
            return None
        with np.load(bundle.folder / FILE, allow_pickle=False) as arrays:
            return cls(arrays["names"].tolist(), arrays["matrix"], arrays["attacks"], arrays["unseen"])

    def scores(self, bundle: Bundle) -> Matrix:
        """A feature that the rows lack is given as missing. A bundle gains nothing from another's population."""
        padded = np.column_stack([self.matrix, np.full(len(self.matrix), np.nan, np.float32)])
        if not bundle.population.users:
            views = [view for view in VIEWS if view.model == bundle.manifest.name]
            for name, value in (pair for view in views for pair in view.census_features.items()):
                padded[:, np.flatnonzero(np.isin(self.names, name))] = value
        columns = [self.names.index(name) if name in self.names else -1 for name in bundle.manifest.features]
        return attack_scores(bundle.graph(padded.take(columns, axis=1)))
