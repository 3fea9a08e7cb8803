"""The `missing-data` protocol: what gaps in KDD records cost four classifiers, and how much filling saves."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tocsin.engine.bundles import Graph
from tocsin.errors import TocsinError
from tocsin.formats import kdd
from tocsin.methods import mice
from tocsin.methods.missing import STRATEGIES, Matrix, blank_at_random, blank_by_others, fill, fill_values
from tocsin.training import kdd_data
from tocsin.training.kdd_data import Records
from tocsin.training.results import Plot, Results, Table, Track

SHARES = (0.1, 0.2, 0.3)
MECHANISMS = {"MCAR": blank_at_random, "MAR": blank_by_others}
SETS = 5
FOREST_TREES = 30
SVM_ITERATIONS = 100
POOLED, SINGLE = "imputed, pooled", "imputed, one set"

_Z_95 = 1.96
_CATEGORIES = {kdd_data.NAMES.index(name): len(values) for name, values in kdd.CATEGORIES.items()}
_NUMBERS = [column for column in range(len(kdd_data.NAMES)) if column not in _CATEGORIES]
_DISCRETE = [kdd_data.NAMES.index(name) for name in kdd_data.DISCRETE]

Scores: TypeAlias = dict[str, Matrix]
"""By classifier: a row for each test record, and a column for each class."""


@dataclass(frozen=True)
class Quality:
    accuracy: float
    interval: tuple[float, float]
    """Of the accuracy, at 95%."""
    macro_f1: float

    def __str__(self) -> str:
        low, high = self.interval
        return f"{100 * self.accuracy:.2f} ({100 * low:.2f}-{100 * high:.2f}) {self.macro_f1:.2f}"


Comparison: TypeAlias = dict[str, dict[str, Quality]]
"""By fill, and then by classifier."""
Grid: TypeAlias = dict[tuple[str, float], Comparison]
"""By mechanism and share."""


def quality(predicted: NDArray[np.intp], labels: NDArray[np.intp]) -> Quality:
    """The interval is Wilson's, which stays below 1 however good the classifier."""
    accuracy, slack = float(np.mean(predicted == labels)), _Z_95**2 / len(labels)
    centre, reach = accuracy + slack / 2, math.sqrt(slack * accuracy * (1 - accuracy) + slack**2 / 4)
    interval = ((centre - reach) / (1 + slack), (centre + reach) / (1 + slack))
    return Quality(accuracy, interval, float(f1_score(labels, predicted, average="macro")))


def _typical(qualities: Sequence[Quality], rows: int) -> Quality:
    accuracies = [one.accuracy for one in qualities]
    mean, error = mice.pool_estimates(accuracies, [share * (1 - share) / rows for share in accuracies])
    interval = (max(mean - _Z_95 * error, 0), min(mean + _Z_95 * error, 1))
    return Quality(mean, interval, float(np.mean([one.macro_f1 for one in qualities])))


def encoded(matrix: Matrix) -> Matrix:
    """Categories become indicators only now, so that each is one cell to blank and to fill."""
    indicators = [np.equal.outer(matrix[:, at], np.arange(count)) for at, count in _CATEGORIES.items()]
    return np.hstack([matrix[:, _NUMBERS], *indicators], dtype=np.float32)


def _graph(model: Any, width: int) -> Graph:
    inputs = [("features", FloatTensorType([None, width]))]
    options = None if isinstance(model, LinearSVC) else {"zipmap": False}
    return Graph(to_onnx(model, initial_types=inputs, options=options).SerializeToString())


class Classifiers:
    """The protocol's four, fitted on a matrix without gaps and then run by ONNX Runtime."""

    def __init__(self, matrix: Matrix, labels: NDArray[np.intp], seed: int) -> None:
        self.models = {
            "tree": DecisionTreeClassifier(criterion="entropy", random_state=seed),
            "forest": RandomForestClassifier(FOREST_TREES, random_state=seed),
            "linear SVM": LinearSVC(dual=False, max_iter=SVM_ITERATIONS, random_state=seed),
            "naive Bayes": GaussianNB(),
        }
        inputs = encoded(matrix)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The notes of the results state the limit.
            self._graphs = {
                name: _graph(model.fit(inputs, labels), inputs.shape[1]) for name, model in self.models.items()
            }

    def score(self, matrix: Matrix) -> Scores:
        inputs = encoded(matrix)
        scores = {name: graph(inputs) for name, graph in self._graphs.items()}
        # For two classes the SVM gives one margin, that of the second.
        return {name: np.hstack([-of, of]) if of.shape[1] == 1 else of for name, of in scores.items()}


