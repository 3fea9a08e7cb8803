"""The `click` model from a site's own logs. They need no labels: its users stand in for each other's intruders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.clicks import USER
from tocsin.detectors.clicks.crowd import LEAST_POPULATION, with_hmm
from tocsin.detectors.clicks.detector import AUTOMATION, OWNER, TAKEOVER
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import Library
from tocsin.errors import TocsinError
from tocsin.events import CLICK, join_rows
from tocsin.methods.hmm import Hmm
from tocsin.methods.pivot_logit import Parameters
from tocsin.training.clicks import examples, fitting
from tocsin.training.clicks.examples import DESIGN, LENGTHS, MODEL, NAMES
from tocsin.training.clicks.fitting import LEAST_VISITS, Fitted, Ordinary
from tocsin.training.clicks.phases import fit_hmm
from tocsin.training.clicks.trials import Trials, Visits
from tocsin.training.examples import Examples
from tocsin.training.logs import Log, examples_of
from tocsin.training.pivot_logit import fit_pooled, from_onnx
from tocsin.training.results import Results, Track

# Rehearsal takes a call for each visit, and more users than this teach 30 coefficients nothing more.
MAX_USERS = 2000
COUNTED_AT = (0.1, 0.25, 0.5, 0.75)
"""The shares of the log after which the population is counted anew."""
LABELLED_ROWS = 20_000


@dataclass(frozen=True)
class Site:
    visits: Visits
    """Of a sample of its users, without the clicks that are labelled as attacks."""
    logs: Sequence[Log]
    settings: Settings
    seed: int

    @classmethod
    def of(cls, logs: Sequence[Log], settings: Settings, seed: int) -> "Site":
        parts = [log.batch if log.labels is None else log.batch[log.labels <= OWNER] for log in logs]
        clicks = join_rows([part[USER.chosen(part)].events for part in parts], CLICK)
        sample = np.random.default_rng(seed).permutation(np.unique(clicks["user"][:, 0]))[:MAX_USERS]
        clicks = clicks.compress(np.isin(clicks["user"][:, 0], sample))
        clicks = clicks.take(np.argsort(clicks["time"], kind="stable"))
        return cls(Visits.of(clicks, settings.clicks.visit_seconds), logs, settings, seed)

    def swapped(self, hmm: Hmm, *, counted: bool) -> Trials:
        times = np.quantile(self.visits.starts, COUNTED_AT).tolist() if counted and len(self.visits.sizes) else []
        return examples.swap_users(self.visits, times, hmm, self.settings, self.seed)

    def labelled(self, hmm: Hmm) -> list[Examples]:
        """Takeovers at the usual lengths, and a sample of the scripts and of the people who have no profile."""
        logs = [replace(log, population=with_hmm(log.population, hmm)) for log in self.logs if log.labels is not None]
        if not logs:
            return []
        found = examples_of(logs, self.settings)
        length = found.matrix[:, NAMES.index("length")]
        is_chosen = np.where(found.labels == TAKEOVER, np.isin(length, LENGTHS), np.isnan(length))
        found = found.take(is_chosen | (found.labels == AUTOMATION))
        return [found.sample(LABELLED_ROWS, np.random.default_rng(self.seed), "none")]


def _with_takeover_of(base: Bundle, parameters: Parameters) -> Parameters:
    kept, own = from_onnx((base.folder / "model.onnx").read_bytes()), DESIGN.used[TAKEOVER - 1]
    return parameters._replace(
        centre=np.where(own, kept.centre, parameters.centre),
        scale=np.where(own, kept.scale, parameters.scale),
        coefficients=np.vstack([kept.coefficients[:1], parameters.coefficients[1:]]),
    )


def train_on_site(
    logs: Sequence[Log], settings: Settings, seed: int, out: Path, track: Track
) -> tuple[Bundle, Results]:
    steps = iter(track(["phases", "swap", "fit"], "Training the click model"))
    next(steps)
    site = Site.of(logs, settings, seed)
    hmm = fit_hmm(site.visits, settings)
    next(steps)
    tried, labelled = site.swapped(hmm, counted=True), site.labelled(hmm)
    ordinary, users = Ordinary.of(tried, settings), len(np.unique(site.visits.users))
    visits = len(np.unique(ordinary.visits))
    next(steps)
    if visits >= LEAST_VISITS and users >= 2 * LEAST_POPULATION:
        rows = examples.join([examples.of_trials(tried), *labelled, examples.simulated(seed, settings)])
        parameters = fit_pooled(DESIGN, rows.matrix, rows.labels)
        population = with_hmm(logs[0].population, hmm)
        fitted = Fitted(rows, parameters, fitting.thresholds(ordinary.peaks(parameters)), population)
        note = (
            f"Fitted to {visits:,} visits by {users:,} of this site's users, each also tried on other users' "
            f"profiles. It holds the vocabulary of {population.users:,} users. An intruder among them who has no "
            "label counts as the owner."
        )
    elif any((one.labels == AUTOMATION).any() for one in labelled):
        base = Library(settings.models).active(MODEL.name)
        rows = examples.join([*labelled, examples.simulated(seed, settings)])
        parameters = _with_takeover_of(base, fit_pooled(DESIGN, rows.matrix, rows.labels))
        limits = base.manifest.threshold, base.manifest.least_threshold
        fitted = Fitted(rows, parameters, limits, base.population, base.manifest.reference)
        note = f"Fitted to labelled scripts. For want of users, takeovers are scored as by {base.label}."
    else:
        raise TocsinError(
            f"the logs have {visits} visits of {settings.clicks.account_takeover.least_clicks} clicks by returning "
            f"users, and {users} users, but training needs {LEAST_VISITS} and {2 * LEAST_POPULATION}, or scripts that "
            "are labelled; the shipped model needs no training"
        )
    written = fitting.write(fitted, [note, "Simulated scripts were added."], settings, seed, out, private=True)
    next(steps, None)
    return written
