"""From labelled examples to a bundle, for any model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tocsin.engine.bundles import Bundle, attack_scores
from tocsin.errors import TocsinError
from tocsin.methods.population import NOBODY, Population
from tocsin.training import assessment, holdout
from tocsin.training.bundling import require_vacant, write_bundle
from tocsin.training.candidates import CANDIDATES
from tocsin.training.comparison import CHANCE, separation
from tocsin.training.documents import as_html, as_markdown
from tocsin.training.examples import Examples
from tocsin.training.export import Mismatch
from tocsin.training.results import Results, Track, untracked
from tocsin.training.selection import Recipe, Trial, best, manifest_of, thresholds

# Candidates are compared on a sample. The winner is validated again, and trained, on everything.
COMPARED_ROWS, ASSESSED_ROWS = 20_000, 200_000


@dataclass(frozen=True)
class Plan:
    methods: Sequence[str] = tuple(CANDIDATES)
    balance: str = "full"
    imputation: str = "none"
    seed: int = 0
    notes: Sequence[str] = ()
    """For the card: what the model is for, its limits, and whose data it is."""
    private: bool = True
    """Whether the bundle stays with the owner of its data, and so may hold validation rows and a report."""
    population: Population = NOBODY


def _compare(examples: Examples, plan: Plan, track: Track) -> tuple[list[Trial], dict[str, str]]:
    if unknown := [method for method in plan.methods if method not in CANDIDATES]:
        raise TocsinError(f"there is no candidate {unknown[0]!r}; choose from {', '.join(CANDIDATES)}")
    sample = examples.sample(COMPARED_ROWS, np.random.default_rng(plan.seed))
    trials, refused = [], {}
    for method in track(plan.methods, "Trying candidates"):
        try:
            trials.append(Trial(Recipe(method, plan.balance, plan.seed, plan.imputation), sample))
        except (Mismatch, ValueError) as error:
            refused[method] = f"left out: {str(error).splitlines()[0]}"
    if not trials:
        raise TocsinError(f"no candidate could be used: {'; '.join(f'{m} was {why}' for m, why in refused.items())}")
    return trials, refused


def _summary(examples: Examples, trial: Trial, threshold: float, least: float) -> list[str]:
    recipe, groups = trial.recipe, len(np.unique(examples.groups))
    validation = (
        f"Each of its {groups} groups was scored by a model trained on other groups."
        if examples.is_grouped
        else "Later rows were scored by models trained on earlier ones. That says nothing of other networks."
    )
    summary = [
        f"Method: {CANDIDATES[recipe.method].description}, trained on {len(examples):,} labelled rows "
        f"(rebalancing: {recipe.balance}; imputation: {recipe.imputation}; seed: {recipe.seed}).",
        f"{validation} The method and the thresholds were chosen on those same scores, which flatters them.",
    ]
    if separation(trial.held.labels > 0, attack_scores(trial.probabilities)) < CHANCE:
        summary.append("WARNING: on rows that it had not seen, it is little better than chance. Check the labels.")
    if len(examples.model.classes) == 2:
        summary.append(f"The tables are for single events at the threshold of {threshold:.4f}.")
    if examples.model.name == "flow":
        summary[-1] += (
            f" An entity that has calibrated itself may use one as low as {least:.4f}, "
            "and a finding needs several events."
        )
    return summary


def train(examples: Examples, plan: Plan, out: Path, track: Track = untracked) -> tuple[Bundle, Results]:
    require_vacant(out)
    examples.require_trainable()
    trials, refused = _compare(examples, plan, track)
    trial, rng, model = best(trials), np.random.default_rng(plan.seed), examples.model
    steps = iter(track(["validate", "train", "assess"], "Finishing the winner"))
    try:
        next(steps)
        if len(examples) > COMPARED_ROWS:
            trial = Trial(trial.recipe, examples.sample(ASSESSED_ROWS, rng, "none"))
        next(steps)
        exported = trial.recipe.build(examples)
    except Mismatch as error:
        raise TocsinError(f"{trial.recipe.method} won, but {error}; leave it out of --candidates") from None
    next(steps)
    threshold, least = thresholds(trial)
    tables = [*assessment.outcome_tables(trial, threshold), assessment.missing_table(trial, threshold)]
    card = Results(
        f"The {model.name} model",
        {},
        [*tables, assessment.candidates_table(trials, refused, timed=False)],
        notes=[*plan.notes[:1], *_summary(examples, trial, threshold, least), *plan.notes[1:]],
    )
    files, report = (
        {"model.onnx": exported.onnx, "CARD.md": as_markdown(card).encode(), **plan.population.files()},
        None,
    )
    if plan.private:
        tables += [
            assessment.candidates_table(trials, refused, timed=True),
            assessment.importance_table(trial),
        ]
        report = as_html(replace(card, tables=tables, plots=assessment.curves(trial)))
        kept = np.sort(np.argsort(rng.exponential(size=len(trial.held)) / trial.held.weights())[: holdout.MAX_ROWS])
        unseen = attack_scores(trial.probabilities[kept])
        rows = holdout.Holdout(list(model.trainable), trial.held.matrix[kept], trial.held.labels[kept] > 0, unseen)
        files[holdout.FILE] = rows.dump()
    next(steps, None)
    return write_bundle(out, files, report, **manifest_of(trial, exported.graph, examples)), card
