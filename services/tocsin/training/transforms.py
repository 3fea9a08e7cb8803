"""The two steps that scikit-learn lacks, each with its ONNX form."""

from typing import Any, Self

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.algebra import onnx_ops as op
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel


class Logarithm(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Counts span many orders of magnitude, which would swamp any distance or dot product."""

    def fit(self, matrix: Any, labels: Any = None) -> Self:
        self.n_features_in_ = matrix.shape[1]
        return self

    def transform(self, matrix: Any) -> Any:
        return np.log(1 + np.abs(matrix))


class Gaussians(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The hidden layer of an RBF network: a Gaussian around each centre that k-means finds."""

    def __init__(self, centres: int, seed: int) -> None:
        self.centres, self.seed = centres, seed

    def fit(self, matrix: Any, labels: Any = None) -> Self:
        self.means_ = KMeans(self.centres, n_init=1, random_state=self.seed).fit(matrix).cluster_centers_
        width = max(float(np.median(euclidean_distances(matrix, self.means_))) / 2, 0.1)
        self.gamma_ = 1 / (2 * width**2)
        return self

    def transform(self, matrix: Any) -> Any:
        return rbf_kernel(matrix, self.means_, gamma=self.gamma_)


def _same_shape(operator: Any) -> None:
    operator.outputs[0].type = FloatTensorType(operator.inputs[0].type.shape)


def _logarithm(scope: Any, operator: Any, container: Any) -> None:
    version = {"op_version": container.target_opset}
    shifted = op.OnnxAdd(op.OnnxAbs(operator.inputs[0], **version), np.ones(1, np.float32), **version)
    op.OnnxLog(shifted, output_names=operator.outputs[:1], **version).add_to(scope, container)


def _gaussians_shape(operator: Any) -> None:
    operator.outputs[0].type = FloatTensorType([None, len(operator.raw_operator.means_)])


def _gaussians(scope: Any, operator: Any, container: Any) -> None:
    """exp(-g|x - m|²) is exp(2g x·m - g|x|² - g|m|²), which needs only two matrix products."""
    version, rows = {"op_version": container.target_opset}, operator.inputs[0]
    means, gamma = operator.raw_operator.means_.T.astype(np.float32), np.float32(operator.raw_operator.gamma_)
    products = op.OnnxMatMul(rows, 2 * gamma * means, **version)
    squares = op.OnnxMatMul(op.OnnxMul(rows, rows, **version), np.full_like(means, -gamma), **version)
    exponents = op.OnnxAdd(op.OnnxAdd(products, squares, **version), -gamma * (means**2).sum(axis=0), **version)
    op.OnnxExp(exponents, output_names=operator.outputs[:1], **version).add_to(scope, container)


update_registered_converter(Logarithm, "TocsinLogarithm", _same_shape, _logarithm)
update_registered_converter(Gaussians, "TocsinGaussians", _gaussians_shape, _gaussians)
