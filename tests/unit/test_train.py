import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from tests.bundles import examples, kdd_lines, labelled
from tests.traffic import flow, write_log
from tests.unit.test_cli import tocsin
from tocsin.config import Settings
from tocsin.engine.bundles import Bundle
from tocsin.engine.library import SHIPPED
from tocsin.engine.models import MODELS
from tocsin.errors import TocsinError
from tocsin.methods.missing import blank_at_random
from tocsin.training import candidates, kdd_data, quality
from tocsin.training.captures import load_captures
from tocsin.training.documents import as_html
from tocsin.training.evaluate_kdd import cheapest, evaluate_kdd
from tocsin.training.evaluate_network import evaluate_network
from tocsin.training.export import Mismatch, export
from tocsin.training.logs import examples_of, load_logs
from tocsin.training.pipeline import Plan, train
from tocsin.training.results import Plot, Results, Table, untracked
from tocsin.training.selection import Recipe, Trial, best, quiet_threshold
from tocsin.training.shipped import kdd_examples
from tocsin.training.site import calibrate


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    return examples(tmp_path_factory.mktemp("logs")).sample(1500, np.random.default_rng(0))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return kdd_examples(kdd_data.load(write_log(tmp_path_factory.mktemp("kdd") / "kdd", kdd_lines(900))))


@pytest.mark.parametrize("kind", ["flows", "records"])
@pytest.mark.parametrize("method", candidates.CANDIDATES)
def test_every_candidate_learns_and_its_graph_agrees_with_it_on_missing_values(request, method, kind):
    rows = request.getfixturevalue(kind)
    fitted = candidates.fit(method, rows, "full", seed=0)
    graph, holed = (
        export(fitted, rows.matrix, seed=0).graph,
        blank_at_random(rows.matrix, 0.5, np.random.default_rng(1)),
    )
    assert (graph(rows.matrix).argmax(axis=1) == rows.labels).mean() > 0.8
    assert np.median(np.abs(graph(holed) - fitted.predict_proba(holed))) < 1e-5


def test_graph_that_disagrees_is_refused(flows, monkeypatch):
    fitted = candidates.fit("tree", flows, "full", seed=0)
    monkeypatch.setattr(type(fitted), "predict_proba", lambda _, rows: np.full((len(rows), 2), 0.5))
    with pytest.raises(Mismatch):
        export(fitted, flows.matrix, seed=0)


def test_validation_holds_out_whole_groups_or_else_later_rows(flows):
    for training, held in flows.folds():
        assert not set(flows.groups[training]) & set(flows.groups[held])
    alone = flows.take(flows.groups == flows.groups[0])
    folds = list(alone.folds())
    assert len(folds) == 3
    for training, held in folds:
        for label in (0, 1):
            assert training[alone.labels[training] == label].max() < held[alone.labels[held] == label].min()


def test_rebalancing_gives_each_class_the_same_weight(flows):
    skewed = replace(flows, labels=np.repeat([0, 1], [1200, 300]), groups=np.full(1500, "one"))
    shares = [np.bincount(skewed.labels, skewed.weights(balance))[1] / 1500 for balance in ("full", "mild", "none")]
    assert shares == pytest.approx([1 / 2, 1 / 3, 1 / 5])


def test_costlier_candidate_must_be_better_to_win(flows):
    cheap, costly = (Trial(Recipe("bayes", "full", 0), flows) for _ in range(2))
    cheap.quality, costly.operations = 0.9, 32_000
    costly.quality = 0.93
    assert best([cheap, costly]) is cheap
    costly.quality = 0.95
    assert best([cheap, costly]) is costly


def test_rates_and_their_bootstrap():
    counts = quality.confusion(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 0]), 2)
    assert [rate(counts) for rate in quality.RATES.values()] == pytest.approx([4 / 6, 0.5, 0.25, 0.75, 0.5, 0.625])
    mean = quality.bootstrap(np.array([0.0, 1.0] * 50), np.mean, seed=0)
    assert (mean.value, mean.bias, mean.variance) == pytest.approx((0.5, 0, 0.25 / 100), abs=0.004, rel=0.15)
    assert (mean.low, mean.high) == pytest.approx((0.4, 0.6), abs=0.015)
    assert quality.bootstrap(np.arange(5.0), np.max, seed=0).bias < -0.3


