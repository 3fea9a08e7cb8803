"""Model bundles: an ONNX graph, and a manifest that says how to feed it."""

import hashlib
import os
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config import ModelSettings
from tocsin.detectors.contract import Scores, View
from tocsin.errors import TocsinError
from tocsin.events import Rows

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
import onnxruntime

FORMAT_VERSION = 1

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the checkout's top-level folder inside the package.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent.parent / "models"


class _Versioned(msgspec.Struct):
    format_version: int


class Manifest(_Versioned):
    name: str
    view: str
    sha256: str
    features: list[str]
    """In the order of the graph's input columns."""
    threshold: float
    usual: dict[str, tuple[float, float]]


def feature_matrix(features: Rows, names: list[str]) -> NDArray[np.float32]:
    known = features.dtype.names or ()
    matrix = features.view(np.float32).reshape(len(features), len(known))
    return matrix if list(known) == names else matrix.take([known.index(name) for name in names], axis=1)


class Bundle:
    """The graph takes `features` (float32, NaN where absent) and gives `probabilities` (benign, attack)."""

    def __init__(self, folder: Path, view: View) -> None:
        try:
            text, graph = (folder / "manifest.json").read_bytes(), (folder / "model.onnx").read_bytes()
            if (version := msgspec.json.decode(text, type=_Versioned).format_version) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, but this release reads {FORMAT_VERSION}")
            self.manifest = manifest = msgspec.json.decode(text, type=Manifest)
            if hashlib.sha256(graph).hexdigest() != manifest.sha256:
                raise ValueError("model.onnx does not match the checksum in its manifest")
            if unknown := {*manifest.features, *manifest.usual} - set(view.features.names or ()):
                raise ValueError(f"the view {view.name} has no feature {min(unknown)}")
        except (OSError, ValueError) as error:
            raise TocsinError(f"cannot use the bundle in {folder}: {error}") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        if (width := self._session.get_inputs()[0].shape[1]) != len(manifest.features):
            raise TocsinError(f"the model in {folder} takes {width} features, but its manifest lists others")
        self.label = f"{manifest.name}@{manifest.sha256[:12]}"

    def score(self, features: Rows) -> Scores:
        inputs = {"features": feature_matrix(features, self.manifest.features)}
        (probabilities,) = self._session.run(["probabilities"], inputs)
        return Scores(probabilities[:, 1], self.manifest.threshold, self.label, self.manifest.usual)


def load_bundle(view: View, settings: ModelSettings) -> Bundle | None:
    return Bundle((settings.directory or SHIPPED) / view.model, view) if view.model else None
