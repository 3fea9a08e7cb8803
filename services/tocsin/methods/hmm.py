"""A hidden Markov model over a few symbols: the forward algorithm, a step at a time, and Viterbi's path.

Rabiner, "A tutorial on hidden Markov models" (1989). Baum-Welch runs at training time, in hmmlearn.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.methods.compiled import compiled


class Hmm(NamedTuple):
    start: NDArray[np.float64]
    transitions: NDArray[np.float64]
    """From the state of a row to that of a column."""
    emissions: NDArray[np.float64]
    """A row for each state, and a column for each symbol."""


@compiled
def forward(hmm: Hmm, belief: Any, symbol: int, scratch: Any) -> float:
    """The log-probability of the symbol, given those before it. `belief` is all 0 before the first."""
    states, held, total = len(hmm.start), 0.0, 0.0
    for state in range(states):
        held += belief[state]
    for state in range(states):
        reached = 0.0 if held else hmm.start[state]
        for before in range(states):
            reached += belief[before] * hmm.transitions[before, state]
        scratch[state] = reached * hmm.emissions[state, symbol]
        total += scratch[state]
    for state in range(states):
        belief[state] = scratch[state] / total
    return math.log(total)


def viterbi(hmm: Hmm, symbols: Sequence[int]) -> list[int]:
    """The likeliest states, one for each symbol."""
    start, transitions, emissions = map(np.log, hmm)
    best, origins = start + emissions[:, symbols[0]], []
    for symbol in symbols[1:]:
        paths = best[:, None] + transitions
        origins.append(paths.argmax(axis=0))
        best = paths.max(axis=0) + emissions[:, symbol]
    path = [int(best.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]
