"""What long work tells its caller: its progress, and then its results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

Track: TypeAlias = Callable[[Sequence[Any], str], Iterable[Any]]
"""Yields the steps that it is given, showing under a title how many are done."""


def untracked(steps: Sequence[Any], title: str) -> Iterable[Any]:
    return steps


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    lines: dict[str, tuple[Sequence[float], Sequence[float]]]
    """The x and the y values of each line, by name."""


@dataclass(frozen=True)
class Results:
    title: str
    figures: dict[str, Any]
    """For machines: plain Python values, with rates as fractions."""
    tables: list[Table]
    plots: list[Plot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
