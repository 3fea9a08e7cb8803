"""From examples to a `click` bundle: its coefficients, its thresholds and its card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.clicks import fold, habits
from tocsin.detectors.clicks.detector import AUTOMATION, OWNER, TAKEOVER
from tocsin.engine.bundles import Bundle, Graph, Matrix, attack_scores, feature_matrix
from tocsin.engine.manifest import Distribution
from tocsin.methods.pivot_logit import Floats, Parameters, against_pivot, log_odds
from tocsin.methods.population import Population
from tocsin.training import holdout
from tocsin.training.bundling import write_bundle
from tocsin.training.clicks import simulation
from tocsin.training.clicks.examples import DESIGN, MODEL, NAMES, simulated_runs
from tocsin.training.clicks.ranking import ranked
from tocsin.training.clicks.trials import Trials
from tocsin.training.documents import as_html, as_markdown
from tocsin.training.examples import Examples
from tocsin.training.pivot_logit import fit_pooled, manifest_of, to_graph, to_onnx
from tocsin.training.results import Results, Table

# The shares of ordinary visits that are to reach `medium` and `low`.
STRANGE_VISITS, ODD_VISITS = 0.005, 0.025
LEAST_VISITS = 200
"""With fewer ordinary visits than this, a share of them says nothing."""
LOGITS = np.linspace(0, 12, 601)
FOLDS = 3


@dataclass(frozen=True)
class Ordinary:
    """The clicks at which the owners' own visits would be judged."""

    matrix: Matrix
    visits: NDArray[np.int64]

    @classmethod
    def of(cls, tried: Trials, settings: Settings) -> Self:
        is_judged = tried.features["clicks"] >= settings.clicks.account_takeover.least_clicks
        own = tried[~tried.is_stranger & is_judged & ~np.isnan(tried.features["new_share"])]
        return cls(feature_matrix(own.features, NAMES), own.visits)

    def peaks(self, parameters: Parameters) -> Floats:
        """How many visits have their highest log-odds below each of `LOGITS`, and above the one before."""
        if not len(self.visits):
            return np.zeros(len(LOGITS))
        odds = log_odds(to_graph(DESIGN, parameters)(self.matrix), TAKEOVER)
        highest = np.maximum.reduceat(odds, np.flatnonzero(np.diff(self.visits, prepend=-1)))
        return np.bincount(np.searchsorted(LOGITS[:-1], highest, side="right"), minlength=len(LOGITS)).astype(float)


def thresholds(peaks: Floats) -> tuple[float, float]:
    """The lowest, from 0.5, that so few visits reach."""
    reaching = 1 - np.cumsum(peaks) / peaks.sum()
    strange, odd = (1 / (1 + np.exp(-LOGITS[np.argmax(reaching <= share)])) for share in (STRANGE_VISITS, ODD_VISITS))
    return round(float(strange), 5), round(float(odd), 5)


def scripts_table(graph: Graph, settings: Settings, seed: int) -> tuple[Table, dict[str, float]]:
    rows, shares = [], {}
    for actor in (*simulation.SCRIPTS, *simulation.PEOPLE):
        runs = [graph(feature_matrix(run, NAMES)) for run in simulated_runs(actor, seed, settings)]
        reached = [against_pivot(run, AUTOMATION) >= settings.clicks.automation.threshold for run in runs]
        firsts = [int(run.argmax()) + 1 for run in reached if run.any()]
        shares[actor.__name__] = len(firsts) / len(runs)
        kind, clicks = "script" if actor in simulation.SCRIPTS else "person", np.median(firsts or [0])
        rows.append(
            [actor.__name__.replace("_", " "), kind, f"{len(firsts)} of {len(runs)}", f"{clicks:.0f}" if firsts else ""]
        )
    return Table(
        "Automation, on SIMULATED runs", ["Run", "Is a", "Reach the threshold", "At click (median)"], rows
    ), shares


def _unseen(examples: Examples, seed: int) -> Matrix:
    """Each row's probabilities by a model that saw nothing of its group, which for a visit is its owner."""
    names, groups = np.unique(examples.groups, return_inverse=True)
    folds, probabilities = np.random.default_rng(seed).permutation(len(names))[groups] % FOLDS, []
    for held in range(FOLDS):
        fitted = fit_pooled(DESIGN, examples.matrix[folds != held], examples.labels[folds != held])
        probabilities.append(to_graph(DESIGN, fitted)(examples.matrix))
    return np.choose(folds[:, None], probabilities)