def test_quiet_threshold_lies_just_above_the_quiet_scores():
    assert quiet_threshold(np.array([0.1] * 980 + [0.7] * 15 + [0.9] * 5), 0.01) == pytest.approx(0.7, abs=2e-4)
    assert quiet_threshold(np.zeros(9), 0.01) == 0.5


def test_train_command_writes_a_whole_bundle_and_repeats_itself(tmp_path):
    logs = [write_log(tmp_path / f"{seed}.log", labelled(seed)) for seed in (1, 2, 3)]
    command = ["train", *logs, "--label-column", "label", "--candidates", "tree, boosting,bayes", "--out"]
    status, output, progress = tocsin(*command, tmp_path / "one")
    assert (status, "Trying candidates: 3 of 3" in progress, "Confusion matrix" in output) == (0, True, True)
    card, report = ((tmp_path / "one" / name).read_text() for name in ("CARD.md", "report.html"))
    assert all(f"| {share}% |" in card for share in (10, 20, 30))
    assert all(part in report for part in ("Confusion matrix", "ROC curve", "Feature importance", "Bootstrap bias"))
    assert tocsin(*command, tmp_path / "two")[0] == 0
    assert Bundle(tmp_path / "two").version == Bundle(tmp_path / "one").version
    status, _, errors = tocsin(*command, tmp_path / "one")
    assert (status, "a bundle is never changed" in errors) == (2, True)


@pytest.mark.parametrize("imputation", ["median", "mice"])
def test_incomplete_training_rows_can_be_imputed(flows, tmp_path, imputation):
    holed = replace(flows, matrix=blank_at_random(flows.matrix, 0.2, np.random.default_rng(0)))
    bundle, _ = train(holed, Plan(["tree"], imputation=imputation), tmp_path / "out")
    assert (bundle.graph(flows.matrix).argmax(axis=1) == flows.labels).mean() > 0.95


def labels_of(path, column=None, label_file=None):
    return load_logs([path], column, label_file, Settings())[0].labels.tolist()


def test_labels_come_from_any_kind_of_column_or_from_a_file(tmp_path):
    names, expected = (
        ["Benign", "C&C", "N/A", "0", "1", "From-Normal-V42", "abnormal", "flow=Background", "non-malicious"] * 2,
        [0, 1, -1, 0, 1, 0, 1, -1, 0] * 2,
    )
    logs = {
        "csv": [
            "time;src_ip;dst_ip;protocol;Label",
            *(f'1;10.0.0.1;10.0.0.2;tcp;"{name}"' for name in names),
        ],
        "iot23": [
            "#fields\tts\tid.orig_h\tid.resp_h\tproto\tconn_state\tx   label",
            *(f"1\t::1\t::2\ttcp\tSF\t-   {n}" for n in names),
        ],
        "shipped": ["junk", *(json.dumps({"message": flow(label=name).decode()}) for name in names)],
        "array": [json.dumps([{"label": "x"}, *(json.loads(flow(label=name)) for name in names)])],
    }
    for name, lines in logs.items():
        (tmp_path / name).write_text("\r\n".join(lines))
        assert labels_of(tmp_path / name, "label") == expected, name
    (tmp_path / "labels").write_text("\ufefflabel\r\n" + "\r\n".join(names) + "\r\n")
    assert labels_of(tmp_path / "csv", label_file=tmp_path / "labels") == expected


@pytest.mark.parametrize(
    ("labels", "column", "methods", "message"),
    [
        (["1", "-1"] * 99, "label", ["tree"], "the label -1 means benign to some"),
        (["benign"] * 200, "label", ["tree"], "every label is benign"),
        (["benign", "attack"] * 20, "label", ["tree"], "40 labelled rows, but training needs at least 100"),
        (["benign"] * 200 + ["attack"], "label", ["tree"], "1 rows are attack"),
        (["benign", "attack"] * 99, "verdict", ["tree"], "no column or key named 'verdict'"),
        (["benign", "attack"] * 99, "label", ["oracle"], "no candidate 'oracle'"),
    ],
)
def test_unusable_training_input_is_named_and_leaves_nothing(tmp_path, labels, column, methods, message):
    log = write_log(tmp_path / "log", [flow(label=label) for label in labels])
    with pytest.raises(TocsinError, match=message):
        train(
            examples_of(load_logs([log], column, None, Settings()), Settings()),
            Plan(methods),
            tmp_path / "out",
        )
    assert list(tmp_path.iterdir()) == [log]


