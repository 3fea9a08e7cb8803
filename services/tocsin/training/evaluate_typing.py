"""The `typing` protocol: the detector's own fold, with weights that were fitted on other users than those tested."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.logins.typing import limits_of
from tocsin.detectors.logins.typing_fold import ENROLMENT, FEATURES, STATE, Typing, follow
from tocsin.events import Rows
from tocsin.methods.compiled import compiled
from tocsin.methods.rhythm import POSITIONS, TERMS, WEIGHTS, Numbers, squash
from tocsin.training.keystrokes import CMU, IIITBH, LAYOUTS, Typings, load
from tocsin.training.quality import Estimate, bootstrap
from tocsin.training.results import Results, Table, Track
from tocsin.training.rhythm_fit import fit

# Who shares a group with whom moves the figures by a tenth, so they are means over several splits.
SPLITS, FOLDS = 5, 3
TRIES, LAST_TRIES, WINDOW, LOGIN_SECONDS = 5, 50, 50, 8 * 3600
LIMITS, THRESHOLD = limits_of(Settings()), Settings().logins.typing_rhythm.threshold

Mask = NDArray[np.bool_]
Detector = Callable[[Numbers, int], Numbers]
"""Scores one user's typings in order, and learns from no more than so many of them."""


@compiled
def _replay(timings: Numbers, learning: int, limits: Rows, weights: Numbers, states: Rows, out: Rows) -> None:
    typed, terms = np.empty(POSITIONS), np.empty(TERMS)
    for login in range(len(timings)):
        if login == learning:
            states[1] = states[0]
        elif login > learning:
            states[0] = states[1]
        squash(timings[login], typed)
        typing = Typing(typed, timings.shape[1], (login + 1) * LOGIN_SECONDS, 0, 0)
        follow(states[0].profiles, typing, limits[0], weights, terms, out[login])


def detector(weights: Numbers = WEIGHTS) -> Detector:
    """It is told of no device and no address."""

    def score(timings: Numbers, learning: int) -> Numbers:
        out = np.zeros(len(timings), FEATURES)
        _replay(np.ascontiguousarray(timings), learning, LIMITS, weights, np.zeros(2, STATE), out)
        return out["typing"].astype(float)

    return score


def _manhattan(profile: Numbers, timings: Numbers) -> Any:
    mean = profile.mean(axis=0)
    return (abs(timings - mean) / abs(profile - mean).mean(axis=0)).sum(axis=-1)


def _baseline(timings: Numbers, learning: int) -> Numbers:
    """Scaled Manhattan distance. Updating, it learns from what is nearer than 95% of its enrolment was."""
    if learning < len(timings):
        scores: Numbers = _manhattan(timings[:learning], timings)
        return scores
    enrolled = 200
    window, scores = list(timings[enrolled - WINDOW : enrolled]), np.zeros(len(timings))
    gate = np.quantile(_manhattan(np.array(window), np.array(window)), 0.95)
    for login in range(enrolled, len(timings)):
        scores[login] = _manhattan(np.array(window[-WINDOW:]), timings[login])
        if scores[login] < gate:
            window.append(timings[login])
    return scores


def equal_error_rate(scores: Numbers, impostor: Mask) -> float:
    owners, others, cuts = np.sort(scores[~impostor]), np.sort(scores[impostor]), np.r_[-np.inf, np.unique(scores)]
    alarms = 1 - np.searchsorted(owners, cuts, "right") / len(owners)
    misses = np.searchsorted(others, cuts, "right") / len(others)
    return float(np.interp(0, misses - alarms, misses))


def _trial(score: Detector, own: Numbers, tries: Numbers, frozen: bool, seed: int) -> tuple[Numbers, Mask]:
    """Enrol on half of the owner's typings. The rest follow in order, with the tries at random places among them."""
    half = len(own) // 2
    impostor = np.random.default_rng(seed).permutation(np.arange(len(own) - half + len(tries)) < len(tries))
    mixed = np.empty((len(impostor), own.shape[1]))
    mixed[~impostor], mixed[impostor] = own[half:], tries
    return score(np.concatenate([own[:half], mixed]), half if frozen else half + len(mixed))[half:], impostor


def _rates(score: Detector, group: Typings, seed: int, start: int = 0) -> list[list[Any]]:
    """For each owner: EER frozen and updating, and then false alarms and misses at the default threshold."""
    rates = []
    for owner, own in enumerate(group):
        tries = np.concatenate(list(np.delete(group, owner, axis=0)[:, start : start + TRIES]))
        tries = np.random.default_rng(seed).permutation(tries)
        frozen, (scores, impostor) = (_trial(score, own, tries, frozen, seed + owner) for frozen in (True, False))
        rates.append(
            [
                equal_error_rate(*frozen),
                equal_error_rate(scores, impostor),
                np.mean(score(own, len(own))[ENROLMENT:] > THRESHOLD),
                np.mean(scores[impostor] <= THRESHOLD),
            ]
        )
    return rates


