"""The `kdd` protocol: the shipped recipe and three baselines on the usual split, and on the contest's test set."""

from pathlib import Path

import numpy as np

from tocsin.engine.bundles import Matrix
from tocsin.formats import kdd
from tocsin.training import kdd_data
from tocsin.training.assessment import confusion_table
from tocsin.training.candidates import CANDIDATES
from tocsin.training.examples import Indexes
from tocsin.training.quality import accuracy, bootstrap, confusion, estimate, macro_f1
from tocsin.training.results import Plot, Results, Table, Track
from tocsin.training.selection import Recipe
from tocsin.training.shipped import KDD_PLAN, kdd_examples

BASELINES, SEEDS, BLOCKS = ("tree", "svm-linear", "bayes"), 5, 200

# The contest's cost of calling each class (a row) each other one, in the order of `kdd.CLASSES`.
COSTS = np.array([[0, 2, 1, 2, 2], [2, 0, 1, 2, 2], [1, 2, 0, 2, 2], [4, 2, 2, 0, 2], [3, 2, 2, 2, 0]])
# The contest's test set has attacks that training never saw, and a model is too sure that those are normal.
# This did best when whole attack types were held out of the training file.
CAUTION = 30


def cheapest(probabilities: Matrix, caution: float) -> Indexes:
    """The class of least expected cost, when passing an attack as normal costs `caution` times its due."""
    costs = COSTS * np.array([caution, 1, 1, 1, 1])
    classes: Indexes = (probabilities @ costs).argmin(axis=1)
    return classes


def _split(records: kdd_data.Records, seed: int, track: Track) -> dict[str, np.ndarray]:
    """For each method, confusion matrices of random parts of the test rows."""
    training, test = records.split(seed)
    parts, counts = np.array_split(np.random.default_rng(seed).permutation(len(test.labels)), BLOCKS), {}
    for method in track([*KDD_PLAN.methods, *BASELINES], "The 66/34 split"):
        graph = Recipe(method, KDD_PLAN.balance, seed).build(kdd_examples(training)).graph
        called = graph(test.matrix).argmax(axis=1)
        counts[method] = np.stack([confusion(test.labels[part], called[part], len(COSTS)) for part in parts])
    return counts


def _contest(records: kdd_data.Records, test: kdd_data.Records, seed: int, track: Track) -> dict[str, list[float]]:
    costs: dict[str, list[float]] = {}
    for one in track(range(seed, seed + SEEDS), "The contest"):
        shipped, tree = (
            Recipe(method, KDD_PLAN.balance, one).build(kdd_examples(records)).graph(test.matrix)
            for method in (*KDD_PLAN.methods, "tree")
        )
        calls = {
            "shipped recipe, cautious": cheapest(shipped, CAUTION),
            "shipped recipe, likeliest class": shipped.argmax(axis=1),
            "entropy tree": tree.argmax(axis=1),
        }
        for name, called in calls.items():
            costs.setdefault(name, []).append(float(COSTS[test.labels, called].mean()))
    return costs


def evaluate_kdd(data: Path, seed: int, track: Track) -> Results:
    records, test = (
        kdd_data.load(data / kdd_data.TRAINING_FILE).distinct(),
        kdd_data.load(data / kdd_data.CONTEST_FILE),
    )
    counts, costs = _split(records, seed, track), _contest(records, test, seed, track)
    rates = {
        method: (estimate(units, accuracy, seed), estimate(units, macro_f1, seed)) for method, units in counts.items()
    }
    means = {name: bootstrap(np.array(values), np.mean, seed) for name, values in costs.items()}
    (shipped,), (cautious, likeliest, _) = KDD_PLAN.methods, means.values()
    return Results(
        "KDD Cup 1999",
        {
            "accuracy": rates[shipped][0].value,
            "accuracy_interval": [rates[shipped][0].low, rates[shipped][0].high],
            "macro_f1": rates[shipped][1].value,
            "macro_f1_interval": [rates[shipped][1].low, rates[shipped][1].high],
            "cost": cautious.value,
            "cost_by_seed": next(iter(costs.values())),
            "cost_of_likeliest_class": likeliest.value,
            "baselines": {
                name: {"accuracy": rates[name][0].value, "macro_f1": rates[name][1].value} for name in BASELINES
            },
        },
        [
            Table(
                "The 66/34 split of distinct rows, with 95% intervals",
                ["Method", "Accuracy", "Macro-F1"],
                [
                    [CANDIDATES[method].description, pair[0].percent(2), pair[1].percent()]
                    for method, pair in rates.items()
                ],
            ),
            confusion_table("Confusion matrix of the shipped recipe", kdd.CLASSES, counts[shipped].sum(axis=0)),
            Table(
                f"Average cost on the contest's test set, over {SEEDS} seeds",
                ["Method", "Mean (95% interval)"],
                [[name, f"{one.value:.4f} ({one.low:.4f} to {one.high:.4f})"] for name, one in means.items()],
            ),
        ],
        [
            Plot(
                "Contest cost",
                "seed",
                "average cost",
                {name: (range(seed, seed + SEEDS), y) for name, y in costs.items()},
            )
        ],
        ["The traffic was simulated in 1998. A random split has the same attacks on both sides, which flatters."],
    )
