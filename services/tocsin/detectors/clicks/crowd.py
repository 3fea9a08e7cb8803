"""What all of a site's users do: the vocabulary, and the hidden Markov model of a visit's course."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.clicks import keys
from tocsin.detectors.clicks.habits import CLICK_SHARES, KINDS, SHARE_UNIT, SYMBOLS, VISIT_SHARES, Crowd
from tocsin.detectors.clicks.profile import STATES
from tocsin.events import Rows
from tocsin.methods.hmm import Hmm
from tocsin.methods.population import LEAST_USERS, NOBODY, Population

VOCABULARY = 20_000
HALF_LIFE_SECONDS = 60 * 86400
VISIT_SECONDS = 1800
LEAST_POPULATION = 8
_SHAPES = STATES + 1, STATES, STATES, SYMBOLS

# Each state leans to one kind of click, and tends to last. Baum-Welch starts from here.
UNFITTED = Hmm(
    np.full(STATES, 1 / STATES),
    0.6 * np.eye(STATES) + 0.4 / STATES,
    0.4 * np.eye(STATES, len(KINDS)).repeat(2, axis=1) + 0.2 / SYMBOLS,
)


def with_hmm(population: Population, hmm: Hmm) -> Population:
    tables = {"hmm.transitions": np.vstack([hmm.start, hmm.transitions]), "hmm.emissions": hmm.emissions}
    return replace(population, tables={**population.tables, **tables})


def crowd_of(population: Population) -> Crowd:
    """With the unfitted model, unless the population has one of this release's size."""
    hmm, (steps, emissions) = UNFITTED, (population.tables.get(f"hmm.{name}") for name in Hmm._fields[1:])
    if steps is not None and emissions is not None and steps.shape + emissions.shape == _SHAPES:
        hmm = Hmm(steps[0], steps[1:], emissions)
    return Crowd(population.keys, population.counts, hmm)


def number_visits(clicks: Rows, idle_seconds: float = VISIT_SECONDS) -> NDArray[np.int64]:
    """For clicks in any order, a number for each one's visit."""
    order = np.lexsort([clicks["time"], clicks["session"], clicks["user"][:, 0]])
    users, sessions, times = clicks["user"][order, 0], clicks["session"][order], clicks["time"][order]
    is_new = (users[1:] != users[:-1]) | (sessions[1:] != sessions[:-1]) | (np.diff(times) > idle_seconds)
    visits = np.empty(len(clicks), np.int64)
    visits[order] = np.cumsum(np.concatenate([[False], is_new]))[: len(clicks)]
    return visits


def census(clicks: Rows) -> Population:
    """The average user's share of visits with each action, and of clicks on it, for the top actions.

    Each user has one say, and older visits have less of it, so actions that have gone out of use drop out.
    """
    clicks = clicks[keys.name_a_user(clicks)]
    names, users = np.unique(clicks["user"][:, 0], return_inverse=True)
    if len(names) < LEAST_POPULATION:
        return NOBODY
    visits, (actions, numbers) = number_visits(clicks), np.unique(clicks["action"], return_inverse=True)
    _, firsts, sizes = np.unique(visits, return_index=True, return_counts=True)
    says = 0.5 ** np.minimum((clicks["time"].max() - clicks["time"][firsts]) / HALF_LIFE_SECONDS, 500)
    says /= np.bincount(users[firsts], says)[users[firsts]] * len(names)
    in_visit, action = np.divmod(np.unique(visits * len(actions) + numbers), len(actions))
    shares = {
        VISIT_SHARES: np.bincount(action, says[in_visit]),
        CLICK_SHARES: np.bincount(numbers, (says / sizes)[visits]),
    }
    is_shared = np.bincount(np.unique(users * len(actions) + numbers) % len(actions)) >= LEAST_USERS
    kept = np.sort(np.argsort(-shares[VISIT_SHARES] * is_shared, kind="stable")[: min(VOCABULARY, is_shared.sum())])
    return Population(
        len(names),
        np.concatenate([actions[kept].astype(np.uint64) | np.uint64(attribute << 32) for attribute in shares]),
        np.concatenate([(share[kept] * SHARE_UNIT).round().astype(np.uint32) for share in shares.values()]),
    )
