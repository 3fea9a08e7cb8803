"""Takeovers from a log that has none: one user's visit is tried on another user's profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.clicks import fold
from tocsin.detectors.clicks.crowd import census, number_visits, with_hmm
from tocsin.detectors.clicks.detector import UserDetector
from tocsin.detectors.clicks.profile import OPENING
from tocsin.events import Batch, Rows, join_rows
from tocsin.methods.hmm import Hmm
from tocsin.methods.population import NOBODY, Population

Numbers = NDArray[np.int64]

# Copies of a profile that are held at once.
REHEARSED = 64
_STRANGE_SESSION = 0xFFFFFFFF


@dataclass(frozen=True)
class Visits:
    clicks: Rows
    """Visit by visit, in the order in which the visits began."""
    firsts: Numbers
    sizes: Numbers

    @classmethod
    def of(cls, clicks: Rows, idle_seconds: float) -> Self:
        """From clicks in order of time."""
        _, firsts, numbers = np.unique(number_visits(clicks, idle_seconds), return_index=True, return_inverse=True)
        ranks = np.argsort(np.argsort(firsts))[numbers]
        sizes = np.bincount(ranks)
        return cls(clicks.take(np.argsort(ranks, kind="stable")), np.cumsum(sizes) - sizes, sizes)

    @cached_property
    def users(self) -> NDArray[np.uint64]:
        return self.clicks["user"][:, 0][self.firsts]

    @cached_property
    def starts(self) -> NDArray[np.float64]:
        return self.clicks["time"][self.firsts]

    def openings(self, chosen: Numbers, length: int) -> tuple[Rows, Numbers]:
        """The first clicks of some visits, and which of those each belongs to."""
        sizes = np.minimum(self.sizes[chosen], length)
        numbers = np.repeat(np.arange(len(chosen)), sizes)
        steps = np.arange(len(numbers)) - (np.cumsum(sizes) - sizes)[numbers]
        return self.clicks.take(self.firsts[chosen][numbers] + steps), numbers


class Populations:
    """The population as it would have been known: counted anew at each of some times, from earlier clicks."""

    def __init__(self, clicks: Rows, times: Sequence[float], hmm: Hmm) -> None:
        self._times = times
        counted = [census(clicks.compress(clicks["time"] < time)) for time in times]
        self._populations = [with_hmm(population, hmm) for population in (NOBODY, *counted)]

    def at(self, time: float) -> Population:
        return self._populations[np.searchsorted(self._times, time, side="right")]


@dataclass(frozen=True)
class Trials:
    """Features after some clicks of visits, each by the profile's owner or by a stranger."""

    features: Rows
    is_stranger: NDArray[np.bool_]
    owners: NDArray[np.uint64]
    visits: Numbers
    """Numbers among the `Visits` that were tried."""

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(*(np.compress(chosen, part) for part in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        features = join_rows([part.features for part in parts], fold.FEATURES)
        kinds = {"is_stranger": bool, "owners": np.uint64, "visits": np.int64}
        others = (
            np.concatenate([np.empty(0, kind), *(vars(one)[name] for one in parts)]) for name, kind in kinds.items()
        )
        return cls(features, *others)


@dataclass(frozen=True)
class Casting:
    """Whose profiles are tried, with which visits of others, and after how many clicks."""

    owners: NDArray[np.uint64]
    strangers: Numbers
    lengths: Sequence[int] = (OPENING,)
    share: float = 1.0
    """Of the strangers' visits that is tried on each owner."""


def _trials(features: Rows, is_stranger: bool, owner: np.uint64, visits: Numbers) -> Trials:
    return Trials(features, np.full(len(features), is_stranger), np.full(len(features), owner), visits)


def _try_on(
    owner: np.uint64, visits: Visits, strangers: Numbers, lengths: Sequence[int], known: Populations, settings: Settings
) -> Iterator[Trials]:
    """The profile learns from its owner's visits alone. A stranger meets it as it stood at the time."""
    detector, own, starts = UserDetector(settings, 16), np.flatnonzero(visits.users == owner), visits.starts
    edges = np.searchsorted(starts[strangers], np.append(starts[own], np.inf), side="right")
    for turn, visit in enumerate(own):
        clicks = visits.clicks[visits.firsts[visit] :][: visits.sizes[visit]]
        features = detector.observe(Batch(clicks), known.at(starts[visit])).features
        yield _trials(features, False, owner, np.full(len(features), visit))
        for first in range(edges[turn], edges[turn + 1], REHEARSED):
            chosen = strangers[first : min(first + REHEARSED, edges[turn + 1])]
            tried, numbers = visits.openings(chosen, max(lengths))
            tried["session"] = _STRANGE_SESSION
            features = detector.rehearse(clicks["user"][0], tried, numbers, known.at(starts[chosen[0]]))
            kept = np.isin(features["clicks"], lengths)
            yield _trials(features.compress(kept), True, owner, chosen[numbers[kept]])


def run(visits: Visits, casting: Casting, known: Populations, settings: Settings, seed: int) -> Trials:
    """Every click of the owners' own visits, and the strangers' visits at the casting's lengths."""
    rng, parts = np.random.default_rng(seed), list[Trials]()
    for owner in casting.owners:
        strangers = casting.strangers[rng.random(len(casting.strangers)) < casting.share]
        parts += _try_on(owner, visits, strangers, casting.lengths, known, settings)
    return Trials.join(parts)


def halves(users: NDArray[np.uint64], seed: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    shuffled = np.random.default_rng(seed).permutation(np.unique(users))
    return shuffled[::2], shuffled[1::2]
