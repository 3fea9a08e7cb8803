"""What the validation says about a chosen model: the content of its card and its report."""

import time
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from tocsin.engine.bundles import attack_scores
from tocsin.methods.missing import blank_at_random
from tocsin.training.candidates import CANDIDATES
from tocsin.training.examples import LEAST_GROUPS, Indexes
from tocsin.training.quality import RATES, confusion, estimate, quality, quality_name
from tocsin.training.results import Plot, Table
from tocsin.training.selection import Trial

BLOCKS, CURVE_POINTS = 40, 200


def called(trial: Trial, probabilities: np.ndarray, threshold: float) -> Indexes:
    if len(trial.held.model.classes) > 2:
        classes: Indexes = probabilities.argmax(axis=1)
        return classes
    return (attack_scores(probabilities) >= threshold).astype(np.intp)


def candidates_table(trials: Sequence[Trial], refused: Mapping[str, str], *, timed: bool) -> Table:
    columns = ["Candidate", quality_name(trials[0].held), "Operations", "Merit", *["µs an event"] * timed]
    rows = [
        [
            CANDIDATES[trial.recipe.method].description,
            f"{trial.quality:.4f}",
            f"{trial.operations:,.0f}",
            f"{trial.merit:.4f}",
        ]
        + ([f"{_microseconds(trial):.2f}"] if timed else [])
        for trial in sorted(trials, key=lambda trial: -trial.merit)
    ]
    rows += [[CANDIDATES[method].description, cause, *[""] * (len(columns) - 2)] for method, cause in refused.items()]
    return Table("Candidates", columns, rows)


def _microseconds(trial: Trial) -> float:
    rows, started = trial.held.matrix[:2000], time.thread_time()
    trial.graphs[-1](rows)
    return 1e6 * (time.thread_time() - started) / len(rows)


def confusion_table(title: str, classes: Sequence[str], counts: np.ndarray) -> Table:
    rows = [[name, *(f"{count:,.0f}" for count in row)] for name, row in zip(classes, counts, strict=True)]
    return Table(title, ["True class", *(f"Called {name}" for name in classes)], rows)


def outcome_tables(trial: Trial, threshold: float) -> list[Table]:
    held, calls = trial.held, called(trial, trial.probabilities, threshold)
    units = np.unique(held.groups, return_inverse=True)[1]
    if units.max() + 1 < LEAST_GROUPS:
        units = np.arange(len(held)) * BLOCKS // len(held)
    classes = held.model.classes
    counts = np.stack(
        [confusion(held.labels[units == unit], calls[units == unit], len(classes)) for unit in np.unique(units)]
    )
    estimates = {name: estimate(counts, rate, trial.recipe.seed) for name, rate in RATES.items()}
    rates = [[name, one.percent(2), f"{one.bias:+.5f}", f"{one.variance:.2g}"] for name, one in estimates.items()]
    return [
        confusion_table("Confusion matrix", classes, counts.sum(axis=0)),
        Table("Rates", ["Rate", "Value (95% interval)", "Bootstrap bias", "Bootstrap variance"], rates),
    ]


def missing_table(trial: Trial, threshold: float) -> Table:
    held, rng, rows = trial.held, np.random.default_rng(trial.recipe.seed), []
    for share in (0, 0.1, 0.2, 0.3):
        probabilities = trial.predict(blank_at_random(held.matrix, share, rng)) if share else trial.probabilities
        counts = confusion(held.labels, called(trial, probabilities, threshold), len(held.model.classes))
        rates = [f"{RATES[name](counts):.2%}" for name in ("recall", "false-positive rate")]
        rows.append([f"{share:.0%}", f"{quality(held, probabilities):.4f}", *rates])
    return Table("With cells missing at random", ["Missing", quality_name(held), "Recall", "False positives"], rows)


def importance_table(trial: Trial) -> Table:
    held, rng, losses = trial.held, np.random.default_rng(trial.recipe.seed), {}
    for at, name in enumerate(held.model.trainable):
        shuffled = held.matrix.copy()
        shuffled[:, at] = rng.permutation(shuffled[:, at])
        losses[name] = trial.quality - quality(held, trial.predict(shuffled))
    rows = [[name, f"{loss:.4f}"] for name, loss in sorted(losses.items(), key=lambda item: -item[1])]
    return Table("Feature importance", ["Feature", "Quality lost when it is shuffled"], rows)


def curves(trial: Trial) -> list[Plot]:
    attacks, scores = trial.held.labels > 0, attack_scores(trial.probabilities)
    false_positives, recall, _ = roc_curve(attacks, scores)
    precision, recalled, _ = precision_recall_curve(attacks, scores)

    def line(x: np.ndarray, y: np.ndarray) -> dict[str, tuple[Sequence[float], Sequence[float]]]:
        points = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).astype(int))
        return {"attack against benign": (x[points].tolist(), y[points].tolist())}

    return [
        Plot("ROC curve", "false-positive rate", "recall", line(false_positives, recall)),
        Plot("Precision and recall", "recall", "precision", line(recalled, precision)),
    ]
