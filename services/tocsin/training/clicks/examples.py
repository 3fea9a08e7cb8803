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
    np.array([np.isin(NAMES, list(part.DESCRIPTIONS)) for part in (habits, conduct)]),
    np.isin(NAMES, habits.COUNTS),
    # So that each coefficient means what its feature says, and can be given as a reason.
    signs=1 - np.isin(NAMES, habits.CONTEXT) - 2 * np.isin(NAMES, habits.REASSURING),
    caution=4,
)

LENGTHS = (OPENING, 30, 100)
"""The clicks of a visit after which it becomes an example."""
RUNS, ROWS_PER_RUN = 60, 30
# Nothing gives a script away in its first clicks, so they would only teach the model to suspect everyone.
UNREMARKABLE = 0.25


def examples(features: Rows, labels: object, groups: object) -> Examples:
    size, matrix = len(features), feature_matrix(features, NAMES)
    return Examples(MODEL, matrix, np.full(size, labels, np.intp), np.full(size, groups).astype(str))


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(
        MODEL, *(np.concatenate([vars(one)[name] for one in parts]) for name in ("matrix", "labels", "groups"))
    )


def swap_users(
    visits: Visits,
    counted_at: Sequence[float],
    hmm: Hmm,
    settings: Settings,
    seed: int,
    lengths: Sequence[int] = LENGTHS,
    tries: int = 12,
) -> Trials:
    """Each half of the users is tried with visits of the other half, of whom its population knows nothing.

    A visit is tried on about `tries` owners.
    """
    parts = []
    for owners in trials.halves(visits.users, seed):
        strangers = np.flatnonzero(~np.isin(visits.users, owners) & (visits.sizes >= min(lengths)))
        known = Populations(visits.clicks.compress(np.isin(visits.clicks["user"][:, 0], owners)), counted_at, hmm)
        casting = Casting(owners, strangers, lengths, tries / max(len(owners), 1))
        parts.append(trials.run(visits, casting, known, settings, seed))
    return Trials.join(parts)


def of_trials(tried: Trials, lengths: Sequence[int] = LENGTHS) -> Examples:
    tried = tried[np.isin(tried.features["clicks"], lengths) & ~np.isnan(tried.features["new_share"])]
    return examples(tried.features, np.where(tried.is_stranger, TAKEOVER, OWNER), tried.owners)


def simulated_runs(actor: simulation.Actor, seed: int, settings: Settings, runs: int | None = None) -> list[Rows]:
    """The features after each click of each run."""
    rng, features = Random(f"{actor.__name__} {seed}"), []
    for _ in range(runs or RUNS):
        batch = pack(simulation.act(actor, rng, 1e9, ip="192.0.2.1"))
        features.append(SOURCE.detector(settings, 16).observe(batch).features)
    return features


def simulated(seed: int, settings: Settings, runs: int | None = None) -> Examples:
    parts = []
    for label, actors in ((OWNER, simulation.PEOPLE), (AUTOMATION, simulation.SCRIPTS)):
        for actor in actors:
            for run, features in enumerate(simulated_runs(actor, seed, settings, runs)):
                steps = np.linspace(UNREMARKABLE * len(features), len(features) - 1, ROWS_PER_RUN).astype(int)
                parts.append(examples(features.take(steps), label, f"{actor.__name__} {run}"))
    return join(parts)
