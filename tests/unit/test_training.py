import json

import numpy as np

from tests.traffic import RECENTLY, batch_of, office, write_log
from tocsin.config import Settings
from tocsin.detectors.network import SOURCE
from tocsin.engine.bundles import SHIPPED, Bundle
from tocsin.training.network import train_flow_model
from tocsin.training.simulation import office_log


def scores(folder):
    batch = batch_of(office())
    features = SOURCE.detector(Settings(), 1 << 16).observe(batch.events).features
    return Bundle(folder, SOURCE).score(features).values, batch.events


def test_model_trained_on_generated_captures_learns_their_attack(tmp_path):
    (tmp_path / "network").mkdir()
    captures = [
        {"file": f"{n}.log", "group": f"site{n}", "truth": "dst in 10.0.3/24 malicious; rest presumed benign"}
        for n in range(3)
    ]
    for seed, capture in enumerate(captures, 5):
        write_log(tmp_path / "network" / capture["file"], office_log(RECENTLY, hosts=5, seed=seed))
    (tmp_path / "network/captures.json").write_text(json.dumps(captures))
    assert "| site2 | 254 |" in train_flow_model(tmp_path, tmp_path / "out")
    values, events = scores(tmp_path / "out/flow")
    swept = (events["dst_port"] == 445) & (events["src_packets"] == 1)
    assert np.median(values[swept]) > 0.9 > 0.1 > np.median(values[~swept])


def test_shipped_model_is_what_the_documented_command_builds(data, tmp_path):
    assert train_flow_model(data, tmp_path) == (SHIPPED / "flow/CARD.md").read_text()
    np.testing.assert_allclose(scores(tmp_path / "flow")[0], scores(SHIPPED / "flow")[0], atol=1e-4)
