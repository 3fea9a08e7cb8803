"""Logs become examples through the readers and the features that run in service."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Log:
    group: str
    batch: Batch
    labels: Indexes | None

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


def read_log(file: LogFile, settings: Settings) -> Batch:
    parts = list(read_files([file], settings.input))
    faults = (f"line {line}: {skip.cause}" for part in parts for line, skip in part.skips if skip.rejected)
    if file.damage or not any(len(part.batch.events) for part in parts):
        raise TocsinError(file.damage or f"{file.name} holds no events: {next(faults, 'it has no flow records')}")
    return Batch(join_rows([part.batch.events for part in parts], parts[0].batch.events.dtype), {0: Source(file.name)})


def load_logs(
    paths: Sequence[Path],
    column: str | None,
    label_file: Path | None,
    settings: Settings,
    track: Track = untracked,
) -> list[Log]:
    """Each file is a group. KDD records carry their own labels."""
    if column and label_file:
        raise TocsinError("give --label-column or --labels, not both")
    if column and Path("-") in paths:
        raise TocsinError("labels cannot be taken from a column of standard input; name the file")
    logs = []
    for path in track(paths, "Reading logs"):
        batch = read_log(file := LogFile(path, settings.input.max_record_bytes), settings)
        found = None
        if batch.events.dtype == kdd.KDD:
            found = kdd_data.labelled(batch.events, file.name).labels if batch.events["label"].any() else None
        elif column:
            found = labels.from_column(file, column, batch.events["offset"].tolist())
        logs.append(Log(file.name, batch, found))
    if len({log.model.name for log in logs}) > 1:
        raise TocsinError("some of the files hold flows and some hold KDD records; train on one kind at a time")
    if label_file:
        sizes = np.cumsum([len(log.batch.events) for log in logs])
        parts = np.split(labels.from_file(label_file, sizes[-1]), sizes[:-1])
        return [Log(log.group, log.batch, part) for log, part in zip(logs, parts, strict=True)]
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
