"""Writing a fitted model as a bundle."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

from tocsin.detectors.contract import View
from tocsin.engine.bundles import FORMAT_VERSION, Bundle, Manifest, feature_matrix
from tocsin.errors import TocsinError
from tocsin.events import Rows

TOLERANCE = 1e-4


def export(model: Any, view: View, features: Rows, manifest: dict[str, Any], card: str, folder: Path) -> None:
    """Nothing is written unless ONNX Runtime gives the fitted model's scores on `features`."""
    names = manifest["features"]
    inputs = [("features", FloatTensorType([None, len(names)]))]
    graph = to_onnx(
        model, initial_types=inputs, name=view.model, options={"zipmap": False}
    ).SerializeToString()
    whole = Manifest(FORMAT_VERSION, view=view.name, sha256=hashlib.sha256(graph).hexdigest(), **manifest)
    files = {
        "model.onnx": graph,
        "manifest.json": msgspec.json.format(msgspec.json.encode(whole)) + b"\n",
        "CARD.md": card.encode(),
    }
    with tempfile.TemporaryDirectory() as trial:
        _write(files, Path(trial))
        exported = Bundle(Path(trial), view).score(features).values
    difference = np.abs(exported - model.predict_proba(feature_matrix(features, names))[:, 1]).max()
    if not difference <= TOLERANCE:
        raise TocsinError(
            f"the exported model's scores differ from the fitted one's by up to {difference:.3g}"
        )
    _write(files, folder)


def _write(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
