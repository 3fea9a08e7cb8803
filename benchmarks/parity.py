"""Checking that the peers' per-event code computes what Tocsin's folds do."""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.corpus import Corpus
from benchmarks.floor import decode
from benchmarks.peers import per_event
from tocsin.config import Settings
from tocsin.detectors.network import SOURCE, TARGET
from tocsin.engine.bundles import feature_matrix
from tocsin.engine.library import Library
from tocsin.engine.pipeline import detect
from tocsin.events import Batch, Source
from tocsin.formats.reader import Reader

FLOWS = 100_000
RULES = "port_scan", "failed_retries", "probed_host", "flood", "flow_model"
# Tocsin tells targets apart by short hashes, so a few can differ.
LEAST_AGREEMENT = 0.99


def check(corpus: Corpus) -> None:
    settings, lines = Settings(), list(corpus.lines(FLOWS))
    batch = Batch(Reader(settings.input).read(lines).batches["network"].events, {0: Source("corpus")})
    source, target = (
        detect(view.detector(settings, 1 << 20), Library(settings.models).for_view(view), batch)
        for view in (SOURCE, TARGET)
    )
    expected = Counter(finding.rule for finding in source.decision.findings + target.decision.findings)

    states: defaultdict[tuple[str, str], per_event.State] = defaultdict(dict)
    flows = list(map(decode, lines))
    rows = [per_event.observe_source(states["facts", flow.orig_h], flow) for flow in flows]
    found: Counter[str] = Counter()
    for flow, row, score in zip(flows, rows, per_event.score(rows), strict=True):
        found.update(one["rule"] for one in per_event.decide_source(states["alarms", flow.orig_h], flow, row, score))
        found.update(one["rule"] for one in per_event.detect_target(states["target", flow.resp_h], flow))

    matrix = feature_matrix(source.observation.features, (*SOURCE.model_features, *per_event.EXTRA_FEATURES))
    agreement = np.isclose(np.array(rows, np.float32), matrix, equal_nan=True).all(axis=1).mean()
    print(f"the peers' features equal Tocsin's for {agreement:.2%} of {len(lines):,} flows")
    assert agreement >= LEAST_AGREEMENT
    for rule in RULES:
        assert abs(found[rule] - expected[rule]) <= 2 + expected[rule] // 10, (found, expected)
