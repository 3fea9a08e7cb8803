"""What an assessment asks of the committed state."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Wanted(NamedTuple):
    """One entity of one view."""

    view: str
    key: bytes
    key_hash: int
    """Decides its partition."""


class Tally(NamedTuple):
    """An attempt to add to a counter, where it takes the place of an earlier one with the same tag."""

    counter: str
    tag: str
    """Of 8 ASCII characters."""
    limit: int
    """The counter keeps one attempt more than this."""


class Snapshot(NamedTuple):
    states: Sequence[bytes | None]
    checkpoints: Sequence[bytes | None]
    """Of each entity's partition. None if no worker has committed one."""
    attempts: Sequence[Sequence[float]]
    """For each counter, the times of its latest attempts, this one included."""


class Snapshots(Protocol):
    def take(self, wanted: Sequence[Wanted], tallies: Sequence[Tally], now: float, seconds: float) -> Snapshot:
        """Read the entities and count the attempt in one atomic step. Raises `Unavailable` within `seconds`."""
