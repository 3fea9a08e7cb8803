"""Fitting a model's threshold to one entity, from the scores of its first events."""

import math

import numpy as np

from tocsin.events import Row
from tocsin.methods.compiled import compiled

# Scores from 0.5 upward, in bands half a unit of log-odds wide.
BANDS, BAND_WIDTH = 16, 0.5

CALIBRATION = np.dtype([("model", "<u4"), ("events", "<u4"), ("threshold", "<f8"), ("bands", "u1", (BANDS,))])


@compiled
def use_model(calibration: Row, model: int) -> None:
    """Scores mean something else under another model, so the warm-up starts again."""
    if calibration.model != model:
        calibration.model, calibration.events, calibration.threshold = model, 0, 0
        for band in range(BANDS):
            calibration.bands[band] = 0


@compiled
def warm_up(calibration: Row, score: float, events: int, outliers: float) -> None:
    """Count a score. At the last of `events`, set the threshold above all but a share of `outliers`."""
    calibration.events += 1
    if score >= 0.5:
        odds = score / max(1 - score, 1e-9)
        calibration.bands[min(int(math.log(odds) / BAND_WIDTH), BANDS - 1)] += 1
    if calibration.events >= events:
        band, above = BANDS, 0
        while band > 0 and above + calibration.bands[band - 1] <= outliers * events:
            band, above = band - 1, above + calibration.bands[band - 1]
        calibration.threshold = 2.0 if band == BANDS else 1 / (1 + math.exp(-band * BAND_WIDTH))
