"""Exports often list the newest event first. Folded so, a success would come before the guesses that led to it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tocsin.engine.scanner import Scanned, Scanner
from tocsin.events import Batch
from tocsin.formats import kdd
from tocsin.formats.batches import FileBatch

# Fewer steps back in time than this, or a smaller share of all steps, is ordinary disorder.
LEAST_STEPS, LEAST_SHARE = 3, 0.9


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


def _scan_backwards(scanner: Scanner, part: FileBatch) -> list[Scanned]:
    return [
        Scanned(one.findings, one.flagged[::-1], {name: values[::-1] for name, values in one.scores.items()})
        for one in (scanner.scan(batch[np.arange(len(batch))[::-1]]) for batch in part.batches.values())
    ]


def _release(scanner: Scanner, held: list[FileBatch]) -> Iterator[tuple[FileBatch, list[Scanned]]]:
    scanned = [_scan_backwards(scanner, part) for part in reversed(held)]
    yield from zip(held, reversed(scanned), strict=True)
    held.clear()


def scan_oldest_first(scanner: Scanner, parts: Iterable[FileBatch]) -> Iterator[tuple[FileBatch, list[Scanned]]]:
    """Results come in the order of the input. A stretch that runs back in time is held in memory until it ends."""
    held: list[FileBatch] = []
    for part in parts:
        if held and not _continues(held, part):
            yield from _release(scanner, held)
        if held or _descends(part, LEAST_STEPS):
            held.append(replace(part, records=[], skips=[]))
        else:
            yield part, list(map(scanner.scan, part.batches.values()))
    yield from _release(scanner, held)
