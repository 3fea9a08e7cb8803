"""WUSTL-EHMS: finding the altered rows from the vitals alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from tocsin.engine.bundles import Bundle, attack_scores, feature_matrix
from tocsin.training.export import export
from tocsin.training.vitals import measures, recordings

FALSE_POSITIVES = 0.004
_MOVES = ("jump", "jump_1", "jump_2", "jump_3", "shift_4", "shift_8", "jitter_4", "jitter_16", "scatter", "flat")
FEATURES = [f"{quantity}_{name}" for quantity in ("temperature", "pulse", "spo2", "pulse_pressure") for name in _MOVES]


def evaluate_testbed(data: Path, shipped: Bundle, seed: int) -> dict[str, dict[str, float]]:
    """For trees that learn the testbed alone, as the baseline's do, and for the shipped detector.

    Spoofing leaves the vitals as they are, so its rows count as sound.
    """
    recording, attacks, end = recordings.testbed(data)
    altered = attacks == recordings.ALTERED
    # At a reading a minute, every row has features of its own.
    matrix = feature_matrix(measures.observe(replace(recording, times=60 * recording.times).batch()).features, FEATURES)
    trees = HistGradientBoostingClassifier(
        max_iter=150, learning_rate=0.07, max_depth=5, max_features=0.3, early_stopping=False, random_state=seed
    )
    unseen = cross_val_predict(trees, matrix[:end], altered[:end], cv=KFold(4), method="predict_proba")[:, 1]
    threshold = np.quantile(unseen[~altered[:end]], 1 - FALSE_POSITIVES)
    graph = export(make_pipeline(trees).fit(matrix[:end], altered[:end]), matrix[:end], seed).graph
    flags = {
        "own": attack_scores(graph(matrix[end:])) > threshold,
        "shipped": measures.run(recording.batch(), shipped)[0].flagged[end:],
    }
    return {
        name: {"recall": float(flagged[altered[end:]].mean()), "fpr": float(flagged[~altered[end:]].mean())}
        for name, flagged in flags.items()
    }