def _takeover_table(examples: Examples, unseen: Matrix) -> Table:
    rows, length = [], examples.matrix[:, NAMES.index("length")]
    for counted, clicks in np.unique(examples.matrix[:, [NAMES.index("is_counted"), NAMES.index("length")]], axis=0):
        own = (length == clicks) & (examples.matrix[:, NAMES.index("is_counted")] == counted)
        if len(np.unique(strangers := examples.labels[own & (examples.labels != AUTOMATION)])) == 2:
            found = ranked(log_odds(unseen[own & (examples.labels != AUTOMATION)], TAKEOVER), strangers > 0)
            sizes = f"{np.sum(strangers == 0):,} / {np.sum(strangers > 0):,}"
            rows.append(
                [
                    f"{clicks:.0f}",
                    "known" if counted else "none",
                    sizes,
                    f"{found.auc:.3f}",
                    f"{found.recall(0.01):.1%}",
                ]
            )
    columns = ["After clicks", "Population", "Own / others' visits", "AUC", "Recall at 1% false positives"]
    return Table("Takeover, on owners that the model had not seen", columns, rows)


def coefficients_table(parameters: Parameters) -> Table:
    rows = [
        [
            MODEL.classes[regression + 1],
            name,
            fold.DESCRIPTIONS[name],
            f"{parameters.coefficients[regression, at]:+.2f}",
        ]
        for regression, used in enumerate(DESIGN.used)
        for at, name in enumerate(NAMES)
        if used[at]
    ]
    return Table(
        "Coefficients, in log-odds against the owner for one standard deviation",
        ["Class", "Feature", "Meaning", "Coefficient"],
        rows,
    )


@dataclass(frozen=True)
class Fitted:
    examples: Examples
    parameters: Parameters
    thresholds: tuple[float, float]
    population: Population
    reference: Mapping[str, Distribution] = field(default_factory=dict)
    """For the features of takeover, if the examples have none."""


def write(
    fitted: Fitted, notes: Sequence[str], settings: Settings, seed: int, out: Path, *, private: bool
) -> tuple[Bundle, Results]:
    """A private bundle stays with the owner of its data, and so may hold validation rows and a report."""
    examples, (threshold, least), content = fitted.examples, fitted.thresholds, to_onnx(DESIGN, fitted.parameters)
    graph, unseen = Graph(content), _unseen(examples, seed)
    counts = ", ".join(f"{np.sum(examples.labels == at):,} {name}" for at, name in enumerate(MODEL.classes))
    method = (
        f"Method: two logistic regressions against the owner, joined by softmax, on rows of which {counts} (seed: "
        f"{seed}). A takeover score of {threshold:.4f} is medium, and one of {least:.4f} is low."
    )
    tables = [_takeover_table(examples, unseen), scripts_table(graph, settings, seed + 1)[0]]
    tables = [table for table in (*tables, coefficients_table(fitted.parameters)) if table.rows]
    card = Results("The click model", {}, tables, notes=[notes[0], method, *notes[1:]])
    files = {"model.onnx": content, "CARD.md": as_markdown(card).encode(), **fitted.population.files()}
    if private:
        kept = slice(None, None, len(examples) // holdout.MAX_ROWS + 1)
        rows = holdout.Holdout(NAMES, examples.matrix[kept], examples.labels[kept] > 0, attack_scores(unseen[kept]))
        files[holdout.FILE] = rows.dump()
    owners = examples.matrix[examples.labels == OWNER]
    # What is usual for a feature of the population depends on whether this bundle has one.
    owners = owners[owners[:, NAMES.index("is_counted")] != (not fitted.population.users)]
    manifest = manifest_of(MODEL, DESIGN, graph, owners)
    manifest["reference"] |= {name: one for name, one in fitted.reference.items() if name in habits.DESCRIPTIONS}
    report = as_html(card) if private else None
    return write_bundle(out, files, report, threshold=threshold, least_threshold=least, **manifest), card
