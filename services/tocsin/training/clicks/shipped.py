"""The `click` bundle that Tocsin ships. It sees only the training parts of the public data."""

from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.clicks.crowd import with_hmm
from tocsin.engine.bundles import Bundle, Matrix
from tocsin.events import Rows
from tocsin.methods.hmm import Hmm
from tocsin.methods.population import NOBODY
from tocsin.training.clicks import examples, fitting, public
from tocsin.training.clicks.examples import DESIGN, NAMES
from tocsin.training.clicks.phases import fit_hmm
from tocsin.training.clicks.trials import Visits
from tocsin.training.examples import Examples
from tocsin.training.pivot_logit import fit_pooled
from tocsin.training.results import Track

SETTINGS = Settings.model_construct()
"""The defaults, whatever the environment says."""
TIMED = np.isin(NAMES, ["hour_surprise", "weekly_surprise", "pace_change", "absence", "usual_absence"])

NOTES = [
    "Sorts a visit, as it stands after each click, into the owner's, someone else's or a script's. It sees no "
    "action, address or user agent, only how the visit compares with its user's others, so it runs on any site. "
    "It holds a hidden Markov model but no vocabulary. `make models` rebuilds it.",
    "NO TAKEOVER IN ITS DATA IS REAL: each is one user's real visit, tried on another user's profile. Such a "
    "stranger does not try to pass as the owner. ALL OF ITS SCRIPTS ARE SIMULATED, so the table on them says how "
    "well it has learnt the simulator. The table on takeovers mixes the two sets below, and includes profiles of "
    "a single visit.",
    "Data: the proxy log of Blaise Pascal University (Kahn, Loiseau and Raynaud) before March 2014, and each "
    "user's first 50 blocks of the masquerade data of Schonlau, DuMouchel, Ju, Karr, Theus and Vardi.",
]


def before(clicks: Rows, time: float) -> Visits:
    return Visits.of(clicks.compress(clicks["time"] < time), SETTINGS.clicks.visit_seconds)


def untimed(matrix: Matrix) -> Matrix:
    """For commands, whose times are made up."""
    return np.where(TIMED, np.float32(np.nan), matrix)


def command_examples(commands: Rows, hmm: Hmm, seed: int, *, counted: bool) -> Examples:
    times = [block * public.BLOCK_SECONDS for block in range(11, public.TRAINING_BLOCKS, 10) if counted]
    tried = examples.swap_users(before(commands, public.SCHONLAU_TEST), times, hmm, SETTINGS, seed, [public.BLOCK], 4)
    found = examples.of_trials(tried, [public.BLOCK])
    found.matrix[:] = untimed(found.matrix)
    return found


def train_shipped(data: Path, out: Path, track: Track, seed: int = 0) -> Bundle:
    steps = iter(track(["read", "swap", "fit"], "Training the click model"))
    next(steps)
    visits = before(public.pack(public.proxy_clicks(data)).events, public.PROXY_TEST)
    commands, hmm = public.schonlau(data)[0].events, fit_hmm(visits, SETTINGS)
    next(steps)
    alone, counted = (examples.swap_users(visits, times, hmm, SETTINGS, seed) for times in ([], public.MONTHS[:3]))
    parts = [command_examples(commands, hmm, seed, counted=is_counted) for is_counted in (False, True)]
    rows = examples.join([*map(examples.of_trials, (alone, counted)), *parts, examples.simulated(seed, SETTINGS)])
    next(steps)
    parameters = fit_pooled(DESIGN, rows.matrix, rows.labels)
    limits = fitting.thresholds(fitting.Ordinary.of(alone, SETTINGS).peaks(parameters))
    fitted = fitting.Fitted(rows, parameters, limits, with_hmm(NOBODY, hmm))
    bundle = fitting.write(fitted, NOTES, SETTINGS, seed, out, private=False)[0]
    next(steps, None)
    return bundle
