"""Training the flow model."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from tocsin.config import Settings
from tocsin.detectors.network import SOURCE
from tocsin.engine.bundles import feature_matrix
from tocsin.events import join_rows
from tocsin.training.captures import ATTACK, BENIGN, UNSCORED, load_captures
from tocsin.training.export import export

TREES, DEPTH = 20, 4
FALSE_POSITIVE_BUDGET = 0.005
ENOUGH_FLOWS = 300

_CARD = """\
# Flow model

Scores a flow from 0 (benign) to 1 (attack), from the flow itself and what its source has just been doing.
It sees no address, port number, clock or direction. `tocsin train --data DIR --out models` rebuilds it.

- **Method:** {trees} gradient-boosted trees of depth {depth} (scikit-learn, exported with skl2onnx).
- **Features:** {features}.
- **Training data:** {flows:,} labelled flows in {groups} groups. Each class of each group weighs alike,
  unless it has under {enough} flows.
- **Threshold:** {threshold:.2f}, the lowest that keeps the mean false-positive rate below at {budget:.1%}.

## Quality

Each group was scored by a model trained on the others. The threshold and the features were chosen with
these same groups in view, so expect worse on your network. Figures are for single flows; a `flow_model`
finding needs a run of them.

| Group | Attack flows | Recall | Benign flows | False positives |
|---|---|---|---|---|
{table}

Mean recall is {recall:.1%}. Over groups with at least {enough} benign flows, the false-positive rate is
{fpr_mean:.2%} on average and {fpr_worst:.2%} at worst.

## Limits

It has learnt scans and failed calls to a controller, mostly from one laboratory. It misses control traffic
that connects. Flow logs that show one direction, such as AWS's, lack some of its features.

## Data

- IoT-23 (Parmisano, Garcia and Erquiaga), CTU-SME-11, and the CTU normal and malware captures: Stratosphere
  Laboratory, CTU in Prague, with the publishers' labels. Captures published as benign are taken as benign.
- APT29 detection hackathon: Open Threat Research. Its attack flows are model-labelled, by target address.
- A workstation capture: the SIMIR project of GT-IoTEdu, presumed benign.
"""


def _fit(matrix: NDArray[np.float32], labels: NDArray[np.int8], groups: NDArray[np.str_]) -> Any:
    _, cell, sizes = np.unique(
        np.char.add(groups, labels.astype(str)), return_inverse=True, return_counts=True
    )
    weights = 1 / np.maximum(sizes[cell], ENOUGH_FLOWS)
    model = HistGradientBoostingClassifier(
        max_iter=TREES, max_depth=DEPTH, learning_rate=0.25, early_stopping=False, random_state=0
    )
    return model.fit(matrix, labels, sample_weight=weights / weights.mean())


def train_flow_model(data: Path, out: Path) -> str:
    """Write the bundle `out/flow`, and return its card."""
    settings = Settings.model_construct()  # The defaults, whatever the environment says.
    captures = load_captures(data, settings)
    observed = [SOURCE.detector(settings, 1 << 20).observe(capture.batch.events) for capture in captures]
    labels = np.concatenate([capture.labels for capture in captures])
    scored = labels != UNSCORED
    features = join_rows([observation.features for observation in observed], SOURCE.features)[scored]
    groups = np.concatenate([[capture.group] * len(capture.labels) for capture in captures])[scored]
    labels, names = labels[scored], list(SOURCE.features.names or ())
    matrix = feature_matrix(features, names)

    unseen = np.empty(len(labels))
    for group in np.unique(groups):
        held = groups == group
        unseen[held] = _fit(matrix[~held], labels[~held], groups[~held]).predict_proba(matrix[held])[:, 1]
    attack = {group: unseen[(groups == group) & (labels == ATTACK)] for group in np.unique(groups)}
    benign = {group: unseen[(groups == group) & (labels == BENIGN)] for group in np.unique(groups)}

    def rates(by_group: dict[str, Any], threshold: float, least: int) -> list[float]:
        return [np.mean(scores >= threshold) for scores in by_group.values() if len(scores) >= least]

    def cells(scores: Any) -> str:
        return f"{len(scores):,} | {np.mean(scores >= threshold):.1%}" if len(scores) else "0 | "

    threshold = next(
        percent / 100
        for percent in range(50, 101)
        if np.mean(rates(benign, percent / 100, ENOUGH_FLOWS)) <= FALSE_POSITIVE_BUDGET
    )
    card = _CARD.format(
        trees=TREES,
        depth=DEPTH,
        features=", ".join(f"`{name}`" for name in names),
        flows=len(labels),
        groups=len(attack),
        enough=ENOUGH_FLOWS,
        threshold=threshold,
        budget=FALSE_POSITIVE_BUDGET,
        table="\n".join(f"| {group} | {cells(attack[group])} | {cells(benign[group])} |" for group in attack),
        recall=np.mean(rates(attack, threshold, 1)),
        fpr_mean=np.mean(rates(benign, threshold, ENOUGH_FLOWS)),
        fpr_worst=max(rates(benign, threshold, ENOUGH_FLOWS)),
    )
    bounds = np.nanquantile(matrix[labels == BENIGN].astype(float), [0.05, 0.95], axis=0).round(2).T.tolist()
    manifest = {
        "name": "flow",
        "features": names,
        "threshold": threshold,
        "usual": dict(zip(names, bounds, strict=True)),
    }
    export(_fit(matrix, labels, groups), SOURCE, features, manifest, card, out / "flow")
    return card
