"""The public recordings, and running recordings through the detector."""

import csv
import gzip
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.errors import TocsinError
from tocsin.events import Batch, Source, Vitals
from tocsin.events.vitals import to_vitals
from tocsin.formats.vitals_rows import VitalsPacker
from tocsin.training.logs import read_log

Values = NDArray[np.float64]
"""A row for each reading and a column for each channel, with NaN for no signal."""

START = 1_700_000_000
BEFORE_SECONDS, AFTER_SECONDS = 48 * 3600, 24 * 3600
TESTBED = "vitals/wustl-ehms-2020/wustl-ehms-2020.csv.gz"
_TESTBED_COLUMNS = ("Heart_rate", "Pulse_Rate", "SpO2", "Resp_Rate", "Temp", "SYS", "DIA")
TESTBED_TRAINING_SHARE, ALTERED = 0.7, "Data Alteration"


@dataclass(frozen=True)
class Recording:
    patient: str
    times: NDArray[np.float64]
    values: Values

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: slice | NDArray[np.bool_]) -> Self:
        return replace(self, times=self.times[chosen], values=self.values[chosen])

    @property
    def hours(self) -> float:
        """Of monitoring: the readings with any signal, times their usual interval."""
        interval = float(np.median(np.diff(self.times))) if len(self) > 1 else 0
        return float((~np.isnan(self.values).all(axis=1)).sum() * interval / 3600)

    def batch(self) -> Batch:
        """An event's line is its position in the recording."""
        first = VitalsPacker().pack([Vitals(0.0, self.patient)])
        rows = first.events.repeat(len(self))
        rows["time"], rows["values"], rows["offset"] = START + self.times, self.values, np.arange(len(self))
        return Batch(rows, {0: Source("recording")}, first.texts)


def _rows(path: Path) -> list[dict[str, str]]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    except OSError as error:
        raise TocsinError(f"cannot read {path}: {error.strerror}") from None


def _read(path: Path) -> list[Recording]:
    batch = read_log(path, None, Settings.model_construct()).batch
    starts = np.flatnonzero(np.diff(batch.events["patient"][:, 0], prepend=np.uint64(0)))
    return [
        Recording(str(first.patient), rows["time"], rows["values"].astype(float).round(4))
        for first, rows in zip(to_vitals(batch[starts]), np.split(batch.events, starts[1:]), strict=True)
    ]


def _listed(folder: Path, suffix: str, split: str) -> Iterator[tuple[dict[str, str], Recording]]:
    for row in _rows(folder / "records.csv"):
        if row["split"] == split:
            yield row, _read(folder / f"{row['record']}{suffix}")[0]


def by_minute(data: Path, split: str) -> list[Recording]:
    """CinC 2009, in the protocol's window."""
    return [
        one[(one.times >= float(row["t0_s"]) - BEFORE_SECONDS) & (one.times < float(row["t0_s"]) + AFTER_SECONDS)]
        for row, one in _listed(data / "vitals/cinc2009", ".csv.gz", split)
    ]


def by_second(data: Path, split: str) -> list[Recording]:
    """BIDMC."""
    return [one for _, one in _listed(data / "vitals/bidmc", "_Numerics.csv.gz", split)]


def by_hour(data: Path, split: str) -> list[Recording]:
    """CinC 2019. The first 2,000 patients are for training, and the last 2,000 for testing."""
    patients = _read(data / "vitals/cinc2019/setB_vitals.csv.gz")
    return patients[:2000] if split == "train" else patients[-2000:]


def testbed(data: Path) -> tuple[Recording, NDArray[np.str_], int]:
    """WUSTL-EHMS, which has no clock, at a reading a second; each row's attack; and where the test rows begin."""
    rows = _rows(data / TESTBED)
    values = np.array([[*(float(row[name]) for name in _TESTBED_COLUMNS), 0] for row in rows])
    recording = Recording("testbed", np.arange(len(rows), dtype=float), np.where(values > 0, values, np.nan))
    return recording, np.array([row["Attack Category"] for row in rows]), int(TESTBED_TRAINING_SHARE * len(rows))


def total_hours(recordings: Sequence[Recording]) -> float:
    return sum(one.hours for one in recordings)
