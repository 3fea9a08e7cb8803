"""Readings of medical sensors, seen from the patient."""

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.contract import View
from tocsin.detectors.vitals import alarms, lane
from tocsin.detectors.vitals.patient import SCORE, PatientDetector
from tocsin.events import VITALS, Rows, Vitals


def _patient_hashes(readings: Rows) -> NDArray[np.uint64]:
    hashes: NDArray[np.uint64] = readings["patient"][:, 1]
    return hashes


PATIENT = View(
    Vitals.stream,
    "vitals-patient",
    VITALS,
    _patient_hashes,
    PatientDetector,
    lane.FEATURES,
    SCORE,
    lane.NAMES,
    classes=alarms.CLASSES,
)
VIEWS = (PATIENT,)
