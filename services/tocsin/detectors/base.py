"""What detectors with fixed-width state share."""

from collections.abc import Mapping, Sequence

from tocsin.config.base import Rule
from tocsin.detectors.contract import Changes
from tocsin.detectors.entities import Entities
from tocsin.events import Source
from tocsin.findings import Finding


class TableDetector:
    def __init__(self, entities: Entities, idle_seconds: float) -> None:
        self._entities, self._idle_seconds = entities, idle_seconds

    def advance(self, time: float, sources: Mapping[int, Source] = {}) -> list[Finding]:
        self._entities.forget(time, self._idle_seconds)
        return []

    def changes(self) -> Changes:
        return self._entities.changes()

    def restore(self, states: Sequence[bytes]) -> None:
        self._entities.restore(states)

    def __len__(self) -> int:
        return len(self._entities)


def enabled_rules(rules: Mapping[int, Rule]) -> int:
    return sum(bit for bit, rule in rules.items() if rule.enabled)
