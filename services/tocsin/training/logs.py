"""Logs become examples through the readers and the features that run in service."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.detectors.catalogue import VIEWS
from tocsin.detectors.contract import View
from tocsin.engine.bundles import Matrix, feature_matrix
from tocsin.engine.models import MODELS, Model
from tocsin.errors import TocsinError
from tocsin.events import Batch, Vitals, join_rows
from tocsin.formats import kdd
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile
from tocsin.methods.population import NOBODY, Population
from tocsin.methods.texts import joined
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

    population: Population = NOBODY

    @property
    def view(self) -> View | None:
        return next((view for view in VIEWS if view.model and view.dtype == self.batch.events.dtype), None)

    @property
    def model(self) -> Model:
        return MODELS[self.view.model if self.view and self.view.model else kdd.NAME]

    def features(self, settings: Settings) -> tuple[Matrix, Indexes]:
        """Of the events that the model would score, and which those are.

        Each log is folded from a blank state, so nothing but the population looks ahead or into another log.
        """
        events = np.arange(len(self.batch))
        if not self.view:
            return feature_matrix(kdd.features_of(self.batch.events), self.model.trainable), events
        matrices, positions = [], []
        for view in VIEWS:
            if view.model == self.model.name and len(own := events[view.chosen(self.batch)]):
                seen = view.detector(settings, settings.state.max_entities).observe(self.batch[own], self.population)
                scored = slice(None) if seen.scored is None else seen.scored
                matrices.append(feature_matrix(seen.features, self.model.trainable)[scored])
                positions.append(own[scored])
        none = np.empty((0, len(self.model.trainable)), np.float32)
        return np.vstack([none, *matrices]), np.concatenate([events[:0], *positions])


def with_population(logs: Sequence[Log]) -> list[Log]:
    """Counted over all of the logs, without the events that are labelled as attacks."""
    if not ((view := logs[0].view) and view.census):
        return list(logs)
    parts = [log.batch if log.labels is None else log.batch[log.labels < labels.ATTACK] for log in logs]
    population = view.census(join_rows([part.events for part in parts], view.dtype))
    return [replace(log, population=population) for log in logs]


def read_log(path: Path, column: str | None, settings: Settings) -> Log:
    """KDD records carry their own labels."""
    file = LogFile(path, settings.input.max_record_bytes)
    parts = list(read_files([file], settings.input))
    faults = [f"line {line}: {skip.cause}" for part in parts for line, skip in part.skips if skip.rejected]
    accepted = sum(part.accepted for part in parts)
    account = f"{file.name}: {accepted:,} events, {len(faults):,} rejected" + "".join(f" ({one})" for one in faults[:1])
    if file.damage or not accepted or len(faults) > MAX_REJECTED * (accepted + len(faults)):
        raise TocsinError(file.damage or f"too little can be read to learn from. {account}")
    if len(streams := {stream for part in parts for stream in part.batches}) > 1:
        mixed = " and ".join(sorted(streams))
        raise TocsinError(f"{file.name} mixes {mixed} events; keep one type of those that `tocsin parse` prints")
    batch, found = joined([batch for part in parts for batch in part.batches.values()]), None
    events = batch.events
    if events.dtype == kdd.KDD:
        found = kdd_data.labelled(events, file.name).labels if events["label"].any() else None
    elif column:
        found, meanings = labels.interpret(labels.from_column(parts, column), Log(file.name, batch, None).model.classes)
        account += f"; {meanings}"
    return Log(file.name, batch, found, account)


def load_logs(
    paths: Sequence[Path], column: str | None, label_file: Path | None, settings: Settings, track: Track = untracked
) -> list[Log]:
    """Each file is a group."""
    if column and label_file:
        raise TocsinError("give --label-column or --labels, not both")
    logs = [read_log(path, column, settings) for path in track(paths, "Reading logs")]
    if len({log.model.name for log in logs}) > 1:
        raise TocsinError("the files hold different kinds of event; train on one kind at a time")
    if logs[0].view and logs[0].view.stream == Vitals.stream:
        name = logs[0].model.name
        raise TocsinError(f"the {name} model learns from injected faults, not from logs; `make models` rebuilds it")
    if label_file and logs[0].model.name == kdd.NAME:
        raise TocsinError("KDD records carry their label in column 42; leave out --labels")
    if label_file:
        values = iter(labels.from_file(label_file, sum(len(log.batch.events) for log in logs)))
        for number, log in enumerate(logs):
            found, meanings = labels.interpret(list(islice(values, len(log.batch.events))), log.model.classes)
            logs[number] = replace(log, labels=found, account=f"{log.account}; {meanings}")
    return with_population(logs)


def examples_of(logs: Sequence[Log], settings: Settings) -> Examples:
    """Events with no label shape the features of later ones, and are then left out."""
    matrices, scored = zip(*(log.features(settings) for log in logs), strict=True)
    known = [
        np.full(len(events), labels.UNSCORED) if log.labels is None else log.labels[events]
        for log, events in zip(logs, scored, strict=True)
    ]
    groups = np.repeat([log.group for log in logs], list(map(len, scored)))
    examples = Examples(logs[0].model, np.vstack(matrices), np.concatenate(known), groups)
    return examples.take(examples.labels != labels.UNSCORED)
