import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.bundles import examples, labelled, trained
from tests.traffic import office, write_log
from tests.unit.test_cli import tocsin
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import SHIPPED
from tocsin.errors import TocsinError
from tocsin.training.pipeline import Plan, train

WRONG_GOLDEN = [{"features": [0] * 13, "probabilities": [0.5, 0.5]}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"checksums": {}}, "does not match the checksum"),
        ({"format_version": 2}, "format is version 2"),
        ({"features": ["shoe_size"]}, "no flow feature shoe_size"),
        ({"features": ["duration"]}, "golden vectors do not have the features"),
        ({"golden": WRONG_GOLDEN}, "scores of its golden vectors"),
        ({"threshold": 7}, "thresholds are not between"),
        ({"name": "kdd"}, "it is a kdd model, but a flow one is needed"),
    ],
)
def test_unsound_bundle_is_refused(tmp_path, change, message):
    manifest = shutil.copytree(SHIPPED / "flow", tmp_path / "flow") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(TocsinError, match=message):
        Bundle(manifest.parent, "flow")


@pytest.fixture
def run(tmp_path):
    (tmp_path / "library").mkdir()
    return lambda *arguments: tocsin(
        *arguments, env=os.environ | {"TOCSIN_MODELS__DIRECTORY": str(tmp_path / "library")}
    )


def roles(run):
    rows = (line.split() for line in run("models", "list")[1].splitlines() if "flow@" in line)
    return {row[1]: row[0] for row in rows if row[1] in ("active", "shadow")}


def test_bundle_goes_from_shadow_to_active_and_back(run, tmp_path):
    bundle = trained(tmp_path / "new")
    assert run("models", "shadow", bundle.folder)[0] == 0
    assert roles(run) == {"active": "flow@shipped", "shadow": bundle.label}
    log = write_log(tmp_path / "fresh.log", labelled(9))
    status, output, _ = run("models", "promote", bundle.label, "--on", log, "--label-column", "label")
    assert (status, "your logs" in output) == (0, True)
    assert roles(run) == {"active": bundle.label}
    assert f'"model":"{bundle.label}"' in run("scan", write_log(tmp_path / "log", office()), "-o", "findings")[1]

    (tmp_path / "library/flow" / bundle.version / "model.onnx").write_bytes(b"damaged")
    for command in (["models", "verify"], ["scan", log]):
        status, _, errors = run(*command)
        assert (status, "does not match the checksum" in errors) == (2, True)
    assert run("models", "rollback")[0] == 0
    assert roles(run) == {"active": "flow@shipped"}


def test_measurably_worse_candidate_is_refused_unless_forced(run, tmp_path):
    backwards = trained(tmp_path / "backwards", inverted=True)
    status, _, errors = run("models", "promote", backwards.folder)
    assert (status, "measurably worse on simulated traffic" in errors) == (2, True)
    assert list((tmp_path / "library").iterdir()) == []
    assert run("models", "promote", backwards.folder, "--force")[0] == 0
    assert roles(run) == {"active": backwards.label}


def test_model_trained_on_random_labels_is_called_out_and_refused(run, tmp_path):
    rows = examples(tmp_path)
    noise = replace(rows, labels=np.random.default_rng(0).integers(2, size=len(rows)))
    bundle, card = train(noise, Plan(["boosting"]), tmp_path / "noise")
    assert any("little better than chance" in note for note in card.notes)
    status, _, errors = run("models", "promote", bundle.folder)
    assert (status, "worse on the candidate's validation rows" in errors) == (2, True)
