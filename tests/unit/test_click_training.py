import json

import numpy as np
import pytest

from tests.traffic import batch_of, write_log
from tests.visitors import DAY, acted, history, pages, shop, visit
from tocsin.config import Settings
from tocsin.detectors.clicks import USER
from tocsin.engine.bundles import feature_matrix
from tocsin.engine.library import Library
from tocsin.errors import TocsinError
from tocsin.methods.pivot_logit import log_odds
from tocsin.methods.population import NOBODY
from tocsin.training.clicks import simulation
from tocsin.training.clicks.examples import NAMES
from tocsin.training.clicks.site import train_on_site
from tocsin.training.logs import load_logs
from tocsin.training.promotion import comparisons
from tocsin.training.results import untracked

SETTINGS = Settings()


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr("tocsin.training.clicks.examples.RUNS", 5)


def train(folder, records, column=None):
    logs = load_logs([write_log(folder / "clicks.json", records)], column, None, SETTINGS)
    return train_on_site(logs, SETTINGS, 0, folder / "bundle", untracked)[0]


def takeover_odds(bundle, records):
    features = USER.detector(SETTINGS, 16).observe(batch_of(records), bundle.population).features
    return log_odds(bundle.probabilities(features), 1)[-1]


def test_rehearsal_gives_the_features_of_a_real_visit_and_changes_nothing():
    detector, known, tried = USER.detector(SETTINGS, 16), batch_of(history()), batch_of(visit(20 * DAY, pages(1)))
    detector.observe(known)
    before = detector.changes().states
    rehearsed = detector.rehearse(known.events["user"][0], tried.events, np.zeros(len(tried), np.int64), NOBODY)
    assert detector.changes().states == before
    assert np.array_equal(feature_matrix(rehearsed, NAMES), feature_matrix(detector.observe(tried).features, NAMES))


def test_unlabelled_logs_give_a_bundle_that_knows_the_site_and_may_be_promoted(tmp_path):
    bundle = train(tmp_path, shop())
    assert (bundle.population.users, len(bundle.population.tables)) == (40, 2)
    own, other = (takeover_odds(bundle, [*history(9), *visit(9 * DAY, pages(number))]) for number in (0, 1))
    assert own < 0 < other
    (comparison,) = comparisons(Library(SETTINGS.models).active("click"), bundle, [], SETTINGS)
    assert not comparison.is_worse


def test_labelled_scripts_without_users_keep_the_takeover_regression(tmp_path):
    runs = {"bot": acted(simulation.scraper), "human": acted(simulation.shopper, ip="192.0.2.1")}
    records = [json.dumps(json.loads(one) | {"label": name}).encode() for name, own in runs.items() for one in own]
    bundle, shipped = train(tmp_path, records, "label"), Library(SETTINGS.models).active("click")
    assert takeover_odds(bundle, history()) == pytest.approx(takeover_odds(shipped, history()), abs=1e-3)
    assert bundle.manifest.reference["overlap"] == shipped.manifest.reference["overlap"]


@pytest.mark.parametrize("records", [history(), acted(simulation.shopper)], ids=["one user", "no user"])
def test_too_little_to_learn_from_is_said(tmp_path, records):
    with pytest.raises(TocsinError, match="training needs 200 and 16"):
        train(tmp_path, records)
