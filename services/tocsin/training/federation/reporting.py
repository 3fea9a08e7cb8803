"""From a federation's outcome to its table and its bundle."""

from pathlib import Path

import numpy as np

from tocsin.engine.bundles import Bundle, Graph
from tocsin.engine.models import MODELS
from tocsin.methods.pivot_logit import Floats
from tocsin.training.bundling import write_bundle
from tocsin.training.clicks import fitting
from tocsin.training.documents import as_markdown
from tocsin.training.federation.jobs import DESIGNS
from tocsin.training.federation.server import Member, Outcome
from tocsin.training.pivot_logit import manifest_of, to_onnx
from tocsin.training.quality import macro_f1
from tocsin.training.results import Results, Table


def confusion_of(member: Member) -> Floats:
    assert member.summary is not None
    assert member.assessment is not None
    classes = len(member.summary.rows) + 1
    return member.assessment[: classes**2].reshape(classes, classes)


def members_table(title: str, outcome: Outcome) -> Table:
    rows = []
    for member in outcome.members:
        count = member.summary.rows[:, 0].max() + member.summary.rows[:, 1].sum() if member.summary else 0
        score = f"left out: {member.dropped}" if member.dropped else f"{macro_f1(confusion_of(member)):.4f}"
        rows.append([member.name, f"{count:,.0f}", score, f"{member.sent:,}", f"{member.received:,}"])
    columns = ["Participant", "Training rows", "Macro-F1 on its held rows", "Bytes to it", "Bytes from it"]
    return Table(f"{title}, in {outcome.rounds} rounds", columns, rows)


def write(outcome: Outcome, shipped: Bundle, out: Path) -> tuple[Bundle, Results]:
    """What is usual for each feature comes from the shipped bundle, since no site shows its rows."""
    base = shipped.manifest
    model, design = MODELS[base.name], DESIGNS[base.name]
    peaks = np.sum([member.assessment for member in outcome.stayed], axis=0)[-len(fitting.LOGITS) :]  # type: ignore[arg-type]
    is_set = peaks.sum() >= fitting.LEAST_VISITS
    threshold, least = fitting.thresholds(peaks) if is_set else (base.threshold, base.least_threshold)
    overall = macro_f1(np.sum([confusion_of(member) for member in outcome.stayed], axis=0))
    note = (
        f"A pivot logit, trained by {len(outcome.stayed)} participants that kept their data. Its macro-F1 on the rows "
        f"that they held out is {overall:.4f}, by their own account. Its thresholds, {threshold:.4f} and "
        f"{least:.4f}, are {'set on their ordinary visits' if is_set else 'those of the shipped bundle'}."
    )
    card = Results(f"The {model.name} model, federated", {}, [members_table("Participants", outcome)], notes=[note])
    content = to_onnx(design, outcome.parameters)
    typical = np.array([base.reference[name].quantiles for name in model.trainable], np.float32).T.copy()
    files = {"model.onnx": content, "CARD.md": as_markdown(card).encode(), **shipped.population.files()}
    manifest = manifest_of(model, design, Graph(content), typical)
    return write_bundle(out, files, None, threshold=threshold, least_threshold=least, **manifest), card
