"""Model bundles: an ONNX graph, and a manifest that says how to feed it and how to tell that it is sound."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.detectors.contract import Driver, Observation, Scores
from tocsin.engine.manifest import FORMAT_VERSION, Manifest, Versioned
from tocsin.engine.models import MODELS
from tocsin.errors import TocsinError
from tocsin.events import Rows
from tocsin.methods.pivot_logit import log_odds
from tocsin.methods.population import NOBODY, POPULATION_FILE, Population

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
import onnxruntime

GOLDEN_TOLERANCE = 1e-3
DRIVERS = 3
# Some graphs make an array of every row by every stored example.
ROWS_PER_CALL = 4096
# Wide rows go in smaller calls, which stay in the processor's cache.
CELLS_PER_CALL = 100_000

Matrix = NDArray[np.float32]


def feature_matrix(features: Rows, names: Sequence[str]) -> Matrix:
    known = features.dtype.names or ()
    matrix = features.view(np.float32).reshape(len(features), len(known))
    if known[: len(names)] == tuple(names):
        return np.ascontiguousarray(matrix[:, : len(names)])
    return matrix.take([known.index(name) for name in names], axis=1)


class Graph:
    """Takes `features` (float32, NaN where absent) and gives `probabilities`, a column for each class."""

    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # Failures are raised as well.
        self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])

    def __call__(self, matrix: Matrix) -> Matrix:
        rows = min(ROWS_PER_CALL, CELLS_PER_CALL // matrix.shape[1])
        parts = (matrix[start : start + rows] for start in range(0, len(matrix), rows))
        return np.concatenate([self._session.run(["probabilities"], {"features": part})[0] for part in parts])


def attack_scores(probabilities: Matrix) -> Matrix:
    scores: Matrix = np.clip(1 - probabilities[:, 0], 0, 1)
    return scores


class Bundle:
    """Raises TocsinError unless the folder's checksums, features and golden vectors are all in order."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.folder = folder
        try:
            text = (folder / "manifest.json").read_bytes()
            if (version := msgspec.json.decode(text, type=Versioned).format_version) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, but this release reads {FORMAT_VERSION}")
            self.manifest = msgspec.json.decode(text, type=Manifest)
            self._check_fit(name or self.manifest.name)
            files = self._checked_files()
            self.graph = Graph(files["model.onnx"])
            self.population = Population.load(files[POPULATION_FILE]) if POPULATION_FILE in files else NOBODY
            self._check_golden()
        except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors have no base class of their own)
            raise TocsinError(f"cannot use the bundle in {folder}: {error}") from None
        self.version = hashlib.sha256(text).hexdigest()[:12]
        self.label = f"{self.manifest.name}@{self.version}"

    def probabilities(self, features: Rows) -> Matrix:
        return self.graph(feature_matrix(features, self.manifest.features))

    def score(self, observation: Observation) -> Scores:
        features, scored = observation.features, observation.scored
        manifest, probabilities = self.manifest, None
        if scored is None or scored.all():
            values = attack_scores(probabilities := self.probabilities(features))
        else:
            values = np.full(len(features), np.nan, np.float32)
            if scored.any():
                values[scored] = attack_scores(probabilities := self.probabilities(features.compress(scored)))
        return Scores(values, self.label, manifest.threshold, manifest.least_threshold, self.explain, probabilities)

    def explain(self, features: Rows, against: int | None = None) -> list[list[Driver]]:
        """A feature's share of the log-odds is the mean of two changes: giving it a typical benign value
        in this event, and giving it this event's value in a typical benign one. Either alone would miss
        features that stand in for each other, or that only matter together. For a logit, both are the
        coefficient times the feature's distance from its typical value.
        """
        names, reference = self.manifest.features, self.manifest.reference
        events = feature_matrix(features, names)[:, None, :]
        typical = np.array([reference[name].median for name in names], np.float32)
        swapped = np.eye(len(names) + 1, len(names), dtype=bool)  # In the last row, none is.
        trials = np.stack([np.where(swapped, typical, events), np.where(swapped, events, typical)])
        probabilities = self.graph(trials.reshape(-1, len(names)))
        if against is None:
            scores = attack_scores(probabilities).clip(1e-6, 1 - 1e-6)
            odds = np.log(scores / (1 - scores))
        else:
            odds = log_odds(probabilities, against)
        without, alone = odds.reshape(2, len(events), -1)
        shares = (without[:, -1:] - without[:, :-1]) + (alone[:, :-1] - alone[:, -1:])
        shares[np.isnan(events[:, 0])] = 0
        ranked = np.argsort(-shares, axis=1, kind="stable")[:, :DRIVERS].tolist()
        return [
            [Driver(names[at], round(values[at], 3), reference[names[at]].usual) for at in best if share[at] > 0.01]
            for best, values, share in zip(ranked, events[:, 0].tolist(), shares.tolist(), strict=True)
        ]

    def _check_fit(self, name: str) -> None:
        manifest = self.manifest
        if manifest.name != name or name not in MODELS:
            raise ValueError(
                f"it is a {manifest.name} model, but a {name if name in MODELS else 'known'} one is needed"
            )
        if tuple(manifest.classes) != MODELS[name].classes:
            raise ValueError(f"its classes are not {', '.join(MODELS[name].classes)}")
        if unknown := set(manifest.features) - (set(MODELS[name].trainable) & manifest.reference.keys()):
            raise ValueError(f"this release has no {name} feature {min(unknown)}")
        if not 0 < manifest.least_threshold <= manifest.threshold <= 1:
            raise ValueError("its thresholds are not between 0 and 1, the least one first")

    def _checked_files(self) -> dict[str, bytes]:
        files = {}
        for name in sorted({"model.onnx", *self.manifest.checksums}):
            files[name] = (self.folder / Path(name).name).read_bytes()
            if hashlib.sha256(files[name]).hexdigest() != self.manifest.checksums.get(name):
                raise ValueError(f"{name} does not match the checksum in its manifest")
        return files

    def _check_golden(self) -> None:
        golden = self.manifest.golden
        if not golden or {len(vector.features) for vector in golden} != {len(self.manifest.features)}:
            raise ValueError("its golden vectors do not have the features that it lists")
        found = self.graph(np.array([vector.features for vector in golden], np.float32))
        if not np.allclose(found, [vector.probabilities for vector in golden], atol=GOLDEN_TOLERANCE):
            raise ValueError("it does not give the scores of its golden vectors")
