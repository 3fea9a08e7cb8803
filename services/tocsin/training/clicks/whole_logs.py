"""What `tocsin scan` finds in whole click logs, with the shipped model, the default settings and no population."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.clicks.crowd import number_visits
from tocsin.detectors.clicks.profile import OPENING
from tocsin.engine.scanner import Scanner
from tocsin.events import Batch
from tocsin.findings import Finding, Severity
from tocsin.methods.texts import joined
from tocsin.training.clicks import public
from tocsin.training.clicks.shipped import SETTINGS
from tocsin.training.results import Table

PLANTED_PER_USER = 5
_LEVELS = (Severity.LOW, Severity.MEDIUM, Severity.HIGH)


def _findings(batch: Batch) -> list[Finding]:
    scanner, size = Scanner(SETTINGS), 20_000
    return [one for start in range(0, len(batch), size) for one in scanner.scan(batch[start : start + size]).findings]


def _severest(batch: Batch, visits: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each visit, the rank of its severest finding, or 0."""
    batch.events["offset"] = np.arange(len(batch))
    ranks = np.zeros(visits.max() + 1, np.int64)
    for finding in _findings(batch):
        visit = visits[int(finding.evidence[-1].origin["line"])]
        ranks[visit] = max(ranks[visit], finding.severity.rank)
    return ranks


def _long_visits(batch: Batch, visits: NDArray[np.int64], since: float) -> NDArray[np.intp]:
    _, firsts, sizes = np.unique(visits, return_index=True, return_counts=True)
    return np.flatnonzero((sizes >= OPENING) & (batch.events["time"][firsts] >= since))


def _planted(batch: Batch, visits: NDArray[np.int64], seed: int) -> NDArray[np.int64]:
    """The ranks of test visits that are copied into other accounts, at their own times, and may be learnt there."""
    clicks, rng = batch.events, np.random.default_rng(seed)
    firsts, tested = np.unique(visits, return_index=True)[1], _long_visits(batch, visits, public.PROXY_TEST)
    users, parts, numbers = clicks["user"][firsts, 0], [batch], [visits]
    for user in np.unique(users[tested]):
        for visit in rng.choice(tested[users[tested] != user], PLANTED_PER_USER, replace=False):
            copy = batch[visits == visit]
            copy.events["user"], copy.events["session"] = clicks["user"][firsts[users == user][0]], len(parts)
            numbers.append(np.full(len(copy), len(firsts) + len(parts) - 1))
            parts.append(copy)
    order = np.argsort((mixed := joined(parts)).events["time"], kind="stable")
    return _severest(replace(mixed, sources=batch.sources)[order], np.concatenate(numbers)[order])[len(firsts) :]


def _shares(ranks: NDArray[np.int64]) -> list[float]:
    return [float(np.mean(ranks >= level.rank)) for level in _LEVELS]


def _table(title: str, kinds: Sequence[tuple[str, NDArray[np.int64]]]) -> Table:
    rows = [[name, f"{len(ranks):,}", *(f"{share:.2%}" for share in _shares(ranks))] for name, ranks in kinds]
    return Table(title, ["", "Visits", *(f"{level} or above" for level in _LEVELS)], rows)


def on_proxy(batch: Batch, seed: int) -> tuple[Table, dict[str, float]]:
    visits = number_visits(batch.events)
    ranks, planted = _severest(batch, visits), _planted(batch, visits, seed)
    whole, tested = (ranks[_long_visits(batch, visits, since)] for since in (0, public.PROXY_TEST))
    kinds = (
        ("Untouched, all six months", whole),
        ("Untouched, test part", tested),
        ("Planted in the test part", planted),
    )
    figures = {"proxy_medium_visits": _shares(tested)[1], "proxy_medium_recall": _shares(planted)[1]}
    return _table(f"Findings on the proxy's visits of {OPENING} requests or more", kinds), figures


def on_iliou(data: Path) -> tuple[Table, dict[str, float]]:
    """Its bots drive a browser through a small site at a person's pace. The model has seen none of this set."""
    kinds = []
    for name, clicks in public.iliou(data).items():
        if clicks:
            batch = public.pack(clicks)
            kinds.append((name, _severest(batch, np.unique(batch.events["user"][:, 0], return_inverse=True)[1])))
    return _table("Findings on the visits of Iliou's set", kinds), {name: _shares(own)[1] for name, own in kinds}
