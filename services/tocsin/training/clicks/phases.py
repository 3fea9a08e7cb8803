"""Fitting the hidden Markov model of a visit's course, by Baum-Welch."""

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.clicks import USER
from tocsin.detectors.clicks.crowd import UNFITTED
from tocsin.detectors.clicks.habits import MEMORY, SYMBOLS
from tocsin.events import Batch
from tocsin.methods.hmm import Hmm
from tocsin.training.clicks.trials import Visits

ITERATIONS, MAX_VISITS = 10, 1000
# The unfitted model counts as this many clicks in each state. So a state keeps its meaning on a site that never
# shows its kind of click, and no symbol becomes impossible.
PRIOR_CLICKS = 200


def baum_welch(sequences: list[NDArray[np.intp]], iterations: int = ITERATIONS) -> Hmm:
    priors = zip(("startprob_prior", "transmat_prior", "emissionprob_prior"), UNFITTED, strict=True)
    model = CategoricalHMM(
        len(UNFITTED.start),
        n_features=SYMBOLS,
        n_iter=iterations,
        init_params="",
        implementation="scaling",
        **{name: 1 + PRIOR_CLICKS * table for name, table in priors},
    )
    model.startprob_, model.transmat_, model.emissionprob_ = (table.copy() for table in UNFITTED)
    model.fit(np.concatenate(sequences)[:, None], list(map(len, sequences)))
    return Hmm(
        *(np.ascontiguousarray(one).round(8) for one in (model.startprob_, model.transmat_, model.emissionprob_))
    )


def fit_hmm(visits: Visits, settings: Settings) -> Hmm:
    """On the visits that had a profile to be compared with. A click's symbol does not depend on the model."""
    features = USER.detector(settings, settings.state.max_entities).observe(Batch(visits.clicks)).features
    scored = np.flatnonzero(~np.isnan(features["new_share"][visits.firsts]))
    chosen = scored[:: len(scored) // MAX_VISITS + 1]
    symbols = features["symbol"].astype(np.intp)
    sequences = [symbols[visits.firsts[one] :][: min(visits.sizes[one], MEMORY)] for one in chosen]
    return baum_welch(sequences) if sequences else UNFITTED
