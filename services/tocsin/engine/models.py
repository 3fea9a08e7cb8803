"""The jobs that a bundle can do. A bundle made for one is never used for another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.detectors.catalogue import VIEWS
from tocsin.errors import TocsinError
from tocsin.formats import kdd


@dataclass(frozen=True)
class Model:
    name: str
    features: np.dtype[Any]
    trainable: tuple[str, ...]
    discrete: tuple[str, ...]
    """Those of them that are categories or flags, not amounts."""
    classes: tuple[str, ...]
    """The first is the harmless one. An event's score is the probability of all the others."""
    false_positives: float = 0.001


MODELS = {
    **{
        view.model: Model(
            view.model,
            view.features,
            view.model_features,
            tuple(name for name in view.model_features if name.startswith("is_")),
            view.classes,
            view.false_positives,
        )
        for view in VIEWS
        if view.model
    },
    kdd.NAME: Model(kdd.NAME, kdd.FEATURES, kdd.INFORMATIVE, kdd.DISCRETE, kdd.CLASSES),
}


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise TocsinError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]
