"""What the `click` model learns from: real visits, the same tried on other users, and simulated scripts."""

from collections.abc import Sequence
from random import Random

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.clicks import SOURCE, conduct, fold, habits
from tocsin.detectors.clicks.detector import AUTOMATION, OWNER, TAKEOVER
from tocsin.detectors.clicks.profile import OPENING
from tocsin.engine.bundles import feature_matrix
from tocsin.engine.models import MODELS
from tocsin.events import Rows
from tocsin.methods.hmm import Hmm
from tocsin.methods.pivot_logit import Design
from tocsin.training.clicks import simulation, trials
from tocsin.training.clicks.public import pack
from tocsin.training.clicks.trials import Casting, Populations, Trials, Visits
from tocsin.training.examples import Examples

MODEL = MODELS["click"]
NAMES = list(fold.DESCRIPTIONS)
DESIGN = Design(
    np.array([np.isin(NAMES, list(part.DESCRIPTIONS)) for part in (habits, conduct)]), np.isin(NAMES, habits.COUNTS)
)

LENGTHS = (OPENING, 30, 100)
"""The clicks of a visit after which it becomes an example."""
STRANGERS_PER_VISIT = 8
RUNS, ROWS_PER_RUN = 60, 30
# Nothing gives a script away in its first clicks, so they would only teach the model to suspect everyone.
UNREMARKABLE = 0.25


def examples(features: Rows, labels: object, group: str) -> Examples:
    size = len(features)
    return Examples(MODEL, feature_matrix(features, NAMES), np.full(size, labels, np.intp), np.full(size, group))


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(MODEL, *(np.concatenate([vars(one)[name] for one in parts]) for name in ("matrix", "labels", "groups")))


def swap_users(
    visits: Visits, counted_at: Sequence[float], hmm: Hmm, settings: Settings, seed: int, lengths: Sequence[int] = LENGTHS
) -> Trials:
    """Each half of the users is tried with visits of the other half, of whom its population knows nothing."""
    parts = []
    for owners in trials.halves(visits.users, seed):
        strangers = np.flatnonzero(~np.isin(visits.users, owners) & (visits.sizes >= min(lengths)))
        known = Populations(visits.clicks.compress(np.isin(visits.clicks["user"][:, 0], owners)), counted_at, hmm)
        casting = Casting(owners, strangers, lengths, STRANGERS_PER_VISIT / max(len(owners), 1))
        parts.append(trials.run(visits, casting, known, settings, seed))
    return Trials.join(parts)


def of_trials(tried: Trials, group: str, lengths: Sequence[int] = LENGTHS) -> Examples:
    tried = tried[np.isin(tried.features["clicks"], lengths) & ~np.isnan(tried.features["new_share"])]
    return examples(tried.features, np.where(tried.is_stranger, TAKEOVER, OWNER), group)


def simulated_runs(actor: simulation.Actor, seed: int, settings: Settings, runs: int = RUNS) -> list[Rows]:
    """The features after each click of each run."""
    rng, features = Random(f"{actor.__name__} {seed}"), []
    for _ in range(runs):
        batch = pack(simulation.act(actor, rng, 1e9, ip="192.0.2.1"))
        features.append(SOURCE.detector(settings, 16).observe(batch).features)
    return features


def simulated(seed: int, settings: Settings, runs: int = RUNS) -> Examples:
    parts = []
    for label, actors in ((OWNER, simulation.PEOPLE), (AUTOMATION, simulation.SCRIPTS)):
        for actor in actors:
            for features in simulated_runs(actor, seed, settings, runs):
                steps = np.linspace(UNREMARKABLE * len(features), len(features) - 1, ROWS_PER_RUN).astype(int)
                parts.append(examples(features.take(steps), label, actor.__name__))
    return join(parts)
