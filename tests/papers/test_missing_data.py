import gzip
import json

import numpy as np
import pytest

from tocsin.errors import TocsinError
from tocsin.formats import kdd
from tocsin.methods import mice
from tocsin.methods.missing import blank_at_random, blank_by_others, fill, fill_values
from tocsin.training import kdd_data, missing_data
from tocsin.training.results import untracked

NAN = np.nan


def rng(seed=0):
    return np.random.default_rng(seed)


def matrix_of(rows):
    return np.array(rows, np.float32)


def noise(rows, columns):
    return rng(1).normal(size=(rows, columns)).astype(np.float32)


def related(rows, seed):
    """A number, its square, and which third of its range it is in, coded out of order."""
    number = rng(seed).uniform(0, 3, rows)
    return matrix_of(np.column_stack([number, number**2, np.array([7, 2, 5])[number.astype(int)]]))


def strongest_link(blanked, original):
    """The largest correlation between each column's gaps and any column's values, and which column."""
    gaps = np.isnan(blanked)
    gaps = gaps[:, gaps.any(axis=0)]
    links = np.abs(np.corrcoef(gaps.T, original.T)[: gaps.shape[1], gaps.shape[1] :])
    return links.max(axis=1), links.argmax(axis=1)


@pytest.mark.parametrize("blank", [blank_at_random, blank_by_others])
@pytest.mark.parametrize(("share", "cells"), [(0, 0), (0.1, 200), (0.3, 600), (0.9, 1800)])
def test_blanking_removes_the_share_asked_for_from_a_copy(blank, share, cells):
    original = noise(200, 10)
    blanked = blank(original, share, rng())
    kept = ~np.isnan(blanked)
    assert (~kept).sum() == cells
    assert np.array_equal(blanked[kept], original[kept])
    assert not np.isnan(original).any()


def test_mcar_gaps_follow_no_column():
    original = noise(4000, 10)
    strengths, _ = strongest_link(blank_at_random(original, 0.3, rng()), original)
    assert len(strengths) == 10
    assert strengths.max() < 0.07


def test_mar_gaps_follow_columns_that_stay_whole():
    original = noise(4000, 10)
    blanked = blank_by_others(original, 0.3, rng())
    strengths, followed = strongest_link(blanked, original)
    assert len(strengths) == 8
    assert strengths.min() > 0.35
    assert not np.isnan(blanked[:, followed]).any()


def test_mar_does_not_follow_a_constant_column():
    original = np.hstack([np.ones((100, 4), np.float32), noise(100, 1)])
    assert np.isnan(blank_by_others(original, 0.3, rng())).any(axis=0).tolist() == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: blank_at_random(noise(5, 2), 1.5, rng()), "from 0 to 1"),
        (lambda: blank_by_others(noise(5, 1), 0.2, rng()), "one must stay whole"),
        (lambda: blank_by_others(noise(5, 2), 0.8, rng()), "one must stay whole"),
        (lambda: fill_values(noise(5, 2), "guess"), "choose from constant, mean, median, mode"),
        (lambda: mice.complete(noise(5, 2), [], sets=0, rng=rng()), "at least 1"),
        (lambda: mice.complete(noise(5, 2), [], sets=1, rng=rng(), labels=np.ones(4)), "4 labels for 5 rows"),
        (lambda: mice.Imputer(noise(5, 2), [], sets=1, rng=rng()).complete(noise(5, 3), rng()), "3 columns"),
    ],
)
def test_impossible_request_names_its_cause(attempt, cause):
    with pytest.raises(TocsinError, match=cause):
        attempt()


@pytest.mark.parametrize(
    ("strategy", "value", "of_nothing"),
    [("constant", -9999, -9999), ("mean", 4, 0), ("median", 2, 0), ("mode", 1, 0)],
)
def test_simple_fill_uses_the_observed_cells(strategy, value, of_nothing):
    matrix = matrix_of([[cell, NAN] for cell in (1, 1, 2, 6, 10, NAN)])
    filled = fill(matrix, fill_values(matrix, strategy))
    assert filled.T.tolist() == [[1, 1, 2, 6, 10, value], [of_nothing] * 6]


def test_imputation_keeps_observed_cells_and_draws_only_observed_values():
    blanked = blank_at_random(related(300, 1), 0.3, rng())
    seen = ~np.isnan(blanked)
    for completed in mice.complete(blanked, [2], sets=2, rng=rng()):
        assert np.array_equal(completed[seen], blanked[seen])
        assert all(np.isin(column, source).all() for column, source in zip(completed.T, blanked.T, strict=True))


def test_sets_differ_but_a_seed_repeats_them():
    blanked = blank_at_random(noise(100, 3), 0.3, rng())
    first, second = mice.complete(blanked, [], sets=2, rng=rng(5))
    assert not np.array_equal(first, second)
    assert np.array_equal([first, second], mice.complete(blanked, [], sets=2, rng=rng(5)))


@pytest.mark.parametrize("new_rows", [False, True])
def test_imputation_recovers_a_curve_and_a_category(new_rows):
    truth = related(900, 2)
    blanked = truth.copy()
    blanked[:150, 1] = blanked[150:300, 2] = NAN
    if new_rows:
        training = blank_at_random(related(900, 3), 0.1, rng())
        (completed,) = mice.Imputer(training, [2], sets=1, rng=rng()).complete(blanked[:300], rng())
    else:
        (completed,) = mice.complete(blanked, [2], sets=1, rng=rng())
    # A draw that ignored the other columns would be off by 3, and right a third of the time.
    assert np.abs(completed - truth[: len(completed)])[:150, 1].mean() < 0.4
    assert (completed[150:300, 2] == truth[150:300, 2]).mean() > 0.85


