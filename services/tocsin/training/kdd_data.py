"""The KDD Cup 1999 files, prepared as the literature does."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Rows, join_rows
from tocsin.formats import kdd
from tocsin.formats.batches import read_files
from tocsin.formats.files import LogFile

TRAINING_FILE, CONTEST_FILE = "network/kdd99/kddcup.data_10_percent.gz", "network/kdd99/corrected.gz"
TRAINING_SHARE = 0.66

NAMES, DISCRETE = list(kdd.INFORMATIVE), list(kdd.DISCRETE)


@dataclass(frozen=True)
class Records:
    matrix: NDArray[np.float32]
    """A column for each of `NAMES`. A category is a small whole number."""
    labels: NDArray[np.intp]
    """Positions in `kdd.CLASSES`."""
    attacks: NDArray[np.str_]
    """The labels as the file gives them, such as `smurf`."""

    def take(self, rows: NDArray[np.intp]) -> "Records":
        return Records(self.matrix[rows], self.labels[rows], self.attacks[rows])

    def distinct(self) -> "Records":
        """Without repeated rows, in the file's order."""
        whole = np.column_stack([self.matrix, np.unique(self.attacks, return_inverse=True)[1]]).astype(np.float32)
        return self.take(np.sort(np.unique(whole.view(f"V{whole[0].nbytes}"), return_index=True)[1]))

    def split(self, seed: int) -> tuple["Records", "Records"]:
        """A random 66% for training and 34% for testing, with each class in proportion."""
        order = np.random.default_rng(seed).permutation(len(self.labels))
        by_class = [order[self.labels[order] == label] for label in range(len(kdd.CLASSES))]
        training = np.zeros(len(order), bool)
        training[np.concatenate([rows[: round(TRAINING_SHARE * len(rows))] for rows in by_class])] = True
        return self.take(np.flatnonzero(training)), self.take(np.flatnonzero(~training))


def labelled(rows: Rows, source: str) -> Records:
    names, positions = np.unique(rows["label"], return_inverse=True)
    attacks = np.char.decode(names, errors="replace")
    if unknown := [name for name in attacks.tolist() if name not in kdd.CLASS_OF_LABEL]:
        raise TocsinError(f"{source} has the label {unknown[0]!r}, which is neither a KDD attack nor a class")
    classes = np.array([kdd.CLASSES.index(kdd.CLASS_OF_LABEL[name]) for name in attacks.tolist()], np.intp)
    matrix = rows["features"].take([kdd.COLUMNS.index(name) for name in NAMES], axis=1)
    return Records(matrix, classes[positions], attacks[positions])


def load(path: Path) -> Records:
    settings = InputSettings(format=kdd.NAME)
    parts = read_files([LogFile(path, settings.max_record_bytes)], settings)
    rows = join_rows([batch.events for part in parts for batch in part.batches.values()], kdd.KDD)
    if not len(rows):
        raise TocsinError(f"{path} holds no KDD records")
    return labelled(rows, str(path))
