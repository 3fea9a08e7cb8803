"""The public keystroke sets, and the other layouts and keyboards that can be made of them."""

import csv
import gzip
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import TocsinError

CMU = "logins/cmu-keystroke/DSL-StrongPasswordData.csv.gz"
IIITBH = "logins/iiitbh-keystroke/IIITBh-Big.csv.gz"
_SHAPES = {CMU: (51, 400, 31), IIITBH: (12, 150, 31)}

Typings = NDArray[np.float64]
"""Milliseconds, by user, repetition and position. Each key has a hold, a down-down and an up-down time."""


def load(data: Path, name: str) -> Typings:
    """One of the sets, which must be as it was published."""
    path, users = data / name, dict[str, list[list[str]]]()
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
            for row in list(filter(None, csv.reader(file)))[1:]:
                users.setdefault(row[0], []).append(row[3:])
    except (OSError, EOFError, ValueError, csv.Error) as error:
        raise TocsinError(f"{path} cannot be read: {error}") from None
    with suppress(ValueError):
        typings: Typings = np.array(list(users.values()), float) * 1000
        if typings.shape == _SHAPES[name] and np.isfinite(typings).all():
            return typings
    subjects, rows, timings = _SHAPES[name]
    raise TocsinError(
        f"{path} is not as published: a header, then {rows} rows for each of {subjects} subjects, "
        f"with the subject, session, repetition and {timings} numbers between commas"
    )


def _on_clock(typings: Typings, tick_ms: float) -> Typings:
    """As a clock that moves in ticks would have timed each press and release."""
    start = np.random.default_rng(0).uniform(0, tick_ms, (*typings.shape[:2], 1))
    downs = np.concatenate([start, typings[..., 1::3]], axis=2).cumsum(axis=2)
    downs, ups = (times // tick_ms * tick_ms for times in (downs, downs + typings[..., ::3]))
    timed = np.empty_like(typings)
    timed[..., ::3], timed[..., 1::3], timed[..., 2::3] = ups - downs, np.diff(downs), downs[..., 1:] - ups[..., :-1]
    return timed


def _without_holds(typings: Typings) -> Typings:
    """As a touch keyboard reports them: each key goes down and up in one moment."""
    timed = typings.copy()
    timed[..., ::3] = np.random.default_rng(0).integers(0, 4, timed[..., ::3].shape)
    timed[..., 2::3] = timed[..., 1::3] - timed[..., :-1:3]
    return timed


LAYOUTS: dict[str, Callable[[Typings], Typings]] = {
    "as recorded": lambda typings: typings,
    "without Enter, as the snippet sends": lambda typings: typings[..., :27],
    "first six keys": lambda typings: typings[..., :16],
    "holds, then up-down times": lambda typings: np.concatenate([typings[..., ::3], typings[..., 2::3]], axis=2),
    "down-down times only": lambda typings: typings[..., 1::3],
    "holds of 0 to 3 ms": _without_holds,
    "clock of 16.7 ms": lambda typings: _on_clock(typings, 1000 / 60),
    "clock of 100 ms": lambda typings: _on_clock(typings, 100),
}
