"""The forms of `tocsin scan`'s output."""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from itertools import repeat
from typing import Protocol

import msgspec

from tocsin.cli.terminal import TABLE_ROWS, print_incidents, print_json_lines, print_table
from tocsin.config import Settings
from tocsin.engine.scanner import Scanned
from tocsin.findings import Finding
from tocsin.formats.batches import FileBatch
from tocsin.incidents.grouping import Incident, OpenIncidents, urgency


class Report(Protocol):
    def add(self, part: FileBatch, scanned: list[Scanned]) -> None:
        """With what was found in each of its batches."""

    def finish(self, findings: list[Finding]) -> None: ...


class _Findings:
    def add(self, part: FileBatch, scanned: list[Scanned]) -> None:
        print_json_lines(_findings(scanned))

    def finish(self, findings: list[Finding]) -> None:
        print_json_lines(findings)


class _ScoreLine(msgspec.Struct, gc=False, omit_defaults=True):
    index: int
    flagged: bool
    scores: dict[str, float]
    kdd_class: str | None = msgspec.field(default=None, name="class")


def _score_lines(scanned: Scanned) -> list[_ScoreLine]:
    scores: list[dict[str, float]] = [{} for _ in range(len(scanned.flagged))]
    for name, values in scanned.scores.items():
        for line, value in zip(scores, values.astype(float).round(6).tolist(), strict=True):
            if not math.isnan(value):
                line[name] = value
    return list(map(_ScoreLine, repeat(0), scanned.flagged.tolist(), scores, scanned.classes or repeat(None)))


def _findings(scanned: list[Scanned]) -> list[Finding]:
    return sorted((finding for one in scanned for finding in one.findings), key=lambda finding: finding.time)


class _Scores:
    def __init__(self) -> None:
        self._count = 0

    def add(self, part: FileBatch, scanned: list[Scanned]) -> None:
        lines = part.in_order(list(map(_score_lines, scanned)))
        for index, line in enumerate(lines, self._count):
            line.index = index
        print_json_lines(lines)
        self._count += len(lines)

    def finish(self, findings: list[Finding]) -> None:
        pass


class _Incidents:
    def __init__(self, settings: Settings) -> None:
        self._open = OpenIncidents(timedelta(seconds=settings.incidents.gap_seconds))

    def add(self, part: FileBatch, scanned: list[Scanned]) -> None:
        self._group(_findings(scanned))

    def finish(self, findings: list[Finding]) -> None:
        self._group(findings)
        self._close(self._open)

    def _group(self, findings: list[Finding]) -> None:
        self._close([closed for finding in findings for closed in self._open.add(finding)])

    def _close(self, incidents: Iterable[Incident]) -> None:
        print_json_lines(list(incidents))


class _Table(_Incidents):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._shown: list[Incident] = []
        self._total = 0
        self._classes: Counter[str] = Counter()

    def add(self, part: FileBatch, scanned: list[Scanned]) -> None:
        super().add(part, scanned)
        self._classes.update(name for one in scanned for name in one.classes or ())

    def finish(self, findings: list[Finding]) -> None:
        super().finish(findings)
        if self._classes:
            rows = [[name, f"{count:,}"] for name, count in self._classes.most_common()]
            print_table(None, ["KDD class", "Records"], rows)
        if self._total or not self._classes:
            print_incidents(self._shown, self._total)

    def _close(self, incidents: Iterable[Incident]) -> None:
        if closed := list(incidents):
            self._total += len(closed)
            self._shown = sorted(self._shown + closed, key=urgency)[:TABLE_ROWS]


def report_for(output: str, settings: Settings) -> Report:
    if output in ("table", "incidents"):
        return _Table(settings) if output == "table" else _Incidents(settings)
    return _Findings() if output == "findings" else _Scores()