def _early(score: Detector, group: Typings, seed: int) -> list[list[Any]]:
    """The same for a user's 11th to 60th logins. The frozen profile has seen ten."""
    rates = []
    for owner, own in enumerate(group):
        tries = np.concatenate(list(np.delete(group, owner, axis=0)[:, :TRIES]))
        mine, random = own[: ENROLMENT + WINDOW], np.random.default_rng(seed)
        frozen = score(np.concatenate([mine, tries]), ENROLMENT)[ENROLMENT:]
        ages = random.integers(ENROLMENT, len(mine), len(tries))
        theirs = np.array([score(np.vstack([mine[:age], one]), age)[-1] for age, one in zip(ages, tries, strict=True)])
        scores, impostor = np.r_[score(mine, len(mine))[ENROLMENT:], theirs], np.arange(len(frozen)) >= WINDOW
        rates.append(
            [
                equal_error_rate(frozen, impostor),
                equal_error_rate(scores, impostor),
                np.mean(scores[~impostor] > THRESHOLD),
                np.mean(theirs <= THRESHOLD),
            ]
        )
    return rates


def _persistent(score: Detector, group: Typings, seed: int) -> list[list[Any]]:
    """For each owner: misses among the first and the last tries of one impostor who logs in as often."""
    rates = []
    for owner, own in enumerate(group):
        trials = [_trial(score, own, other[: len(own) // 2], False, seed) for other in np.delete(group, owner, axis=0)]
        missed = np.array([scores[impostor] <= THRESHOLD for scores, impostor in trials])
        rates.append([missed[:, :TRIES].mean(), missed[:, -LAST_TRIES:].mean()])
    return rates


def _means(rates: Any, seed: int) -> list[Estimate]:
    return [bootstrap(column, np.mean, seed) for column in np.array(rates).T]


def evaluate_typing(data: Path, seed: int, track: Track) -> Results:
    cmu, iiitbh = load(data, CMU), load(data, IIITBH)
    random = np.random.default_rng(seed)
    folds = [fold for _ in range(SPLITS) for fold in np.array_split(random.permutation(len(cmu)), FOLDS)]
    held_out = [(detector(fit(np.delete(cmu, fold, axis=0), seed)), cmu[fold]) for fold in track(folds, "Fitting")]

    def on_cmu(measure: Callable[[Detector, Typings], list[list[Any]]]) -> list[Estimate]:
        rates = np.array([rates for score, group in held_out for rates in measure(score, group)])
        return _means(rates[np.concatenate(folds).argsort()].reshape(len(cmu), SPLITS, -1).mean(axis=1), seed)

    layouts = {
        name: (
            on_cmu(lambda score, group, layout=layout: _rates(score, layout(group), seed)),  # type: ignore[misc]
            _means(_rates(detector(), layout(iiitbh), seed), seed),
        )
        for name, layout in track(list(LAYOUTS.items()), "Layouts")
    }
    main, check = layouts["as recorded"]
    practised = on_cmu(lambda score, group: _rates(score, group, seed, start=len(group[0]) - TRIES))
    early = on_cmu(lambda score, group: _early(score, group, seed))
    first, last = on_cmu(lambda score, group: _persistent(score, group, seed))
    baseline = on_cmu(lambda _, group: _rates(_baseline, group, seed))[:2]

    names = "eer_frozen", "eer_updating", "false_alarms", "misses"
    columns = "EER, frozen", "EER, updating", "False alarms", "Misses"

    def figures(estimates: list[Estimate]) -> dict[str, float]:
        return {name: one.value for name, one in zip(names, estimates, strict=False)}

    def cells(estimates: list[Estimate]) -> list[str]:
        return [one.percent() for one in estimates]

    return Results(
        "Typing rhythm",
        figures(main)
        | {f"{name}_interval": [one.low, one.high] for name, one in zip(names, main, strict=True)}
        | {
            "baselines": {"scaled_manhattan": figures(baseline)},
            "practised_impostors": figures(practised),
            "logins_11_to_60": figures(early),
            "persistent_impostor": {"first_misses": first.value, "last_misses": last.value},
            "layouts": {
                name: {"cmu": figures(one), "iiitbh": figures(other)} for name, (one, other) in layouts.items()
            },
        },
        [
            Table(
                "Means over users, with 95% intervals",
                ["", *columns],
                [
                    ["CMU", *cells(main)],
                    ["CMU, scaled Manhattan", *cells(baseline), "", ""],
                    ["CMU, practised impostors", *cells(practised)],
                    ["CMU, logins 11 to 60", *cells(early)],
                    ["IIITBh", *cells(check)],
                ],
            ),
            Table(
                "Other layouts and keyboards, simulated: CMU / IIITBh",
                ["", *columns],
                [
                    [name, *(f"{one.value:.1%} / {other.value:.1%}" for one, other in zip(*pair, strict=True))]
                    for name, pair in layouts.items()
                ],
            ),
            Table(
                "One impostor who logs in as often as the owner",
                ["Tries", "Misses"],
                [[f"First {TRIES}", first.percent()], [f"Last {LAST_TRIES} of 200", last.percent()]],
            ),
        ],
        notes=[
            f"CMU is split into {FOLDS} groups, {SPLITS} times. Owners and impostors are of one, weights of the rest.",
            "IIITBh has another password and other people, and meets the shipped weights.",
            f"False alarms are from each user's 11th login on. They and misses are at a threshold of {THRESHOLD}.",
        ],
    )
