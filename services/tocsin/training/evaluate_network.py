"""The `network` protocol: the whole detector at its defaults, on captures that its model never saw."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.network import VIEWS
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import SHIPPED
from tocsin.engine.pipeline import detect
from tocsin.errors import TocsinError
from tocsin.training.bundling import write_bundle
from tocsin.training.captures import load_captures
from tocsin.training.examples import ENOUGH_ROWS, Examples
from tocsin.training.labels import ATTACK, BENIGN
from tocsin.training.logs import Log, examples_of
from tocsin.training.quality import bootstrap
from tocsin.training.results import Plot, Results, Table, Track
from tocsin.training.selection import Recipe, Trial, manifest_of


@dataclass(frozen=True)
class _Outcome:
    """Of one group."""

    attacks: NDArray[np.bool_]
    benign: NDArray[np.bool_]
    """Whether each flow of that class was flagged."""
    rules: list[str]
    """Those that an attack flow made a finding of."""


def _bundle_without(group: str, examples: Examples, recipe: Recipe, folder: Path) -> Bundle:
    """Model and thresholds both come from the other groups alone."""
    others = examples.take(examples.groups != group)
    others.require_trainable()
    exported = recipe.build(others)
    return write_bundle(
        folder,
        {"model.onnx": exported.onnx},
        None,
        **manifest_of(Trial(recipe, others), exported.graph, others),
    )


def _run(logs: Sequence[Log], bundle: Bundle | None, settings: Settings) -> _Outcome:
    flagged, labels, rules = [], [], set()
    for log in logs:
        assert log.labels is not None
        decisions = [
            detect(
                view.detector(settings, settings.state.max_entities),
                bundle if view.model else None,
                log.batch,
            ).decision
            for view in VIEWS
        ]
        flagged.append(np.any([decision.flagged for decision in decisions], axis=0))
        labels.append(log.labels)
        attack_lines = set(log.batch.events["offset"][log.labels == ATTACK].tolist())
        findings = (one for decision in decisions for one in decision.findings if one.technique)
        rules |= {one.rule for one in findings if one.evidence[-1].origin["line"] in attack_lines}
    flags, truth = np.concatenate(flagged), np.concatenate(labels)
    return _Outcome(flags[truth == ATTACK], flags[truth == BENIGN], sorted(rules))


def _figures(outcomes: dict[str, _Outcome], seed: int) -> tuple[dict[str, object], list[str]]:
    recalls = np.array([one.attacks.mean() for one in outcomes.values() if len(one.attacks)])
    rates = np.array([one.benign.mean() for one in outcomes.values() if len(one.benign) >= ENOUGH_ROWS])
    if not len(rates):
        raise TocsinError(f"no group has the {ENOUGH_ROWS} benign flows that a false-positive rate needs")
    recall, rate = bootstrap(recalls, np.mean, seed), bootstrap(rates, np.mean, seed)
    detected = sum(bool(one.rules) for one in outcomes.values())
    figures = {
        "recall": recall.value,
        "recall_interval": [recall.low, recall.high],
        "groups_detected": detected,
        "groups_with_attacks": len(recalls),
        "fpr_mean": rate.value,
        "fpr_mean_interval": [rate.low, rate.high],
        "fpr_worst": float(rates.max()),
    }
    return figures, [recall.percent(), f"{detected} of {len(recalls)}", rate.percent(2), f"{rates.max():.2%}"]


def _cells(flags: NDArray[np.bool_]) -> list[str]:
    return [f"{len(flags):,}", f"{flags.mean():.2%}" if len(flags) else ""]


def evaluate_network(data: Path, seed: int, track: Track) -> Results:
    settings, shipped = Settings.model_construct(), Bundle(SHIPPED / "flow").manifest
    logs = load_captures(data, settings)
    examples, recipe = examples_of(logs, settings), Recipe(shipped.method, shipped.balance, seed)
    whole: dict[str, _Outcome] = {}
    rules_only: dict[str, _Outcome] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for group in track(sorted({log.group for log in logs}), "Leaving out each group"):
            held = [log for log in logs if log.group == group]
            bundle = _bundle_without(group, examples, recipe, Path(scratch, str(len(whole))))
            whole[group], rules_only[group] = _run(held, bundle, settings), _run(held, None, settings)
    (figures, row), (baseline, baseline_row) = _figures(whole, seed), _figures(rules_only, seed)
    groups = [[group, *_cells(one.attacks), *_cells(one.benign), ", ".join(one.rules)] for group, one in whole.items()]
    recalls = {
        name: sorted(float(one.attacks.mean()) for one in outcomes.values() if len(one.attacks))
        for name, outcomes in (("rules and model", whole), ("rules alone", rules_only))
    }
    return Results(
        "Network detection on unseen captures",
        figures | {"rules_alone": baseline},
        [
            Table(
                "Over groups, with 95% intervals",
                ["Detector", "Mean recall", "Groups detected", "Mean false positives", "Worst"],
                [["Rules and model", *row], ["Rules alone", *baseline_row]],
            ),
            Table(
                "By group",
                ["Group", "Attack flows", "Recall", "Benign flows", "False positives", "Findings on attacks"],
                groups,
            ),
        ],
        [
            Plot(
                "Recall by group",
                "groups, worst first",
                "recall",
                {name: (range(1, len(y) + 1), y) for name, y in recalls.items()},
            )
        ],
        [
            "Each group is scored with a model and thresholds from the other groups. The rules, the features and "
            "the choice of method were made with all groups in view. A group is detected if an attack flow of it "
            "triggers a finding. The labels of apt29 are model-labelled."
        ],
    )
