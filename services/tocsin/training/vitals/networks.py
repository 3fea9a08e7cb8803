"""The shipped model: a small neural network for each sensor, all in one graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from tocsin.detectors.vitals import lane
from tocsin.detectors.vitals.alarms import CLASSES, KINDS
from tocsin.engine.bundles import Matrix
from tocsin.training.vitals.examples import COLUMNS, Examples
from tocsin.training.vitals.graphs import Builder

LAYERS = (96, 48)
# Learning rates, and the passes over the examples at each.
SCHEDULE = ((3e-3, 7), (1e-3, 4), (2e-4, 3))
PENALTY, BATCH = 0.5, 512
# Features are taken on a scale that is linear up to about this, and logarithmic beyond.
KNEE = 0.5


def _squashed(matrix: Matrix) -> Matrix:
    """An absent feature is 0. The network can tell, since a sensor that is present has a value or a noise."""
    known = np.nan_to_num(matrix)
    squashed: Matrix = np.sign(known) * np.log1p(np.abs(known) / np.float32(KNEE))
    return squashed


@dataclass(frozen=True)
class Network:
    centre: Matrix
    scale: Matrix
    fitted: Any

    def probabilities(self, matrix: Matrix) -> Matrix:
        found: Matrix = self.fitted.predict_proba((_squashed(matrix) - self.centre) / self.scale)
        return found


def fit(examples: Examples, chosen: NDArray[np.bool_], seed: int) -> Network:
    matrix = _squashed(examples.matrix[chosen])
    centre, scale = matrix.mean(axis=0), matrix.std(axis=0) + np.float32(0.05)
    matrix = (matrix - centre) / scale
    fitted = MLPClassifier(LAYERS, alpha=PENALTY, batch_size=BATCH, random_state=seed, warm_start=True)
    for rate, passes in SCHEDULE:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fitted.set_params(learning_rate_init=rate, max_iter=passes)
            fitted.fit(matrix, examples.labels[chosen], sample_weight=examples.weights[chosen])
    return Network(centre, scale, fitted)


def _verdicts(node: Builder, network: Network, inputs: str) -> str:
    """The probability of each kind of fault."""
    # The penalty leaves unused weights so small that the processor would take a slow path for them.
    weights = [np.where(np.abs(layer) < 1e-6, 0, layer) for layer in network.fitted.coefs_]
    biases = list(network.fitted.intercepts_)
    weights[0] = weights[0] / network.scale[:, None]
    biases[0] = biases[0] - network.centre @ weights[0]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        inputs = node("Relu", node("Gemm", inputs, weight, bias))
    shares = node("Softmax", node("Gemm", inputs, weights[-1], biases[-1]), axis=1)
    return node.columns(shares, range(1, 1 + len(KINDS)))


def graph_of(networks: Sequence[Network]) -> bytes:
    """A sensor that gave no reading, or is still being learnt, has no fault. The worst sensor sets the score."""
    node = Builder()
    known = node("Where", node("IsNaN", node.INPUT), 0.0, node.INPUT)
    squashed = node(
        "Mul", node("Sign", known), node("Log", node("Add", node("Mul", node("Abs", known), 1 / KNEE), 1.0))
    )
    verdicts = []
    for sensor, network, columns in zip(lane.QUANTITIES, networks, COLUMNS, strict=False):
        count = node.columns(known, [lane.NAMES.index(f"{sensor}_count")])
        is_judged = node("Clip", node("Sub", count, lane.LEARNING - 1.0), 0.0, 1.0)
        verdicts.append(node("Mul", _verdicts(node, network, node.columns(squashed, columns)), is_judged))
    worst = node("Max", *(node("ReduceSum", one, [1]) for one in verdicts))
    return node.finish(node("Concat", node("Sub", 1.0, worst), *verdicts, axis=1), len(lane.NAMES), len(CLASSES))
