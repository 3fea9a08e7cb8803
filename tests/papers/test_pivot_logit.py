"""Fan (2022): K-1 binary regressions against a pivot, joined by softmax."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.traffic import batch_of
from tests.visitors import DAY, STRANGE, history, visit
from tocsin.config import Settings
from tocsin.detectors.clicks import USER
from tocsin.engine.library import Library
from tocsin.methods.pivot_logit import Design, Parameters, Shard, against_pivot, log_odds, softmax
from tocsin.training.clicks.examples import DESIGN, NAMES
from tocsin.training.pivot_logit import fit, fit_pooled, from_onnx, to_graph

PLAIN = Design(np.ones((2, 3), bool), np.zeros(3, bool), balance=0, penalty=0)
RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(6000, 3)).astype(np.float32)
LABELS = (MATRIX @ [[0, 2, -1], [0, 0, 1.5], [0, -1, 0]] + RNG.gumbel(size=(6000, 3))).argmax(axis=1)
FITTED = fit_pooled(PLAIN, MATRIX, LABELS)


def test_probabilities_worked_out_by_hand():
    parameters = Parameters(np.zeros(3), np.ones(3), None, np.log([[2, 1, 1, 1], [1, 1, 1, 5]]))
    rows = np.array([[1, 0, 0], [np.nan, 9, 9]], np.float32)
    assert to_graph(PLAIN, parameters)(rows) == pytest.approx(np.array([[1, 2, 5], [1, 1, 5]]) / [[8], [7]])


def test_graph_is_normalised_and_agrees_with_the_fit_whatever_the_input():
    rows = np.vstack([MATRIX[:99], [[1e30, -1e30, np.nan], [np.inf, 0, 0]]]).astype(np.float32)
    design = replace(PLAIN, logged=np.array([False, True, True]))
    found = to_graph(design, FITTED)(rows)
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert found == pytest.approx(FITTED.probabilities(design, rows), abs=1e-5)


def test_shifting_all_coefficients_alike_changes_nothing_so_the_pivots_can_be_zero():
    rows, with_pivot = FITTED.standardise(MATRIX), np.vstack([np.zeros(4), FITTED.coefficients])
    graph = to_graph(PLAIN, FITTED)(MATRIX)
    assert softmax(rows @ (with_pivot + np.array([300, -2, 0.5, 7])).T) == pytest.approx(graph, abs=1e-5)
    assert graph[:, 0] == pytest.approx(1 / (1 + np.exp(rows @ FITTED.coefficients.T).sum(axis=1)), abs=1e-5)


def test_odds_are_independent_of_irrelevant_alternatives():
    two, rows = replace(PLAIN, used=PLAIN.used[:1]), LABELS < 2
    without = fit_pooled(two, MATRIX[rows], LABELS[rows]).probabilities(two, MATRIX)
    assert against_pivot(FITTED.probabilities(PLAIN, MATRIX), 1) == pytest.approx(without[:, 1], abs=1e-4)


@pytest.mark.parametrize("label", [1, 2])
def test_each_regression_is_the_binary_one_against_the_pivot(label):
    rows = np.isin(LABELS, [0, label])
    binary = LogisticRegression(C=np.inf, tol=1e-8).fit(MATRIX[rows].astype(float), LABELS[rows])
    expected = binary.decision_function(MATRIX)
    assert log_odds(FITTED.probabilities(PLAIN, MATRIX), label) == pytest.approx(expected, abs=1e-3)


def test_joint_multinomial_fit_is_close_and_only_a_little_likelier():
    joint = LogisticRegression(C=np.inf, tol=1e-8).fit(MATRIX.astype(float), LABELS).predict_proba(MATRIX)
    apart = FITTED.probabilities(PLAIN, MATRIX)
    joint_loss, loss = (-np.log(one[np.arange(len(LABELS)), LABELS]).mean() for one in (joint, apart))
    assert 0 < loss - joint_loss < 1e-3
    assert np.abs(joint - apart).mean() < 0.01


def test_shards_give_the_pooled_fit_even_if_each_has_one_class():
    shards = [Shard(PLAIN, MATRIX[label == LABELS], LABELS[label == LABELS]) for label in range(3)]
    together = fit(PLAIN, lambda question: sum(shard.answer(question) for shard in shards))
    assert together.coefficients == pytest.approx(FITTED.coefficients, abs=1e-6)


def test_unused_features_and_forbidden_signs_get_no_weight():
    design = replace(PLAIN, used=np.array([[1, 1, 0], [1, 1, 1]], bool), signs=np.array([1, 0, 0]))
    (first, _, third, _), (against, *_) = fit_pooled(design, MATRIX, LABELS).coefficients
    assert (first > 1, third, against) == (True, 0, 0)


def test_reasons_are_the_largest_terms_of_the_regression():
    bundle = Library(Settings().models).active("click")
    batch = batch_of([*history(), *visit(20 * DAY + 9000, STRANGE)])
    features = USER.detector(Settings(), 16).observe(batch, bundle.population).features[-1:]
    shipped = from_onnx((bundle.folder / "model.onnx").read_bytes())
    rows = np.array([[features[name][0], bundle.manifest.reference[name].median] for name in NAMES]).T
    seen, typical = shipped.standardise(DESIGN.transform(rows))
    terms = (shipped.coefficients[0] * (seen - typical))[:-1]
    assert [one.feature for one in bundle.explain(features, 1)[0]] == [NAMES[at] for at in np.argsort(-terms)[:3]]
