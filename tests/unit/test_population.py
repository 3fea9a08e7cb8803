import numpy as np
import pytest

from tests.traffic import batch_of, login, write_log
from tests.unit.test_login_rules import DAY, HOME, NOW, STRANGER, habit
from tocsin.config import Settings
from tocsin.detectors.logins import USER
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.methods.population import POPULATION_FILE, Population
from tocsin.training.logs import load_logs
from tocsin.training.site import calibrate


def test_population_counts_users_and_leaves_out_the_rare():
    users, values = np.array([1, 1, 2, 3, 4, 4], np.uint64), np.array([7, 7, 7, 7, 8, 8], np.uint32)
    population = Population.load(Population.count(users, [values, values + 1]).files()[POPULATION_FILE])
    assert (population.users, population.keys.tolist(), population.counts.tolist()) == (4, [7, 1 << 32 | 8], [3, 3])
    with pytest.raises(ValueError, match="version 2"):
        Population.load(b"\x81\xa7version\x02")


def test_calibrated_bundle_knows_the_companys_vpn_from_its_other_users(tmp_path):
    colleagues = [line for user in range(50) for line in habit(f"user{user}", ip=f"240.0.{user}.1")]
    colleagues += [login(NOW + DAY, user=f"user{user}", **STRANGER | {"device": "laptop"}) for user in range(20)]
    settings = Settings()
    shipped = Library(settings.models).active("login")
    logs = load_logs([write_log(tmp_path / "logins.log", colleagues)], None, None, settings)
    calibrated, _ = calibrate(logs, shipped, settings, tmp_path / "bundle")
    batch = batch_of([*habit(), login(NOW + 600, **STRANGER), login(NOW + DAY, **HOME)])
    before, after = (detect(USER.detector(settings, 64), bundle, batch) for bundle in (shipped, calibrated))
    assert "impossible_travel" in [finding.rule for finding in before.decision.findings]
    assert "impossible_travel" not in [finding.rule for finding in after.decision.findings]
    assert after.observation.features["country_crowd"][-2:].tolist() == pytest.approx([0.4, 1])
    assert after.scores.values[-2] < before.scores.values[-2]
