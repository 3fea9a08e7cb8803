"""A hospital's readings as native JSON, a reading a minute for each patient."""

from pathlib import Path

from benchmarks.streams import Workload
from tests.ward import readings, steady
from tocsin.training.vitals import recordings

PATIENTS, MINUTES = 200, 2400


def workloads(data: Path | None) -> list[Workload]:
    if data:
        real = [one.values for split in ("train", "test") for one in recordings.by_minute(data, split)]
        patients = [real[number % len(real)][-MINUTES:] for number in range(PATIENTS)]
    else:
        patients = [steady(MINUTES, number) for number in range(PATIENTS)]
    beds = [readings(values, f"patient-{number}", device=f"monitor-{number}") for number, values in enumerate(patients)]
    lines = [bed[minute] for minute in range(MINUTES) for bed in beds if minute < len(bed)]
    origin = f"copies of {len(real)} real patients" if data else "SIMULATED patients"
    return [Workload("vitals", "vitals", lines, f"{len(lines):,} native readings of {PATIENTS} {origin}")]
