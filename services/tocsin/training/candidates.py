"""The kinds of model that training tries. Each takes NaN, and its ONNX graph does too."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from tocsin.methods.missing import blank_at_random
from tocsin.training.examples import Examples
from tocsin.training.transforms import Gaussians, Logarithm

# Logs lack fields that the training data had, so every model also sees copies of some rows with holes in them.
HOLED_ROWS, HOLED_CELLS = 0.25, 0.2


@dataclass(frozen=True)
class Candidate:
    description: str
    steps: Callable[[int, int], list[Any]]
    """From a seed and the number of classes."""
    max_rows: int = 500_000
    jitter: float = 0
    """Moves training rows apart. Among equally near ones, ONNX Runtime picks others than scikit-learn."""


def _marked(estimator: Any) -> list[Any]:
    """No feature is negative, so a tree can tell -1 from all of them. Exported trees mishandle NaN itself."""
    return [SimpleImputer(strategy="constant", fill_value=-1, keep_empty_features=True), estimator]


def _scaled(*steps: Any) -> list[Any]:
    return [SimpleImputer(strategy="median", keep_empty_features=True), Logarithm(), StandardScaler(), *steps]


def _tree(seed: int, depth: int | None = None, leaf: int = 1) -> Any:
    return DecisionTreeClassifier(criterion="entropy", max_depth=depth, min_samples_leaf=leaf, random_state=seed)


def _boosting(seed: int, classes: int) -> list[Any]:
    # Two classes are told apart in the stream, where each tree costs time. More need finer cuts.
    size = {"max_iter": 20, "max_depth": 4, "learning_rate": 0.25}
    if classes > 2:
        size = {
            "max_iter": 60,
            "max_depth": 6,
            "learning_rate": 0.2,
            "l2_regularization": 1,
            "max_features": 0.5,
        }
    return [HistGradientBoostingClassifier(**size, early_stopping=False, random_state=seed)]


def _svm(kernel: str) -> Candidate:
    def steps(seed: int, classes: int) -> list[Any]:
        machine = (
            LinearSVC(tol=1e-2, random_state=seed)
            if kernel == "linear"
            else SVC(kernel=kernel, coef0=float(kernel == "poly"))
        )
        return _scaled(CalibratedClassifierCV(machine, cv=2, ensemble=False))

    return Candidate(f"support vector machine, {kernel} kernel", steps, 30_000 if kernel == "linear" else 3000)


CANDIDATES = {
    "tree": Candidate("entropy tree", lambda seed, _: _marked(_tree(seed, leaf=2))),
    "forest": Candidate(
        "random forest",
        lambda seed, _: _marked(RandomForestClassifier(40, criterion="entropy", max_depth=24, random_state=seed)),
    ),
    "bagging": Candidate(
        "bagged trees",
        lambda seed, _: _marked(BaggingClassifier(_tree(seed, 16), 10, max_samples=0.7, random_state=seed)),
    ),
    "adaboost": Candidate(
        "AdaBoost",
        lambda seed, _: _marked(AdaBoostClassifier(_tree(seed, 3), n_estimators=30, random_state=seed)),
        50_000,
    ),
    "boosting": Candidate("gradient-boosted trees", _boosting),
    **{f"svm-{kernel}": _svm(kernel) for kernel in ("linear", "poly", "sigmoid", "rbf")},
    "bayes": Candidate("Gaussian naive Bayes", lambda *_: _scaled(GaussianNB(var_smoothing=1e-2))),
    "knn": Candidate(
        "k-nearest neighbours", lambda *_: _scaled(KNeighborsClassifier(9, algorithm="brute")), 1500, 0.05
    ),
    "network": Candidate(
        "back-propagation network",
        lambda seed, _: _scaled(
            MLPClassifier((32, 16), max_iter=40, batch_size=512, learning_rate_init=0.01, random_state=seed)
        ),
        20_000,
    ),
    "rbf-network": Candidate(
        "RBF network with k-means centres",
        lambda seed, _: _scaled(Gaussians(16, seed), LogisticRegression(C=10)),
        30_000,
    ),
}


def _with_holes(examples: Examples, rng: np.random.Generator) -> Examples:
    copies = np.flatnonzero(rng.random(len(examples)) < HOLED_ROWS)
    both = examples.take(np.concatenate([np.arange(len(examples)), copies]))
    return replace(
        both, matrix=np.vstack([examples.matrix, blank_at_random(examples.matrix[copies], HOLED_CELLS, rng)])
    )


def fit(method: str, examples: Examples, balance: str, seed: int) -> Pipeline:
    """Classes are rebalanced by weights, and by which rows are kept if the method cannot take them all."""
    candidate, rng = CANDIDATES[method], np.random.default_rng(seed)
    examples = _with_holes(examples, rng).sample(candidate.max_rows, rng, balance)
    pipeline = make_pipeline(*candidate.steps(seed, len(examples.model.classes)))
    name, last = pipeline.steps[-1]
    weights = {f"{name}__sample_weight": examples.weights(balance)} if has_fit_parameter(last, "sample_weight") else {}
    # A column with no value at all has nothing to teach, and some methods refuse it.
    matrix = np.where(np.isnan(examples.matrix).all(axis=0), np.float32(0), examples.matrix)
    if candidate.jitter:
        matrix += candidate.jitter * rng.random(matrix.shape, np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The limits on iterations are deliberate.
        return pipeline.fit(matrix, examples.labels, **weights)
