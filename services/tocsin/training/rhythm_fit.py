"""Fitting the weights of `methods.rhythm`: a logistic regression on pairs of a rhythm and a typing."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from tocsin.events import Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.rhythm import POSITIONS, RHYTHM, TERMS, Numbers, learn, measure, squash
from tocsin.training.keystrokes import CMU, LAYOUTS, Typings, load

PAIRS, FIRST_TRIES = 10000, 8
NOVICE_SHARE, UNRELATED_SHARE, YOUNG_SHARE = 0.6, 0.06, 0.25


@compiled
def _histories(typings: Typings, rhythms: Rows) -> None:
    """Each user's rhythm after each repetition."""
    typed = np.empty(POSITIONS)
    for user in range(typings.shape[0]):
        rhythms[user, 0].length = typings.shape[2]
        for repetition in range(typings.shape[1]):
            rhythms[user, repetition] = rhythms[user, max(repetition - 1, 0)]
            squash(typings[user, repetition], typed)
            learn(rhythms[user, repetition], typed)


@compiled
def _terms(rhythms: Rows, timings: Numbers) -> Numbers:
    typed, terms = np.empty(POSITIONS), np.empty((len(rhythms), TERMS))
    for pair in range(len(rhythms)):
        squash(timings[pair], typed)
        measure(rhythms[pair], typed, terms[pair])
    return terms


def _pairs(typings: Typings, count: int, random: np.random.Generator) -> tuple[Numbers, Any]:
    """Half of the typings are the owner's, soon or long after the rhythm was learnt. The rest are others'."""
    users, repetitions, length = typings.shape
    rhythms = np.zeros((users, repetitions), RHYTHM)
    _histories(np.ascontiguousarray(typings), rhythms)

    def either(share: float, one: Any, other: Any) -> Any:
        return np.where(random.random(count) < share, one, other)

    def below(limit: Any) -> Any:
        return random.integers(0, limit, count)

    owner, age = below(users), either(YOUNG_SHARE, below(40), below(repetitions - 50))
    later = age + 1 + either(0.5, below(15), below(np.minimum(age + 1, repetitions - age - 1)))
    timings, impostor = typings[owner, later], random.random(count) < 0.5
    tries = typings[
        (owner + 1 + below(users - 1)) % users, either(NOVICE_SHARE, below(FIRST_TRIES), below(repetitions))
    ]
    # People are mostly slower at another's password. Without these, a script would pass by being fast.
    unrelated = random.random(count) < UNRELATED_SHARE
    scripted = either(0.5, 0, 1)[:, None] * np.exp(random.uniform(0, 5.5, (count, 1))) * np.ones(length)
    hurried = random.permuted(tries, axis=1) * random.uniform(0.1, 1, (count, 1))
    tries[unrelated] = np.where(scripted > 0, scripted, hurried)[unrelated]
    timings[impostor] = tries[impostor]
    return _terms(rhythms[owner, age], timings), impostor


def fit(typings: Typings, seed: int = 0) -> Numbers:
    """On every layout, so that one threshold serves them all. Half of the pairs are as recorded."""
    random = np.random.default_rng(seed)
    counts = [PAIRS * (len(LAYOUTS) - 1), *[PAIRS] * (len(LAYOUTS) - 1)]
    parts = [_pairs(layout(typings), count, random) for layout, count in zip(LAYOUTS.values(), counts, strict=True)]
    terms, impostor = (np.concatenate(part) for part in zip(*parts, strict=True))
    model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky", tol=1e-8).fit(terms, impostor)
    weights: Numbers = model.coef_[0].round(2)
    return weights


if __name__ == "__main__":
    for line in fit(load(Path(sys.argv[1]), CMU)).reshape(-1, 7):
        print("   ", *(f"{weight:6.2f}," for weight in line))
