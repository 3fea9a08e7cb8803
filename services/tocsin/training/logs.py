"""Logs become examples through the readers and the features that run in service."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.engine.bundles import Matrix, feature_matrix
from tocsin.engine.models import MODELS, Model
from tocsin.errors import TocsinError
from tocsin.events import Batch, Source, join_rows
from tocsin.formats import kdd
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile
from tocsin.training import kdd_data, labels
from tocsin.training.examples import Examples, Indexes
from tocsin.training.results import Track, untracked

MAX_REJECTED = 0.1


@dataclass(frozen=True)
class Log:
    group: str
    batch: Batch
    labels: Indexes | None
    account: str = ""
    """For the user: what was read, and how its labels were understood."""

    @property
    def model(self) -> Model:
        dtype = self.batch.events.dtype
        return MODELS[next((view.model for view in VIEWS if view.model and view.dtype == dtype), kdd.NAME)]

    def features(self, settings: Settings) -> Matrix:
        """Each log is folded from a blank state, so no feature looks ahead or into another log."""
        view = next((view for view in VIEWS if view.model == self.model.name), None)
        events = self.batch.events
        rows = (
            view.detector(settings, settings.state.max_entities).observe(events).features
            if view
            else kdd.features_of(events)
        )
        return feature_matrix(rows, self.model.trainable)


def read_log(path: Path, column: str | None, settings: Settings) -> Log:
    """KDD records carry their own labels."""
    file = LogFile(path, settings.input.max_record_bytes)
    parts = list(read_files([file], settings.input))
    faults = [f"line {line}: {skip.cause}" for part in parts for line, skip in part.skips if skip.rejected]
    accepted = sum(len(part.batch.events) for part in parts)
    account = f"{file.name}: {accepted:,} events, {len(faults):,} rejected" + "".join(f" ({one})" for one in faults[:1])
    if file.damage or not accepted or len(faults) > MAX_REJECTED * (accepted + len(faults)):
        raise TocsinError(file.damage or f"too little can be read to learn from. {account}")
    events, found = join_rows([part.batch.events for part in parts], parts[0].batch.events.dtype), None
    if events.dtype == kdd.KDD:
        found = kdd_data.labelled(events, file.name).labels if events["label"].any() else None
    elif column:
        found, meanings = labels.interpret(labels.from_column(parts, column))
        account += f"; {meanings}"
    return Log(file.name, Batch(events, {0: Source(file.name)}), found, account)


def load_logs(
    paths: Sequence[Path], column: str | None, label_file: Path | None, settings: Settings, track: Track = untracked
) -> list[Log]:
    """Each file is a group."""
    if column and label_file:
        raise TocsinError("give --label-column or --labels, not both")
    logs = [read_log(path, column, settings) for path in track(paths, "Reading logs")]
    if len({log.model.name for log in logs}) > 1:
        raise TocsinError("some of the files hold flows and some hold KDD records; train on one kind at a time")
    if label_file and logs[0].model.name == kdd.NAME:
        raise TocsinError("KDD records carry their label in column 42; leave out --labels")
    if label_file:
        values = iter(labels.from_file(label_file, sum(len(log.batch.events) for log in logs)))
        for number, log in enumerate(logs):
            found, meanings = labels.interpret(list(islice(values, len(log.batch.events))))
            logs[number] = replace(log, labels=found, account=f"{log.account}; {meanings}")
    return logs


def examples_of(logs: Sequence[Log], settings: Settings) -> Examples:
    """Events with no label shape the features of later ones, and are then left out."""
    sizes = [len(log.batch.events) for log in logs]
    known = [
        np.full(size, labels.UNSCORED) if log.labels is None else log.labels
        for log, size in zip(logs, sizes, strict=True)
    ]
    matrix = np.vstack([log.features(settings) for log in logs])
    examples = Examples(logs[0].model, matrix, np.concatenate(known), np.repeat([log.group for log in logs], sizes))
    return examples.take(examples.labels != labels.UNSCORED)