def test_log_that_is_largely_rejected_is_not_trained_on(tmp_path):
    log = write_log(tmp_path / "log", [flow(), flow(time="2025-01-01 10:00:00")] * 99)
    with pytest.raises(TocsinError, match=r"99 events, 99 rejected .*no time zone"):
        load_logs([log], None, None, Settings())


def test_logs_without_labels_calibrate_the_thresholds(tmp_path):
    base = Bundle(SHIPPED / "flow")
    # Each of these sources fails too seldom for any rule, but the model finds them all suspicious.
    odd = [
        flow(n, f"10.1.{n // 200}.{n % 200}", state="REJ", src_packets=1, dst_packets=1, duration=0)
        for n in range(1500)
    ]
    logs = load_logs([write_log(tmp_path / "log", odd)], None, None, Settings())
    bundle, _ = calibrate(logs, base, Settings(), tmp_path / "out")
    scores = 1 - base.graph(logs[0].features(Settings())[0])[:, 0]
    assert (scores >= base.manifest.least_threshold).mean() > 0.9
    assert (scores >= bundle.manifest.least_threshold).mean() <= 0.01
    assert bundle.manifest.checksums["model.onnx"] == base.manifest.checksums["model.onnx"]
    with pytest.raises(TocsinError, match="needs at least 1000"):
        calibrate(
            load_logs([write_log(tmp_path / "few", odd[:9])], None, None, Settings()),
            base,
            Settings(),
            tmp_path / "no",
        )


def test_report_keeps_users_text_as_text():
    text = "<script>alert(1)</script>"
    page = as_html(
        Results(text, {}, [Table(text, [text], [[text]])], [Plot(text, text, text, {text: ([0], [0])})], [text])
    )
    assert "<script>" not in page


def test_network_protocol_on_generated_captures(tmp_path):
    (tmp_path / "network").mkdir()
    captures = [{"file": f"{n}.log", "group": f"site{n}", "truth": "column"} for n in range(4)]
    for seed, capture in enumerate(captures):
        write_log(tmp_path / "network" / capture["file"], labelled(seed))
    (tmp_path / "network/captures.json").write_text(json.dumps(captures))
    figures = evaluate_network(tmp_path, 0, untracked).figures
    assert figures["groups_detected"] == 4
    assert figures["recall"] > figures["rules_alone"]["recall"] > 0.7
    assert 0 < figures["fpr_mean"] <= figures["fpr_worst"] < 0.2


def test_kdd_protocol_on_generated_records(tmp_path):
    (tmp_path / "network/kdd99").mkdir(parents=True)
    for seed, name in enumerate([kdd_data.TRAINING_FILE, kdd_data.CONTEST_FILE]):
        (tmp_path / name).write_bytes(gzip.compress(b"\n".join(kdd_lines(600, seed))))
    status, output, _ = tocsin("evaluate", "kdd", "--data", tmp_path, "--json", "--report", tmp_path / "report.html")
    figures = json.loads(output)
    assert status == 0
    assert min(figures["accuracy"], figures["macro_f1"], 1 - figures["cost_of_likeliest_class"]) > 0.95
    assert figures == evaluate_kdd(tmp_path, 0, untracked).figures
    assert "<polyline" in (tmp_path / "report.html").read_text()


def test_caution_makes_a_doubtful_record_an_attack():
    doubtful = np.array([[0.9, 0, 0, 0.1, 0]])
    assert [cheapest(doubtful, caution).tolist() for caution in (1, 30)] == [[0], [2]]  # Wrongly, "probe" costs least.


def test_shipped_flow_model_was_trained_on_todays_features(data):
    rows, shipped = examples_of(load_captures(data, Settings()), Settings()), Bundle(SHIPPED / "flow")
    graph = Recipe(shipped.manifest.method, shipped.manifest.balance, 0).build(rows).graph
    np.testing.assert_allclose(graph(rows.matrix), shipped.graph(rows.matrix), atol=1e-3)
    assert tuple(shipped.manifest.features) == MODELS["flow"].trainable
