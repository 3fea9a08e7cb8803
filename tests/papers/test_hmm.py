"""The hidden Markov model's three algorithms, against values worked out by hand and against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from tocsin.detectors.clicks.crowd import UNFITTED
from tocsin.methods.hmm import Hmm, forward, viterbi
from tocsin.training.clicks.phases import baum_welch

SMALL = Hmm(np.array([0.6, 0.4]), np.array([[0.7, 0.3], [0.4, 0.6]]), np.array([[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]]))


def likelihood(hmm, symbols):
    belief, scratch = np.zeros((2, len(hmm.start)))
    return sum(forward(hmm, belief, symbol, scratch) for symbol in symbols)


def reference(hmm):
    model = CategoricalHMM(len(hmm.start), n_features=hmm.emissions.shape[1], random_state=0)
    model.startprob_, model.transmat_, model.emissionprob_ = hmm
    return model


def test_forward_and_viterbi_by_hand():
    # The forward variables are (0.3, 0.04), (0.0904, 0.0342) and (0.007696, 0.028584).
    assert np.exp(likelihood(SMALL, [0, 1, 2])) == pytest.approx(0.03628)
    assert viterbi(SMALL, [0, 1, 2]) == [0, 0, 1]


def test_long_sequence_agrees_with_hmmlearn():
    rng = np.random.default_rng(0)
    hmm = Hmm(rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(4), 4), rng.dirichlet(np.ones(6), 4))
    symbols = rng.integers(6, size=3000)
    assert likelihood(hmm, symbols) == pytest.approx(reference(hmm).score(symbols[:, None]))
    path = viterbi(hmm, symbols)  # Several paths are equally likely.
    factors = [hmm.start[path[0]], *hmm.transitions[path[:-1], path[1:]], *hmm.emissions[path, symbols]]
    assert np.log(factors).sum() == pytest.approx(reference(hmm).decode(symbols[:, None])[0], abs=1e-6)


def test_baum_welch_finds_lasting_phases_and_leaves_no_symbol_impossible():
    sequences = [np.repeat([0, 5], 40)] * 30
    first, fitted = baum_welch(sequences, 1), baum_welch(sequences)
    assert likelihood(UNFITTED, sequences[0]) < likelihood(first, sequences[0]) < likelihood(fitted, sequences[0])
    assert viterbi(fitted, sequences[0]) == [0] * 40 + [2] * 40
    assert fitted.transitions[0, 0] > 0.9
    assert fitted.emissions.min() > 0
