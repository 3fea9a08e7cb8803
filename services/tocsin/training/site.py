"""Fitting a bundle's thresholds to one site's traffic, with no labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.bundles import Bundle, Matrix, attack_scores
from tocsin.engine.pipeline import detect
from tocsin.errors import TocsinError
from tocsin.training import holdout
from tocsin.training.bundling import describe, require_vacant, write_bundle
from tocsin.training.documents import as_html, as_markdown
from tocsin.training.logs import Log
from tocsin.training.results import Plot, Results, Table
from tocsin.training.selection import LEAST_FALSE_POSITIVES, quiet_threshold

LEAST_EVENTS = 1000


def _unremarkable(log: Log, settings: Settings) -> Matrix:
    """The events that no rule objects to. The model must not learn to pass a scan that was under way."""
    flagged = np.zeros(len(log.batch), bool)
    for view in VIEWS:
        if view.dtype == log.batch.events.dtype and len(own := log.batch[(chosen := view.chosen(log.batch))]):
            flagged[chosen] |= detect(view.detector(settings, settings.state.max_entities), None, own).decision.flagged
    matrix, events = log.features(settings)
    return matrix.compress(~flagged[events], axis=0)


def calibrate(logs: Sequence[Log], base: Bundle, settings: Settings, out: Path) -> tuple[Bundle, Results]:
    require_vacant(out)
    model, manifest = logs[0].model, base.manifest
    if len(model.classes) > 2:
        raise TocsinError(f"the {model.name} model has no threshold to calibrate, so its records need labels")
    matrix = np.vstack([_unremarkable(log, settings) for log in logs])
    matrix = matrix.take([model.trainable.index(name) for name in manifest.features], axis=1)
    if len(matrix) < LEAST_EVENTS:
        raise TocsinError(f"the logs have {len(matrix)} ordinary events, but calibration needs at least {LEAST_EVENTS}")
    scores = attack_scores(base.graph(matrix))
    # A quiet sample is no evidence that the model can be trusted lower down than its validation showed.
    threshold, least = (
        max(quiet_threshold(scores, share), manifest.least_threshold)
        for share in (model.false_positives, LEAST_FALSE_POSITIVES)
    )
    pairs = {"Before": (manifest.threshold, manifest.least_threshold), "Now": (threshold, least)}
    rows = [[when, *(f"{one:.4f} ({np.mean(scores >= one):.2%})" for one in pair)] for when, pair in pairs.items()]
    steps = np.linspace(0.5, 1, 51).tolist()
    results = Results(
        f"The {model.name} model, calibrated",
        {},
        [
            Table(
                "Thresholds, and the share of this site's events that reach them",
                ["", "For new sources", "Least"],
                rows,
            )
        ],
        [
            Plot(
                "Events that reach a threshold",
                "threshold",
                "share",
                {"this site": (steps, [float(np.mean(scores >= one)) for one in steps])},
            )
        ],
        [
            f"The graph of {base.label}, with thresholds set on {len(matrix):,} events that no rule flagged. "
            "They had no labels, so recall is not known, and an attack among them now passes as ordinary."
        ],
    )
    kept = matrix[:: len(matrix) // holdout.MAX_ROWS + 1]
    unseen = attack_scores(base.graph(kept))
    inherited = "\n---\n\nThe card of the original follows.\n\n" + (base.folder / "CARD.md").read_text(encoding="utf-8")
    files = {
        "model.onnx": (base.folder / "model.onnx").read_bytes(),
        "CARD.md": (as_markdown(results) + inherited).encode(),
        holdout.FILE: holdout.Holdout(manifest.features, kept, np.zeros(len(kept), bool), unseen).dump(),
        **logs[0].population.files(),
    }
    same = {name: getattr(manifest, name) for name in ("name", "method", "balance", "classes", "features")}
    described = describe(base.graph, manifest.features, matrix)
    return write_bundle(
        out, files, as_html(results), threshold=threshold, least_threshold=least, **same, **described
    ), results
