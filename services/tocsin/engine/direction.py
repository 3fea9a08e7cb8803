"""Exports often list the newest event first. Folded so, a success would come before the guesses that led to it.

Clinical exports come in any order: by channel, by patient, or in a file for each channel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tocsin.engine.scanner import Scanned, Scanner
from tocsin.events import Batch, Vitals
from tocsin.formats import kdd
from tocsin.formats.batches import FileBatch
from tocsin.methods.texts import joined

# Fewer steps back in time than this, or a smaller share of all steps, is ordinary disorder.
LEAST_STEPS, LEAST_SHARE = 3, 0.9
# So many readings are put in order together, and then scanned in smaller batches.
SORTED_READINGS, BATCH_READINGS = 1 << 20, 1 << 13


def _only(part: FileBatch) -> Batch:
    (batch,) = part.batches.values()
    return batch


def _descends(part: FileBatch, least_steps: int) -> bool:
    if len(part.batches) != 1 or kdd.NAME in part.batches:
        return False
    steps = np.diff(_only(part).events["time"])
    return bool((steps < 0).sum() >= max(least_steps, LEAST_SHARE * np.count_nonzero(steps)))


def _continues(held: list[FileBatch], part: FileBatch) -> bool:
    if not part.batches:
        return True
    if part.batches.keys() != held[0].batches.keys() or not _descends(part, 0):
        return False
    return bool(_only(part).events["time"][-1] <= _only(held[0]).events["time"][-1])


def _is_recording(part: FileBatch) -> bool:
    """A pipe may be live, so its readings do not wait."""
    return part.batches.keys() == {Vitals.stream} and part.file.size is not None


def _kept(part: FileBatch) -> FileBatch:
    batches = {Vitals.stream: joined([_only(part)])} if _is_recording(part) else part.batches
    return replace(part, batches=batches, records=[], skips=[])


def _scan_sorted(scanner: Scanner, held: list[FileBatch]) -> Iterator[tuple[FileBatch, list[Scanned]]]:
    """Each patient's readings change places only with each other. The first part gets all the findings."""
    batch = joined([_only(part) for part in held if part.batches])
    order = np.arange(len(batch))[:: -1 if _descends(held[0], LEAST_STEPS) else 1].copy()
    patients, times = batch.events["patient"][order, 1], batch.events["time"][order]
    order[np.argsort(patients, kind="stable")] = order[np.lexsort((times, patients))]
    findings, flagged, scores = [], np.zeros(len(batch), bool), {}
    for start in range(0, len(batch), BATCH_READINGS):
        chosen = order[start : start + BATCH_READINGS]
        scanned = scanner.scan(joined([batch[chosen]]))
        findings += scanned.findings
        flagged[chosen] = scanned.flagged
        for name, values in scanned.scores.items():
            if name not in scores:
                scores[name] = np.full(len(batch), np.nan, np.float32)
            scores[name][chosen] = values
    own = slice(0, 0)
    for part in held:
        own = slice(own.stop, own.stop + part.accepted)
        scanned = Scanned(findings, flagged[own], {name: values[own] for name, values in scores.items()})
        yield part, [scanned] if part.batches else []
        findings = []


def _scan_backwards(scanner: Scanner, part: FileBatch) -> list[Scanned]:
    return [
        Scanned(one.findings, one.flagged[::-1], {name: values[::-1] for name, values in one.scores.items()})
        for one in (scanner.scan(batch[np.arange(len(batch))[::-1]]) for batch in part.batches.values())
    ]


def _release(scanner: Scanner, held: list[FileBatch]) -> Iterator[tuple[FileBatch, list[Scanned]]]:
    if held and Vitals.stream in held[0].batches:
        yield from _scan_sorted(scanner, held)
    else:
        scanned = [_scan_backwards(scanner, part) for part in reversed(held)]
        yield from zip(held, reversed(scanned), strict=True)
    held.clear()


def scan_oldest_first(scanner: Scanner, parts: Iterable[FileBatch]) -> Iterator[tuple[FileBatch, list[Scanned]]]:
    """Results come in the order of the input. A stretch that runs back in time is held in memory until it ends."""
    held: list[FileBatch] = []
    count = 0
    for part in parts:
        has_room = held and Vitals.stream in held[0].batches and _is_recording(part) and count < SORTED_READINGS
        if held and not (has_room or _continues(held, part)):
            yield from _release(scanner, held)
            count = 0
        if held or _is_recording(part) or _descends(part, LEAST_STEPS):
            held.append(_kept(part))
            count += part.accepted
        else:
            yield part, list(map(scanner.scan, part.batches.values()))
    yield from _release(scanner, held)
