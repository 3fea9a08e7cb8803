"""The models that can be trained across sites, and the answers that a site gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.clicks.crowd import crowd_of
from tocsin.engine.library import SHIPPED_VERSION, Library
from tocsin.errors import TocsinError
from tocsin.formats import kdd
from tocsin.methods.pivot_logit import Design, Floats, Parameters, Shard
from tocsin.training.clicks import examples, fitting
from tocsin.training.clicks.fitting import Ordinary
from tocsin.training.clicks.site import Site
from tocsin.training.examples import Examples
from tocsin.training.logs import Log, examples_of
from tocsin.training.quality import confusion

FIT, ASSESS = "fit", "assess"
HELD_OUT = 0.2
LEAST_ROWS = 100
"""The sums of fewer rows would say too much about each of them."""

_KDD_WIDTH = len(kdd.INFORMATIVE)
DESIGNS = {
    examples.MODEL.name: examples.DESIGN,
    kdd.NAME: Design(np.ones((len(kdd.CLASSES) - 1, _KDD_WIDTH), bool), np.ones(_KDD_WIDTH, bool), balance=0.5),
}


def assess(design: Design, parameters: Parameters, held: Examples) -> Floats:
    called = parameters.probabilities(design, held.matrix).argmax(axis=1)
    return confusion(held.labels, called, len(held.model.classes))


@dataclass(frozen=True)
class Holding:
    """What one participant has."""

    training: Examples
    held: Examples
    ordinary: Ordinary | None = None

    @property
    def design(self) -> Design:
        return DESIGNS[self.training.model.name]

    @cached_property
    def _shard(self) -> Shard:
        return Shard(self.design, self.training.matrix, self.training.labels)

    def answer(self, step: str, question: Floats) -> Floats:
        """An assessment is the confusion matrix of the held rows, and then the peaks of ordinary visits."""
        if step == FIT:
            return self._shard.answer(question)
        parameters = Parameters.of(self.design, question)
        peaks = self.ordinary.peaks(parameters) if self.ordinary else np.zeros(len(fitting.LOGITS))
        return np.append(assess(self.design, parameters, self.held), peaks)


def split(rows: Examples, seed: int) -> tuple[Examples, Examples]:
    """Whole groups are held out if there are enough of them."""
    names, groups = np.unique(rows.groups, return_inverse=True)
    units = groups if len(names) >= 2 / HELD_OUT else np.arange(len(rows))
    is_held = np.random.default_rng(seed).permutation(len(rows) and units.max() + 1)[units] % round(1 / HELD_OUT) == 0
    return rows.take(~is_held), rows.take(is_held)


def holding_of(logs: Sequence[Log], settings: Settings, seed: int) -> Holding:
    """All sites measure clicks with the shipped HMM. Rows are made with and without the site's own population."""
    name, ordinary = logs[0].model.name, None
    if name not in DESIGNS:
        raise TocsinError(f"these are logs for the {name} model, but only {' and '.join(DESIGNS)} can be federated")
    if name == kdd.NAME:
        rows = examples_of(logs, settings)
    else:
        site = Site.of(logs, settings, seed)
        hmm = crowd_of(Library(settings.models).load(name, SHIPPED_VERSION).population).hmm
        alone, counted = (site.swapped(hmm, counted=is_counted) for is_counted in (False, True))
        rows = examples.join([*map(examples.of_trials, (alone, counted)), *site.labelled(hmm)])
        ordinary = Ordinary.of(alone, settings)
    if len(rows) < LEAST_ROWS:
        raise TocsinError(f"the logs give {len(rows)} rows to learn from, but a participant needs {LEAST_ROWS}")
    if name != kdd.NAME:
        rows = examples.join([rows, examples.simulated(seed, settings, runs=20)])
    return Holding(*split(rows, seed), ordinary)
