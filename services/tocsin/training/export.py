"""From a fitted model to an ONNX graph that is known to agree with it."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

from tocsin.engine.bundles import Graph, Matrix
from tocsin.methods.missing import blank_at_random

# The graph computes in float32, so a row that lies on a split or between two neighbours can fall the other way.
TOLERANCE, LEAST_AGREEMENT = 1e-3, 0.99
CHECKED_ROWS = 1000


class Mismatch(Exception):
    """The graph does not give the fitted model's probabilities."""


@dataclass(frozen=True)
class Exported:
    onnx: bytes
    graph: Graph
    operations: float
    """Roughly how many it takes to score an event. Unlike a timing, it is the same in every run."""


def export(fitted: Any, matrix: Matrix, seed: int) -> Exported:
    """Checks the graph on rows of `matrix`, both whole and with a third of their cells missing."""
    inputs = [("features", FloatTensorType([None, matrix.shape[1]]))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads attributes that scikit-learn deprecates.
        model = to_onnx(fitted, initial_types=inputs, name="tocsin", options={id(fitted[-1]): {"zipmap": False}})
    model.opset_import.sort(key=lambda opset: opset.domain)  # They come in the order of a set.
    content = model.SerializeToString()
    exported, rng = Exported(content, Graph(content), _operations(model)), np.random.default_rng(seed)
    whole = matrix[rng.permutation(len(matrix))[:CHECKED_ROWS]]
    for rows in (whole, blank_at_random(whole, 0.3, rng)):
        agreement = (np.abs(exported.graph(rows) - fitted.predict_proba(rows)).max(axis=1) <= TOLERANCE).mean()
        if agreement < LEAST_AGREEMENT:
            raise Mismatch(f"its ONNX graph agrees with it on only {agreement:.1%} of rows")
    return exported


def _operations(model: onnx.ModelProto) -> float:
    """A step down a tree counts as 16, since a branch costs about as much as that many multiplications."""
    total = float(sum(math.prod(tensor.dims) for tensor in model.graph.initializer))
    for node in model.graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if "nodes_treeids" in attributes:
            total += 16 * np.log2(np.bincount(attributes["nodes_treeids"].ints)).sum()
        else:
            total += sum(len(attribute.floats) for attribute in node.attribute)
    return max(total, 1)