def test_labels_keep_a_rare_class_from_being_filled_like_the_common_one():
    matrix = matrix_of([[0]] * 50 + [[9], [NAN], [NAN]])
    (completed,) = mice.complete(matrix, [], sets=1, rng=rng(), labels=np.repeat([0, 1], [50, 3]))
    assert completed[50:, 0].tolist() == [9, 9, 9]


def test_class_that_never_shows_a_column_borrows_from_the_others():
    (completed,) = mice.complete(matrix_of([[4], [4], [NAN]]), [], sets=1, rng=rng(), labels=np.array([0, 0, 1]))
    assert completed.tolist() == [[4], [4], [4]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("discrete", [[], [0], [0, 1]])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[NAN, 1], [NAN, 2]], [[0, 1], [0, 2]]),
        ([[3, 1], [NAN, 2], [3, 4]], [[3, 1], [3, 2], [3, 4]]),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([[NAN, 5]], [[0, 5]]),
        (np.empty((0, 2)), []),
    ],
    ids=["empty column", "constant column", "no gap", "one row", "no rows"],
)
def test_imputation_copes_with_degenerate_input(rows, expected, discrete):
    matrix = matrix_of(rows)
    imputer = mice.Imputer(matrix, discrete, sets=1, rng=rng())
    completed = [*mice.complete(matrix, discrete, sets=1, rng=rng()), *imputer.complete(matrix, rng())]
    assert [one.tolist() for one in completed] == [expected, expected]


def test_pooled_scores_are_the_mean_of_the_sets():
    assert mice.pool_scores([matrix_of([[1, 0]]), matrix_of([[0.5, 0.5]])]).tolist() == [[0.75, 0.25]]


def test_rubins_rules_add_the_spread_between_sets():
    # Within: 4. Between: 9, times 1 + 1/3.
    assert mice.pool_estimates([1, 4, 7], [3, 4, 5]) == pytest.approx((4, 4))
    assert mice.pool_estimates([1], [9]) == (1, 3)


def test_quality_gives_wilsons_interval_and_macro_f1():
    quality = missing_data.quality(np.repeat([0, 1], [7, 3]), np.repeat([0, 1], [5, 5]))
    assert quality.accuracy == 0.8
    assert quality.interval == pytest.approx((0.490, 0.943), abs=0.001)
    assert quality.macro_f1 == pytest.approx((10 / 12 + 6 / 8) / 2)


def write_kdd(folder, kinds, rows_each, duration="0"):
    """Six columns tell the kinds apart, each on its own."""
    lines, draw = [], rng()
    for level, (label, service) in enumerate(kinds):
        for _ in range(rows_each):
            cells = dict.fromkeys(kdd.COLUMNS, "0")
            cells |= {"duration": duration, "protocol_type": "tcp", "service": service, "flag": "SF"}
            for name in ("src_bytes", "dst_bytes", "count", "srv_count", "dst_host_count"):
                cells[name] = str(100 * level + draw.integers(20))
            lines.append(",".join([*cells.values(), f"{label}.\n"]))
    path = folder / kdd_data.TRAINING_FILE
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.compress("".join(lines * 2).encode()))


KINDS = [("normal", "http"), ("satan", "private"), ("rootkit", "telnet")]


@pytest.mark.parametrize("classes", [2, 3])
def test_onnx_runtime_decides_as_the_fitted_classifiers_do(classes):
    matrix, labels = noise(200, len(kdd_data.NAMES)), rng().integers(classes, size=200)
    classifiers = missing_data.Classifiers(matrix[:100], labels[:100], seed=0)
    for name, scores in classifiers.score(matrix[100:]).items():
        expected = classifiers.models[name].predict(missing_data.encoded(matrix[100:]))
        # A forest's tied votes may fall either way in float32.
        assert np.allclose(scores[np.arange(100), expected], scores.max(axis=1)), name
        assert len(set(scores.argmax(axis=1))) == classes


def test_protocol_fills_the_whole_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(missing_data, "SETS", 2)
    monkeypatch.setattr(missing_data, "FOREST_TREES", 3)
    monkeypatch.setattr(mice, "ROUNDS", 1)
    write_kdd(tmp_path, KINDS, 50)
    results = missing_data.evaluate_missing_data(tmp_path, 0, untracked)
    figures = json.loads(json.dumps(results.figures))

    assert (figures["training_rows"], figures["test_rows"]) == (99, 51)
    assert [one["accuracy"] for one in figures["complete"].values()] == [1, 1, 1, 1]
    assert [len(table.rows) for table in results.tables] == [1 + 2 * 3 * 6] * 2
    for side in ("gaps_in_training", "gaps_in_test"):
        cells = {(one["mechanism"], one["share"], one["fill"], one["classifier"]): one for one in figures[side]}
        assert len(cells) == 2 * 3 * 6 * 4
        assert cells["MCAR", 0.3, "imputed, pooled", "linear SVM"]["accuracy"] > 0.95
        assert min(one["accuracy"] for one in cells.values() if one["fill"] == "constant") < 0.9


@pytest.mark.parametrize(
    ("kinds", "duration", "cause"), [(KINDS[:1], "0", "at least two classes"), (KINDS, "?", "already lacks")]
)
def test_protocol_refuses_records_that_it_cannot_compare(tmp_path, kinds, duration, cause):
    write_kdd(tmp_path, kinds, 10, duration)
    with pytest.raises(TocsinError, match=cause):
        missing_data.evaluate_missing_data(tmp_path, 0, untracked)
