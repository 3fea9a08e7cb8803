"""The findings on a patient: `sensor_fault`, `sensor_silent` and `patient_deterioration`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tocsin.config import Settings
from tocsin.detectors.base import TableDetector, enabled_rules
from tocsin.detectors.contract import Decision, Observation, Scores
from tocsin.detectors.entities import Entities
from tocsin.detectors.vitals import alarms, fold, lane, signs
from tocsin.detectors.vitals.wording import bounds, findings_of
from tocsin.events import Batch, Source
from tocsin.findings import Finding
from tocsin.methods.population import NOBODY, Population

SCORE = "sensor"
# A patient's state is large, and no site has as many patients as addresses.
MAX_PATIENTS = 1 << 16
_OUTBOX = 512


class PatientDetector(TableDetector):
    """Blind to a fault that was there from the first reading, and to a slow drift that no other channel belies."""

    def __init__(self, settings: Settings, capacity: int) -> None:
        entities = Entities(min(capacity, MAX_PATIENTS), fold.VERSION, fold.FACTS, alarms.ALARMS)
        super().__init__(entities, settings.state.idle_seconds)
        rules = settings.vitals
        fault, silent, self._worsening = rules.sensor_fault, rules.sensor_silent, rules.patient_deterioration
        enabled = enabled_rules({alarms.FAULT: fault, alarms.SILENT: silent, alarms.DETERIORATION: self._worsening})
        limits = alarms.Limits(enabled, fault.cooldown_seconds, silent.seconds, silent.intervals)
        self._limits = np.array([limits], alarms.LIMITS)
        sustained, repeat = self._worsening.sustained_seconds, self._worsening.repeat_seconds
        self._signs = np.array([signs.Limits(sustained, repeat, bounds(self._worsening))], signs.LIMITS)
        self._room = np.zeros(1, fold.ROOM)
        self._outbox = alarms.Outbox(np.zeros(_OUTBOX, alarms.ALERT), np.zeros(1, np.int64))

    def observe(self, batch: Batch, population: Population = NOBODY) -> Observation:
        readings = batch.events
        located = self._entities.locate(readings["patient"], readings["time"])
        matrix, outcomes = np.empty((len(batch), len(lane.NAMES)), np.float32), np.empty(len(batch), fold.OUTCOME)
        nested, facts = matrix.view(lane.NESTED)[:, 0], self._entities.parts[0]
        fold.observe(readings, located.slots, located.fresh, facts, self._signs, matrix, nested, outcomes, self._room)
        notes, late = (located.slots, outcomes), int(outcomes["is_late"].sum())
        return Observation(matrix.view(lane.FEATURES)[:, 0], located.evicted, late, notes, outcomes["judged"] != 0)

    def decide(self, batch: Batch, observation: Observation, scores: Scores | None) -> Decision:
        findings, suspects = self.examine(batch, observation, scores)
        return Decision(findings, suspects != 0, {SCORE: scores.values} if scores else {})

    def examine(
        self, batch: Batch, observation: Observation, scores: Scores | None
    ) -> tuple[list[Finding], NDArray[np.uint8]]:
        """The findings, and for each event the sensors that are held to be faulty, as bits."""
        slots, outcomes = observation.notes
        rows, probabilities = np.full(len(batch), -1), np.zeros((0, len(alarms.CLASSES)), np.float32)
        if scores and scores.probabilities is not None:
            probabilities = scores.probabilities
            rows[observation.scored] = np.arange(len(probabilities))
        thresholds = np.array([scores.threshold, scores.least_threshold] if scores else [1, 1], np.float32)
        features, suspects = observation.features.view(lane.NESTED), np.zeros(len(batch), np.uint8)
        texts = batch.texts.copy()  # They may be read-only, which would compile it all again.
        model = np.frombuffer(bytearray(scores.model if scores else "", "utf-8"), np.uint8)
        judged = alarms.Judged(
            batch.events, texts, slots, outcomes, features, rows, probabilities, thresholds, model, suspects
        )
        done, findings = 0, []
        while done < len(batch):
            done = alarms.decide(judged, done, self._entities.parts[1], self._limits, self._outbox)
            findings += self._collect(batch.sources)
        return findings, suspects

    def advance(self, time: float, sources: Mapping[int, Source] = {}) -> list[Finding]:
        """The end of the input is no silence: time then stands at the newest reading."""
        patients, slots, is_over = self._entities.parts[1], self._entities.held(), time == np.inf
        now, deadlines = self._entities.newest() if is_over else time, patients["deadline"][slots]
        due = slots[(deadlines > 0) & (deadlines <= time)]
        self._entities.touch(due)
        findings = []
        for start in range(0, len(due), step := _OUTBOX // alarms.MOST_PER_EVENT):
            alarms.time_out(patients, due[start : start + step], float(now), is_over, self._limits, self._outbox)
            findings += self._collect(sources)
        return sorted(findings, key=lambda finding: (finding.time, finding.id)) + super().advance(time)

    def _collect(self, sources: Mapping[int, Source]) -> list[Finding]:
        alerts, self._outbox.used[0] = self._outbox.alerts[: self._outbox.used[0]], 0
        return findings_of(alerts, sources, self._worsening) if len(alerts) else []
