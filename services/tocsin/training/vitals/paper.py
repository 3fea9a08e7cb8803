"""The paper's model: impute, denoise, scale, standardise, PCA and logistic regression, as one graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from tocsin.detectors.vitals.alarms import CLASSES, KINDS, OFFSET
from tocsin.engine.bundles import Graph, Matrix
from tocsin.events.vitals import CHANNELS, PRESSURE
from tocsin.methods.pca import Array, Summary, principal_axes
from tocsin.training.vitals.faults import Protocol, inject
from tocsin.training.vitals.graphs import Builder
from tocsin.training.vitals.recordings import Recording

# The paper gives neither. Noise is whatever lies so many standard deviations from the mean.
NOISE_DEVIATIONS, EXPLAINED = 4, 0.95


@dataclass(frozen=True)
class Preparation:
    """All of it follows from the fleet's summary."""

    fleet: Summary
    has_pca: bool

    @property
    def _deviation(self) -> Array:
        return np.where(self.fleet.variance > 0, np.sqrt(self.fleet.variance), 1)

    def standardised(self, node: Builder) -> str:
        fleet, deviation, is_known = self.fleet, self._deviation, self.fleet.count > 0
        least, most = np.where(is_known, fleet.minimum, 0), np.where(is_known, fleet.maximum, 0)
        low = np.maximum(fleet.mean - NOISE_DEVIATIONS * deviation, least)
        high = np.minimum(fleet.mean + NOISE_DEVIATIONS * deviation, most)
        width = np.where(most > least, most - least, 1)
        imputed = node("Where", node("IsNaN", node.INPUT), fleet.mean, node.INPUT)
        denoised = node("Min", node("Max", imputed, low), high)
        scaled = node("Div", node("Sub", denoised, least), width)
        return node("Div", node("Sub", scaled, (fleet.mean - least) / width), deviation / width)

    @property
    def axes(self) -> Array:
        correlation = self.fleet.covariance / np.outer(self._deviation, self._deviation)
        return principal_axes(correlation, EXPLAINED) if self.has_pca else np.eye(len(CHANNELS))

    def reduced(self, matrix: Matrix) -> Matrix:
        node = Builder()
        output = node("MatMul", self.standardised(node), self.axes.T)
        return Graph(node.finish(output, len(CHANNELS), len(self.axes)))(matrix)


@dataclass(frozen=True)
class PaperModel:
    preparation: Preparation
    regression: Any

    def graph(self) -> bytes:
        """The paper says only whether a reading is anomalous. That is put down to its most extreme channel."""
        node = Builder()
        standardised = self.preparation.standardised(node)
        components = node("MatMul", standardised, self.preparation.axes.T)
        anomalous = node("Sigmoid", node("Gemm", components, self.regression.coef_.T, self.regression.intercept_))
        places = [min(channel, PRESSURE) * len(KINDS) + OFFSET for channel in range(len(CHANNELS))]
        blamed = node("MatMul", node("Hardmax", node("Abs", standardised), axis=1), np.eye(len(CLASSES) - 1)[places])
        classes = node("Concat", node("Sub", 1.0, anomalous), node("Mul", blamed, anomalous), axis=1)
        return node.finish(classes, len(CHANNELS), len(CLASSES))


def fit(recordings: Sequence[Recording], seed: int, *, has_pca: bool = True) -> PaperModel:
    """Each patient is a node that sends only its summary."""
    preparation = Preparation(Summary.merged(Summary.of(one.values) for one in recordings), has_pca)
    rng, values, labels = np.random.default_rng(seed), [], []
    for recording in recordings:
        altered, episodes = inject(recording, Protocol(), rng)
        values.append(altered.values.astype(np.float32))
        labels.append(np.zeros(len(recording), bool))
        for episode in episodes:
            labels[-1][episode.start : episode.end] = True
    reduced = preparation.reduced(np.vstack(values)).astype(float)
    return PaperModel(preparation, LogisticRegression(class_weight="balanced").fit(reduced, np.concatenate(labels)))
