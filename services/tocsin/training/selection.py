"""Trying a candidate on rows that it was not trained on, and choosing among the trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.engine.bundles import Graph, Matrix, attack_scores
from tocsin.methods.mice import complete
from tocsin.methods.missing import fill, fill_values
from tocsin.training.bundling import describe
from tocsin.training.candidates import fit
from tocsin.training.examples import ENOUGH_ROWS, Examples, Indexes
from tocsin.training.export import Exported, export
from tocsin.training.quality import quality

# Each doubling of the scoring cost beyond the free amount must buy this much quality.
FREE_OPERATIONS, QUALITY_PER_DOUBLING = 2000, 0.01
LEAST_FALSE_POSITIVES = 0.01
COMPLETED_SETS = 3


@dataclass(frozen=True)
class Recipe:
    method: str
    balance: str
    seed: int
    imputation: str = "none"

    def build(self, examples: Examples) -> Exported:
        return export(fit(self.method, self._imputed(examples), self.balance, self.seed), examples.matrix, self.seed)

    def _imputed(self, examples: Examples) -> Examples:
        """Several completed sets are pooled by training on them all."""
        matrix = examples.matrix
        if self.imputation == "none" or not np.isnan(matrix).any():
            return examples
        if self.imputation != "mice":
            return replace(examples, matrix=fill(matrix, fill_values(matrix, self.imputation)))
        discrete = [at for at, name in enumerate(examples.model.trainable) if name in examples.model.discrete]
        rng = np.random.default_rng(self.seed)
        sets = complete(matrix, discrete, sets=COMPLETED_SETS, rng=rng, labels=examples.labels)
        return replace(examples.take(np.tile(np.arange(len(examples)), len(sets))), matrix=np.vstack(sets))


class Trial:
    """A recipe, cross-validated through ONNX Runtime."""

    def __init__(self, recipe: Recipe, examples: Examples) -> None:
        self.recipe = recipe
        folds = list(examples.folds())
        built = [recipe.build(examples.take(training)) for training, _ in folds]
        rows = np.concatenate([held for _, held in folds])
        order = np.argsort(rows)
        self.held = examples.take(rows[order])
        """The rows that were validated on."""
        self._fold: Indexes = np.repeat(np.arange(len(folds)), [len(held) for _, held in folds])[order]
        self.graphs: list[Graph] = [exported.graph for exported in built]
        self.operations = float(np.mean([exported.operations for exported in built]))
        self.probabilities = self.predict(self.held.matrix)
        self.quality = quality(self.held, self.probabilities)

    def predict(self, matrix: Matrix) -> Matrix:
        """For the held rows, or altered copies of them, each by the model that did not see it."""
        probabilities = np.empty((len(matrix), len(self.held.model.classes)), np.float32)
        for fold, graph in enumerate(self.graphs):
            if (rows := self._fold == fold).any():
                probabilities[rows] = graph(matrix[rows])
        return probabilities

    @property
    def merit(self) -> float:
        return self.quality - QUALITY_PER_DOUBLING * math.log2(max(self.operations / FREE_OPERATIONS, 1))


def best(trials: Sequence[Trial]) -> Trial:
    return max(trials, key=lambda trial: (trial.merit, -trial.operations))


def quiet_threshold(scores: Matrix, false_positives: float) -> float:
    """The lowest threshold, from 0.5, that at most this share of the scores reach."""
    highest_quiet = np.quantile(scores, 1 - false_positives, method="higher")
    return min(max(math.floor(float(highest_quiet) * 10_000 + 1) / 10_000, 0.5), 1.0)


def thresholds(trial: Trial) -> tuple[float, float]:
    """For strangers, the model's false positives in three groups of four. The least, 1% in half of them."""
    held = trial.held
    if len(held.model.classes) > 2:
        return 0.5, 0.5
    scores, groups = attack_scores(trial.probabilities)[held.labels == 0], held.groups[held.labels == 0]
    parts = [scores[groups == group] for group in np.unique(groups)]
    parts = [part for part in parts if len(part) >= ENOUGH_ROWS] or [scores]
    strict = float(np.quantile([quiet_threshold(part, held.model.false_positives) for part in parts], 0.75))
    return round(strict, 4), round(
        float(np.median([quiet_threshold(part, LEAST_FALSE_POSITIVES) for part in parts])), 4
    )


def manifest_of(trial: Trial, graph: Graph, examples: Examples) -> dict[str, Any]:
    """For a graph that the trial's recipe built from all of the examples."""
    model, (threshold, least) = examples.model, thresholds(trial)
    return describe(graph, model.trainable, examples.matrix[examples.labels == 0]) | {
        "name": model.name,
        "method": trial.recipe.method,
        "balance": trial.recipe.balance,
        "classes": list(model.classes),
        "features": list(model.trainable),
        "threshold": threshold,
        "least_threshold": least,
    }