class Experiment:
    def __init__(self, training: Records, test: Records, seed: int) -> None:
        self._labels, self._truth, self._seed = training.labels, test.labels, seed
        self._classes = np.unique(training.labels)
        self._training, self._test = training.matrix.copy(), test.matrix.copy()
        scaler = StandardScaler().fit(training.matrix[:, _NUMBERS])
        for matrix in (self._training, self._test):
            matrix[:, _NUMBERS] = scaler.transform(matrix[:, _NUMBERS])
        self._whole = Classifiers(self._training, self._labels, seed)
        self._imputer = mice.Imputer(self._training, _DISCRETE, sets=SETS, rng=np.random.default_rng(seed))

    def complete_data(self) -> dict[str, Quality]:
        return self._judge(self._whole.score(self._test))

    def blank_training(self, mechanism: str, share: float) -> Comparison:
        rng = self._rng(0, mechanism, share)
        blanked = MECHANISMS[mechanism](self._training, share, rng)
        filled = {name: self._retrained(fill(blanked, fill_values(blanked, name))) for name in STRATEGIES}
        sets = mice.complete(blanked, _DISCRETE, sets=SETS, rng=rng, labels=self._labels)
        return self._compare(filled, [self._retrained(matrix) for matrix in sets])

    def blank_test(self, mechanism: str, share: float) -> Comparison:
        rng, score = self._rng(1, mechanism, share), self._whole.score
        blanked = MECHANISMS[mechanism](self._test, share, rng)
        filled = {name: score(fill(blanked, fill_values(self._training, name))) for name in STRATEGIES}
        return self._compare(filled, [score(matrix) for matrix in self._imputer.complete(blanked, rng)])

    def _rng(self, side: int, mechanism: str, share: float) -> np.random.Generator:
        return np.random.default_rng([self._seed, side, list(MECHANISMS).index(mechanism), round(100 * share)])

    def _retrained(self, matrix: Matrix) -> Scores:
        return Classifiers(matrix, self._labels, self._seed).score(self._test)

    def _judge(self, scores: Scores) -> dict[str, Quality]:
        return {name: quality(self._classes[of.argmax(axis=1)], self._truth) for name, of in scores.items()}

    def _compare(self, filled: dict[str, Scores], imputed: list[Scores]) -> Comparison:
        names, judged = list(imputed[0]), [self._judge(scores) for scores in imputed]
        return {strategy: self._judge(scores) for strategy, scores in filled.items()} | {
            # Pooling five trees makes a small forest, so the figure for one set shows imputation alone.
            SINGLE: {name: _typical([one[name] for one in judged], len(self._truth)) for name in names},
            POOLED: self._judge({name: mice.pool_scores([one[name] for one in imputed]) for name in names}),
        }


def _table(side: str, complete: dict[str, Quality], grid: Grid) -> Table:
    rows = [["none", "complete data", *map(str, complete.values())]]
    for (mechanism, share), comparison in grid.items():
        rows += [[f"{share:.0%} {mechanism}", name, *map(str, of.values())] for name, of in comparison.items()]
    title = f"Gaps in the {side} rows: accuracy in % (95% interval) and macro-F1"
    return Table(title, ["Missing", "Fill", *complete], rows)


def _plot(side: str, complete: dict[str, Quality], grid: Grid) -> Plot:
    lines: dict[str, tuple[Sequence[float], Sequence[float]]] = {}
    for mechanism, name in product(MECHANISMS, ("median", POOLED)):
        qualities = [complete["forest"], *(grid[mechanism, share][name]["forest"] for share in SHARES)]
        lines[f"{name} ({mechanism})"] = ([0, *SHARES], [one.accuracy for one in qualities])
    return Plot(f"The forest, with gaps in the {side} rows", "Share of cells missing", "Accuracy", lines)


def _figures(grid: Grid) -> list[dict[str, Any]]:
    return [
        {"mechanism": mechanism, "share": share, "fill": name, "classifier": classifier, **asdict(one)}
        for (mechanism, share), comparison in grid.items()
        for name, qualities in comparison.items()
        for classifier, one in qualities.items()
    ]


def _split(path: Path, seed: int) -> tuple[Records, Records]:
    records = kdd_data.load(path).distinct()
    if gaps := np.isnan(records.matrix).sum():
        raise TocsinError(f"{path} already lacks {gaps} value(s), but the comparison needs complete records")
    training, test = records.split(seed)
    if len(np.unique(training.labels)) < 2 or not len(test.labels):
        raise TocsinError(f"{path} has too few records to split; it needs several of at least two classes")
    return training, test


def evaluate_missing_data(data: Path, seed: int, track: Track) -> Results:
    training, test = _split(data / kdd_data.TRAINING_FILE, seed)
    experiment, cases = Experiment(training, test, seed), list(product(MECHANISMS, SHARES))
    complete = experiment.complete_data()
    grids = {
        side: {case: blank(*case) for case in track(cases, f"Blanking {side} cells")}
        for side, blank in (("training", experiment.blank_training), ("test", experiment.blank_test))
    }
    figures = {
        "seed": seed,
        "training_rows": len(training.labels),
        "test_rows": len(test.labels),
        "complete": {name: asdict(one) for name, one in complete.items()},
        **{f"gaps_in_{side}": _figures(grid) for side, grid in grids.items()},
    }
    notes = [
        f"{len(training.labels):,} training and {len(test.labels):,} test rows. The gaps are simulated.",
        f"Imputation makes {SETS} sets. Pooled: their mean scores decide. One set: their mean result.",
        "Training rows are imputed with the help of their labels, and test rows without.",
        f"The forest has {FOREST_TREES} trees, and the SVM's solver stops after {SVM_ITERATIONS} iterations.",
    ]
    tables = [_table(side, complete, grid) for side, grid in grids.items()]
    plots = [_plot(side, complete, grid) for side, grid in grids.items()]
    return Results("Missing data", figures, tables, plots, notes)
