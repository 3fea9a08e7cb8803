"""What every detector promises.

For a fixed model, findings and state depend only on the order of events and ticks: never on where batches
are cut, nor on whether state was saved and restored between them. `tests/contract` checks each view.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.events import Batch, Rows, Source
from tocsin.findings import Finding
from tocsin.methods.population import NOBODY, Population


@dataclass(frozen=True)
class Observation:
    features: Rows
    """A row for each event, of named float32 fields, as things stood just after that event."""
    evicted: int
    late: int
    notes: Any = None
    """Whatever else `observe` passes to `decide`."""
    scored: NDArray[np.bool_] | None = None
    """The events that the model is to score, if not all. The others get NaN."""


class Driver(NamedTuple):
    feature: str
    observed: float
    usual: tuple[float, float]
    """Its range in the benign part of the training data."""


class Explain(Protocol):
    def __call__(self, features: Rows, against: int | None = None) -> list[list[Driver]]:
        """For each row of features, those that raised its score most, or the odds of one class against the first.

        It costs far more than scoring.
        """


@dataclass(frozen=True)
class Scores:
    values: NDArray[np.float32]
    model: str
    threshold: float
    """Holds for an entity whose own scores are not known yet."""
    least_threshold: float
    """The lowest that an entity's own threshold can be."""
    explain: Explain
    probabilities: NDArray[np.float32] | None = None
    """A column for each of the view's classes, and a row for each event that was scored."""


@dataclass(frozen=True)
class Decision:
    findings: list[Finding]
    flagged: NDArray[np.bool_]
    """Whether each event counts as evidence of an attack, before any cooldown."""
    scores: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    """By name. NaN while an entity's baseline is being learnt."""
    intruders: Sequence[Finding] = ()
    """Those of the findings whose address enters the intruder list."""


@dataclass(frozen=True)
class Changes:
    """Removals apply first. To a store, keys and states are opaque bytes."""

    removed: list[bytes]
    keys: list[bytes]
    states: list[bytes]


class Detector(Protocol):
    """The state and rules of one partition of one view."""

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        """Fold events into state, in order. The model's output never feeds back into this.

        The population comes with the bundle. It may shape features, and through them what is learnt.
        """

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        """Apply rules and cooldowns to the batch that was just observed."""

    def advance(self, time: float, sources: Mapping[int, Source] = {}) -> list[Finding]:
        """Every source has reached this event time: let what is older time out. It is infinite at a scan's end."""

    def changes(self) -> Changes:
        """The entities that changed since the last call."""

    def restore(self, states: Sequence[bytes]) -> None:
        """Hold these states from `changes`, and no others. Raises TocsinError for an unknown version."""

    def __len__(self) -> int:
        """The number of entities held."""


@dataclass(frozen=True, eq=False)
class View:
    """One way of keying a stream."""

    stream: str
    name: str
    dtype: np.dtype[Any]
    key_hashes: Callable[[Rows], NDArray[np.uint64]]
    """Equal for all events of one entity, so that they reach one partition."""
    detector: Callable[[Settings, int], Detector]
    """Makes a detector that holds at most so many entities."""
    features: np.dtype[Any]
    model: str | None = None
    """The bundle that scores its features, which is also the name of the score."""
    model_features: tuple[str, ...] = ()
    """Those that a model may be trained on."""
    false_positives: float = 0.001
    """The share of benign events that a model's strict threshold lets through."""
    selects: Callable[[Rows], NDArray[np.bool_]] | None = None
    """Which of the stream's events it takes, if not all."""
    reads_texts: bool = True
    census: Callable[[Rows], Population] | None = None
    """Counts the population that its features are measured against."""
    census_features: Mapping[str, float] = field(default_factory=dict)
    """Those that need the population, and their values without one."""
    classes: tuple[str, ...] = ("benign", "attack")
    """What its model tells apart. The first is the harmless one."""

    def chosen(self, batch: Batch) -> NDArray[np.intp] | slice:
        return self.selects(batch.events).nonzero()[0] if self.selects else slice(None)
