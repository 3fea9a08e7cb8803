"""Clicks, seen from the user or, where there is none, from the address. One model scores both."""

from functools import partial

from tocsin.detectors import subjects
from tocsin.detectors.clicks import crowd, fold, habits, keys
from tocsin.detectors.clicks.detector import CLASSES, SourceDetector, UserDetector
from tocsin.detectors.contract import View
from tocsin.events import CLICK

_view = partial(
    View,
    "clicks",
    dtype=CLICK,
    features=fold.FEATURES,
    model="click",
    model_features=tuple(fold.DESCRIPTIONS),
    classes=CLASSES,
    census=crowd.census,
    census_features=dict.fromkeys(habits.COUNTED, 0),
)
USER = _view("clicks-user", key_hashes=subjects.user_hashes, detector=UserDetector, selects=keys.name_a_user)
SOURCE = _view("clicks-source", key_hashes=subjects.source_hashes, detector=SourceDetector, selects=keys.are_anonymous)
VIEWS = USER, SOURCE
