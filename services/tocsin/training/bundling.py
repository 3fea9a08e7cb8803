"""Writing a bundle: all of it or nothing, and never over another."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tocsin.engine.bundles import Bundle, Graph, Matrix, attack_scores
from tocsin.engine.manifest import FORMAT_VERSION, Distribution, Golden, Manifest
from tocsin.errors import TocsinError

GOLDEN_VECTORS = 12


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TocsinError(f"{folder} already exists, and a bundle is never changed; choose another --out")


def _distribution(values: Matrix) -> Distribution:
    known = values[~np.isnan(values)].astype(float)
    quantiles = np.quantile(known if len(known) else [0], np.linspace(0, 1, 21), method="nearest")
    return Distribution(quantiles.round(4).tolist(), round(1 - len(known) / len(values), 4))


def describe(graph: Graph, names: Sequence[str], benign: Matrix) -> dict[str, Any]:
    """The manifest's reference distributions, and golden vectors drawn from them, so that none is real data."""
    reference = {name: _distribution(benign[:, at]) for at, name in enumerate(names)}
    rng = np.random.default_rng(0)
    vectors = np.stack([rng.choice(one.quantiles, GOLDEN_VECTORS) for one in reference.values()], axis=1)
    vectors[rng.random(vectors.shape) < np.linspace(0, 0.5, GOLDEN_VECTORS)[:, None]] = np.nan
    outputs = graph(vectors.astype(np.float32)).astype(float).round(6).tolist()
    reference["score"] = _distribution(attack_scores(graph(benign[:: len(benign) // 20_000 + 1])))
    return {"reference": reference, "golden": list(map(Golden, vectors.tolist(), outputs))}


def write_bundle(folder: Path, files: Mapping[str, bytes], report: str | None, **manifest: Any) -> Bundle:
    """The report holds timings, so it is left out of the checksums: a seed then fixes the version."""
    require_vacant(folder)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    text = msgspec.json.encode(Manifest(FORMAT_VERSION, checksums=checksums, **manifest)) + b"\n"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
            (draft := Path(scratch, "bundle")).mkdir()
            for name, content in {**files, "manifest.json": text}.items():
                (draft / name).write_bytes(content)
            if report:
                (draft / "report.html").write_text(report, encoding="utf-8")
            Bundle(draft)
            draft.rename(folder)
    except OSError as error:
        raise TocsinError(f"cannot write {folder}: {error.strerror}") from None
    return Bundle(folder)
